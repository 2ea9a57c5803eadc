//! Lending a run to a runner, telling it what to do, and taking the run back.

use std::time::Duration;

use baton_domain::{
    CallId, Entry, Folder, ModelRef, RunId, RunnerId, Seen, Seq, SessionKey, Step, Thinking, ToolCall, ToolOutput,
    policy::{Sandbox, ToolRights},
};

use super::model_chain;
use crate::{CallState, Lease, Result, State, Transaction};

/// A run that loses this many runners in a row, without a commit between, is taken to be what kills them.
const MOST_LOSSES: u32 = 5;

/// The most entries in one directive.
const PAGE: usize = 256;

/// A run, lent to a runner.
#[derive(Debug, Clone)]
pub struct Assignment {
    /// The lease.
    pub lease: Lease,
    /// The session's runs that have not ended.
    pub open_runs: Vec<RunId>,
    /// The run's session.
    pub session: SessionKey,
    /// The request that caused the run.
    pub root: RunId,
    /// The session was spawned.
    pub subagent: bool,
    /// The prompt may hold the owner's personal files.
    pub private: bool,
    /// The only skills that the request's chat gets. Absent: it sets no limit.
    pub skills: Option<Vec<String>>,
    /// The models to try, in order.
    pub models: Vec<ModelRef>,
    /// The thinking level.
    pub thinking: Option<Thinking>,
    /// The tools to offer.
    pub tools: ToolRights,
    /// The session's sandbox.
    pub sandbox: Option<Sandbox>,
    /// What the session remembers of the files that it has read.
    pub seen: Seen,
    /// Where its agent works, if the request says so.
    pub folder: Option<Folder>,
    /// The trace context.
    pub trace: Option<String>,
    /// The first entry that the model sees.
    pub context_start: Seq,
    /// How long the run waited for a runner.
    pub waited: Duration,
    /// What to do first.
    pub directive: Directive,
}

/// What a runner does next. It follows from the stored state alone, so a repeated commit gets the same answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Directive {
    /// The next commit carries this.
    pub step: Step,
    /// Before a model call: the first of the entries that the runner lacks.
    pub entries: Vec<Entry>,
    /// The transcript's length.
    pub length: Seq,
    /// Absent: the turn is over for this runner.
    pub action: Option<Action>,
}

/// A runner's work.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Ask the model.
    CallModel {
        /// How often this step has been put off.
        backoffs: u32,
        /// A slash command that may name a skill.
        command: Option<String>,
        /// A model whose price is unknown must not be asked.
        needs_price: bool,
    },
    /// Run these tools, unless they are running already.
    RunTools(Vec<ToolCall>),
}

