//! How far a session's commands and file tools reach.
//!
//! There are two degrees. A *confined* session (`workspace`, the default) works as the user does, but only in its
//! workspace. A *sandboxed* one (`all`, `non-main`, a guest) has a [`Sandbox`], which is stricter and which all that it
//! starts inherits.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{SessionKey, SessionKind};

/// An agent's `sandbox` block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SandboxPolicy {
    /// Which of its sessions are confined or sandboxed.
    pub mode: SandboxMode,
    /// What the sandboxed ones can reach.
    pub sandbox: Sandbox,
}

/// `sandbox.mode`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SandboxMode {
    /// No session is confined.
    Off,
    /// Every session is confined.
    #[default]
    Workspace,
    /// The agent's main session is confined, and every other is sandboxed.
    NonMain,
    /// Every session is sandboxed.
    All,
}

/// What a sandboxed session can reach.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    /// Its agent's workspace.
    pub workspace: WorkspaceAccess,
    /// Whether its commands can use the network.
    pub network: bool,
    /// It works for a guest, and so gets nothing that is the user's: no variable, git identity or further path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guest: bool,
    /// Names the folder of the guest's conversation that started it. Absent: it has a folder of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<Uuid>,
}

/// `sandbox.workspaceAccess`, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceAccess {
    /// The session works in a folder of its own, and does not see the workspace.
    #[default]
    None,
    /// `ro`.
    ReadOnly,
    /// `rw`.
    ReadWrite,
}

impl SandboxPolicy {
    /// The sandbox of one of the agent's sessions, which is never wider than the one that it `inherited`.
    pub fn of(&self, session: &SessionKey, inherited: Option<Sandbox>) -> Option<Sandbox> {
        let applies = match self.mode {
            SandboxMode::Off | SandboxMode::Workspace => false,
            SandboxMode::NonMain => session.kind() != SessionKind::Main,
            SandboxMode::All => true,
        };
        applies.then_some(self.sandbox).into_iter().chain(inherited).reduce(Sandbox::within)
    }

    /// The sandbox of work for a guest, whatever the mode. It never shows the workspace.
    pub fn for_guest(&self) -> Sandbox {
        Sandbox { workspace: WorkspaceAccess::None, network: self.sandbox.network, guest: true, folder: None }
    }
}

impl Sandbox {
    /// What both sandboxes allow.
    pub fn within(self, outer: Self) -> Self {
        Self {
            workspace: self.workspace.min(outer.workspace),
            network: self.network && outer.network,
            guest: self.guest || outer.guest,
            folder: outer.folder.or(self.folder),
        }
    }

    /// Names the folder in which `session` works when it does not see the workspace.
    pub fn folder_of(&self, session: &SessionKey) -> Uuid {
        self.folder.unwrap_or_else(|| Uuid::new_v5(&Uuid::NAMESPACE_URL, session.as_str().as_bytes()))
    }

    /// What a session that `parent` starts inherits. All the sessions of a guest's conversation share one folder.
    pub fn handed_down_by(self, parent: &SessionKey) -> Self {
        Self { folder: self.guest.then(|| self.folder_of(parent)), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guests_descendants_stay_guests_in_the_conversations_folder() {
        let [chat, child, grandchild] =
            ["chat", "child", "grandchild"].map(|name| format!("agent:main:{name}").parse::<SessionKey>().unwrap());
        let open = Sandbox { workspace: WorkspaceAccess::ReadWrite, network: true, ..Sandbox::default() };
        let policy = SandboxPolicy { mode: SandboxMode::All, sandbox: open };
        let guest = policy.for_guest();
        let second = policy.of(&child, Some(guest.handed_down_by(&chat))).unwrap();
        let third = policy.of(&grandchild, Some(second.handed_down_by(&child))).unwrap();
        assert_eq!(third, Sandbox { folder: Some(guest.folder_of(&chat)), ..guest });
        assert_ne!(open.handed_down_by(&chat).folder_of(&child), open.folder_of(&chat));
    }
}
