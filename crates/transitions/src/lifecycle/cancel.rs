//! Stopping a run, with all that it started.

use baton_domain::{Ending, EntryBody, RunId, SessionKey, ToolOutput, text::excerpt};
use serde_json::json;

use crate::{Delivery, Result, State, Transaction, Waiting};

/// Why a run is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Deadline,
    /// A slash command, which gives its own answer.
    Command,
    Api,
    Killed,
    /// The run that started it was stopped, or gave up on it.
    Caller,
    /// What is stored about it does not let it go on.
    Damaged,
}

impl Cause {
    fn ending(self) -> Ending {
        match self {
            Self::Deadline => Ending::Timeout,
            Self::Damaged => Ending::Error,
            Self::Command | Self::Api | Self::Killed | Self::Caller => Ending::Cancelled,
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Deadline => "it timed out; raise its runTimeoutSeconds or timeoutSeconds to give it longer",
            Self::Command => "a person stopped it",
            Self::Api => "an operator cancelled it",
            Self::Killed => "it was killed with the subagents tool",
            Self::Caller => "it was cancelled by the work that started it",
            Self::Damaged => {
                "a row that it needs is damaged, and the registry's log names it; send /new to start afresh"
            }
        }
    }
}

impl Transaction<'_> {
    /// Cancels a run, its children and the runs that its sends started.
    pub fn cancel(&mut self, id: RunId) -> Result<()> {
        self.run(id)?;
        self.stop_run(id, Cause::Api)?;
        self.settle()
    }

    /// Ends a run with an error because a row that it needs cannot be read, and cancels what it started.
    pub fn fail_damaged(&mut self, id: RunId) -> Result<()> {
        self.stop_run(id, Cause::Damaged)?;
        self.settle()
    }

    /// Cancels a session's live runs and the work that it started. Returns how many there were.
    pub(crate) fn stop_session(&mut self, key: &SessionKey, cause: Cause) -> Result<usize> {
        let Some(session) = self.find_session(key)? else { return Ok(0) };
        // Callers first, so that none is woken by the end of what it started.
        let runs = session.work();
        runs.iter().try_for_each(|id| self.stop_run(*id, cause))?;
        Ok(runs.len())
    }

    pub(crate) fn stop_run(&mut self, id: RunId, cause: Cause) -> Result<()> {
        let Some(run) = self.find_run(id)? else { return Ok(()) };
        let is_open = !run.is_closed();
        if is_open {
            self.abandon_work(id, cause)?;
        }
        let children: Vec<_> = self.run(id)?.children.iter().map(|child| child.run).collect();
        children.into_iter().try_for_each(|child| self.stop_run(child, Cause::Caller))?;
        if is_open {
            if matches!(cause, Cause::Deadline | Cause::Api | Cause::Damaged) {
                self.tell_origin(id, format!("The request did not finish: {}", cause.text()))?;
            }
            self.run_mut(id)?.error = Some(cause.text().to_owned());
            self.close_run(id, cause.ending())?;
        }
        Ok(())
    }

    /// Leaves a run with no turn, no open call, no place in an inbox and nothing that could wake it.
    fn abandon_work(&mut self, id: RunId, cause: Cause) -> Result<()> {
        let stopped =
            format!("the run was stopped ({}); a call that had started may have had its effect", cause.text());
        self.close_all_calls(id, &ToolOutput::failure("cancelled", stopped))?;
        if cause == Cause::Deadline {
            self.salvage_turn(id)?;
        }
        self.drop_queued_message(id)?;
        self.mark_unfinished(id, if cause == Cause::Deadline { "timed out" } else { "was stopped" })?;
        self.end_job(id)?;

        let run = self.run_mut(id)?;
        let key = run.session.clone();
        let mut letters = std::mem::take(&mut run.steers);
        letters.extend(run.children.extract_if(.., |child| child.news.is_some()).filter_map(|child| child.news));
        for child in &mut run.children {
            child.delivery = match child.delivery {
                Delivery::Inline(_) | Delivery::Told => Delivery::Told,
                Delivery::Step => Delivery::Step,
                Delivery::Forgotten => Delivery::Forgotten,
                Delivery::Wake | Delivery::Channel | Delivery::Note => Delivery::Note,
            };
        }
        let mut unread = Vec::new();
        for letter in letters {
            unread.extend(self.take_letter(letter)?);
        }
        if cause == Cause::Deadline {
            self.say_raw(id, &unread)?;
        }
        unread.into_iter().try_for_each(|body| self.note(&key, id, body))
    }

    /// Closes a request in the transcript. Without a mark, a model reads it as a part of the next one.
    pub(super) fn mark_unfinished(&mut self, id: RunId, what_happened: &str) -> Result<()> {
        let run = self.run(id)?;
        let key = run.session.clone();
        let advice = "Do not go on with it unless you are asked again.";
        if run.turn().is_some() {
            let text = format!("The request above {what_happened}. {advice}");
            self.append(&key, id, EntryBody::Notice { text })?;
        } else if run.turns > 0 {
            // Other requests may have come since, so this one is named.
            let text = format!("The request {} {what_happened}. {advice}", json!(excerpt(&run.request, 80)));
            self.note(&key, id, EntryBody::Notice { text })?;
        }
        Ok(())
    }

    fn drop_queued_message(&mut self, id: RunId) -> Result<()> {
        let run = self.run(id)?;
        let message = match (run.state, run.session.clone()) {
            (State::Throttled(letter), key) => {
                self.stir_session(&key);
                Some(letter)
            }
            (State::Queued, key) => {
                let inbox = &mut self.session_mut(&key)?.inbox;
                let is_ours =
                    |item: &Waiting| matches!(item, Waiting::Start(run, _) | Waiting::Wake(run) if *run == id);
                match inbox.iter().position(is_ours).and_then(|index| inbox.remove(index)) {
                    Some(Waiting::Start(_, letter)) => Some(letter),
                    _ => None,
                }
            }
            _ => None,
        };
        message.map_or(Ok(()), |letter| self.take_letter(letter).map(drop))
    }
}
