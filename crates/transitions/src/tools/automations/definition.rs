//! Reads a job in OpenClaw's form. What a definition leaves out stays as it was.

use std::time::Duration;

use baton_domain::{
    Arguments, JobId, Plan, Recipient, Rule, Schedule, SessionKey, Timestamp, Zone, limits,
    policy::{Role, tool_names::tool_patterns},
    read_span,
    text::excerpt,
};
use serde_json::Value;

use super::Author;
use crate::{Reason, Result, Transaction, error::refuse};

/// What changes how a job behaves, and is not supported. To pass over it would be a guess.
const UNSUPPORTED: [&str; 2] = ["trigger", "pacing"];

fn switch(given: &Arguments, name: &str) -> Option<bool> {
    given.get(name).map(|_| given.flag(name))
}

pub(super) fn enabled(given: &Arguments) -> Option<bool> {
    switch(given, "enabled")
}

fn part(given: &Arguments, name: &str) -> Arguments {
    given.object(name).unwrap_or_else(|| given.clone())
}

pub(super) fn is_heartbeat(given: &Arguments) -> bool {
    given.object("payload").and_then(|payload| payload.word("kind")).is_some_and(|kind| kind == "heartbeat")
}

pub(super) fn read(tx: &Transaction, author: &Author, id: JobId, old: Option<&Plan>, given: &Arguments) -> Result<Plan> {
    if let Some(name) = UNSUPPORTED.into_iter().find(|name| given.object(name).is_some_and(|it| it.iter().count() > 0)) {
        refuse!(Invalid, "a job's `{name}` is not supported; put the condition into its message");
    }
    let agent = author.conversation.agent().clone();
    let mut plan = match (old, schedule(tx, old.map(|old| &old.schedule), &part(given, "schedule"))?) {
        (Some(old), schedule) => Plan { schedule: schedule.unwrap_or_else(|| old.schedule.clone()), ..old.clone() },
        (None, Some(schedule)) if is_heartbeat(given) && author.maker.requester.is_operator() => Plan::heartbeat(agent, schedule),
        (None, Some(schedule)) => {
            let recipient = author.maker.chat.clone().map_or(Recipient::Last, Recipient::Chat);
            Plan { recipient, ..Plan::new(agent, schedule) }
        }
        (None, None) => refuse!(
            Invalid,
            r#"a job needs a `schedule`, such as {{"kind":"at","at":"20m"}} or {{"kind":"cron","expr":"0 7 * * *"}}"#
        ),
    };
    let is_event = read_payload(tx, &mut plan, given)?;
    plan.name = match given.text("name") {
        Some(name) => excerpt(name.replace(char::is_control, " ").trim(), limits::LABEL_CHARACTERS),
        None if plan.name.is_empty() => excerpt(plan.message.trim().lines().next().unwrap_or_default(), 40),
        None => plan.name,
    };
    plan.delete_after_run = switch(given, "deleteAfterRun").unwrap_or(plan.delete_after_run);
    if let Some(name) = given.text("agentId") {
        let agent = name.parse().map_err(|error: baton_domain::IdError| Reason::Invalid.refusal(error.to_string()))?;
        if agent != plan.agent && (old.is_some() || !author.maker.requester.is_operator()) {
            refuse!(AgentDenied, "this job is for the agent {}; have its message ask the other agent", plan.agent);
        }
        plan.agent = tx.agent(&agent)?.id.clone();
    }
    let target = given.text("sessionTarget").or((is_event && old.is_none()).then(|| "main".to_owned()));
    if let Some(target) = target {
        plan.session = session(author, id, &plan, target.trim())?;
    }
    if let Some(delivery) = given.object("delivery") {
        plan.recipient = recipient(tx, author, &delivery)?.unwrap_or(plan.recipient);
    }
    Ok(plan)
}

/// Absent if `given` says nothing about times.
fn schedule(tx: &Transaction, old: Option<&Schedule>, given: &Arguments) -> Result<Option<Schedule>> {
    let named_zone = given.text("tz").map(|name| Zone::named(&name)).transpose()?;
    let zone = named_zone.clone().or(old.map(|old| old.zone.clone())).unwrap_or_else(|| tx.policy.jobs.zone.clone());
    let millis = |name| given.number(name).filter(|number| *number > 0.0).map(|number| number as i64);
    // As in OpenClaw, a time with neither an offset nor a zone is in UTC.
    let at = || -> Result<Option<Rule>> {
        let written = given.text("at").map(|text| named_zone.clone().unwrap_or_default().read_time(&text, tx.now));
        Ok(written.transpose()?.or(millis("atMs").map(Timestamp)).map(Rule::At))
    };
    let every = || -> Result<Option<Rule>> {
        let interval = given.text("every").map(|text| read_span(&text)).transpose()?;
        let interval = interval.or(millis("everyMs").map(|number| Duration::from_millis(number.unsigned_abs())));
        Ok(interval.map(|interval| match (millis("anchorMs"), old.map(|old| &old.rule)) {
            (Some(anchor), _) => Rule::Every(interval, Timestamp(anchor)),
            (None, Some(same @ Rule::Every(before, _))) if *before == interval => same.clone(),
            (None, _) => Rule::Every(interval, tx.now),
        }))
    };
    let cron = || given.text("expr").or(given.text("cron")).map(|text| Rule::Cron(text.trim().to_owned()));
    let (rule, needed) = match given.word("kind").as_deref() {
        Some("at") => (at()?, Some("at")),
        Some("every") => (every()?, Some("everyMs")),
        Some("cron") => (cron(), Some("expr")),
        None | Some("agentturn" | "systemevent") => {
            let mut rules = Vec::from_iter([at()?, every()?, cron()].into_iter().flatten());
            if rules.len() > 1 {
                refuse!(Invalid, "the schedule has several kinds of time; say which is meant with `kind`");
            }
            (rules.pop(), None)
        }
        Some(other) => refuse!(Invalid, "{:?} is no kind of schedule; use at, every or cron", excerpt(other, 40)),
    };
    match (rule.or(old.filter(|_| named_zone.is_some()).map(|old| old.rule.clone())), needed) {
        (Some(rule), _) => Ok(Some(Schedule { rule, zone, hours: old.and_then(|old| old.hours) })),
        (None, Some(name)) => refuse!(Invalid, "this kind of schedule needs `{name}`; call again with it"),
        (None, None) => Ok(None),
    }
}

