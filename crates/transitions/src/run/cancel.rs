//! Stopping a run, with all that it started.

use baton_domain::{RunId, SessionKey, ToolOutput, policy::Requester};

use super::{calls, end, inbox, join, notes, outbox, replies, rights, tree, turn, unfinished};
use crate::{Cause, Failure, OnEnd, Outcome, Rest, Result, Transaction};

/// Why a run is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Deadline,
    /// A slash command, which gives its own answer.
    Command,
    Api,
    /// Its session was reset or deleted through the API, so it cannot go on later.
    Cleared,
    Killed,
    /// The run that started it was stopped.
    Parent,
    /// The run that started it gave up on it.
    Unwanted,
    /// What is stored about it does not let it go on.
    Damaged,
}

impl Stop {
    fn failure(self) -> Failure {
        let (cause, text) = match self {
            Self::Deadline => {
                (Cause::Deadline, "it timed out; raise its runTimeoutSeconds or timeoutSeconds to give it longer")
            }
            Self::Command => (Cause::Cancelled, "a person stopped it"),
            Self::Api | Self::Cleared => (Cause::Cancelled, "an operator cancelled it"),
            Self::Killed => (Cause::Dismissed, "it was killed with the subagents tool"),
            Self::Parent => (Cause::Cancelled, "it was cancelled by the work that started it"),
            Self::Unwanted => (Cause::Dismissed, "it was cancelled by the work that started it"),
            Self::Damaged => (
                Cause::Damaged,
                "a row that it needs is damaged, and the registry's log names it; send /new to start afresh",
            ),
        };
        cause.failure(text)
    }
}

/// Cancels a run and all below it. The recursion is no deeper than the limit on nesting.
pub(crate) fn run(tx: &mut Transaction, id: RunId, stop: Stop) -> Result<()> {
    let Some(is_open) = tx.find_run(id)?.map(|run| !run.is_closed()) else { return Ok(()) };
    if is_open {
        abandon_work(tx, id, stop)?;
    }
    for child in tx.busy_children(id)? {
        run(tx, child, Stop::Parent)?;
        if is_open {
            unfinished::keep_progress_of(tx, id, child)?;
        }
    }
    if !is_open {
        return Ok(());
    }
    let failure = stop.failure();
    let headline = format!("The request did not finish: {}.", failure.text);
    match stop {
        Stop::Deadline | Stop::Api => unfinished::tell(tx, id, &headline)?,
        Stop::Cleared | Stop::Damaged => outbox::tell_audience(tx, id, headline)?,
        Stop::Command | Stop::Killed | Stop::Parent | Stop::Unwanted => {}
    }
    end::close(tx, id, Outcome::Failed(failure))
}

/// Cancels a session's live runs and the work that it started.
pub(crate) fn session(tx: &mut Transaction, key: &SessionKey, stop: Stop) -> Result<()> {
    tree::work_of(tx, key)?.into_iter().try_for_each(|id| run(tx, id, stop))
}

/// Cancels those of the runs that `by` may cancel, and returns how many they are.
pub(crate) fn on_behalf_of(tx: &mut Transaction, by: &Requester, runs: &[RunId], stop: Stop) -> Result<usize> {
    let mut stopped = 0;
    for &id in runs {
        if rights::may_cancel(tx, by, id)? {
            run(tx, id, stop)?;
            stopped += 1;
        }
    }
    Ok(stopped)
}

/// Leaves a run with no turn, no open call, no place in an inbox and nothing that could wake it.
fn abandon_work(tx: &mut Transaction, id: RunId, stop: Stop) -> Result<()> {
    let why = stop.failure().text;
    let stopped = format!("the run was stopped ({why}); a call that had started may have had its effect");
    calls::close_all(tx, id, &ToolOutput::failure("cancelled", stopped))?;
    notes::end(tx, id)?;
    if stop == Stop::Deadline {
        replies::forward_results(tx, id)?;
    }
    if stop != Stop::Damaged {
        unfinished::keep_remarks(tx, id)?;
    }
    inbox::withdraw(tx, id)?;
    turn::mark_unfinished(tx, id, if stop == Stop::Deadline { "timed out" } else { "was stopped" })?;
    turn::release(tx, id)?;

    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    let corrections = run.agent_mut().and_then(|agent| agent.corrections.take());
    let mut waking = Vec::new();
    for join in &mut run.joins {
        match join.on_end {
            OnEnd::Wake(_) => {
                join.rest = Rest::Continue;
                waking.push(join.id);
            }
            OnEnd::Answer(_) => join::redirect(join, OnEnd::Nothing),
            OnEnd::Post => join::redirect(join, OnEnd::Note),
            OnEnd::Step | OnEnd::Note | OnEnd::Stream | OnEnd::Nothing => {}
        }
    }
    let mut unread = corrections.map(|mailbox| tx.take_pending(mailbox)).transpose()?.unwrap_or_default();
    unread.extend(join::take_announcements(tx, id, &waking)?);
    if stop == Stop::Deadline {
        replies::say_raw(tx, id, unread.iter().map(|message| &message.body))?;
    }
    unread.into_iter().try_for_each(|message| inbox::note(tx, &key, id, message.body))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::examples::World;

    #[test]
    fn a_cancellation_reaches_work_that_has_outlived_its_parent() {
        let mut world = World::new();
        let root = world.ask("main", "Go.");
        let child = world.call(root, &[("sessions_spawn", json!({"task": "Work."}))])[0];
        let grandchild = world.call(child, &[("sessions_spawn", json!({"task": "Work.", "deliver": "none"}))])[0];
        world.say(child, "Done.");
        world.transact(|engine| engine.cancel(root));
        assert_eq!(world.status([root, child, grandchild]), ["cancelled", "ok", "cancelled"]);
        assert!(world.rows.sessions.values().all(|session| session.is_idle()));
    }
}
