//! `maxConcurrent`: the children beyond the limit wait in a queue.
//!
//! Each depth has a queue of its own, so parents that wait for their children cannot take all the places. Each waiting
//! child has a record of its own, so joining or leaving a queue costs the same however long it is.

use baton_domain::RunId;
use serde::{Deserialize, Serialize};

use super::inbox;
use crate::{Mailbox, Place, Record, Result, Session, Transaction, Wait};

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

/// Queues a spawned run's first turn, at once or when there is a place for it.
pub(crate) fn enqueue(tx: &mut Transaction, id: RunId, parent: &Session, task: Mailbox) -> Result<()> {
    if tx.agent(parent.key.agent())?.subagents.max_concurrent.is_none() {
        return inbox::enqueue(tx, id, task);
    }
    let name = format!("{}:{}", parent.key.agent(), parent.depth);
    let mut queue: Queue = tx.record(&name)?.unwrap_or_default();
    queue.issued += 1;
    tx.set_record(&waiter_key(&name, queue.issued), Some(&Waiter(id)))?;
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.place = Some(Place { queue: name.clone(), number: queue.issued });
    }

    tx.set_wait(id, Wait::Place(task))?;
    fill_places(tx, &name, queue, id)
}

/// Starts the child that a send is queued behind, past the limit, if the send was made by or for a run with a place.
/// That run may wait for the reply, and the child for that run's place, so neither would ever end.
pub(crate) fn lend_place(tx: &mut Transaction, send: RunId) -> Result<()> {
    let target = tx.run(send)?.session.clone();
    let Some(child) = tx.session(&target)?.live.first().copied() else { return Ok(()) };
    let Some(Wait::Place(task)) = tx.run(child)?.wait() else { return Ok(()) };
    let mut run = send;
    while let Some(parent) = tx.run(run)?.parent.as_ref().map(|parent| parent.run) {
        let Some(above) = tx.find_run(parent)? else { break };
        if above.agent().is_some_and(|agent| agent.place.is_some()) {
            leave(tx, child)?;
            return inbox::enqueue_first(tx, child, task);
        }
        run = parent;
    }
    Ok(())
}

/// Gives up a run's place, or its number in the queue for one.
pub(super) fn leave(tx: &mut Transaction, id: RunId) -> Result<()> {
    let place = tx.run_mut(id)?.agent_mut().and_then(|agent| agent.place.take());
    let Some(Place { queue: name, number }) = place else { return Ok(()) };
    let mut queue: Queue = tx.record(&name)?.unwrap_or_default();
    if number > queue.called {
        return tx.set_record::<Waiter>(&waiter_key(&name, number), None);
    }
    queue.working = queue.working.saturating_sub(1);
    fill_places(tx, &name, queue, id)
}

/// The limit is read anew each time, from the agent that spawned `member`, so that a saved config applies.
fn fill_places(tx: &mut Transaction, name: &str, mut queue: Queue, member: RunId) -> Result<()> {
    let policy = tx.policy;
    let parent = tx.run(member)?.parent.as_ref().and_then(|parent| policy.agent(parent.session.agent()));
    let places = parent.and_then(|agent| agent.subagents.max_concurrent).map_or(u32::MAX, |limit| limit.max(1));
    while queue.working < places && queue.called < queue.issued {
        queue.called += 1;
        let key = waiter_key(name, queue.called);
        let Some(Waiter(next)) = tx.record(&key)? else { continue };
        tx.set_record::<Waiter>(&key, None)?;
        // A run that was replaced because it was damaged no longer knows its number, and would never give the place up.
        let Some(run) = tx.find_run(next)?.filter(|run| run.agent().is_some_and(|agent| agent.place.is_some())) else {
            continue;
        };
        queue.working += 1;
        if let Some(Wait::Place(task)) = run.wait() {
            inbox::enqueue_first(tx, next, task)?;
        }
    }
    tx.set_record(name, (queue.working > 0).then_some(&queue))
}

fn waiter_key(queue: &str, number: u64) -> String {
    format!("{queue}:{number}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::examples::World;

    #[test]
    fn a_child_past_the_limit_starts_when_a_place_is_free() {
        let mut world = World::new();
        world.agent().subagents.max_concurrent = Some(1);
        let parent = world.ask("main", "Go.");
        let children = world.call(
            parent,
            &[("sessions_spawn", json!({"task": "Work."})), ("sessions_spawn", json!({"task": "Work."}))],
        );
        assert!(matches!(world.run(children[1]).wait(), Some(Wait::Place(_))));
        world.say(children[0], "Done.");
        assert!(matches!(world.run(children[1]).wait(), Some(Wait::Runner(_))));
    }

    #[test]
    fn a_child_that_sends_to_a_queued_sibling_lends_it_its_place() {
        let mut world = World::new();
        world.agent().subagents.max_concurrent = Some(1);
        let parent = world.ask("main", "Go.");
        let children = world.call(parent, &[0; 3].map(|_| ("sessions_spawn", json!({"task": "Work."}))));
        let sibling = world.run(children[1]).session.clone();
        world.call(children[0], &[("sessions_send", json!({"sessionKey": sibling, "message": "And?"}))]);
        assert!(matches!(world.run(children[1]).wait(), Some(Wait::Runner(_))));
        world.say(children[1], "Done.");
        assert!(matches!(world.run(children[2]).wait(), Some(Wait::Place(_))));
    }
}
