//! A run's turns with a model.

use std::{ops::Range, time::Duration};

use baton_domain::{Content, Digest, ModelRef, RequestId, RunId, Seq, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Failure, Mailbox, OpenCall, OutsideTurn, is_default};

/// Where an agent's message came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentTask {
    /// From a person or an API caller.
    Request,
    /// From `sessions_spawn`.
    Spawn,
    /// From `sessions_send`, or a step of a flow.
    Send,
    /// From the exit of its own background command.
    Process,
    /// It has none, and only removes its session's worktree.
    Tidy,
}

/// The turns of one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    /// The turn that it is taking.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: Option<Box<Turn>>,
    /// How many turns it has begun.
    pub turns: u32,
    /// The model that last answered or, before any has, the one that is asked first.
    pub model: Option<ModelRef>,
    /// Why its last turn failed. Unless a child wakes it for another, this becomes its outcome.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// Its last turn ended with `REPLY_SKIP`.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: bool,
    /// The corrections that join the transcript before its next model call.
    #[serde(skip_serializing_if = "is_default")]
    pub corrections: Option<Mailbox>,
    /// One of them cannot wait for a blocking call to end.
    #[serde(skip_serializing_if = "is_default")]
    pub urgent: bool,
    /// Its first turn waits until then for the rest of a burst of messages.
    #[serde(skip_serializing_if = "is_default")]
    pub gathers_until: Option<Timestamp>,
    /// The request ids of its latest corrections, each with a digest of the words. Format 1 kept no digest.
    #[serde(skip_serializing_if = "is_default")]
    pub correction_ids: Vec<(RequestId, Option<Digest>)>,
    /// The commands that run after it, whatever its outcome.
    #[serde(skip_serializing_if = "is_default")]
    pub finally: Finally,
    /// Its place under `maxConcurrent`, or in the queue for one.
    #[serde(skip_serializing_if = "is_default")]
    pub place: Option<Place>,
    /// The same under its parent's `maxChildrenPerAgent`.
    #[serde(skip_serializing_if = "is_default")]
    pub place_among_siblings: Option<Place>,
    /// The shape that its last reply must have.
    #[serde(skip_serializing_if = "is_default")]
    pub typed: Option<Box<Typed>>,
    /// Its replies also go to its session's own chat thread.
    #[serde(skip_serializing_if = "is_default")]
    pub threaded: bool,
    /// Where its message is, so that its task can be done again. Formats 1 and 2 did not keep that.
    #[serde(skip_serializing_if = "is_default")]
    pub opening: Option<Opening>,
    /// The model that it was resumed on, which is asked before its session's.
    #[serde(skip_serializing_if = "is_default")]
    pub chosen_model: Option<ModelRef>,
    /// The time that its spawn gave it, where zero means no limit. Absent: what the config says.
    #[serde(skip_serializing_if = "is_default")]
    pub time_limit: Option<Duration>,
    /// The limits that it has been warned of.
    #[serde(skip_serializing_if = "is_default")]
    pub warned: Warned,
    /// Its `verify` commands.
    #[serde(skip_serializing_if = "is_default")]
    pub checks: Option<Box<Checks>>,
    /// The background command that it runs before any turn.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<Box<Process>>,
}

/// The state of one turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// The calls of the latest reply that have no result yet, in the order given.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<OpenCall>,
    /// The announcements that started it.
    #[serde(skip_serializing_if = "Range::is_empty")]
    pub woken_by: Range<Seq>,
    /// The slash command that started it, until a runner has looked for a skill of that name.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Option<String>,
    /// That skill's `allowed-tools`.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_tools: Option<Vec<String>>,
    /// The next model call is already counted in the allowance.
    pub reserved: bool,
    /// That allowance is in dollars too, so the call must have a price.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_price: bool,
    /// The model that is asked first.
    pub model: Option<ModelRef>,
    /// How often the next model call has been put off.
    #[serde(skip_serializing_if = "is_default")]
    pub backoffs: u32,
    /// Why it was last put off.
    #[serde(skip_serializing_if = "is_default")]
    pub setback: Option<String>,
    /// While it is put off: the runs whose clocks stand still.
    #[serde(skip_serializing_if = "is_default")]
    pub held: Vec<RunId>,
    /// How far an outside agent has come with it.
    #[serde(skip_serializing_if = "is_default")]
    pub outside: Option<OutsideTurn>,
    /// `sessions_yield` was called, so the turn ends when its calls have.
    #[serde(skip_serializing_if = "is_default")]
    pub yielded: bool,
    /// The latest reply made more than one call.
    #[serde(skip_serializing_if = "is_default")]
    pub several_calls: bool,
    /// The latest replies that had words beside their calls.
    #[serde(skip_serializing_if = "is_default")]
    pub spoke_at: Vec<Seq>,
    /// The latest reply was empty or had a call in its text, and the model has been asked for another.
    #[serde(skip_serializing_if = "is_default")]
    pub reminded: bool,
    /// The calls of the latest reply that have failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: Vec<FailedCall>,
    /// The calls of the reply before it that failed, unless a call has succeeded since.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_failures: Vec<FailedCall>,
    /// A runner is still to add the heartbeat's checklist.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_checklist: bool,
    /// How far the saving of notes has come.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Notes,
}

