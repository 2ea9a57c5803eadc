//! A run's stored timers: its deadline, its waits, its approvals, its question and its back-off.

use baton_domain::{RunId, ToolOutput};

use super::{
    backoff, calls,
    cancel::{self, Stop},
    questions, waits, watch,
};
use crate::{CallState, Clock, Deadline, Result, Transaction, Wait};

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
    let is_ignored = |state: &CallState| matches!(state, CallState::Questioning(question) if is_due(question.expires));
    let unanswered = run.calls().iter().find(|it| is_ignored(&it.state)).map(|it| it.call.id.clone());
    if matches!(run.wait(), Some(Wait::Backoff(until)) if until <= now) {
        backoff::end(tx, id)?;
        tx.set_wait(id, Wait::Runner(now))?;
    }
    if tx.run(id)?.gathers_until().is_some_and(|until| until <= now) {
        let run = tx.run_mut(id)?;
        if let Some(agent) = run.agent_mut() {
            agent.gathers_until = None;
        }
        let key = run.session.clone();
        tx.wake_session(&key);
    }
    if let Some(call) = unanswered {
        calls::close(tx, id, &call, ToolOutput::ok(questions::no_answer().to_string()), None)?;
    }
    for call in unapproved {
        let silence = ToolOutput::failure("forbidden", "nobody approved this command in time, so it did not run");
        calls::close(tx, id, &call, silence, None)?;
    }
    watch::answer(tx, id, |watch| is_due(watch.expires))?;
    joins.into_iter().try_for_each(|join| waits::time_out(tx, id, join))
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
        match &mut open.state {
            CallState::Asking(approval) => postpone(&mut approval.expires)?,
            CallState::Questioning(question) => postpone(&mut question.expires)?,
            CallState::Watching(watch) => postpone(&mut watch.expires)?,
            _ => {}
        }
    }
    *tx.run_mut(id)? = run;
    Ok(())
}
