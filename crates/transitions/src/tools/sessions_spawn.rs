//! `sessions_spawn`: starts a child in a new session.

use baton_domain::{AgentMessageKind, EntryBody, limits, policy::AgentPolicy, text::excerpt};
use serde_json::json;

use super::{
    Acted, Call, Deliver, Handler, SpawnArguments,
    spawning::{attachments, design_session, fork},
};
use crate::{
    Agent, AgentTask, Allowance, Checks, Finally, Join, OnEnd, Result, Started, Transaction, Work,
    error::refuse,
    run::{concurrency, start, threads},
};

pub(super) const HANDLER: Handler =
    Handler::Act(|tx, call, arguments| spawn(tx, call, SpawnArguments::parse(arguments)?));

const VERIFY_ATTEMPTS: u32 = 3;

pub(crate) fn spawn(tx: &mut Transaction, call: &Call, arguments: SpawnArguments) -> Result<Acted> {
    let caller = call.caller;
    let own = tx.agent(caller.key.agent())?;
    start::check_message(&arguments.task)?;
    check_room(tx, call, own)?;
    let session = design_session(tx, caller, own, &arguments)?;
    let SpawnArguments {
        task, finally, thread, deliver, timeout, verify, verify_attempts, budget, attachments, ..
    } = arguments;
    let (files, is_fork) = (attachments::gather(tx, caller, attachments)?, session.fork.is_some());
    check_commands("finally", &finally)?;
    check_commands("verify", &verify)?;
    if thread && !threads::can_open(tx, call.run)? {
        refuse!(
            Invalid,
            "a thread needs a Telegram chat or Discord channel with threadBindings on; use mode: \"session\" without it"
        );
    }

    let on_end = match (deliver, call.turn) {
        (Some(Deliver::Channel), _) => OnEnd::Post,
        (Some(Deliver::Nobody), _) | (None, None) => OnEnd::Note,
        (Some(Deliver::Parent), turn) | (None, turn @ Some(_)) => OnEnd::Wake(turn.unwrap_or(0)),
    };
    let time_limit = timeout;
    let timeout = timeout.map_or(own.subagents.run_timeout, |asked| Some(asked).filter(|asked| !asked.is_zero()));
    let (key, title) = (session.key.clone(), session.label.clone().unwrap_or_else(|| excerpt(task.trim(), 60)));
    let finally = Finally { planned: finally, ..Finally::default() };
    let attempts =
        verify_attempts.filter(|attempts| *attempts > 0).unwrap_or(VERIFY_ATTEMPTS).min(limits::VERIFY_ATTEMPTS);
    let checks = (!verify.is_empty()).then(|| Box::new(Checks::new(verify, attempts)));
    let work =
        Work::Agent(AgentTask::Spawn, Agent { finally, checks, time_limit, threaded: thread, ..Agent::default() });
    let run =
        start::child(tx, call.run, start::Child { session, work, text: &task, timeout, join: Join::new(on_end) })?;
    tx.run_mut(run)?.allowance = budget.map(|budget| Allowance { budget, reserved: 0 });
    if thread {
        threads::open(tx, run, title)?;
    }
    let task = EntryBody::Agent { from: caller.key.clone(), kind: AgentMessageKind::Task, text: task };
    if is_fork {
        fork::copy_conversation(tx, call.run, run)?;
    }
    let files = attachments::store(tx, run, files);
    let task = tx.new_mailbox(run, files, task);
    concurrency::enqueue(tx, run, caller, task)?;
    // Without the note, a small model makes up the result that it was asked for.
    let result = json!({"status": "accepted", "runId": run, "childSessionKey": key, "note": "No result yet."});
    Ok(Acted::Accepted(Started { run, session: Some(key) }, result))
}

pub(super) fn check_room(tx: &mut Transaction, call: &Call, own: &AgentPolicy) -> Result<()> {
    start::check_nesting(tx, call.run)?;
    let depth = own.subagents.max_depth;
    if call.caller.depth >= depth {
        refuse!(TooDeep, "subagents.maxSpawnDepth is {depth}, so you cannot spawn; do the work yourself");
    }
    let most = own.subagents.max_children;
    if call.caller.live_spawns >= most {
        refuse!(
            TooManyChildren,
            "you already have {most} live children, the limit of subagents.maxChildrenPerAgent; \
             end your turn, and spawn the rest when they have reported"
        );
    }
    Ok(())
}

fn check_commands(name: &str, steps: &[String]) -> Result<()> {
    if steps.len() > limits::FINALLY_STEPS {
        refuse!(TooLarge, "a child can have {} {name} steps; put them into one script", limits::FINALLY_STEPS);
    }
    if steps.iter().any(|step| step.len() > limits::FINALLY_COMMAND_BYTES) {
        refuse!(TooLarge, "a {name} step can have {} bytes; put it into a script", limits::FINALLY_COMMAND_BYTES);
    }
    Ok(())
}
