//! Slash commands, for every surface. They never queue: each is a run that ends in the transaction that accepts it.

mod status;
mod usage;

use baton_domain::{Folders, RunId, SessionKey, SlashCommand, Verb, command_form, split_command};
use serde::{Deserialize, Serialize};

use super::{Request, message, resume};
use crate::{
    Error, Idempotency, Outcome, Record, Result, Transaction, Work,
    error::refuse,
    model_chain,
    run::{
        actor::Actor,
        approval,
        cancel::{self, Stop},
        end, replies, rights, sessions,
        start::{self, Outside},
        tree, unasked, unfinished,
    },
    tools::subagents,
};

/// The skills of one agent that work as slash commands, as runners last reported them. Keyed by the agent's id.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillMenu {
    /// Each skill's name and description.
    pub skills: Vec<(String, String)>,
}

impl Record for SkillMenu {
    const KIND: &'static str = "skills";
}

/// Whether a text is a command of Baton's or of one of a session's skills, and so not of some other bot.
pub(super) fn is_command(tx: &mut Transaction, session: &SessionKey, text: &str) -> Result<bool> {
    let Some(name) = split_command(text).map(|(name, _)| command_form(name)) else { return Ok(false) };
    let SkillMenu { skills } = tx.record(session.agent().as_str())?.unwrap_or_default();
    Ok(SlashCommand::parse(text).is_some() || skills.iter().any(|(skill, _)| *skill == name))
}

pub(super) fn run_command(
    tx: &mut Transaction,
    command: SlashCommand,
    request: Request,
    idempotency: Option<Idempotency>,
) -> Result<RunId> {
    let key = request.session.clone();
    tx.agent(key.agent())?;
    if command.verb == Verb::New {
        for id in tree::work_of(tx, &key)? {
            if !rights::may_cancel(tx, &request.requester, id)? {
                refuse!(NotPermitted, "that would stop work for someone else; wait until it has ended");
            }
        }
    }
    if command.verb == Verb::New && !command.argument.is_empty() {
        sessions::reset(tx, &key, Stop::Command)?;
        return message::start_agent(tx, Request { text: command.argument, ..request }, idempotency);
    }
    let session = tx.session_or_new(&key)?;
    tx.open_session(session)?;
    let outcome = match command.verb {
        Verb::Continue => {
            let asker = (&key, &request.origin, &request.requester);
            match tx.all_or_nothing(|tx| resume::last_unfinished(tx, asker, &command.argument)) {
                // A new request stands for the command, so that whoever asked waits for its reply.
                Ok(root) if tx.run(root)?.revision == 0 => {
                    tx.run_mut(root)?.idempotency = idempotency;
                    return Ok(root);
                }
                outcome => outcome.map(|_| "Going on.".to_owned()),
            }
        }
        _ => answer(tx, &command, &request),
    };
    let answer = match outcome {
        Err(Error::Refused(refusal)) => format!("That did not work: {refusal}."),
        answer => answer?,
    };
    record(tx, request, idempotency, answer)
}

/// Stores a request that the runtime has answered itself.
pub(super) fn record(
    tx: &mut Transaction,
    request: Request,
    idempotency: Option<Idempotency>,
    answer: String,
) -> Result<RunId> {
    let actor = Actor::new(tx.session(&request.session)?.clone(), request.requester);
    let outside = Outside { text: &request.text, origin: request.origin, folders: Folders::default(), idempotency };
    let id = start::request(tx, actor, Work::Command, outside)?;
    replies::say(tx, id, answer)?;
    tx.run_mut(id)?.callback = request.choices.callback;
    end::close(tx, id, Outcome::Done)?;
    Ok(id)
}

fn answer(tx: &mut Transaction, command: &SlashCommand, request: &Request) -> Result<String> {
    let (key, argument) = (&request.session, command.argument.as_str());
    Ok(match command.verb {
        Verb::Stop => {
            let mut work = tree::work_of(tx, key)?;
            let of_jobs = unasked::at_work_for(tx, key)?;
            work.extend(of_jobs.iter().filter(|id| !work.contains(id)).copied().collect::<Vec<_>>());
            match cancel::on_behalf_of(tx, &request.requester, &work, Stop::Command)? {
                0 if work.is_empty() => "Nothing is running.".to_owned(),
                0 => "Nothing of yours is running.".to_owned(),
                _ => match tx.session(key)?.unfinished.filter(|id| work.contains(id)) {
                    Some(id) if tx.run(id)?.total_usage.model_calls > 0 => {
                        format!("Stopped.{}\n{}", unfinished::account(tx, id)?, unfinished::HOW_TO_GO_ON)
                    }
                    _ => "Stopped.".to_owned(),
                },
            }
        }
        Verb::New => {
            sessions::reset(tx, key, Stop::Command)?;
            "Started a fresh conversation.".to_owned()
        }
        Verb::Status => status::describe_session(tx, key, &request.requester)?,
        Verb::Usage => usage::describe(tx, key, &request.requester)?,
        Verb::Model => choose_model(tx, request, argument)?,
        Verb::Think => choose_thinking(tx, request, argument)?,
        Verb::Compact => compact(tx, request, argument)?,
        Verb::Subagents if matches!(argument, "" | "list") => status::describe_subagents(tx, key, &request.requester)?,
        Verb::Subagents => order_subagents(tx, request, argument)?,
        Verb::Agents => status::describe_agents(tx, key),
        Verb::Approve | Verb::Deny => decide(tx, command, request)?,
        Verb::Help | Verb::Continue => status::describe_commands(tx, key)?,
    })
}

