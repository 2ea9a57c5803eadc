//! Which files a session can reach. The file tools and the confinement of commands both go by this.

use std::io;
use std::path::{Path, PathBuf};

use crate::files::FileError;
use crate::git;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Every path here is absolute and free of symlinks.
#[derive(Debug, Clone)]
pub(crate) struct Reach {
    /// The workspace, or the folder that a sandbox has in its place.
    pub root: PathBuf,
    /// Where relative paths and commands start.
    pub folder: PathBuf,
    /// The folders and files that it may change. `folder` is among them unless it is read-only.
    pub writable: Vec<PathBuf>,
    /// Those that it may read as well.
    pub readable: Vec<PathBuf>,
    /// The state and config of Baton and of OpenClaw.
    pub private: Vec<PathBuf>,
    /// The user's home folder.
    pub user_home: Option<PathBuf>,
    /// False if `sandbox.mode` is `off`.
    pub confined: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Change,
}

/// A path that passed the checks, split at a folder that the session cannot replace.
pub(crate) struct Place<'a> {
    pub root: &'a Path,
    pub below: PathBuf,
}

impl Reach {
    /// Finds where a path that the model wrote really leads, and whether the session may go there.
    pub fn locate(&self, path: &str, intent: Intent) -> Result<Place<'_>, FileError> {
        let real = resolve(&self.absolute(path))?;
        let readable = if intent == Intent::Read { self.readable.as_slice() } else { &[] };
        let roots = self.writable.iter().chain(readable).filter(|root| real.starts_with(root));
        let Some(root) = roots.max_by_key(|root| root.as_os_str().len()) else {
            let is_readable = self.readable.iter().any(|root| real.starts_with(root));
            return Err(if is_readable { FileError::ReadOnly } else { FileError::Outside });
        };
        // The file tools run in the runner, whose own entries in `/proc` hold its keys.
        if real.starts_with("/proc") || self.private_in(root).any(|private| real.starts_with(private)) {
            return Err(FileError::Private);
        }
        if self.confined && *root == self.root && self.is_users_setting(&real) {
            return Err(FileError::Personal);
        }
        if self.confined && intent == Intent::Change && git::decides_what_runs(&real) {
            return Err(FileError::RunByGit);
        }
        // The root is opened by its path, so it is the outermost one: any inside that could become a symlink.
        let all = self.writable.iter().chain(&self.readable).filter(|outer| root.starts_with(outer));
        let root = all.min_by_key(|outer| outer.as_os_str().len()).unwrap_or(root);
        let root = root.parent().filter(|_| root.is_file()).unwrap_or(root);
        Ok(Place { root, below: real.strip_prefix(root).unwrap_or(&real).to_owned() })
    }

    /// Reads a path as the user's shell in `folder` would.
    pub fn absolute(&self, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
    }

    /// The private paths that access to `root` would expose. A workspace below the state folder exposes none.
    pub fn private_in<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.private.iter().filter(move |private| private.starts_with(root))
    }

    /// Whether access to `root` would expose the whole home folder.
    pub fn has_home_in(&self, root: &Path) -> bool {
        self.user_home.as_ref().is_some_and(|home| home.starts_with(root))
    }

    /// Whether the session may change what is at a real path.
    pub fn may_change(&self, real: &Path) -> bool {
        self.writable.iter().any(|root| real.starts_with(root))
    }

    /// Where a path leads, unless it does not exist or the session could have redirected it.
    pub fn trusted(&self, path: &Path) -> Option<PathBuf> {
        follow_links(path, &self.writable)
    }

    /// Keys and start-up scripts lie in the home folder's hidden entries, which stay closed if it is the workspace.
    fn is_users_setting(&self, real: &Path) -> bool {
        let home = self.user_home.as_ref().filter(|home| home.starts_with(&self.root));
        let below = home.and_then(|home| real.strip_prefix(home).ok());
        below.is_some_and(|below| below.as_os_str().as_encoded_bytes().starts_with(b"."))
    }
}

/// Follows the symlinks of a path whose last parts need not exist.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut missing = Vec::new();
    let mut known = path;
    loop {
        match (known.canonicalize(), known.parent().zip(known.file_name())) {
            (Ok(real), _) => return Ok(missing.iter().rev().fold(real, |path, name| path.join(name))),
            (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
                missing.push(name);
                known = parent;
            }
            (Err(error), _) => return Err(error),
        }
    }
}

/// Where an absolute path leads. Absent if it does not exist, or passes through a symlink in an `untrusted` folder.
///
/// An agent can replace anything in a folder that it writes with a link, which must not open the link's target to it.
pub(crate) fn follow_links(path: &Path, untrusted: &[PathBuf]) -> Option<PathBuf> {
    let parts = |path: &Path| path.iter().rev().map(ToOwned::to_owned).collect::<Vec<_>>();
    let mut rest = path.is_absolute().then(|| parts(path))?;
    let mut real = PathBuf::new();
    let mut links = 0;
    while let Some(name) = rest.pop() {
        if name == ".." {
            real.pop();
        } else if name != "." {
            let next = real.join(name);
            match next.read_link() {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => real = next,
                Ok(target) if links < MOST_LINKS && !untrusted.iter().any(|folder| real.starts_with(folder)) => {
                    links += 1;
                    rest.extend(parts(&target));
                }
                _ => return None,
            }
        }
    }
    Some(real)
}
