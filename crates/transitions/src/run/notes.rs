//! The agent's chance to save notes before its conversation is summarised.
//!
//! It is a short exchange inside a turn, journalled like any other. It reaches no person, and a retraction keeps it out
//! of every later request.

use baton_domain::{EntryBody, RunId};

use super::{actor::Actor, budget};
use crate::{Notes, Result, RunKind, Transaction};

/// The only tools of the exchange.
pub(super) const TOOLS: [&str; 2] = ["group:fs", "group:memory"];
const MOST_CALLS: u32 = 4;

/// Whether a run's model is saving notes.
pub(crate) fn is_saving(tx: &mut Transaction, id: RunId) -> Result<bool> {
    Ok(tx.run(id)?.turn().is_some_and(|turn| matches!(turn.notes, Notes::Saving { .. })))
}

/// Whether a runner may begin the exchange, once it sees a summary coming.
pub(crate) fn may_begin(tx: &mut Transaction, id: RunId) -> Result<bool> {
    let run = tx.run(id)?;
    let is_persons = run.kind() == RunKind::Request && run.source.unasked.is_none() && !run.is_typed();
    if !is_persons || run.turn().is_none_or(|turn| turn.notes != Notes::Unsaved) {
        return Ok(false);
    }
    let actor = Actor::of(tx, id)?;
    let is_due =
        actor.requester.is_private() && actor.parent.is_none() && actor.noted_from != Some(actor.context_start);
    Ok(is_due && budget::calls_left(tx, id)? > 2 * MOST_CALLS)
}

/// Begins the exchange with these words.
pub(crate) fn begin(tx: &mut Transaction, id: RunId, text: String) -> Result<()> {
    if !may_begin(tx, id)? {
        return Ok(());
    }
    let run = tx.run(id)?;
    let (key, until) = (run.session.clone(), run.usage.model_calls + MOST_CALLS);
    let from = tx.append(&key, id, EntryBody::Notice { text })?;
    let session = tx.session_mut(&key)?;
    session.noted_from = Some(session.context_start);
    if let Some(turn) = tx.run_mut(id)?.turn_mut() {
        turn.notes = Notes::Saving { from, until };
    }
    Ok(())
}

/// Ends an exchange that has had its model calls.
pub(crate) fn end_if_spent(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    match run.turn().map(|turn| turn.notes) {
        Some(Notes::Saving { until, .. }) if run.usage.model_calls >= until => end(tx, id),
        _ => Ok(()),
    }
}

/// Ends the exchange, if there is one. The turn goes on from where it was before.
pub(crate) fn end(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    let (key, Some(Notes::Saving { from, .. })) = (run.session.clone(), run.turn().map(|turn| turn.notes)) else {
        return Ok(());
    };
    if let Some(turn) = tx.run_mut(id)?.turn_mut() {
        turn.notes = Notes::Past;
        turn.failures.clear();
        turn.spoke_at.retain(|seq| *seq < from);
    }
    tx.append(&key, id, EntryBody::Retraction { runs: vec![id], from }).map(drop)
}