impl Transaction<'_> {
    /// The runs that this transaction has changed and left waiting for a runner, oldest first.
    pub fn ready_runs(&self) -> Vec<RunId> {
        self.changes.changed_runs().filter(|run| matches!(run.state, State::Ready(_))).map(|run| run.id).collect()
    }

    /// Lends a run to a runner, unless it no longer waits for one.
    pub fn lease(&mut self, id: RunId, runner: RunnerId) -> Result<Option<Assignment>> {
        let Some(&crate::Run { state: State::Ready(since), .. }) = self.find_run(id)? else { return Ok(None) };
        let key = self.run(id)?.session.clone();
        let session = self.actor_of(id)?;
        let (now, models) = (self.now, model_chain(self.policy, &session));

        let run = self.run_mut(id)?;
        (run.state, run.epoch) = (State::Leased(runner, now), run.epoch.next());
        run.started.get_or_insert(now);
        let (lease, root, trace) = (Lease { run: id, epoch: run.epoch }, run.root, run.trace.clone());
        if let Some(turn) = run.turn_mut() {
            turn.model = models.first().cloned();
        }
        if run.calls().is_empty() {
            self.admit_steers(id)?;
        }
        self.start_cleared_calls(id)?;
        Ok(Some(Assignment {
            lease,
            open_runs: session.live.clone(),
            root,
            subagent: session.is_spawned(),
            private: session.requester.is_private(),
            skills: session.requester.skills.clone(),
            models,
            thinking: session.thinking.or(self.policy.agent(key.agent()).and_then(|agent| agent.thinking)),
            tools: self.rights_of(&session),
            sandbox: self.sandbox_of(&session),
            seen: session.seen.clone(),
            folder: self.run(id)?.folders.of(key.agent()).cloned(),
            trace,
            context_start: session.context_start,
            waited: now.since(since),
            directive: self.directive(lease, session.context_start)?,
            session: key,
        }))
    }

    /// Whether the lease is the run's current one.
    pub fn holds(&mut self, lease: Lease) -> Result<bool> {
        Ok(self.find_run(lease.run)?.and_then(|run| run.lease()).is_some_and(|(current, _)| current == lease))
    }

    /// Marks calls as started in the commit that tells the runner of them: once it is written, they may have run.
    pub(super) fn start_cleared_calls(&mut self, id: RunId) -> Result<()> {
        if self.run(id)?.calls().iter().any(|open| open.state == CallState::Cleared) {
            let calls = self.run_mut(id)?.job.iter_mut().flat_map(|job| &mut job.calls);
            calls.filter(|open| open.state == CallState::Cleared).for_each(|open| open.state = CallState::Started);
        }
        Ok(())
    }

    /// What the holder of `lease` does next. Its copy of the transcript ends at `known`.
    pub(super) fn directive(&mut self, lease: Lease, known: Seq) -> Result<Directive> {
        if !self.holds(lease)? {
            return Ok(Directive::default());
        }
        let run = self.run(lease.run)?;
        let (step, key) = (run.step, run.session.clone());
        let (action, entries) = match run.turn() {
            Some(turn) if run.calls().is_empty() => {
                let (backoffs, needs_price) = (turn.backoffs, turn.needs_price);
                let action = Action::CallModel { backoffs, command: turn.command.clone(), needs_price };
                (action, self.entries(&key, known, PAGE)?)
            }
            _ => {
                let started = run.calls().iter().filter(|open| open.state == CallState::Started);
                (Action::RunTools(started.map(|open| open.call.clone()).collect()), Vec::new())
            }
        };
        Ok(Directive { step, entries, length: self.session(&key)?.length, action: Some(action) })
    }

    /// Takes a run back from a runner that is dead, cut off, or does not know that it has it.
    pub fn lose(&mut self, lease: Lease) -> Result<()> {
        if !self.holds(lease)? {
            return Ok(());
        }
        self.take_back(lease.run, &[])?;
        let run = self.run_mut(lease.run)?;
        run.losses += 1;
        if run.losses >= MOST_LOSSES && run.turn().is_some() {
            run.losses = 0;
            let error =
                format!("{MOST_LOSSES} runners in a row died on this step; look at their logs and memory limits");
            self.fail_turn(lease.run, error)?;
        }
        self.settle()
    }

    /// Ends a lease. A changing tool that was cut off is not repeated; any other starts again.
    pub(super) fn take_back(&mut self, id: RunId, unstarted: &[CallId]) -> Result<()> {
        self.set_state(id, State::Blocked)?;
        self.stir_run(id);
        let started = self.run(id)?.calls().iter().filter(|open| open.state == CallState::Started);
        let started: Vec<_> = started.map(|open| (open.call.id.clone(), open.changes_things())).collect();
        for (call, changes_things) in started {
            if changes_things && !unstarted.contains(&call) {
                let unknown = "the runner stopped during this call, so its outcome is unknown; \
                               check what it did before you run it again";
                self.close_call(id, &call, ToolOutput::failure("interrupted", unknown), None)?;
            } else {
                self.set_call_state(id, &call, CallState::Cleared)?;
            }
        }
        Ok(())
    }
}