/// Sets the model of a session, which is opened if it is new.
pub(super) fn set_model(tx: &mut Transaction, key: &SessionKey, name: &str) -> Result<()> {
    let models = match name.trim() {
        "default" | "reset" => Vec::new(),
        name => vec![tx.policy.models.resolve(name)?],
    };
    let session = tx.session_or_new(key)?;
    tx.open_session(session)?;
    tx.session_mut(key)?.models = models;
    Ok(())
}

fn choose_model(tx: &mut Transaction, request: &Request, name: &str) -> Result<String> {
    let (policy, key) = (tx.policy, &request.session);
    if !matches!(name, "" | "list" | "status") {
        check_may_change(request, "model")?;
        set_model(tx, key, name)?;
    }
    let chain: Vec<_> = model_chain(policy, tx.session(key)?).iter().map(|model| format!("`{model}`")).collect();
    let mut answer = format!("Model: {}", chain.join(", then "));
    if matches!(name, "" | "list") {
        answer.push_str(&format!("\n\nChange it with /model and one of: `{}`", policy.models.names().join("`, `")));
    }
    Ok(answer)
}

fn check_may_change(request: &Request, what: &str) -> Result<()> {
    if request.requester.is_guest() && request.requester.in_group {
        refuse!(NotPermitted, "the {what} is the whole group's, so a guest cannot change it");
    }
    Ok(())
}

fn choose_thinking(tx: &mut Transaction, request: &Request, level: &str) -> Result<String> {
    let key = &request.session;
    if !level.is_empty() {
        check_may_change(request, "thinking level")?;
        tx.session_mut(key)?.thinking = (!matches!(level, "default" | "reset")).then(|| level.parse()).transpose()?;
    }
    let level = tx.session(key)?.thinking.or(tx.agent(key.agent())?.thinking);
    Ok(format!("Thinking: {}", level.map_or("the provider's default", |level| level.as_str())))
}

/// The summary is made by the next turn, so it costs nothing if none comes.
fn compact(tx: &mut Transaction, request: &Request, argument: &str) -> Result<String> {
    check_may_change(request, "conversation")?;
    if !argument.is_empty() {
        refuse!(Invalid, "send /compact alone; say what must be kept in a message before it");
    }
    let session = tx.session_mut(&request.session)?;
    if session.turn.is_some() {
        refuse!(StillAtWork, "a request is at work; send /compact again when it has answered");
    }
    session.compact_to = session.length;
    Ok("The conversation so far will be summarised before my next reply.".to_owned())
}

fn order_subagents(tx: &mut Transaction, request: &Request, argument: &str) -> Result<String> {
    let (action, rest) = first_word(argument);
    let caller = Actor::new(tx.session(&request.session)?.clone(), request.requester.clone());
    let answer = match (action.to_lowercase().as_str(), first_word(rest)) {
        ("steer", (target, message)) if !message.is_empty() => {
            subagents::steer(tx, &caller, target, message.to_owned())?;
            "Passed on."
        }
        ("kill" | "stop" | "cancel", _) if !rest.is_empty() => match subagents::kill(tx, &caller, rest)?[..] {
            [] => "Nothing was stopped.",
            _ => "Stopped.",
        },
        _ => {
            refuse!(Invalid, "use /subagents, /subagents kill NAME, /subagents kill all or /subagents steer NAME TEXT")
        }
    };
    Ok(answer.to_owned())
}

fn decide(tx: &mut Transaction, command: &SlashCommand, request: &Request) -> Result<String> {
    let (id, decision) = first_word(&command.argument);
    if !request.requester.may_approve {
        refuse!(NotPermitted, "you cannot answer approvals here; an owner can, also with the CLI or the dashboard");
    }
    // OpenClaw's form puts the decision after the id.
    let approve = match (command.verb, decision.to_lowercase().as_str()) {
        _ if id.is_empty() => refuse!(Invalid, "add the id from the request, as in /approve 1a2b3c4d"),
        (Verb::Deny, _) | (_, "deny" | "no" | "reject") => false,
        (_, "" | "allow" | "allow-once" | "allow-always" | "yes") => true,
        _ => refuse!(Invalid, "send /approve ID or /deny ID, with nothing after it"),
    };
    approval::resolve(tx, &id.into(), approve, &request.origin)?;
    Ok(if approve { "Approved, for this once." } else { "Denied." }.to_owned())
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
