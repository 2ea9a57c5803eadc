//! A run's stored timers: its deadline, its waits, its approvals and its back-off.

use baton_domain::{RunId, ToolOutput};
use serde_json::json;

use super::{
    calls,
    cancel::{self, Stop},
    join, results,
};
use crate::{CallState, Clock, Deadline, JoinId, OnEnd, Rest, Result, Transaction, Wait};

/// Fires the timers of a run that are due.
pub(crate) fn fire(tx: &mut Transaction, id: RunId) -> Result<()> {
    let now = tx.now;
    if tx.find_run(id)?.and_then(|run| run.due()).is_none_or(|due| due > now) {
        return Ok(());
    }
    allow_for_outages(tx, id)?;
    let is_due = |deadline: Deadline| deadline.at <= now;
    let run = tx.run(id)?;
    if matches!(run.clock, Clock::Running(deadline) if is_due(deadline)) {
        return cancel::run(tx, id, Stop::Deadline);
    }
    let joins: Vec<_> = run.joins.iter().filter(|join| join.deadline.is_some_and(is_due)).map(|it| it.id).collect();
    let has_expired = |state: &CallState| matches!(state, CallState::Asking(approval) if is_due(approval.expires));
    let unapproved: Vec<_> =
        run.calls().iter().filter(|it| has_expired(&it.state)).map(|it| it.call.id.clone()).collect();
    if matches!(run.wait(), Some(Wait::Backoff(until)) if until <= now) {
        tx.set_wait(id, Wait::Runner(now))?;
    }
    for call in unapproved {
        let silence = ToolOutput::failure("forbidden", "nobody approved this command in time, so it did not run");
        calls::close(tx, id, &call, silence, None)?;
    }
    joins.into_iter().try_for_each(|join| give_up_waiting(tx, id, join))
}

/// Moves each deadline that seems due back by the time that Baton was down or asleep. That is done only now, so that an
/// outage costs nothing for the runs that end in time.
fn allow_for_outages(tx: &mut Transaction, id: RunId) -> Result<()> {
    let now = tx.now;
    let mut run = tx.run(id)?.clone();
    let mut postpone = |deadline: &mut Deadline| -> Result<()> {
        if deadline.at <= now {
            *deadline = Deadline::after(now, tx.time_left(*deadline)?);
        }
        Ok(())
    };
    if let Clock::Running(deadline) = &mut run.clock {
        postpone(deadline)?;
    }
    run.joins.iter_mut().filter_map(|join| join.deadline.as_mut()).try_for_each(&mut postpone)?;
    for open in run.calls_mut() {
        if let CallState::Asking(approval) = &mut open.state {
            postpone(&mut approval.expires)?;
        }
    }
    *tx.run_mut(id)? = run;
    Ok(())
}

/// Answers a send or bridge whose wait is over before its work is.
fn give_up_waiting(tx: &mut Transaction, id: RunId, join_id: JoinId) -> Result<()> {
    let run = tx.run(id)?;
    // Stopping one target can end another that the same reply waits for.
    let Some(join) = run.join(join_id) else { return Ok(()) };
    let this_turn = run.turn().and(run.agent()).map(|agent| agent.turns);
    let note = match this_turn {
        _ if join.rest == Rest::Cancel => {
            "The message arrived but was not answered in time, so the work was cancelled."
        }
        Some(_) => {
            "The message arrived and the work goes on. Do not resend it: end your turn, and the reply will wake you."
        }
        None => {
            "The message arrived and the work goes on. Do not resend it: sessions_spawn_status gives the reply by runId."
        }
    };
    if let OnEnd::Answer(call) = join.on_end.clone()
        && let Some(open) = run.calls().iter().find(|open| open.call.id == call)
        && let CallState::Awaiting(target) = open.state
    {
        let mut result = match results::flow_json(tx, target)? {
            Some(steps_so_far) => steps_so_far,
            None => json!({"status": "timeout", "runId": target, "sessionKey": tx.run(target)?.session}),
        };
        result["note"] = note.into();
        calls::close(tx, id, &call, ToolOutput::ok(result.to_string()), None)?;
    }
    join::stop_waiting(tx, id, join_id, this_turn.map_or(OnEnd::Note, OnEnd::Wake))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use std::time::Duration;

    use crate::examples::World;

    #[test]
    fn a_deadline_does_not_count_the_time_that_baton_was_down() {
        let mut world = World::new();
        let parent = world.ask("main", "Go.");
        let child = world.call(parent, &[("sessions_spawn", json!({"task": "Work.", "runTimeoutSeconds": 10}))])[0];
        world.call(child, &[("exec", json!({"command": "sleep 99"}))]);
        world.rows.downtime = Duration::from_secs(60);
        world.pass(64);
        world.rows.downtime = Duration::ZERO;
        world.pass(5);
        assert_eq!(world.status([child]), ["running"]);
        world.pass(1);
        assert_eq!(world.status([child]), ["timeout"]);
    }

    #[test]
    fn a_reply_that_comes_after_its_timeout_wakes_the_sender() {
        let mut world = World::new();
        let (busy, sender) = (world.ask("other", "Think."), world.ask("main", "Go."));
        let send =
            world.call(sender, &[("sessions_send", json!({"sessionKey": "agent:main:other", "message": "Hi."}))])[0];
        world.pass(30);
        world.say(sender, "Still waiting.");
        world.say(busy, "Thought.");
        world.say(send, "late");
        assert_eq!((world.status([sender]), world.last_entries("main", 1)), (["queued"], vec!["late"]));
    }
}
