//! What the confinement needs to know of git: where a repository keeps its data, and what in there git runs.

mod guard;
mod repository;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

pub(crate) use self::guard::Snapshot;
pub(crate) use self::repository::Repository;

/// Whether a file is one of those in a git folder that say which programs git runs, or says where that folder is.
pub(crate) fn decides_what_runs(path: &Path) -> bool {
    // Some filesystems do not tell upper from lower case.
    let is = |part: &OsStr, name: &str| part.eq_ignore_ascii_case(name);
    let inside: Vec<_> = path.iter().skip_while(|part| !is(part, ".git")).collect();
    let names_programs =
        |name: &&OsStr| [".git", "config", "config.worktree", "commondir"].iter().any(|it| is(name, it));
    inside.iter().any(|part| is(part, "hooks")) || inside.last().is_some_and(names_programs)
}

/// Reads a file that a command may have replaced with something endless, such as a pipe.
fn read_small(path: &Path) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path).ok()?;
    file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut bytes = Vec::new();
    file.take(16 << 20).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The settings that `git config --null` printed. A key without a value is true.
pub(crate) fn setting(entry: &str) -> (&str, &str) {
    entry.split_once('\n').unwrap_or((entry, "true"))
}
