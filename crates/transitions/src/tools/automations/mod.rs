//! `automations`: a conversation's jobs.

mod definition;
pub(crate) mod manage;

use baton_domain::{
    Arguments, JobId, Origin, Rule,
    policy::{ToolFilter, ToolRights},
    text::{excerpt, fold},
};
use serde_json::{Value, json};

pub use self::manage::Author;
use super::{Acted, Call, Handler};
use crate::{Job, JobQuery, Maker, Result, Transaction, error::refuse};

pub(super) const HANDLER: Handler = Handler::Act(act);

/// The most jobs that a model is shown, or can name by their name.
const LISTED: usize = 200;

fn act(tx: &mut Transaction, call: &Call, arguments: &Arguments) -> Result<Acted> {
    let author = author(tx, call)?;
    // Models also put a job's fields beside the action.
    let definition = arguments.object("job").or(arguments.object("patch")).unwrap_or_else(|| arguments.clone());
    let action = arguments.word("action").unwrap_or_else(|| "list".to_owned());
    let is_read = matches!(action.as_str(), "list" | "status" | "get" | "runs");
    if !is_read && tx.run(call.run)?.source.unasked.is_some() {
        let own = tx.run(call.run)?.source.unasked.as_ref().and_then(|unasked| unasked.job);
        // A job may end itself, as one does that watches for something.
        if action != "remove" || own != Some(named(tx, &author, arguments)?.id) {
            refuse!(NotPermitted, "the run of a job or webhook makes and changes no jobs; say what you would set up");
        }
    }
    let mut result = match action.as_str() {
        "list" | "status" => json!({"jobs": visible(tx, &author)?.iter().map(row).collect::<Vec<_>>()}),
        "add" => whole(&manage::add(tx, author, &definition, None)?),
        "get" => whole(&named(tx, &author, arguments)?),
        "runs" => json!({"runs": history(&named(tx, &author, arguments)?)}),
        "update" => {
            let job = named(tx, &author, arguments)?;
            whole(&manage::update(tx, author, job, &definition)?)
        }
        "remove" => {
            let job = named(tx, &author, arguments)?;
            manage::remove(tx, &author, &job).map(|()| json!({"removed": job.plan.name}))?
        }
        "run" => {
            let job = named(tx, &author, arguments)?;
            manage::ask_to_run(tx, &author, job).map(|()| json!({"note": "It starts now, and posts its own reply."}))?
        }
        other => {
            refuse!(Invalid, "{:?} is not an action; use add, update, remove, list, get, run or runs", excerpt(other, 40))
        }
    };
    result["status"] = "ok".into();
    Ok(Acted::Done(result))
}

fn author(tx: &mut Transaction, call: &Call) -> Result<Author> {
    let (run, caller) = (tx.run(call.run)?, call.caller);
    if run.parent.is_some() || caller.parent.is_some() {
        refuse!(NotPermitted, "only the agent that a person talks to has jobs; put the wish into your reply");
    }
    let by_skill = run.turn().and_then(|turn| turn.allowed_tools.clone());
    let by_skill = by_skill.map(|allow| ToolFilter { allow: Some(allow), deny: Vec::new() });
    let maker = Maker {
        requester: caller.requester.clone(),
        chat: if let Origin::Chat(chat) = &run.source.origin { Some(chat.clone()) } else { None },
        limits: ToolRights(caller.tools.0.iter().cloned().chain(by_skill).collect()),
        folders: run.source.folders.clone(),
    };
    let conversation = run.source.unasked.as_ref().and_then(|unasked| unasked.conversation.clone());
    Ok(Author { conversation: conversation.unwrap_or_else(|| caller.key.clone()), maker })
}

fn visible(tx: &mut Transaction, author: &Author) -> Result<Vec<Job>> {
    let conversation = Some(author.conversation.clone()).filter(|_| !author.sees_all());
    tx.jobs(&JobQuery { conversation, principal: Some(author.conversation.principal()), after: None, limit: LISTED })
}

/// The job that the arguments name, by its id or its name.
fn named(tx: &mut Transaction, author: &Author, arguments: &Arguments) -> Result<Job> {
    let name = arguments.text("id").map_or_else(|| arguments.required("jobId"), Ok)?;
    if let Ok(id) = name.parse::<JobId>() {
        return manage::find(tx, author, id);
    }
    let mut found = visible(tx, author)?;
    found.retain(|job| fold(&job.plan.name) == fold(&name));
    match found.pop() {
        Some(job) if found.is_empty() => Ok(job),
        _ => refuse!(NoJob, "{:?} does not name one job; action \"list\" gives their ids", excerpt(&name, 60)),
    }
}

fn row(job: &Job) -> Value {
    let schedule = &job.plan.schedule;
    let kind = match schedule.rule {
        Rule::At(_) => "at",
        Rule::Every(..) => "every",
        Rule::Cron(_) => "cron",
    };
    json!({
        "id": job.id, "name": job.plan.name, "enabled": job.enabled, "scheduleKind": kind, "schedule": schedule.in_words(),
        "nextRunAtMs": job.next, "lastRunStatus": job.history.back().map(|firing| firing.status.as_str()),
    })
}

fn whole(job: &Job) -> Value {
    let mut result = row(job);
    result["next"] = job.next_times().map(|time| job.plan.schedule.zone.in_words(time)).collect();
    result["message"] = excerpt(&job.plan.message, 2000).into();
    result["repliesTo"] = match &job.plan.recipient {
        baton_domain::Recipient::Chat(chat) if Some(chat) == job.maker.chat.as_ref() => "the chat that made it".into(),
        other => other.in_words().into(),
    };
    result
}

fn history(job: &Job) -> Vec<Value> {
    let row = |firing: &crate::Firing| {
        let at = job.plan.schedule.zone.in_words(firing.due);
        json!({"at": at, "status": firing.status.as_str(), "runId": firing.run, "note": firing.remark()})
    };
    job.history.iter().rev().map(row).collect()
}
