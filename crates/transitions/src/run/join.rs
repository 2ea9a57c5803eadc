//! Waiting for other runs. A send, a batch of spawns and the steps of a flow are all joins.

use std::collections::BTreeSet;

use baton_domain::RunId;

use super::cancel::{self, Stop};
use crate::{Join, JoinId, OnEnd, PendingMessage, Rest, Result, Run, Transaction, Until};

/// Adds a member to a join like `wanted`. Joins that only differ in their members are one.
pub(super) fn add_member(parent: &mut Run, wanted: Join) -> JoinId {
    let is_plain = |join: &Join| join.deadline.is_none() && join.until == Until::All;
    let is_same = |join: &&mut Join| join.on_end == wanted.on_end && is_plain(join) && is_plain(&wanted);
    if let Some(join) = parent.joins.iter_mut().find(is_same) {
        join.members += 1;
        return join.id;
    }
    let id = JoinId(parent.joins.iter().map(|join| join.id.0 + 1).max().unwrap_or(0));
    parent.joins.push(Join { id, members: 1, ..wanted });
    id
}

/// Counts a member's end, and returns what is to happen. A join that has nothing left to do is removed.
pub(super) fn count_end(parent: &mut Run, id: JoinId) -> Option<OnEnd> {
    let join = parent.join_mut(id)?;
    join.ended += 1;
    let on_end = join.on_end.clone();
    remove_finished(parent);
    Some(on_end)
}

fn remove_finished(parent: &mut Run) {
    parent.joins.retain(|join| join.open() > 0 || matches!(join.on_end, OnEnd::Wake(_)));
}

/// The joins whose announcements can wake a run now. All that one turn started must be met.
pub(crate) fn ready_to_wake(run: &Run) -> Vec<JoinId> {
    let turn_of = |join: &Join| if let OnEnd::Wake(turn) = join.on_end { Some(turn) } else { None };
    let unmet: BTreeSet<_> = run.joins.iter().filter(|join| !join.is_met()).filter_map(turn_of).collect();
    let ready = run.joins.iter().filter(|join| turn_of(join).is_some_and(|turn| !unmet.contains(&turn)));
    ready.map(|join| join.id).collect()
}

/// Ends a run's wait for these joins, and returns their announcements in the order in which the members started.
pub(crate) fn take_announcements(tx: &mut Transaction, id: RunId, joins: &[JoinId]) -> Result<Vec<PendingMessage>> {
    let mut messages = Vec::new();
    for &join in joins {
        if let Some(mailbox) = tx.run_mut(id)?.join_mut(join).and_then(|join| join.announcements.take()) {
            messages.extend(tx.take_pending(mailbox)?);
        }
        stop_waiting(tx, id, join, OnEnd::Note)?;
    }
    messages.sort_by_key(|message| message.body.announced_run());
    Ok(messages)
}

/// Ends a run's wait for a join. The members that are still at work are cancelled, or else reported by `later`.
pub(super) fn stop_waiting(tx: &mut Transaction, id: RunId, join_id: JoinId, later: OnEnd) -> Result<()> {
    let run = tx.run_mut(id)?;
    let Some(join) = run.join_mut(join_id) else { return Ok(()) };
    let cancels = join.rest == Rest::Cancel && join.open() > 0;
    redirect(join, if cancels { OnEnd::Nothing } else { later });
    remove_finished(run);
    if cancels {
        for child in tx.busy_children(id)? {
            if tx.run(child)?.parent.as_ref().is_some_and(|parent| parent.join == join_id) {
                cancel::run(tx, child, Stop::Unwanted)?;
            }
        }
    }
    Ok(())
}

/// Has the rest of a join's members reported in another way, with no deadline.
pub(super) fn redirect(join: &mut Join, on_end: OnEnd) {
    join.on_end = on_end;
    join.deadline = None;
    join.until = Until::All;
    join.rest = Rest::Continue;
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::examples::World;

    #[test]
    fn a_batch_wakes_its_parent_once_with_the_results_in_the_order_of_starting() {
        let mut world = World::new();
        let parent = world.ask("main", "Go.");
        let children = world.call(
            parent,
            &[("sessions_spawn", json!({"task": "Work."})), ("sessions_spawn", json!({"task": "Work."}))],
        );
        world.say(parent, "Started.");
        world.say(children[1], "second");
        assert_eq!(world.status([parent]), ["waiting"]);
        world.say(children[0], "first");
        assert_eq!((world.status([parent]), world.last_entries("main", 2)), (["queued"], vec!["first", "second"]));
    }

    #[test]
    fn a_join_that_needs_one_member_cancels_the_rest() {
        let mut world = World::new();
        let parent = world.ask("main", "Go.");
        let children = world.call(
            parent,
            &[("sessions_spawn", json!({"task": "Work."})), ("sessions_spawn", json!({"task": "Work."}))],
        );
        world.say(parent, "Started.");
        let join = &mut world.rows.runs.get_mut(&parent).unwrap().joins[0];
        join.until = Until::Ended(1);
        join.rest = Rest::Cancel;
        world.say(children[1], "quick");
        assert_eq!(
            (world.status([parent, children[0]]), world.last_entries("main", 1)),
            (["queued", "cancelled"], vec!["quick"])
        );
    }

    #[test]
    fn ten_times_the_children_write_at_most_twelve_times_the_bytes() {
        for deliver in ["parent", "channel", "none"] {
            let [few, many] = [1, 10].map(|replies| {
                let mut world = World::new();
                world.agent().subagents.max_children = 1000;
                world.agent().budget.model_calls = 2000;
                let parent = world.ask("main", "Go.");
                let spawns = vec![("sessions_spawn", json!({"task": "Work.", "deliver": deliver})); 100];
                let children: Vec<_> = (0..replies).flat_map(|_| world.call(parent, &spawns)).collect();
                children.into_iter().for_each(|child| world.say(child, &"word ".repeat(1000)));
                world.rows.bytes_written
            });
            assert!(many <= 12 * few, "{deliver}: {few} and {many}");
        }
    }
}