/// Returns whether the payload is a `systemEvent`.
fn read_payload(tx: &Transaction, plan: &mut Plan, given: &Arguments) -> Result<bool> {
    let kind = given.object("payload").and_then(|payload| payload.word("kind"));
    if let Some(kind) = kind.as_deref().filter(|it| !matches!(*it, "agentturn" | "systemevent") && !plan.is_heartbeat) {
        refuse!(Invalid, "a payload of kind {:?} is not supported; give a `message` for the agent", excerpt(kind, 40));
    }
    let payload = part(given, "payload");
    if let Some(message) = payload.text("message").or(payload.text("text")) {
        plan.message = message;
    }
    if plan.message.is_empty() {
        refuse!(Invalid, "a job needs `payload.message`, which says what to do when it is due");
    }
    if plan.message.len() > limits::JOB_MESSAGE_BYTES {
        refuse!(TooLarge, "a job's message can have {} bytes; put the rest into a file", limits::JOB_MESSAGE_BYTES);
    }
    let is_cleared = |name| payload.raw(name) == Some(&Value::Null);
    let model = payload.text("model").filter(|name| name != "default").map(|name| tx.policy.models.resolve(&name));
    plan.model = model.transpose()?.or(plan.model.take().filter(|_| !is_cleared("model")));
    let thinking = payload.text("thinking").map(|level| level.parse()).transpose()?;
    plan.thinking = thinking.or(plan.thinking.filter(|_| !is_cleared("thinking")));
    plan.timeout = payload.seconds("timeoutSeconds").or(plan.timeout.filter(|_| !is_cleared("timeoutSeconds")));
    let tools = payload.get("toolsAllow").map(|_| payload.list("toolsAllow")).transpose()?;
    if tools.iter().flatten().map(String::len).sum::<usize>() > limits::JOB_MESSAGE_BYTES {
        refuse!(TooLarge, "`toolsAllow` is too long; use groups or patterns");
    }
    plan.tools = tools.map(|names| tool_patterns(&names)).or(plan.tools.take().filter(|_| !is_cleared("toolsAllow")));
    Ok(kind.as_deref() == Some("systemevent"))
}

/// Only the operator can name any session. For others a named one is the job's own, or it could be another person's.
fn session(author: &Author, id: JobId, plan: &Plan, target: &str) -> Result<Option<SessionKey>> {
    let name = match (target, target.strip_prefix("session:")) {
        ("isolated" | "current", _) => return Ok(None),
        ("main", _) if *author.conversation.agent() == plan.agent => return Ok(Some(author.conversation.clone())),
        ("main", _) => "main".to_owned(),
        (_, Some(name)) if author.maker.requester.is_operator() => {
            name.strip_prefix(&format!("agent:{}:", plan.agent)).unwrap_or(name).to_owned()
        }
        (_, Some(_)) => format!("cron:{id}"),
        _ => refuse!(Invalid, "{:?} is no sessionTarget; use isolated, main or session:NAME", excerpt(target, 40)),
    };
    let key = SessionKey::named(&plan.agent, &name).map_err(|error| Reason::Invalid.refusal(error.to_string()))?;
    Ok(Some(key.of(&author.conversation.principal())))
}

/// Absent if `delivery` changes nothing.
fn recipient(tx: &Transaction, author: &Author, delivery: &Arguments) -> Result<Option<Recipient>> {
    let (requester, own) = (&author.maker.requester, author.maker.chat.as_ref());
    let (mode, to) = (delivery.word("mode"), delivery.text("to"));
    Ok(Some(match (mode.as_deref(), to) {
        (Some("none"), _) => Recipient::Nobody,
        (Some("webhook"), Some(url)) if requester.is_operator() && url.starts_with("http") && url.len() <= 2048 => {
            Recipient::Webhook(url)
        }
        (Some("webhook"), _) => {
            refuse!(NotPermitted, "only the operator can have a job post to a webhook, with its URL as `to`")
        }
        (None | Some("announce"), Some(to)) => {
            let mut chat = tx.policy.address((delivery.text("channel"), delivery.text("accountId"), &to), own)?;
            chat.thread = delivery.text("threadId").or(chat.thread);
            if Some(&chat) != own && requester.role != Role::Owner {
                refuse!(NotPermitted, "only an owner's job can post to another chat; leave out `delivery`");
            }
            Recipient::Chat(chat)
        }
        (Some("announce"), None) => match own {
            Some(chat) => Recipient::Chat(chat.clone()),
            None if requester.is_operator() => Recipient::Owner(delivery.word("channel").filter(|name| name != "last")),
            None => Recipient::Last,
        },
        (None, None) => return Ok(None),
        (Some(other), _) => refuse!(Invalid, "{:?} is no delivery mode; use announce or none", excerpt(other, 40)),
    }))
}
