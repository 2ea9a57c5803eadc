//! The tools that run inside the registry.

use crate::tools::{Spec, session};

/// A tool that acts on sessions and runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is described by its spec")]
pub enum SessionTool {
    Send,
    Spawn,
    Bridge,
    Yield,
    List,
    History,
    Status,
    SpawnStatus,
    Subagents,
    AgentsList,
    ReadResult,
}

impl SessionTool {
    /// Every session tool, in the order offered.
    pub const ALL: [Self; 11] = [
        Self::Send,
        Self::Bridge,
        Self::Spawn,
        Self::Yield,
        Self::List,
        Self::History,
        Self::Status,
        Self::SpawnStatus,
        Self::Subagents,
        Self::AgentsList,
        Self::ReadResult,
    ];

    /// The tool with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    /// The name that calls use.
    pub fn name(self) -> &'static str {
        self.spec().name
    }

    /// Its description and arguments.
    pub fn spec(self) -> &'static Spec {
        match self {
            Self::Send => &session::SEND,
            Self::Spawn => &session::SPAWN,
            Self::Bridge => &session::BRIDGE,
            Self::Yield => &session::YIELD,
            Self::List => &session::LIST,
            Self::History => &session::HISTORY,
            Self::Status => &session::STATUS,
            Self::SpawnStatus => &session::SPAWN_STATUS,
            Self::Subagents => &session::SUBAGENTS,
            Self::AgentsList => &session::AGENTS_LIST,
            Self::ReadResult => &session::READ_RESULT,
        }
    }
}
