//! Turns: how one begins, what it does next, how it ends, and what wakes a run for another.

use std::collections::BTreeSet;

use baton_domain::{Ending, EntryBody, RunId, ToolOutput, split_command};

use super::loops::MOST_REPEATS;
use crate::{CallState, Delivery, Error, Job, LetterId, Purpose, Result, Run, State, Transaction, Turn, Waiting};

impl Transaction<'_> {
    /// Moves a run as far as it can go without anything else happening.
    pub(crate) fn advance_run(&mut self, id: RunId) -> Result<()> {
        let run = self.run(id)?;
        match run.state {
            State::Throttled(_) | State::Queued | State::Backoff(_) | State::Ended(..) => Ok(()),
            _ if run.job.is_some() => self.advance_job(id),
            _ if run.bridge.is_some() => self.advance_bridge(id),
            _ => self.advance_between_turns(id),
        }
    }

    fn advance_job(&mut self, id: RunId) -> Result<()> {
        self.admit_calls(id)?;
        let run = self.run(id)?;
        let Some(job) = &run.job else { return Ok(()) };
        if job.calls.iter().any(|open| matches!(open.state, CallState::Cleared | CallState::Started)) {
            return self.want_runner(id);
        }
        if !job.calls.is_empty() {
            return self.set_state(id, State::Blocked);
        }
        match &job.purpose {
            Purpose::Turn(turn) if turn.reserved => self.want_runner(id),
            Purpose::Turn(turn) if turn.is_stuck() => {
                let error = format!(
                    "the model made the same failing call {MOST_REPEATS} times in a row; the transcript shows why it \
                     failed"
                );
                self.fail_turn(id, error)
            }
            Purpose::Turn(turn) if !turn.yielded => self.prepare_model_call(id),
            // The spawn beside the yield was refused, or the send is answered: no later turn would read that.
            Purpose::Turn(turn) if turn.several_calls && !run.awaits_children() => self.prepare_model_call(id),
            Purpose::Turn(_) => self.end_turn(id),
            Purpose::ApiCall => self.end_job(id),
            &Purpose::Finally(ending) => self.finish_run(id, ending),
        }
    }

    fn advance_between_turns(&mut self, id: RunId) -> Result<()> {
        if self.follow_work(id)? {
            return Ok(());
        }
        let run = self.run(id)?;
        if !run.steers.is_empty() || !complete_batches(run).is_empty() {
            self.queue_for_turn(id, Waiting::Wake(id))?;
        } else if !run.awaits_children() {
            let ending = if run.error.is_some() { Ending::Error } else { Ending::Ok };
            self.close_run(id, ending)?;
        }
        Ok(())
    }

    /// Gives a run its session's turn, and adds its message or its children's announcements to the transcript.
    pub(super) fn begin_turn(&mut self, id: RunId, message: Option<LetterId>) -> Result<()> {
        let run = self.run_mut(id)?;
        let key = run.session.clone();
        let batches = complete_batches(run);
        let woken = run.children.extract_if(.., |child| child.news.is_some() && batches.contains(&child.batch));
        let letters: Vec<_> = message.into_iter().chain(woken.filter_map(|child| child.news)).collect();

        if message.is_some() {
            self.name_subagents(&key, id)?;
        }
        let mut turn = Turn::default();
        for letter in letters {
            let Some(body) = self.take_letter(letter)? else { continue };
            if let EntryBody::User { text, .. } = &body {
                turn.command = split_command(text).map(|(name, _)| name.to_owned());
            }
            let is_news = matches!(body, EntryBody::Announcement(_));
            let seq = self.append(&key, id, body)?;
            turn.woken_by.extend(is_news.then_some(seq));
        }
        self.session_mut(&key)?.turn = Some(id);
        let run = self.run_mut(id)?;
        run.turns += 1;
        (run.job, run.state, run.error) = (Some(Job::new(Purpose::Turn(turn), [])), State::Blocked, None);
        self.stir_run(id);
        Ok(())
    }

    fn prepare_model_call(&mut self, id: RunId) -> Result<()> {
        match self.reserve_model_call(id) {
            Err(Error::Refused(refusal)) => return self.fail_turn(id, refusal.to_string()),
            other => other?,
        }
        self.admit_steers(id)?;
        if let Some(turn) = self.run_mut(id)?.turn_mut() {
            turn.reserved = true;
        }
        self.want_runner(id)
    }

    fn want_runner(&mut self, id: RunId) -> Result<()> {
        match self.run(id)?.state {
            State::Ready(_) | State::Leased(..) => Ok(()),
            _ => self.set_state(id, State::Ready(self.now)),
        }
    }

    /// Changes what a run waits for, which ends its lease if it has one.
    pub(super) fn set_state(&mut self, id: RunId, state: State) -> Result<()> {
        if self.run(id)?.state != state {
            let run = self.run_mut(id)?;
            let lease = run.lease();
            run.state = state;
            self.changes.revoked.extend(lease.map(|(lease, _)| lease));
        }
        Ok(())
    }

    /// Ends a run's job, and frees its session's turn if it holds it.
    pub(super) fn end_job(&mut self, id: RunId) -> Result<()> {
        self.set_state(id, State::Joining)?;
        let run = self.run_mut(id)?;
        run.job = None;
        let key = run.session.clone();
        self.stir_run(id);
        if self.session(&key)?.turn == Some(id) {
            self.session_mut(&key)?.turn = None;
            self.stir_session(&key);
        }
        Ok(())
    }

    /// Ends a turn that cannot go on. The run still waits for its children, and is woken by them.
    pub(super) fn fail_turn(&mut self, id: RunId, error: String) -> Result<()> {
        for child in &mut self.run_mut(id)?.children {
            if matches!(child.delivery, Delivery::Inline(_)) {
                child.delivery = Delivery::Wake;
            }
        }
        self.close_all_calls(id, &ToolOutput::failure("error", format_args!("the turn failed: {error}")))?;
        // Left waiting, they would wake the run into the same failure for ever.
        self.admit_steers(id)?;
        self.salvage_turn(id)?;
        self.tell_origin(id, format!("The request failed: {error}"))?;
        let run = self.run_mut(id)?;
        run.error = Some(error);
        if !run.awaits_children() {
            self.mark_unfinished(id, "failed")?;
        }
        self.end_job(id)
    }
}

/// The turns of a run all of whose waking children have ended.
fn complete_batches(run: &Run) -> BTreeSet<u32> {
    let waking = || run.children.iter().filter(|child| child.delivery == Delivery::Wake);
    let open: BTreeSet<_> = waking().filter(|child| child.news.is_none()).map(|child| child.batch).collect();
    waking().map(|child| child.batch).filter(|batch| !open.contains(batch)).collect()
}
