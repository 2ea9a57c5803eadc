//! The children beyond a limit wait in a queue. A child passes two, in this order:
//!
//! 1. Its parent's, for `maxChildrenPerAgent`. Only a spawn that is not refused at that limit uses it.
//! 2. Its agent's, for `maxConcurrent`. Each depth has its own, so parents that wait for their children cannot take
//!    all the places.
//!
//! Each waiting child has a record of its own, so joining or leaving a queue costs the same however long it is.

use baton_domain::RunId;
use serde::{Deserialize, Serialize};

use super::inbox;
use crate::{Agent, Mailbox, Place, Record, Result, Transaction, Wait};

#[derive(Clone, Copy, PartialEq)]
enum Limit {
    Children,
    Concurrent,
}

#[derive(Default, Serialize, Deserialize)]
struct Queue {
    working: u32,
    /// How many numbers have been given out.
    issued: u64,
    /// How many of them have come up.
    called: u64,
}

impl Record for Queue {
    const KIND: &'static str = "lane";
}

/// The child that waits under a number.
#[derive(Serialize, Deserialize)]
struct Waiter(RunId);

impl Record for Waiter {
    const KIND: &'static str = "ticket";
}

impl Limit {
    fn place(self, agent: &mut Agent) -> &mut Option<Place> {
        match self {
            Self::Children => &mut agent.place_among_siblings,
            Self::Concurrent => &mut agent.place,
        }
    }

    /// It is read anew each time, from the agent that spawned `member`, so that a saved config applies.
    fn places(self, tx: &mut Transaction, member: RunId) -> Result<Option<u32>> {
        let policy = tx.policy;
        let spawner = tx.run(member)?.parent.as_ref().and_then(|parent| policy.agent(parent.session.agent()));
        Ok(spawner.and_then(|agent| match self {
            Self::Children => Some(agent.subagents.max_children),
            Self::Concurrent => agent.subagents.max_concurrent,
        }))
    }
}

/// Queues a spawned run's first turn, at once or when `maxConcurrent` has a place for it.
pub(crate) fn enqueue(tx: &mut Transaction, id: RunId, task: Mailbox) -> Result<()> {
    let parent = tx.run(id)?.parent.as_ref().map(|parent| parent.session.clone());
    let (Some(parent), Some(_)) = (parent, Limit::Concurrent.places(tx, id)?) else {
        return inbox::enqueue_first(tx, id, task);
    };
    let name = format!("{}:{}", parent.agent(), tx.session(&parent)?.depth);
    take_number(tx, id, Limit::Concurrent, name, task)
}

/// Like [`enqueue`], once fewer than `maxChildrenPerAgent` of its siblings are at work.
pub(crate) fn enqueue_among_siblings(tx: &mut Transaction, id: RunId, task: Mailbox) -> Result<()> {
    let name = tx.run(id)?.parent.as_ref().map(|parent| parent.session.to_string()).unwrap_or_default();
    take_number(tx, id, Limit::Children, name, task)
}

fn take_number(tx: &mut Transaction, id: RunId, limit: Limit, name: String, task: Mailbox) -> Result<()> {
    let mut queue: Queue = tx.record(&name)?.unwrap_or_default();
    queue.issued += 1;
    tx.set_record(&waiter_key(&name, queue.issued), Some(&Waiter(id)))?;
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        *limit.place(agent) = Some(Place { queue: name.clone(), number: queue.issued });
    }
    tx.set_wait(id, Wait::Place(task))?;
    fill_places(tx, limit, &name, queue, id)
}

/// Starts the child that a send is queued behind, past the limit, if the send was made by or for a run with a place.
/// That run may wait for the reply, and the child for that run's place, so neither would ever end.
pub(crate) fn lend_place(tx: &mut Transaction, send: RunId) -> Result<()> {
    let target = tx.run(send)?.session.clone();
    let Some(child) = tx.session(&target)?.live.first().copied() else { return Ok(()) };
    let Some(Wait::Place(task)) = tx.run(child)?.wait() else { return Ok(()) };
    for above in tx.lineage(send)?.into_iter().skip(1) {
        if tx.run(above)?.agent().is_some_and(Agent::has_place) {
            leave(tx, child)?;
            return inbox::enqueue_first(tx, child, task);
        }
    }
    Ok(())
}

/// Gives up a run's places, or its number in the queue for one.
pub(super) fn leave(tx: &mut Transaction, id: RunId) -> Result<()> {
    for limit in [Limit::Concurrent, Limit::Children] {
        let place = tx.run_mut(id)?.agent_mut().and_then(|agent| limit.place(agent).take());
        let Some(Place { queue: name, number }) = place else { continue };
        let mut queue: Queue = tx.record(&name)?.unwrap_or_default();
        if number > queue.called {
            tx.set_record::<Waiter>(&waiter_key(&name, number), None)?;
        } else {
            queue.working = queue.working.saturating_sub(1);
            fill_places(tx, limit, &name, queue, id)?;
        }
    }
    Ok(())
}

fn fill_places(tx: &mut Transaction, limit: Limit, name: &str, mut queue: Queue, member: RunId) -> Result<()> {
    let places = limit.places(tx, member)?.map_or(u32::MAX, |places| places.max(1));
    while queue.working < places && queue.called < queue.issued {
        queue.called += 1;
        let key = waiter_key(name, queue.called);
        let Some(Waiter(next)) = tx.record(&key)? else { continue };
        tx.set_record::<Waiter>(&key, None)?;
        // A run that was replaced because it was damaged no longer knows its number, and would never give the place up.
        let Some(run) = tx.find_run(next)?.filter(|run| run.agent().is_some_and(Agent::has_place)) else { continue };
        queue.working += 1;
        match (run.wait(), limit) {
            (Some(Wait::Place(task)), Limit::Children) => enqueue(tx, next, task)?,
            (Some(Wait::Place(task)), Limit::Concurrent) => inbox::enqueue_first(tx, next, task)?,
            _ => {}
        }
    }
    tx.set_record(name, (queue.working > 0).then_some(&queue))
}

fn waiter_key(queue: &str, number: u64) -> String {
    format!("{queue}:{number}")
}
