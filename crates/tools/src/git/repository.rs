//! Finds the repository that a folder lies in, as git would, without running git.

use std::path::{Path, PathBuf};

use super::read_small;

/// Every path here is absolute and free of symlinks.
pub(crate) struct Repository {
    /// The folder that holds `.git`.
    pub top: PathBuf,
    /// The git folder of this working tree.
    pub own: PathBuf,
    /// The one with the objects, hooks and config. It differs from `own` for a linked worktree.
    pub common: PathBuf,
}

impl Repository {
    /// The repositories around a real path, nearest first.
    pub fn around(folder: &Path) -> impl Iterator<Item = Self> {
        folder.ancestors().filter_map(Self::at)
    }

    /// A repository without a working tree, such as a remote on the same machine.
    pub(super) fn bare(folder: &Path) -> Option<Self> {
        let is_bare = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
        is_bare.then(|| Self { top: folder.to_owned(), own: folder.to_owned(), common: folder.to_owned() })
    }

    pub(super) fn at(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let own =
            if entry.metadata().ok()?.is_dir() { entry.canonicalize().ok()? } else { pointer(&entry, "gitdir:")? };
        let common = pointer(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
        own.join("HEAD").exists().then(|| Self { top: top.to_owned(), own, common })
    }

    /// Whether the git folder really belongs to this working tree.
    ///
    /// A command can make `.git` point to any repository, so one that lies elsewhere must point back.
    pub fn is_genuine(&self) -> bool {
        let entry = self.top.join(".git");
        if self.own == self.common {
            let as_submodule = || pointer(&self.own.join("config"), "worktree =").is_some_and(|top| top == self.top);
            return self.own == entry || as_submodule();
        }
        self.own.parent() == Some(&self.common.join("worktrees"))
            && self.common.join("HEAD").is_file()
            && pointer(&self.own.join("gitdir"), "").is_some_and(|back| back == entry)
    }
}

/// The real path that follows `prefix` on a line of `file`. A relative one starts at the file's folder.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = String::from_utf8(read_small(file)?).ok()?;
    let path = text.lines().find_map(|line| line.trim().strip_prefix(prefix))?;
    file.parent()?.join(path.trim()).canonicalize().ok()
}
