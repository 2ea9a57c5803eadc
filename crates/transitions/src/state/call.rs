//! Tool calls that have no result yet.

use std::fmt;

use baton_domain::{
    CallId, Content, RunId, SessionKey, ToolCall,
    site::own_calls,
    tools::{self, Effect},
};
use serde::{Deserialize, Serialize};

use super::{Agent, Deadline, is_default};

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
    /// It waits for the answer of the run's parent.
    Questioning(Question),
    /// It may run, and no runner has been told.
    Cleared,
    /// A runner has been told to run it, so it may have had its effect.
    Started,
    /// It has started this run, and a join will answer it.
    Awaiting(RunId),
    /// It waits for the end of any of some runs.
    Watching(Watch),
}

/// A question to a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// What the answer quotes.
    pub id: ApprovalId,
    /// The command as the person sees it.
    pub command: String,
    /// When silence counts as a refusal.
    pub expires: Deadline,
}

/// A child's question to its parent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The words.
    pub text: String,
    /// The session that was asked.
    pub to: SessionKey,
    /// When the child stops waiting.
    pub expires: Deadline,
    /// The runs whose clocks it has stopped.
    pub held: Vec<RunId>,
}

/// What a call of `agents_wait` waits for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// The runs.
    pub runs: Vec<RunId>,
    /// The ids that name none of the caller's children.
    pub unknown: Vec<String>,
    /// When it stops waiting.
    pub expires: Deadline,
}

/// Names an approval. It is short enough to type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalId(pub(crate) String);

/// A session tool that was called through the API. It holds no turn while it waits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApiCall {
    /// The call, or its result.
    pub state: ApiCallState,
    /// The run that it started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: Option<Started>,
    /// It has been answered, and ends when and as that run does. Meanwhile it is not among its session's live runs,
    /// since it will never take a turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: bool,
    /// Its caller is a model that looks in now and then, and so is told of approvals and can answer questions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attended: bool,
    /// The turns that it takes if it asked to be woken, or is steered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Agent,
}

/// Whether a call through the API has its result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiCallState {
    /// It has none yet.
    Open(OpenCall),
    /// It has this one.
    Answered {
        /// The tool's result.
        result: Content,
        /// The tool failed or was refused.
        failed: bool,
    },
}

/// The run that a call started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Started {
    /// The run.
    pub run: RunId,
    /// Its session. Format 1 did not keep a bridge's.
    pub session: Option<SessionKey>,
}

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

impl OpenCall {
    pub(crate) fn new(call: ToolCall) -> Self {
        Self { call, state: CallState::Pending }
    }

    /// A command that the runtime orders, where no model has.
    pub(crate) fn exec(id: CallId, command: &str) -> Self {
        Self::new(ToolCall {
            id,
            name: "exec".to_owned(),
            arguments: serde_json::json!({"command": command}).to_string(),
        })
    }

    /// Whether it may have changed something in a way that must not be repeated.
    pub(crate) fn runs_only_once(&self) -> bool {
        self.effect() == Effect::Changes && self.call.name != own_calls::CHORE
    }

    pub(crate) fn effect(&self) -> Effect {
        tools::effect_of(&self.call.name)
    }
}

impl ApiCall {
    /// Whether it has its result.
    pub fn is_answered(&self) -> bool {
        matches!(self.state, ApiCallState::Answered { .. })
    }

    /// The run whose end it only waits for.
    pub fn followed(&self) -> Option<RunId> {
        self.started.as_ref().filter(|_| self.follows).map(|started| started.run)
    }
}
