//! Where a child works, and the chores with which a runner prepares that place and clears it away.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The folder in a workspace that holds Baton's worktrees and attachments. Git ignores it.
pub const WORK_FOLDER: &str = ".baton-work";

/// The calls that the runtime makes itself. No model's call can have a name that begins like theirs.
pub mod own_calls {
    /// What their names begin with.
    pub const PREFIX: &str = "baton.";
    /// A [`Chore`](super::Chore). It can be repeated.
    pub const CHORE: &str = "baton.chore";
    /// One prompt to an outside agent, with [`OutsidePrompt`](super::OutsidePrompt) as its arguments.
    pub const OUTSIDE: &str = "baton.outside";
    /// Something that an outside agent asks to do.
    pub const PERMISSION: &str = "baton.permission";
}

/// A place within an agent's reach, in which a session works instead of the workspace.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The folder. A relative one starts at the workspace.
    pub folder: PathBuf,
    /// The name of the worktree that it lies in. The session can change nothing of the workspace outside that.
    pub worktree: Option<String>,
}

/// A git worktree that belongs to one child.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    /// Names its folder, and its branch `baton/<name>`.
    pub name: String,
    /// The folder from whose `HEAD` it was made.
    pub origin: PathBuf,
    /// That commit, once it is known.
    pub base: Option<String>,
}

/// Work that the runtime has a runner do for a session. Doing any of it twice is harmless.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    /// Checks that a session may work in this folder. Gives [`Prepared`].
    CheckFolder(PathBuf),
    /// Makes the worktree, unless it is there. Gives [`Prepared`].
    CheckOut(Worktree),
    /// Commits what is in the worktree, with this subject. Gives [`Saved`].
    Save(Worktree, String),
    /// Saves the worktree and removes its folder, and its branch if that holds no work.
    Remove(Worktree),
}

/// A place is ready.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Prepared {
    /// Its real path.
    pub folder: PathBuf,
    /// The commit that a worktree began at.
    pub base: Option<String>,
    /// The checkout that a worktree came from has changes that are not committed.
    pub lacks_changes: bool,
}

/// What a worktree's branch holds beyond its base.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    /// The branch.
    pub branch: String,
    /// The first of the files that differ.
    pub files: Vec<String>,
    /// The start of the patch.
    pub diff: String,
}

/// What an outside agent is to be told.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutsidePrompt {
    /// Its id in the config.
    pub agent: crate::AgentId,
    /// What a person approves, if the exec policy asks before a command.
    pub command: String,
    /// Its own session, if it can load that, and the first entry that it has not read there.
    pub session: Option<(String, crate::Seq)>,
    /// It was cut off in that session, so a new one must not be given the task again.
    pub must_load: bool,
}
