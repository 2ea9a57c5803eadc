//! The bookkeeping at the end of a transaction, which depends only on where each run has come to rest.

use baton_domain::{RunId, Timestamp};

use crate::{Clock, Deadline, Phase, Result, Run, Transaction};

const PHASES_KEPT: usize = 64;

/// Brings the revision, clock and phases of every changed run up to date.
pub(crate) fn update_all(tx: &mut Transaction) -> Result<()> {
    let now = tx.now;
    let mut ended = tx.changes.ended.clone();
    ended.sort();
    let changed: Vec<_> = tx.changes.changed_runs().map(|run| run.id).collect();
    for id in changed {
        let clock = next_clock(tx, id)?;
        let run = tx.run_mut(id)?;
        run.revision += 1;
        run.clock = clock;
        // A run that ended earlier still changes when work below it is counted.
        let was_live = run.ending().is_none() || ended.binary_search(&id).is_ok();
        if was_live && let Some((Phase::Agents, since)) = note_phase(run, now) {
            tx.changes.waits_ended.push((id, since));
        }
    }
    Ok(())
}

/// Time spent queued, or waiting for a person, an answer or a provider, does not count towards a deadline.
fn next_clock(tx: &mut Transaction, id: RunId) -> Result<Clock> {
    let now = tx.now;
    let run = tx.run(id)?;
    let counts = run.holds == 0 && run.phase() != Some(Phase::Queued);
    Ok(match run.clock {
        _ if run.is_closed() => Clock::Unlimited,
        Clock::Paused(left) if counts => Clock::Running(Deadline::after(now, left)),
        Clock::Running(deadline) if !counts => Clock::Paused(tx.time_left(deadline)?),
        unchanged => unchanged,
    })
}

/// Records a change of phase, and returns the phase that ended.
fn note_phase(run: &mut Run, now: Timestamp) -> Option<(Phase, Timestamp)> {
    let phase = run.phase();
    let phases = &mut run.timeline.phases;
    let last = phases.last().copied();
    if phase == last.map(|(phase, _)| phase) {
        return None;
    }
    phases.extend(phase.map(|phase| (phase, now)));
    if phases.len() > PHASES_KEPT {
        phases.remove(0);
    }
    last
}