/// A turn has one chance to save notes before a summary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notes {
    /// It has not had it.
    #[default]
    Unsaved,
    /// It is at it.
    Saving {
        /// The first entry of the exchange.
        from: Seq,
        /// The exchange ends when the run has made this many model calls.
        until: u32,
    },
    /// It has had it, or has begun to summarise.
    Past,
}

/// A call that failed, and how many replies in a row have made it with the same result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCall {
    /// A digest of the tool, its arguments and its error.
    pub digest: Uuid,
    /// How many replies in a row.
    pub times: u32,
}

/// A child's `finally` steps. Each moves through these three lists.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Finally {
    /// The commands, while the run's outcome is open.
    pub planned: Vec<String>,
    /// The same as `exec` calls, while the run is closing.
    pub open: Vec<OpenCall>,
    /// How each went.
    pub done: Vec<FinallyStep>,
}

/// How one `finally` step went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinallyStep {
    /// The shell command.
    pub command: String,
    /// Absent if the command was refused, interrupted or killed.
    pub exit_code: Option<i32>,
    /// Its output, or why there is none.
    pub output: Content,
}

/// A number in the queue of a `maxConcurrent` limit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub(crate) queue: String,
    pub(crate) number: u64,
}

/// The message that a run began with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    /// It is this entry of the transcript.
    At(Seq),
    /// The run was stopped before it read it. These are the entries' bodies, as JSON.
    Unread(Content),
}

/// The warnings that a child has had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warned {
    /// Its time is nearly over.
    pub of_time: bool,
    /// An allowance is nearly spent.
    pub of_budget: bool,
}

/// A child's `verify` commands, which run in order each time that it says it is done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    /// The shell commands.
    pub commands: Vec<String>,
    /// After this many failed rounds, the run is an error.
    pub attempts: u32,
    /// How many rounds have begun.
    pub rounds: u32,
    /// How many of them have failed.
    pub failures: u32,
    /// What is left of the present round, as `exec` calls.
    pub open: Vec<OpenCall>,
    /// What they say about the work of its last turn.
    pub verdict: Verdict,
}

/// The outcome of a round of checks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// There is none yet.
    Open,
    /// Every command exited with 0.
    Passed,
    /// One did not, and the later ones were not run.
    Failed {
        /// The command.
        command: String,
        /// Its output.
        output: String,
        /// The config or a person did not let it run.
        was_refused: bool,
    },
}

impl Checks {
    pub(crate) fn new(commands: Vec<String>, attempts: u32) -> Self {
        Self { commands, attempts, rounds: 0, failures: 0, open: Vec::new(), verdict: Verdict::Open }
    }
}

/// An `outputSchema`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    /// The schema, as JSON.
    pub schema: Content,
    /// How often a wrong value has gone back to the model.
    pub retries: u32,
}

/// A background command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// Its `exec` call, until that has a result.
    pub open: Vec<OpenCall>,
    /// Absent unless it has exited by itself.
    pub exit_code: Option<i32>,
    /// The result.
    pub output: Content,
    /// A model has been told of it.
    pub is_reported: bool,
}

impl Agent {
    /// Whether it has a place under any limit, or waits for one.
    pub fn has_place(&self) -> bool {
        self.place.is_some() || self.place_among_siblings.is_some()
    }

    /// The calls of its turn or, between turns, of its command, its checks or its `finally` steps.
    pub(super) fn calls(&self) -> &[OpenCall] {
        match (&self.turn, &self.process, &self.checks) {
            (Some(turn), ..) => &turn.calls,
            (_, Some(process), _) if !process.open.is_empty() => &process.open,
            (_, _, Some(checks)) if !checks.open.is_empty() => &checks.open,
            _ => &self.finally.open,
        }
    }

    pub(crate) fn calls_mut(&mut self) -> &mut Vec<OpenCall> {
        let (process, checks) =
            (self.process.as_mut().map(|it| &mut it.open), self.checks.as_mut().map(|it| &mut it.open));
        let between_turns = process.into_iter().chain(checks).find(|open| !open.is_empty());
        self.turn.as_mut().map(|turn| &mut turn.calls).or(between_turns).unwrap_or(&mut self.finally.open)
    }
}
