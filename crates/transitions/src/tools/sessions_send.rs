//! `sessions_send`: asks another session, and usually waits for its reply.

use std::time::Duration;

use baton_domain::{AgentMessageKind, Arguments};
use serde_json::json;

use super::{Acted, Call, Handler, reach};
use crate::{
    Deadline, Join, Member, OnEnd, OutputSchema, Pattern, Rest, Result, Session, Started, Transaction,
    error::refuse,
    run::{
        actor::Actor,
        cycles::{self, Event},
        questions, rights, start, typed,
    },
    work::flow,
};

pub(super) const HANDLER: Handler =
    Handler::Act(|tx, call, arguments| send(tx, call, SendArguments::parse(arguments)?));

const DEFAULT_WAIT: Duration = Duration::from_secs(30);

struct SendArguments {
    target: Target,
    message: String,
    /// Zero: the call does not wait.
    wait: Duration,
    on_timeout: Rest,
    /// The two sessions hold a dialogue after the caller's turn.
    reply_back: bool,
    output_schema: Option<OutputSchema>,
}

enum Target {
    /// A key or a label, or else an agent's id.
    Name(String),
    /// An agent's id, or else a key or a label.
    Agent(String),
}

impl SendArguments {
    fn parse(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            message: arguments.required("message")?,
            target: match ["sessionKey", "label", "agentId"].map(|name| arguments.text(name)) {
                [Some(name), ..] | [_, Some(name), _] => Target::Name(name),
                [_, _, Some(agent)] => Target::Agent(agent),
                _ => refuse!(Invalid, "name the target with agentId, label or sessionKey"),
            },
            wait: arguments.seconds("timeoutSeconds").unwrap_or(DEFAULT_WAIT),
            on_timeout: match arguments.word("onTimeout").as_deref() {
                Some("cancel") => Rest::Cancel,
                _ => Rest::Continue,
            },
            reply_back: arguments.flag("replyBack"),
            output_schema: OutputSchema::among(arguments)?,
        })
    }
}

fn send(tx: &mut Transaction, call: &Call, arguments: SendArguments) -> Result<Acted> {
    let SendArguments { target, message, wait, on_timeout, reply_back, output_schema } = arguments;
    let caller = call.caller;
    let target = match target {
        Target::Name(name) => reach::by_name(tx, caller, &name)?,
        Target::Agent(name) => reach::by_agent_or_label(tx, caller, &name)?,
    };
    let waits = !wait.is_zero() && !reply_back;
    start::check_message(&message)?;
    if let Some((asker, _)) = questions::open_in(tx, &target.key)?.filter(|(_, asked)| *asked == caller.key) {
        rights::check_may_steer(tx, &caller.requester, asker)?;
        questions::answer(tx, asker, &message)?;
        let note = "That answered its question, and it works on. Its result comes as it would have.";
        return Ok(Acted::Done(json!({"status": "accepted", "runId": asker, "sessionKey": target.key, "note": note})));
    }
    check_target(tx, call, &target, waits)?;
    if reply_back && call.turn.is_some() {
        cycles::check(tx, Event::RunEnds(call.run), &target.key)?;
    }

    let key = target.key.clone();
    let join = match call.turn {
        _ if waits => Join { rest: on_timeout, ..answering(tx, call, wait) },
        Some(turn) if reply_back => Join::new(OnEnd::Wake(turn)),
        _ => Join::new(OnEnd::Note),
    };
    let run = if reply_back && tx.policy.debate_rounds > 0 {
        let member = |side: &Session| Member { name: side.name().to_owned(), session: side.key.clone() };
        let (members, pattern) = (vec![member(&target), member(caller)], Pattern::Debate(tx.policy.debate_rounds));
        tx.open_session(target)?;
        flow::start(tx, (call.run, caller.session.clone()), pattern, members, message, join)?
    } else {
        start::send(tx, call.run, target, (caller.key.clone(), AgentMessageKind::Message, message), join)?
    };
    typed::require(tx, run, output_schema)?;
    let result = json!({"status": "accepted", "runId": run, "sessionKey": key});
    let started = Started { run, session: Some(key) };
    Ok(if waits { Acted::Awaiting(started) } else { Acted::Accepted(started, result) })
}

/// A join that answers the call with its member's result, or after `wait` without it.
pub(super) fn answering(tx: &Transaction, call: &Call, wait: Duration) -> Join {
    Join { deadline: Some(Deadline::after(tx.now, wait)), ..Join::new(OnEnd::Answer(call.id.clone())) }
}

/// Refuses a session that the caller may not write to, or not wait for.
pub(super) fn check_target(tx: &mut Transaction, call: &Call, target: &Session, waits: bool) -> Result<()> {
    start::check_nesting(tx, call.run)?;
    start::check_addressable(tx, target)?;
    let (name, in_turn) = (target.name(), call.turn.is_some());
    if in_turn && target.key == call.caller.key {
        refuse!(WaitCycle, "{name} is your own session, so this is a cycle ({name} → {name}); do the work yourself");
    }
    if target.key.is_thread() {
        refuse!(Invalid, "{name} belongs to a chat thread and cannot be a target; use the session of its channel");
    }
    let addressee = Actor::new(target.clone(), call.caller.requester.clone());
    if rights::sandbox(tx.policy, call.caller).is_some() && rights::sandbox(tx.policy, &addressee).is_none() {
        refuse!(SandboxRequired, "you are sandboxed and {name} is not (see sandbox.mode); use sessions_spawn instead");
    }
    if waits && in_turn { cycles::check(tx, Event::TurnEnds(call.run), &target.key) } else { Ok(()) }
}
