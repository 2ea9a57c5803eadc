//! The folders that a request names for its agents, in place of their configured workspaces.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::AgentId;

/// Where the agents of one request work. It is fixed at acceptance, and inherited by all that the request causes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folders {
    /// The folders of single agents.
    pub by_agent: BTreeMap<AgentId, Folder>,
    /// The folder of every other agent. Absent: each works where the runner's config says.
    pub others: Option<Folder>,
}

/// One agent's folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    /// Its absolute path on the runner's machine.
    pub path: PathBuf,
    /// It may be created. Otherwise a runner that does not have it refuses the work.
    pub create: bool,
}

impl Folders {
    /// The folder that is named for an agent.
    pub fn of(&self, agent: &AgentId) -> Option<&Folder> {
        self.by_agent.get(agent).or(self.others.as_ref())
    }

    /// Whether every agent works where the config says.
    pub fn is_empty(&self) -> bool {
        self.by_agent.is_empty() && self.others.is_none()
    }
}
