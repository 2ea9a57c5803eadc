//! How far a run has come, and how much time it has left.

use std::time::Duration;

use baton_domain::{Ending, Epoch, RunId, RunnerId, Timestamp};
use serde::{Deserialize, Serialize};

use super::Mailbox;

/// A run's states. It goes through them in this order, and may skip `Closing`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its outcome is open.
    Live(Wait),
    /// Its outcome is decided, and its `finally` steps are running.
    Closing(Outcome, Wait),
    /// It ended at this time, and has been reported.
    Ended(Outcome, Timestamp),
}

/// What a run waits for. Only `Leased` takes a runner's slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// It waits for a place under `maxConcurrent`, and its task waits in this mailbox.
    Place(Mailbox),
    /// It waits in its session's inbox for another run's turn to end.
    Turn,
    /// It has waited for a runner since this time.
    Runner(Timestamp),
    /// This runner has worked on it since this time.
    Leased(RunnerId, Timestamp),
    /// Its open calls wait for other runs or for approvals. It keeps its session's turn.
    Calls,
    /// It may ask a model again at this time.
    Backoff(Timestamp),
    /// It waits for the runs that it started. Its session is free meanwhile.
    Children,
}

/// How a run turned out. What it said, also before a failure, is in its replies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It did its work.
    Done,
    /// It stopped short.
    Failed(Failure),
}

/// Why a run or a turn stopped short.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The kind of cause.
    pub cause: Cause,
    /// The cause and the remedy, in words.
    pub text: String,
}

/// The kinds of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// No model gave a usable reply, or the turn could not be set up.
    Model,
    /// The request's allowance is spent.
    Budget,
    /// The run's time is over.
    Deadline,
    /// Someone stopped it.
    Cancelled,
    /// Its parent no longer wanted it, so it does not go on when that parent is resumed.
    Dismissed,
    /// Its `verify` commands did not pass.
    Check,
    /// The tool that an API caller called failed.
    Tool,
    /// A step of a flow failed.
    Step,
    /// Several runners in a row died while they worked on it.
    RunnersLost,
    /// A row that it needs cannot be read.
    Damaged,
    /// Format 1 kept only the words.
    Unrecorded,
}

/// The right to work on a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lease {
    /// The run.
    pub run: RunId,
    /// Which of its leases.
    pub epoch: Epoch,
}

/// The time that a run has left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// It has no deadline.
    Unlimited,
    /// This much is left. The clock stands still while the run is queued or held.
    Paused(Duration),
    /// The clock runs.
    Running(Deadline),
}

/// A point in time that moves back by however long Baton is down or asleep before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deadline {
    /// When it is due if there is no outage.
    pub at: Timestamp,
    /// When it was set. Earlier outages do not move it.
    pub set: Timestamp,
}

impl Outcome {
    /// The outcome as the API and models see it.
    pub fn ending(&self) -> Ending {
        match self {
            Self::Done => Ending::Ok,
            Self::Failed(Failure { cause: Cause::Deadline, .. }) => Ending::Timeout,
            Self::Failed(Failure { cause: Cause::Cancelled | Cause::Dismissed, .. }) => Ending::Cancelled,
            Self::Failed(_) => Ending::Error,
        }
    }
}

impl Cause {
    /// A failure of this kind.
    pub fn failure(self, text: impl Into<String>) -> Failure {
        Failure { cause: self, text: text.into() }
    }
}

impl Deadline {
    pub(crate) fn after(now: Timestamp, span: Duration) -> Self {
        Self { at: now + span, set: now }
    }
}
