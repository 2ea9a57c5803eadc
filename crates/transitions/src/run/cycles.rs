//! Finds out, before a run waits, whether it would wait for itself.

use std::collections::{HashMap, VecDeque};

use baton_domain::{RunId, SessionKey, limits};

use crate::{CallState, Result, Transaction, Wait, error::refuse};

/// Something that can be waited for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Event {
    /// A run lets go of its session's turn.
    TurnEnds(RunId),
    RunEnds(RunId),
}

impl Event {
    fn run(self) -> RunId {
        let (Self::TurnEnds(id) | Self::RunEnds(id)) = self;
        id
    }
}

/// Refuses to let `delayed` wait for a new run in `target`, if that closes a cycle or makes too long a chain.
pub(crate) fn check(tx: &mut Transaction, delayed: Event, target: &SessionKey) -> Result<()> {
    let Some(holder) = tx.find_session(target)?.and_then(|session| session.turn) else { return Ok(()) };
    // Each event that was reached, with the one that waits for it.
    let mut waiters = HashMap::from([(Event::TurnEnds(holder), None)]);
    let mut queue = VecDeque::from([(Event::TurnEnds(holder), 1)]);
    while let Some((event, sessions)) = queue.pop_front() {
        if tx.find_run(event.run())?.is_none_or(|run| run.is_closed()) {
            continue;
        }
        if event == delayed {
            let cycle = describe(tx, &waiters, delayed, target)?;
            refuse!(
                WaitCycle,
                "this would close a cycle of waits ({cycle}); put your question or answer in your reply instead"
            );
        }
        if sessions > limits::WAIT_CHAIN {
            refuse!(
                WaitChainTooLong,
                "the target waits on a chain of more than {} sessions; send with timeoutSeconds 0, or try later",
                limits::WAIT_CHAIN
            );
        }
        for next in needed_for(tx, event)? {
            waiters.entry(next).or_insert_with(|| {
                queue.push_back((next, sessions + usize::from(matches!(next, Event::RunEnds(_)))));
                Some(event)
            });
        }
    }
    Ok(())
}

/// What must happen before an event can.
fn needed_for(tx: &mut Transaction, event: Event) -> Result<Vec<Event>> {
    let run = tx.run(event.run())?;
    let Event::RunEnds(id) = event else {
        let awaited = |state: &CallState| if let CallState::Awaiting(run) = state { Some(*run) } else { None };
        return Ok(run.calls().iter().filter_map(|open| awaited(&open.state)).map(Event::RunEnds).collect());
    };
    let needs_turn = run.turn().is_some() || run.wait() == Some(Wait::Turn) || run.will_be_woken();
    let key = run.session.clone();
    let awaited: Vec<_> = run.joins.iter().filter(|join| join.on_end.is_awaited()).map(|join| join.id).collect();
    let mut needed = Vec::new();
    if !awaited.is_empty() {
        for child in tx.busy_children(id)? {
            if tx.run(child)?.parent.as_ref().is_some_and(|parent| awaited.contains(&parent.join)) {
                needed.push(Event::RunEnds(child));
            }
        }
    }
    if needs_turn {
        needed.extend(tx.session(&key)?.turn.map(Event::TurnEnds));
    }
    Ok(needed)
}

/// The sessions around a cycle. One in between may be hidden from the caller, so only its agent is named.
fn describe(
    tx: &mut Transaction,
    waiters: &HashMap<Event, Option<Event>>,
    delayed: Event,
    target: &SessionKey,
) -> Result<String> {
    let own = tx.run(delayed.run())?.session.clone();
    let mut path = Vec::new();
    for event in std::iter::successors(Some(delayed), |event| waiters.get(event).copied().flatten()) {
        path.push(tx.run(event.run())?.session.clone());
    }
    path.push(own.clone());
    path.reverse();
    path.dedup();
    let mut names = Vec::new();
    for key in &path {
        let is_known = key == target || *key == own;
        names.push(if is_known { tx.session(key)?.name().to_owned() } else { key.agent().to_string() });
    }
    Ok(names.join(" → "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::examples::World;

    fn send(world: &mut World, from: RunId, to: usize) -> Vec<RunId> {
        world.call(from, &[("sessions_send", json!({"sessionKey": format!("agent:main:{to}"), "message": "Hi."}))])
    }

    #[test]
    fn a_send_that_would_close_a_cycle_is_refused() {
        let mut world = World::new();
        let runs = ["0", "1"].map(|session| world.ask(session, "Go."));
        assert_eq!((send(&mut world, runs[0], 1).len(), send(&mut world, runs[1], 0).len()), (1, 0));
        assert!(world.last_entries("1", 1)[0].contains("agent:main:1 → agent:main:0 → agent:main:1"));
    }

    #[test]
    fn a_send_to_the_end_of_too_long_a_chain_is_refused() {
        let mut world = World::new();
        let runs: Vec<_> = (0..=limits::WAIT_CHAIN + 1).map(|number| world.ask(&number.to_string(), "Go.")).collect();
        let refused = (1..runs.len()).find(|number| send(&mut world, runs[*number], number - 1).is_empty());
        assert_eq!(refused, Some(limits::WAIT_CHAIN + 1));
    }
}
