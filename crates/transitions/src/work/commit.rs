//! What a runner reports after each step.

use std::time::Duration;

use baton_domain::{
    Arguments, CallId, Entry, EntryBody, ModelRef, ModelReply, RunId, Seq, Sighting, Step, ToolOutput, Usage,
    site::own_calls, text::excerpt, tools::SessionTool,
};

use super::agent::{
    outside::{self, OutsideStep},
    reply,
};
use crate::{
    CallState, Cause, Enclosed, Error, Lease, Notes, Result, Transaction, Turn,
    run::{approval, backoff, budget, calls, corrections, files, lease, messaging, notes, sites, turn},
};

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
    pub result: StepResult,
    /// The files of a reply or of a tool.
    pub enclosed: Enclosed,
}

/// What can happen in a step.
#[derive(Debug, Clone)]
pub enum StepResult {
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
    /// The model is to read this before its call, such as what a voice message says.
    Notice(String),
    /// The heartbeat's checklist is empty, so the turn has nothing to do.
    NothingToCheck,
    /// A summary is coming, and the model is asked in these words to save notes first.
    AskForNotes(String),
    /// The model cannot be asked for its notes after all.
    NoNotes,
    /// No model can be asked for this long, for this reason.
    Backoff(Duration, String),
    /// An outside agent has done something.
    Outside(OutsideStep),
    /// The turn cannot go on.
    Failure(String),
    /// The runner hands the run back, and never started these calls.
    Release(Vec<CallId>),
}

/// Stores a step, unless its lease is stale or it has been stored already.
pub(crate) fn record(
    tx: &mut Transaction,
    lease: Lease,
    step: Step,
    result: StepResult,
    enclosed: Enclosed,
) -> Result<()> {
    let id = lease.run;
    if !lease::is_current(tx, lease)? || tx.run(id)?.attempts.step != step {
        return Ok(());
    }
    let run = tx.run(id)?;
    let (key, in_turn) = (run.session.clone(), run.turn().is_some());
    let at_model = in_turn && run.calls().is_empty();
    let is_saving_notes = run.turn().is_some_and(|turn| matches!(turn.notes, Notes::Saving { .. }));
    match result {
        StepResult::Tool(call, output, exit_code, seen) => {
            // A runner can report only what it was told to run.
            let Some(open) =
                run.calls().iter().find(|open| open.call.id == call && open.state == CallState::Started).cloned()
            else {
                return Ok(());
            };
            let run = tx.run_mut(id)?;
            run.attempts.losses = 0;
            // `finally` steps have a report of their own.
            if !run.is_closed() && !open.call.name.starts_with(own_calls::PREFIX) {
                run.receipt.note(&open.call, output.failed, exit_code);
            }
            if !seen.is_empty() {
                tx.session_mut(&key)?.seen.extend(seen);
            }
            if open.call.name == own_calls::CHORE {
                calls::close(tx, id, &call, ToolOutput::ok(""), None)?;
                return sites::record(tx, id, &open.call, &output);
            }
            let output = if open.call.name == SessionTool::Message.name() && !output.failed {
                match messaging::send(tx, id, &Arguments::parse(&open.call.arguments)?, enclosed.files) {
                    Err(Error::Refused(refusal)) => refusal.into(),
                    sent => ToolOutput::ok(sent?.to_string()),
                }
            } else {
                files::show(tx, id, enclosed.files).map(|()| output)?
            };
            calls::close(tx, id, &call, output, exit_code)
        }
        StepResult::Unconfinable(call, reason) => {
            approval::ask_to_run_unconfined(tx, id, &call, &excerpt(&reason, 600))
        }
        StepResult::Outside(step) => outside::record(tx, id, step),
        StepResult::Release(unstarted) => lease::take_back(tx, id, &unstarted),
        StepResult::Failure(error) if in_turn => turn::fail(tx, id, Cause::Model.failure(excerpt(&error, 2000))),
        StepResult::Failure(error) => calls::close_all(tx, id, &ToolOutput::failure("error", error)),
        _ if !at_model => Ok(()),
        StepResult::Reply(model_reply) if model_reply.calls.is_empty() && is_saving_notes => {
            end_model_call(tx, id, model_reply.model.as_ref(), model_reply.usage)?;
            notes::end(tx, id)
        }
        StepResult::Reply(model_reply) => {
            end_model_call(tx, id, model_reply.model.as_ref(), model_reply.usage)?;
            reply::record(tx, id, model_reply)?;
            files::send_with_reply(tx, id, enclosed)
        }
        StepResult::Notice(text) => {
            next_step(tx, id, |_| {})?;
            tx.append(&key, id, EntryBody::Notice { text }).map(drop)
        }
        StepResult::NothingToCheck => turn::release(tx, id),
        StepResult::AskForNotes(text) => next_step(tx, id, |_| {}).and_then(|()| notes::begin(tx, id, text)),
        StepResult::NoNotes => {
            next_step(tx, id, |_| {})?;
            notes::end(tx, id)?;
            corrections::deliver(tx, id)
        }
        StepResult::Compaction { text, keep_from, open, usage } => {
            end_model_call(tx, id, None, usage)?;
            if let Some(turn) = tx.run_mut(id)?.turn_mut() {
                turn.notes = Notes::Past;
            }
            let seq = tx.append(&key, id, EntryBody::Summary { text, keep_from, open })?;
            let session = tx.session_mut(&key)?;
            session.context_start = keep_from.clamp(session.context_start, seq);
            Ok(())
        }
        StepResult::Skill { name, text, allowed_tools } => {
            next_step(tx, id, |turn| turn.allowed_tools = Some(allowed_tools).filter(|tools| !tools.is_empty()))?;
            tx.append(&key, id, EntryBody::Skill { name, text }).map(drop)
        }
        StepResult::Backoff(delay, reason) => {
            next_step(tx, id, |turn| {
                turn.backoffs += 1;
                turn.setback = Some(excerpt(&reason, 300));
            })?;
            backoff::begin(tx, id, delay)
        }
    }
}

/// Gives a runner that still has its lease the next calls, or takes the run back from one that is shutting down.
pub(crate) fn go_on(tx: &mut Transaction, lease: Lease, draining: bool) -> Result<()> {
    if !lease::is_current(tx, lease)? {
        return Ok(());
    }
    if !draining {
        return lease::start_cleared_calls(tx, lease.run);
    }
    let is_working = tx.run(lease.run)?.calls().iter().any(|open| open.state == CallState::Started);
    if is_working { Ok(()) } else { lease::take_back(tx, lease.run, &[]) }
}

/// Counts a step, so that a repeat of its commit is recognised, and makes the change that it brings to the turn.
fn next_step(tx: &mut Transaction, id: RunId, change: impl FnOnce(&mut Turn)) -> Result<()> {
    tx.wake_run(id);
    let run = tx.run_mut(id)?;
    run.attempts.step = run.attempts.step.next();
    run.attempts.losses = 0;
    if let Some(turn) = run.turn_mut() {
        turn.command = None;
        turn.lacks_checklist = false;
        change(turn);
    }
    Ok(())
}

fn end_model_call(tx: &mut Transaction, id: RunId, model: Option<&ModelRef>, usage: Usage) -> Result<()> {
    next_step(tx, id, |turn| {
        turn.reserved = false;
        turn.backoffs = 0;
        turn.setback = None;
    })?;
    budget::charge(tx, id, model, usage)
}
