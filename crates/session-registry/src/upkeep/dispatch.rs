//! Leases queued runs as slots come free.
//!
//! Principals take turns, one run each, and so do the oldest requests of each. So a request with many children cannot hold up another
//! person's message, and under overload the work that has begun still ends before much newer work starts.

use std::{collections::BTreeMap, sync::Arc};

use baton_domain::{Principal, RunId};
use baton_store::{Queued, Result, Tables};
use tokio::time::sleep;

use super::RETRY;
use crate::registry::Registry;

/// The most runs leased in one transaction.
const CLAIM: usize = 64;

/// How many of a principal's oldest requests take turns.
pub(crate) const TAKING_TURNS: usize = 64;

/// How far a round among the waiting principals has come, and that of each among its requests.
#[derive(Clone, Default)]
pub(crate) struct Round {
    served_last: Option<Principal>,
    requests: BTreeMap<Principal, RequestRound>,
}

#[derive(Clone, Copy, Default)]
struct RequestRound {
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
    let (slots, before) = (registry.pool.slots_for_backlog().min(CLAIM), round.clone());
    if slots == 0 {
        return Ok(());
    }
    let claim = registry.write(move |registry, tables| {
        registry.pool.clear_backlog();
        let mut round = before.clone();
        let (queued, has_more) = round.pick(tables, slots)?;
        let ((), effects) = registry.decide(tables, None, &queued, |_| Ok(()))?;
        if effects.assigned() < queued.len() || has_more {
            registry.pool.note_backlog();
        }
        Ok((round, effects))
    });
    match claim.await {
        Ok(after) => *round = after,
        Err(error) if error.is_temporary() => return Err(error),
        Err(error) => return lease_singly(registry, round.clone(), slots).await.and(Err(error)),
    }
    Ok(())
}

/// Finds the run that makes its batch fail, by giving each a transaction of its own.
async fn lease_singly(registry: &Arc<Registry>, round: Round, slots: usize) -> Result<()> {
    for run in registry.store.read(move |tables| round.clone().pick(tables, slots)).await?.0 {
        let leased = registry.write(move |registry, tables| registry.decide(tables, None, &[run], |_| Ok(()))).await;
        if let Err(error) = leased {
            registry.give_up_on(run, &error).await;
        }
    }
    Ok(())
}

impl Round {
    /// The next runs to lease, at most one for each slot. A share that a principal cannot use goes to those after it,
    /// and else to the next round. Also returns whether more may be waiting.
    fn pick(&mut self, tables: &mut Tables, slots: usize) -> Result<(Vec<RunId>, bool)> {
        let mut waiting = tables.waiting_principals()?;
        self.requests.retain(|principal, _| waiting.contains(principal));
        let served = waiting.partition_point(|principal| Some(principal) <= self.served_last.as_ref());
        waiting.rotate_left(served);
        let (mut picked, mut has_more) = (Vec::new(), waiting.len() > slots);
        waiting.truncate(slots);
        for (position, principal) in waiting.iter().enumerate() {
            let share = (slots - picked.len()).div_ceil(waiting.len() - position);
            let runs = self.requests.entry(principal.clone()).or_default().pick(tables, principal, share)?;
            has_more |= runs.len() == share;
            picked.extend(runs);
        }
        self.served_last = waiting.pop();
        Ok((picked, has_more))
    }
}

impl RequestRound {
    fn pick(&mut self, tables: &mut Tables, principal: &Principal, slots: usize) -> Result<Vec<RunId>> {
        let waiting = tables.waiting_requests(principal, TAKING_TURNS)?;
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
            picked.extend(tables.ready_runs_of(principal, queued.request, spare + 1)?.into_iter().enumerate().skip(1));
        }
        picked.sort_by_key(|(place_in_request, _)| *place_in_request);
        Ok(picked.into_iter().take(slots).map(|(_, run)| run).collect())
    }
}
