//! `sessions_spawn`: starts a child in a new session.

use baton_domain::{AgentMessageKind, EntryBody, policy::AgentPolicy, text::excerpt};
use serde_json::json;

use super::{
    Acted, Call, Deliver, Handler, SpawnArguments,
    spawning::{attachments, design_agent, design_session},
};
use crate::{
    Agent, AgentTask, Allowance, Join, OnEnd, Result, Started, Transaction, Work,
    error::refuse,
    run::{concurrency, fork, start, threads, typed},
};

pub(super) const HANDLER: Handler =
    Handler::Act(|tx, call, arguments| spawn(tx, call, SpawnArguments::parse(arguments)?));

pub(crate) fn spawn(tx: &mut Transaction, call: &Call, arguments: SpawnArguments) -> Result<Acted> {
    let caller = call.caller;
    let own = tx.agent(caller.key.agent())?;
    start::check_message(&arguments.task)?;
    // A program cannot end its turn and try again, so its spawns queue at the limit.
    let may_queue = (call.turn.is_none() || arguments.collect) && own.subagents.max_children > 0;
    if may_queue {
        check_depth(tx, call, own)?
    } else {
        check_room(tx, call, own)?
    }
    let session = design_session(tx, caller, own, &arguments)?;
    let agent = Agent { threaded: arguments.thread, ..design_agent(&arguments)? };
    let SpawnArguments { task, thread, deliver, timeout, budget, attachments, collect, .. } = arguments;
    let (files, is_fork) = (attachments::gather(tx, caller, attachments)?, session.fork.is_some());
    if thread && !threads::can_open(tx, call.run)? {
        refuse!(
            Invalid,
            "a thread needs a Telegram chat or Discord channel with threadBindings on; use mode: \"session\" without it"
        );
    }
    let on_end = match (deliver, call.turn) {
        _ if collect => OnEnd::Stream,
        (Some(Deliver::Channel), _) => OnEnd::Post,
        (Some(Deliver::Nobody), _) | (None, None) => OnEnd::Note,
        (Some(Deliver::Parent), turn) | (None, turn @ Some(_)) => OnEnd::Wake(turn.unwrap_or(0)),
    };
    let timeout = timeout.map_or(own.subagents.run_timeout, |asked| Some(asked).filter(|asked| !asked.is_zero()));
    let (key, title) = (session.key.clone(), session.label.clone().unwrap_or_else(|| excerpt(task.trim(), 60)));
    let (work, join) = (Work::Agent(AgentTask::Spawn, agent), Join::new(on_end));
    let run = start::child(tx, call.run, start::Child { session, work, text: &task, timeout, join })?;
    let child = tx.run_mut(run)?;
    child.allowance = budget.map(|budget| Allowance { budget, reserved: 0 });
    child.callback = arguments.callback;
    typed::require(tx, run, arguments.output_schema)?;
    if thread {
        threads::open(tx, run, title)?;
    }
    if is_fork {
        let seen = tx.session(&caller.key).map(|session| session.context_start..session.length)?;
        fork::copy_conversation(tx, (&caller.key, seen), run)?;
    }
    let files = attachments::store(tx, run, files);
    let task = EntryBody::Agent { from: caller.key.clone(), kind: AgentMessageKind::Task, text: task };
    let task = tx.new_mailbox(run, files, task);
    if may_queue {
        concurrency::enqueue_among_siblings(tx, run, task)?
    } else {
        concurrency::enqueue(tx, run, task)?
    }
    // Without the note, a small model makes up the result that it was asked for.
    let note = if collect { "agents_wait gives its result." } else { "No result yet." };
    let result = json!({"status": "accepted", "runId": run, "childSessionKey": key, "note": note});
    Ok(Acted::Accepted(Started { run, session: Some(key) }, result))
}

pub(super) fn check_depth(tx: &mut Transaction, call: &Call, own: &AgentPolicy) -> Result<()> {
    start::check_nesting(tx, call.run)?;
    let depth = own.subagents.max_depth;
    if call.caller.depth >= depth {
        refuse!(TooDeep, "subagents.maxSpawnDepth is {depth}, so you cannot spawn; do the work yourself");
    }
    if own.subagents.max_children == 0 {
        refuse!(TooManyChildren, "subagents.maxChildrenPerAgent is 0, so you cannot spawn; do the work yourself");
    }
    Ok(())
}

pub(super) fn check_room(tx: &mut Transaction, call: &Call, own: &AgentPolicy) -> Result<()> {
    check_depth(tx, call, own)?;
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
