//! Corrections to a run that is at work. They join its transcript before its next model call.

use baton_domain::{AgentMessageKind, EntryBody, RunId, SessionKey, limits};

use super::{inbox, start};
use crate::{ApiCall, Result, Transaction, error::refuse};

/// The run that reads a correction which is addressed to `id`.
pub(crate) fn reader(tx: &mut Transaction, id: RunId) -> Result<RunId> {
    Ok(tx.run(id)?.api_call().and_then(ApiCall::followed).unwrap_or(id))
}

/// Gives a run a correction from another session, or else from a person.
pub(crate) fn add(tx: &mut Transaction, id: RunId, from: Option<SessionKey>, text: String) -> Result<()> {
    start::check_message(&text)?;
    let id = reader(tx, id)?;
    let run = tx.run(id)?;
    let Some(earlier) = run.agent().filter(|_| !run.is_closed()).map(|agent| agent.corrections) else {
        refuse!(NotAtWork, "run {id} takes no more turns; send its session a new message instead");
    };
    if earlier.is_some_and(|earlier| earlier.length as usize >= limits::INBOX_LENGTH) {
        refuse!(InboxFull, "run {id} has {} corrections to read already; wait, or cancel it", limits::INBOX_LENGTH);
    }
    let body = match from {
        Some(from) => EntryBody::Agent { from, kind: AgentMessageKind::Steer, text },
        None => EntryBody::User { text, sender: None },
    };
    let corrections = tx.push_pending(earlier, id, body);
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.corrections = Some(corrections);
    }
    tx.wake_run(id);
    Ok(())
}

/// Lets a run's corrections join the transcript. That is only safe while no model call is under way and no call is open.
pub(crate) fn deliver(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    match run.agent_mut().and_then(|agent| agent.corrections.take()) {
        Some(corrections) => inbox::deliver(tx, &key, corrections),
        None => Ok(()),
    }
}
