//! The ways in which a turn ends.

use baton_domain::{EntryBody, RunId, ToolOutput, text::excerpt};
use serde_json::json;

use super::{backoff, calls, corrections, inbox, join, notes, replies, unfinished};
use crate::{Failure, OnEnd, Result, Transaction, Wait};

/// Ends a run's turn, if it has one, and frees its session.
pub(crate) fn release(tx: &mut Transaction, id: RunId) -> Result<()> {
    notes::end(tx, id)?;
    backoff::end(tx, id)?;
    tx.set_wait(id, Wait::Children)?;
    let run = tx.run_mut(id)?;
    if let Some(agent) = run.agent_mut() {
        agent.turn = None;
    }
    let key = run.session.clone();
    tx.wake_run(id);
    if tx.session(&key)?.turn == Some(id) {
        tx.session_mut(&key)?.turn = None;
        tx.wake_session(&key);
    }
    Ok(())
}

/// Ends a turn that cannot go on. The run still waits for its children, and is woken by them.
pub(crate) fn fail(tx: &mut Transaction, id: RunId, failure: Failure) -> Result<()> {
    let run = tx.run_mut(id)?;
    let this_turn = run.agent().map_or(0, |agent| agent.turns);
    for waiting in run.joins.iter_mut().filter(|join| matches!(join.on_end, OnEnd::Answer(_))) {
        join::redirect(waiting, OnEnd::Wake(this_turn));
    }
    let error = &failure.text;
    calls::close_all(tx, id, &ToolOutput::failure("error", format_args!("the turn failed: {error}")))?;
    notes::end(tx, id)?;
    // Left waiting, they would wake the run into the same failure for ever.
    corrections::deliver(tx, id)?;
    replies::forward_results(tx, id)?;
    unfinished::keep_remarks(tx, id)?;
    let run = tx.run_mut(id)?;
    if let Some(agent) = run.agent_mut() {
        agent.failure = Some(failure);
    }
    if !run.awaits_children() {
        mark_unfinished(tx, id, "failed")?;
    }
    release(tx, id)
}

/// Closes a request in the transcript. Without a mark, a model reads it as a part of the next one.
pub(super) fn mark_unfinished(tx: &mut Transaction, id: RunId, what_happened: &str) -> Result<()> {
    let run = tx.run(id)?;
    let key = run.session.clone();
    let advice = "Do not go on with it unless you are asked again.";
    if run.turn().is_some() {
        let text = format!("The request above {what_happened}. {advice}");
        tx.append(&key, id, EntryBody::Notice { text })?;
    } else if run.agent().is_some_and(|agent| agent.turns > 0) {
        // Other requests may have come since, so this one is named.
        let text = format!("The request {} {what_happened}. {advice}", json!(excerpt(&run.request, 80)));
        inbox::note(tx, &key, id, EntryBody::Notice { text })?;
    }
    Ok(())
}
