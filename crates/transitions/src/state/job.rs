//! The work that a run has in hand: a turn, an API call or its `finally` steps, with the tool calls still open.

use std::fmt;

use baton_domain::{Ending, ModelRef, RunId, Seq, Timestamp, ToolCall, session_tools::SessionTool};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Work in hand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// What it is, and so where the results of its calls go.
    pub purpose: Purpose,
    /// The calls without a result, in the order given.
    pub calls: Vec<OpenCall>,
}

/// The kinds of job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// A turn of the run's session. Results go to the transcript.
    Turn(Turn),
    /// One call through the API, which holds no turn. Its result is the run's answer.
    ApiCall,
    /// The steps after a run whose ending is decided. Results go to its announcement.
    Finally(Ending),
}

/// The state of one turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The announcements that started it.
    pub woken_by: Vec<Seq>,
    /// The slash command that started it, until a runner has looked for a skill of that name.
    pub command: Option<String>,
    /// That skill's `allowed-tools`.
    pub allowed_tools: Option<Vec<String>>,
    /// The next model call is already counted in the allowance.
    pub reserved: bool,
    /// That allowance is in dollars too, so the call must have a price.
    #[serde(default)]
    pub needs_price: bool,
    /// The model that is asked first.
    pub model: Option<ModelRef>,
    /// How often the next model call has been put off.
    pub backoffs: u32,
    /// Why it was last put off.
    pub setback: Option<String>,
    /// `sessions_yield` was called, so the turn ends when its calls have.
    pub yielded: bool,
    /// The latest reply made more than one call.
    pub several_calls: bool,
    /// The latest replies that had words beside their calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spoke_at: Vec<Seq>,
    /// The latest reply was empty or had a call in its text, and the model has been asked for another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reminded: bool,
    /// The calls of the latest reply that have failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedCall>,
    /// The calls of the reply before it that failed, unless a call has succeeded since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_failures: Vec<FailedCall>,
}

/// A call that failed, and how many replies in a row have made it with the same result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCall {
    /// A digest of the tool, its arguments and its error.
    pub digest: Uuid,
    /// How many replies in a row.
    pub times: u32,
}

/// A tool call without a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    /// The call.
    pub call: ToolCall,
    /// How far it has come.
    pub state: CallState,
}

/// How far a call has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallState {
    /// It waits for the workspace tools listed before it.
    Pending,
    /// It waits for a person.
    Asking(Approval),
    /// It may run, and no runner has been told.
    Cleared,
    /// A runner has been told to run it, so it may have had its effect.
    Started,
    /// It is a send or a bridge that waits for a run.
    Awaiting {
        /// That run.
        run: RunId,
        /// When the wait times out.
        until: Timestamp,
        /// The run is then cancelled.
        cancel: bool,
    },
}

/// A question to a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// What the answer quotes.
    pub id: ApprovalId,
    /// The command as the person sees it.
    pub command: String,
    /// When silence counts as a refusal.
    pub expires: Timestamp,
}

/// Names an approval. Short enough to type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalId(pub(crate) String);

impl From<&str> for ApprovalId {
    fn from(typed: &str) -> Self {
        Self(typed.chars().filter(char::is_ascii_alphanumeric).take(64).collect::<String>().to_lowercase())
    }
}

impl fmt::Display for ApprovalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Job {
    pub(crate) fn new(purpose: Purpose, calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self { purpose, calls: calls.into_iter().map(OpenCall::new).collect() }
    }
}

impl OpenCall {
    pub(crate) fn new(call: ToolCall) -> Self {
        Self { call, state: CallState::Pending }
    }

    /// Whether it must not run twice. Any tool that is not known to be harmless counts.
    pub fn changes_things(&self) -> bool {
        !matches!(self.call.name.as_str(), "read" | "web_fetch") && SessionTool::named(&self.call.name).is_none()
    }

    /// Whether it has to see what the changing tools listed before it did.
    pub(crate) fn follows_changes(&self) -> bool {
        match SessionTool::named(&self.call.name) {
            Some(tool) => matches!(tool, SessionTool::Send | SessionTool::Spawn | SessionTool::Bridge),
            None => self.call.name != "web_fetch",
        }
    }

    pub(crate) fn due(&self) -> Option<Timestamp> {
        match &self.state {
            CallState::Asking(approval) => Some(approval.expires),
            CallState::Awaiting { until, .. } => Some(*until),
            CallState::Pending | CallState::Cleared | CallState::Started => None,
        }
    }
}
