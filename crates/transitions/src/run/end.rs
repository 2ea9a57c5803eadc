//! The end of a run: its `finally` steps, then one commit that frees all that it held and reports it.

use baton_domain::{CallId, RunId};

use super::{concurrency, outbox, report, sites, unasked, unfinished, watch};
use crate::{OpenCall, Outcome, Result, RunKind, State, Transaction, Wait};

/// Decides a run's outcome. It ends now, or when its `finally` steps have run.
pub(crate) fn close(tx: &mut Transaction, id: RunId, outcome: Outcome) -> Result<()> {
    tx.set_state(id, State::Closing(outcome.clone(), Wait::Calls))?;
    unfinished::remember(tx, id)?;
    let (save_first, save_last) = (sites::saving(tx, id, "save")?, sites::saving(tx, id, "save_again")?);
    let Some(agent) = tx.run_mut(id)?.agent_mut() else { return finish(tx, id, outcome) };
    agent.failure = None;
    let finally = &mut agent.finally;
    if finally.planned.is_empty() && save_first.is_none() {
        return finish(tx, id, outcome);
    }
    // A step may push what was committed, or change more.
    let save_last = save_last.filter(|_| !finally.planned.is_empty());
    // As exec calls, the steps get the order, policy, approvals and crash handling of any command.
    let step = |(index, command): (usize, String)| OpenCall::exec(CallId::new(format!("finally_{index}")), &command);
    finally.open =
        save_first.into_iter().chain(finally.planned.drain(..).enumerate().map(step)).chain(save_last).collect();
    tx.wake_run(id);
    Ok(())
}

/// Ends a run that has no `finally` step left.
pub(crate) fn finish(tx: &mut Transaction, id: RunId, outcome: Outcome) -> Result<()> {
    tx.set_state(id, State::Ended(outcome, tx.now))?;
    tx.changes.ended.push(id);
    concurrency::leave(tx, id)?;
    outbox::call_back(tx, id)?;
    let run = tx.run(id)?;
    let (key, parent, kind) = (run.session.clone(), run.parent.clone(), run.kind());
    tx.session_mut(&key)?.live.retain(|live| *live != id);
    tx.wake_session(&key);
    let Some(parent) = parent else { return unasked::note_end(tx, id) };
    if let Some(caller) =
        tx.find_session_mut(&parent.session)?.filter(|_| kind == RunKind::Spawn && parent.item.is_none())
    {
        caller.live_spawns = caller.live_spawns.saturating_sub(1);
    }
    let receipt = tx.run(id)?.receipt.clone();
    if !receipt.is_empty()
        && let Some(above) = tx.find_run_mut(parent.run)?
    {
        above.receipt.add(&receipt);
    }
    release_upwards(tx, id)?;
    watch::notice_end(tx, &parent.session, id)?;
    report::to_parent(tx, id, &parent)
}

/// Tells those above that a run is no longer busy. A parent that had ended before it may then be no longer busy either.
///
/// Until then an ended run keeps its place in the tree, so a cancellation from above reaches the work that outlives it.
fn release_upwards(tx: &mut Transaction, mut id: RunId) -> Result<()> {
    while let Some(parent) = tx.find_run(id)?.filter(|run| !run.is_busy()).and_then(|run| run.parent.clone()) {
        if let Some(session) = tx.find_session_mut(&parent.session)? {
            session.busy_children = session.busy_children.saturating_sub(1);
        }
        tx.wake_session(&parent.session);
        if let Some(above) = tx.find_run_mut(parent.run)? {
            above.busy_children = above.busy_children.saturating_sub(1);
        }
        id = parent.run;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::StepResult;
    use crate::examples::World;
    use baton_domain::{CallId, ToolOutput};

    #[test]
    fn a_cancelled_child_ends_after_its_finally_steps_with_their_output_bounded() {
        let mut world = World::new();
        let parent = world.ask("main", "Go.");
        let child = world.call(parent, &[("sessions_spawn", json!({"task": "Work.", "finally": ["backup"]}))])[0];
        world.transact(|engine| engine.cancel(child));
        assert_eq!(world.status([child]), ["queued"]);
        let output = ToolOutput::ok("x".repeat(3 << 20));
        world.step(child, StepResult::Tool(CallId::new("finally_0"), output, Some(0), Vec::new()));
        let steps = world.transact(|engine| engine.finally_reports(child));
        assert_eq!((world.status([child]), steps[0].output.len() >> 20), (["cancelled"], 1));
    }
}
