//! The workspace files that go into the system prompt.

use std::path::Path;

use crate::scan::Scan;

/// Each file, and whether subagents get it too.
const FILES: [(&str, bool); 5] =
    [("AGENTS.md", true), ("SOUL.md", false), ("IDENTITY.md", false), ("USER.md", false), ("TOOLS.md", true)];

/// The files that are about the owner.
const PRIVATE: [&str; 2] = ["USER.md", "MEMORY.md"];

/// A workspace file that goes into the system prompt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BootstrapFile {
    /// Its name, such as `AGENTS.md`.
    pub name: &'static str,
    /// Its text. Never blank.
    pub text: String,
    /// Whether subagents get it too.
    pub for_subagents: bool,
    /// It is about the owner, so it enters no prompt of work for a group or a guest.
    pub private: bool,
}

pub(crate) fn read(workspace: &Path, scan: &mut Scan) -> Vec<BootstrapFile> {
    let read = |(name, for_subagents)| {
        let path = workspace.join(name);
        let text = scan.watch(&path).then(|| scan.read(&path, workspace))??.trim().to_owned();
        (!text.is_empty()).then_some(BootstrapFile { name, text, for_subagents, private: PRIVATE.contains(&name) })
    };
    FILES.into_iter().filter_map(read).collect()
}
