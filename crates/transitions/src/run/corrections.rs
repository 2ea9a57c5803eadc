//! Corrections to a run that is at work. They join its transcript before its next model call.

use baton_domain::{AgentMessageKind, EntryBody, RunId, SessionKey, limits};

use super::{inbox, questions, start};
use crate::{ApiCall, Result, RunKind, Transaction, error::refuse};

/// The run that reads a correction which is addressed to `id`.
pub(crate) fn reader(tx: &mut Transaction, id: RunId) -> Result<RunId> {
    Ok(tx.run(id)?.api_call().and_then(ApiCall::followed).unwrap_or(id))
}

/// Gives a run a correction from another session, or else from a person. If it has asked a question, this answers it.
pub(crate) fn add(tx: &mut Transaction, id: RunId, from: Option<SessionKey>, text: String) -> Result<()> {
    start::check_message(&text)?;
    let id = reader(tx, id)?;
    if questions::answer(tx, id, &text)? {
        return Ok(());
    }
    let run = tx.run(id)?;
    if run.agent().is_none() || run.is_closed() || run.kind() == RunKind::Command {
        refuse!(NotAtWork, "run {id} takes no more turns; send its session a new message instead");
    }
    check_room(tx, id)?;
    let body = match from {
        Some(from) => EntryBody::Agent { from, kind: AgentMessageKind::Steer, text },
        None => EntryBody::User { text, sender: None },
    };
    // A person does not want to wait for a blocking call.
    if matches!(body, EntryBody::User { .. }) && tx.run(id)?.parent.is_none() && tx.run(id)?.api_call().is_none() {
        add_urgent(tx, id, body)
    } else {
        push(tx, id, body)
    }
}

/// Refuses a further correction to a run that has too many to read.
pub(crate) fn check_room(tx: &mut Transaction, id: RunId) -> Result<()> {
    let earlier = tx.run(id)?.agent().and_then(|agent| agent.corrections);
    if earlier.is_some_and(|earlier| earlier.length as usize >= limits::INBOX_LENGTH) {
        refuse!(InboxFull, "run {id} has {} corrections to read already; wait, or cancel it", limits::INBOX_LENGTH);
    }
    Ok(())
}

/// Like [`push`], for words that end the run's blocking waits.
pub(crate) fn add_urgent(tx: &mut Transaction, id: RunId, body: EntryBody) -> Result<()> {
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.urgent = true;
    }
    push(tx, id, body)
}

/// Has a live run read something before its next model call, and take another turn for it if need be.
pub(crate) fn push(tx: &mut Transaction, id: RunId, body: EntryBody) -> Result<()> {
    let earlier = tx.run(id)?.agent().and_then(|agent| agent.corrections);
    let corrections = tx.push_pending(earlier, id, body);
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.corrections = Some(corrections);
    }
    tx.wake_run(id);
    Ok(())
}

/// Lets a run's corrections join the transcript. That is only safe while no model call is under way and no call is open.
pub(crate) fn deliver(tx: &mut Transaction, id: RunId) -> Result<()> {
    // They would be retracted with that exchange.
    if super::notes::is_saving(tx, id)? {
        return Ok(());
    }
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    let Some(agent) = run.agent_mut() else { return Ok(()) };
    agent.urgent = false;
    agent.corrections.take().map_or(Ok(()), |corrections| inbox::deliver(tx, &key, corrections))
}
