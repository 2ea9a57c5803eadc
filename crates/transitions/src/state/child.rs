//! What sets a child's session apart from an ordinary one: its worktree, the conversation that it forked, or the
//! outside agent that works in it.

use baton_domain::{AgentId, Seq, policy::ToolRights, site::Worktree};
use serde::{Deserialize, Serialize};

/// A session's own worktree, and whether its folder exists.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// The worktree.
    pub worktree: Worktree,
    /// How far its folder has come.
    pub state: CheckoutState,
}

/// The states of a worktree's folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckoutState {
    /// There is none.
    Absent,
    /// A runner has been told to make it, so there may be a part of one.
    Begun,
    /// It is whole.
    Ready,
}

/// The prompt that a fork is sent: its parent's, so that the provider's cache holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForkedPrompt {
    /// The tools that are shown. Each call is still checked against the fork's own rights.
    pub tools: ToolRights,
    /// The parent has a subagent's prompt.
    pub subagent: bool,
    /// The folder that the prompt names, if that is not the workspace.
    pub folder: Option<std::path::PathBuf>,
}

/// An outside agent that does a session's work in place of a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outsider {
    /// Its id under `acp.agents`.
    pub agent: AgentId,
    /// Its own session, if it can load that again, and the first entry that it has not read there.
    pub session: Option<(String, Seq)>,
}

/// How far a turn of an outside agent has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsideTurn {
    /// The prompt may have reached the agent.
    pub sent: bool,
    /// How often it has been reloaded after a crash.
    pub reloads: u32,
    /// How the prompt ended, until the turn has acted on that.
    pub ended: Option<baton_domain::ToolOutput>,
}

impl Outsider {
    /// How it is named where a model would be.
    pub(crate) fn model(&self) -> baton_domain::ModelRef {
        baton_domain::ModelRef { provider: "acp".to_owned(), id: self.agent.to_string() }
    }
}
