//! Leases queued runs as slots come free.
//!
//! The oldest requests that wait take turns, one run each. So a request with many children cannot hold up another
//! person's message, and under overload the work that has begun still ends before much newer work starts.

use std::sync::Arc;

use baton_domain::RunId;
use baton_store::{Queued, Result, Tables};
use tokio::time::sleep;

use super::RETRY;
use crate::registry::Registry;

/// The most runs leased in one transaction, and how many of the oldest requests take turns.
const CLAIM: usize = 64;

/// How far a round among the waiting requests has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Round {
    served_last: Option<RunId>,
    /// The newest request that waited when the round began. Newer ones wait for the next, or it would never end.
    newest: Option<RunId>,
}

pub(super) async fn run(registry: &Arc<Registry>) {
    let mut round = Round::default();
    loop {
        registry.pool.opening().await;
        if step(registry, &mut round).await.is_err() {
            // The sweep reports a failure of the database, and finds the queue again.
            sleep(RETRY).await;
        }
    }
}

/// Fills the free slots once, if any run may be waiting.
pub(crate) async fn step(registry: &Arc<Registry>, round: &mut Round) -> Result<()> {
    let (slots, before) = (registry.pool.slots_for_backlog().min(CLAIM), *round);
    if slots == 0 {
        return Ok(());
    }
    let claim = registry.write(move |registry, tables| {
        registry.pool.clear_backlog();
        let mut round = before;
        let queued = round.pick(tables, slots)?;
        let ((), effects) = registry.decide(tables, None, &queued, |_| Ok(()))?;
        if effects.assigned() < queued.len() || queued.len() == slots {
            registry.pool.note_backlog();
        }
        Ok((round, effects))
    });
    match claim.await {
        Ok(after) => *round = after,
        Err(error) if error.is_temporary() => return Err(error),
        Err(error) => return lease_singly(registry, before, slots).await.and(Err(error)),
    }
    Ok(())
}

/// Finds the run that makes its batch fail, by giving each a transaction of its own.
async fn lease_singly(registry: &Arc<Registry>, round: Round, slots: usize) -> Result<()> {
    for run in registry.store.read(move |tables| { round }.pick(tables, slots)).await? {
        let leased = registry.write(move |registry, tables| registry.decide(tables, None, &[run], |_| Ok(()))).await;
        if let Err(error) = leased {
            registry.give_up_on(run, &error).await;
        }
    }
    Ok(())
}

impl Round {
    /// The next runs to lease, at most one for each slot.
    fn pick(&mut self, tables: &mut Tables, slots: usize) -> Result<Vec<RunId>> {
        let waiting = tables.waiting_requests(CLAIM)?;
        let newest = waiting.last().map(|queued| queued.request);
        let is_still_due =
            |queued: &Queued| Some(queued.request) > self.served_last && Some(queued.request) <= self.newest;
        let (mut order, next_round): (Vec<_>, Vec<_>) = waiting.into_iter().partition(is_still_due);
        if order.len() < slots {
            self.newest = newest;
        }
        order.extend(next_round);
        order.truncate(slots);
        self.served_last = order.last().map(|queued| queued.request);

        let spare = slots - order.len();
        let mut picked: Vec<_> = order.iter().map(|queued| (0, queued.first_run)).collect();
        for queued in order.iter().filter(|queued| spare > 0 && queued.has_more) {
            picked.extend(tables.ready_runs_of(queued.request, spare + 1)?.into_iter().enumerate().skip(1));
        }
        picked.sort_by_key(|(place_in_request, _)| *place_in_request);
        Ok(picked.into_iter().take(slots).map(|(_, run)| run).collect())
    }
}
