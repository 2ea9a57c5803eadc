//! Stopping clocks while a run waits for something that it cannot hurry: a person, its parent or a provider.

use baton_domain::RunId;

use crate::{Result, Transaction};

/// Holds a run and those above it, up to the first that does not wait for the one below. Returns them.
pub(super) fn take(tx: &mut Transaction, id: RunId) -> Result<Vec<RunId>> {
    let mut held = Vec::new();
    let mut join_below = None;
    for id in tx.lineage(id)? {
        let run = tx.run_mut(id)?;
        if join_below.is_some_and(|join| run.join(join).is_none_or(|join| !join.on_end.is_awaited())) {
            break;
        }
        run.holds += 1;
        join_below = run.parent.as_ref().map(|parent| parent.join);
        held.push(id);
    }
    Ok(held)
}

/// Undoes [`take`].
pub(super) fn release(tx: &mut Transaction, held: &[RunId]) -> Result<()> {
    for &id in held {
        if let Some(run) = tx.find_run_mut(id)? {
            run.holds = run.holds.saturating_sub(1);
        }
    }
    Ok(())
}
