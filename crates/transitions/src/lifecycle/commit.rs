//! What a runner reports after each step.

use std::time::Duration;

use baton_domain::{
    CallId, Entry, EntryBody, ModelReply, RunId, Seq, Sighting, Step, ToolOutput, Usage, text::excerpt,
};

use super::Directive;
use crate::{CallState, Lease, Result, State, Transaction};

/// A runner's report.
#[derive(Debug, Clone)]
pub struct Commit {
    /// Its lease.
    pub lease: Lease,
    /// The step of the directive that it followed.
    pub step: Step,
    /// Where its copy of the transcript ends.
    pub known: Seq,
    /// It is shutting down, and must be given nothing new.
    pub draining: bool,
    /// What happened.
    pub outcome: Outcome,
}

/// What can happen in a step.
#[derive(Debug, Clone)]
pub enum Outcome {
    /// The model answered.
    Reply(ModelReply),
    /// A tool ended, with this exit code if it was a command, and with what the session is to remember of it.
    Tool(CallId, ToolOutput, Option<i32>, Vec<Sighting>),
    /// A command did not run, because the runner cannot confine it, for this reason.
    Unconfinable(CallId, String),
    /// The model call was spent on a summary of the entries before `keep_from`.
    Compaction {
        /// The summary.
        text: String,
        /// The first entry that it does not cover.
        keep_from: Seq,
        /// The requests before that entry which are still open.
        open: Vec<Entry>,
        /// What it consumed.
        usage: Usage,
    },
    /// The turn's slash command named a skill.
    Skill {
        /// Its name.
        name: String,
        /// Its instructions.
        text: String,
        /// The only tools for this turn, if it lists any.
        allowed_tools: Vec<String>,
    },
    /// No model can be asked for this long, for this reason.
    Backoff(Duration, String),
    /// The turn cannot go on.
    Failure(String),
    /// The runner hands the run back, and never started these calls.
    Release(Vec<CallId>),
}

impl Transaction<'_> {
    /// Stores a step, unless it is a repeat or its lease is stale, and says what the runner does next.
    pub fn commit(&mut self, commit: Commit) -> Result<Directive> {
        let Commit { lease, step, known, draining, outcome } = commit;
        let id = lease.run;
        if self.holds(lease)? && self.run(id)?.step == step {
            self.apply(id, outcome)?;
            self.settle()?;
        }
        if self.holds(lease)? {
            if !draining {
                self.start_cleared_calls(id)?;
            } else if !self.run(id)?.calls().iter().any(|open| open.state == CallState::Started) {
                self.take_back(id, &[])?;
                self.settle()?;
            }
        }
        // The directive tells this runner.
        self.changes.revoked.retain(|revoked| *revoked != lease);
        self.directive(lease, known)
    }

    fn apply(&mut self, id: RunId, outcome: Outcome) -> Result<()> {
        let run = self.run(id)?;
        let (key, in_turn) = (run.session.clone(), run.turn().is_some());
        let at_model = in_turn && run.calls().is_empty();
        match outcome {
            Outcome::Tool(call, output, exit_code, seen) => {
                // A runner can report only what it was told to run.
                if run.calls().iter().any(|open| open.call.id == call && open.state == CallState::Started) {
                    self.run_mut(id)?.losses = 0;
                    if !seen.is_empty() {
                        self.session_mut(&key)?.seen.extend(seen);
                    }
                    self.close_call(id, &call, output, exit_code)?;
                }
                Ok(())
            }
            Outcome::Unconfinable(call, reason) => self.ask_to_run_unconfined(id, &call, &excerpt(&reason, 600)),
            Outcome::Release(unstarted) => self.take_back(id, &unstarted),
            Outcome::Failure(error) if in_turn => self.fail_turn(id, excerpt(&error, 2000)),
            Outcome::Failure(error) => self.close_all_calls(id, &ToolOutput::failure("error", error)),
            _ if !at_model => Ok(()),
            Outcome::Reply(reply) => self.record_reply(id, reply),
            Outcome::Compaction { text, keep_from, open, usage } => {
                self.end_model_call(id, usage)?;
                let seq = self.append(&key, id, EntryBody::Summary { text, keep_from, open })?;
                let session = self.session_mut(&key)?;
                session.context_start = keep_from.clamp(session.context_start, seq);
                Ok(())
            }
            Outcome::Skill { name, text, allowed_tools } => {
                if let Some(turn) = self.next_step(id)? {
                    turn.allowed_tools = Some(allowed_tools).filter(|tools| !tools.is_empty());
                }
                self.append(&key, id, EntryBody::Skill { name, text }).map(drop)
            }
            Outcome::Backoff(delay, reason) => {
                if let Some(turn) = self.next_step(id)? {
                    (turn.backoffs, turn.setback) = (turn.backoffs + 1, Some(excerpt(&reason, 300)));
                }
                self.set_state(id, State::Backoff(self.now + delay))
            }
        }
    }

    /// Counts a step, so that a repeat of its commit is recognised.
    fn next_step(&mut self, id: RunId) -> Result<Option<&mut crate::Turn>> {
        self.stir_run(id);
        let run = self.run_mut(id)?;
        (run.step, run.losses) = (run.step.next(), 0);
        run.turn_mut().into_iter().for_each(|turn| turn.command = None);
        Ok(run.turn_mut())
    }

    pub(super) fn end_model_call(&mut self, id: RunId, usage: Usage) -> Result<()> {
        if let Some(turn) = self.next_step(id)? {
            (turn.reserved, turn.backoffs, turn.setback) = (false, 0, None);
        }
        self.charge(id, usage)
    }
}
