//! How runs come to be: from a request outside, or from another run.

use std::time::Duration;

use baton_domain::{AgentMessageKind, EntryBody, Folders, Origin, RunId, SessionKey, limits};

use super::{actor::Actor, concurrency, inbox, join, model_chain};
use crate::{
    Agent, AgentTask, Allowance, Clock, Delivery, Idempotency, Join, OnEnd, Parent, Result, Run, RunKind, Session,
    Source, Transaction, Work, error::refuse,
};

/// What a request from outside says about itself, beside its session and its work.
pub(crate) struct Outside<'a> {
    pub text: &'a str,
    pub origin: Origin,
    pub folders: Folders,
    pub idempotency: Option<Idempotency>,
}

/// A run that another run is to start.
pub(crate) struct Child<'a> {
    pub session: Session,
    pub work: Work,
    pub text: &'a str,
    pub timeout: Option<Duration>,
    /// How its end reaches its parent.
    pub join: Join,
}

/// Refuses a message that is empty or too long.
pub(crate) fn check_message(text: &str) -> Result<()> {
    if text.trim().is_empty() {
        refuse!(Invalid, "the message is empty; say what the agent should do");
    }
    if text.len() > limits::MESSAGE_BYTES {
        refuse!(TooLarge, "the message has {} bytes, and the limit is 16 MiB; pass it as a file instead", text.len());
    }
    Ok(())
}

/// Refuses a session that cannot take another request.
pub(crate) fn check_addressable(tx: &Transaction, session: &Session) -> Result<()> {
    tx.agent(session.key.agent())?;
    let (name, most) = (session.name(), limits::INBOX_LENGTH);
    if session.is_archived() {
        refuse!(SessionArchived, "{name} is archived; spawn a new child, with mode \"session\" if it should stay");
    }
    if session.live.len() >= most {
        refuse!(InboxFull, "{name} already has {most} requests in hand; wait for them, or send /stop");
    }
    Ok(())
}

/// Refuses to let a run start others if the chain above it is too long already.
pub(crate) fn check_nesting(tx: &mut Transaction, parent: RunId) -> Result<()> {
    if nesting(tx.run(parent)?) >= limits::NESTING {
        refuse!(TooDeep, "this work was handed on {} times, which is the limit; do it yourself", limits::NESTING);
    }
    Ok(())
}

fn nesting(run: &Run) -> usize {
    run.parent.as_ref().map_or(0, |parent| parent.nesting)
}

/// Stores a run that nothing else caused, with an allowance of its own.
pub(crate) fn request(tx: &mut Transaction, actor: Actor, work: Work, outside: Outside) -> Result<RunId> {
    let agent = tx.agent(actor.key.agent())?;
    let id = RunId(tx.new_id());
    let Actor { session, requester } = actor;
    let Outside { text, origin, folders, idempotency } = outside;
    let source = Source {
        root: id,
        session: session.key.clone(),
        origin,
        requester,
        folders,
        trace: tx.trace.clone(),
        in_map: false,
        unasked: None,
    };
    let mut run = Run::new(id, session.key.clone(), source, work, text, tx.now);
    run.idempotency = idempotency;
    run.allowance = Some(Allowance { budget: agent.budget, reserved: 0 });
    store(tx, run, session, agent.timeout)
}

/// Stores a run that `parent` starts, as a member of one of its joins.
pub(crate) fn child(tx: &mut Transaction, parent: RunId, child: Child) -> Result<RunId> {
    let id = RunId(tx.new_id());
    let trace = tx.trace.clone();
    let above = tx.run_mut(parent)?;
    above.busy_children += 1;
    let delivery = match child.join.on_end {
        OnEnd::Post => Delivery::Post,
        OnEnd::Note | OnEnd::Stream => Delivery::Note,
        OnEnd::Answer(_) if above.turn().is_none() => Delivery::Note,
        _ => Delivery::Wake,
    };
    let join = join::add_member(above, child.join);
    let link =
        Parent { run: parent, session: above.session.clone(), join, nesting: nesting(above) + 1, delivery, item: None };
    let is_item = above.map().is_some();
    let inherited = above.source.clone();
    let Actor { session, requester } = Actor::new(child.session, inherited.requester);
    let source =
        Source { requester, trace: trace.or(inherited.trace), in_map: inherited.in_map || is_item, ..inherited };

    let mut run = Run::new(id, session.key.clone(), source, child.work, child.text, tx.now);
    let caller = tx.session_mut(&link.session)?;
    caller.busy_children += 1;
    caller.live_spawns += u32::from(run.kind() == RunKind::Spawn && !is_item);
    run.parent = Some(link);
    store(tx, run, session, child.timeout)
}

/// Starts a run in `target` with another agent's words.
pub(crate) fn send(
    tx: &mut Transaction,
    parent: RunId,
    target: Session,
    (from, kind, text): (SessionKey, AgentMessageKind, String),
    join: Join,
) -> Result<RunId> {
    let timeout = tx.agent(target.key.agent())?.timeout;
    let work = Work::Agent(AgentTask::Send, Agent::default());
    let id = child(tx, parent, Child { session: target, work, text: &text, timeout, join })?;
    let message = tx.push_pending(None, id, EntryBody::Agent { from, kind, text });
    inbox::enqueue(tx, id, message)?;
    concurrency::lend_place(tx, id)?;
    Ok(id)
}

fn store(tx: &mut Transaction, mut run: Run, session: Session, timeout: Option<Duration>) -> Result<RunId> {
    let id = run.id;
    run.clock = timeout.map_or(Clock::Unlimited, Clock::Paused);
    run.label.clone_from(&session.label);
    match &mut run.work {
        Work::Agent(_, agent) => {
            agent.model = session
                .outsider
                .as_ref()
                .map(|it| it.model())
                .or(agent.chosen_model.clone())
                .or_else(|| model_chain(tx.policy, &session).into_iter().next())
        }
        Work::Flow(flow) => run.label = Some(flow.pattern.name().to_owned()),
        Work::Map(_) => run.label = Some("map".to_owned()),
        Work::ApiCall(_) | Work::Command => {}
    }
    tx.open_session(session)?;
    tx.session_mut(&run.session)?.live.push(id);
    tx.insert_run(run);
    Ok(id)
}
