//! Takes back the hooks and settings that a command adds to the workspace's repository.
//!
//! Git runs them with the user's full rights, even for `git status`, and no diff shows them. The config cannot simply
//! be read-only, because `git remote add` and `git push -u` write to it. So it is compared before and after.
//!
//! Nothing is ever put back, only taken away. Otherwise one of two commands that overlap could restore what the other
//! had planted.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::NamedTempFile;

use super::{Repository, read_small, setting};

/// The sections in which a key can name a program, or a file with further settings.
const RISKY_SECTIONS: &[&str] = &[
    "alias",
    "filter",
    "hook",
    "include",
    "includeif",
    "pager",
    "protocol",
    "difftool",
    "mergetool",
    "browser",
    "man",
];

/// The last parts of other such keys.
#[rustfmt::skip]
const RISKY_NAMES: &[&str] = &[
    "askpass", "difffilter", "driver", "editor", "external", "fsmonitor", "gitproxy", "helper", "hookspath", "pager",
    "program", "receivepack", "smtpserver", "textconv", "uploadpack", "vcs", "worktree",
];

/// The hooks and config files of the repositories around the working folder, and of those that are granted.
#[derive(Default, PartialEq)]
pub(crate) struct Snapshot {
    /// The content of each hook, or its target if it is a link.
    hooks: BTreeMap<PathBuf, Vec<u8>>,
    configs: BTreeMap<PathBuf, Vec<u8>>,
}

impl Snapshot {
    /// Covers only what lies in one of the `writable` folders.
    pub fn take(folder: &Path, writable: &[PathBuf]) -> Self {
        let mut snapshot = Self::default();
        let granted = writable.iter().filter_map(|root| Repository::at(root).or_else(|| Repository::bare(root)));
        for Repository { own, common, .. } in Repository::around(folder).chain(granted) {
            let configs = [common.join("config"), own.join("config.worktree")];
            snapshot.configs.extend(configs.into_iter().filter_map(|file| Some((file.clone(), read_small(&file)?))));
            snapshot.hooks.extend(hooks(common.join("hooks")));
        }
        for files in [&mut snapshot.hooks, &mut snapshot.configs] {
            files.retain(|file, _| writable.iter().any(|root| file.starts_with(root)));
        }
        snapshot
    }

    /// Takes back what is new since `before`, and says what that was.
    ///
    /// The paths are the command's to redirect, so this must run under the command's own confinement.
    pub fn undo_since(&self, before: &Self, git: Option<&Path>) -> Vec<String> {
        let mut undone = Vec::new();
        let failed = |file: &Path, error| format!("NOT {}, which the user should check ({error})", file.display());
        for (hook, _) in self.hooks.iter().filter(|(hook, content)| before.hooks.get(*hook) != Some(content)) {
            let disabled = hook.with_added_extension("disabled");
            undone.push(match std::fs::rename(hook, &disabled) {
                Ok(()) => format!("a hook, which is now {}", disabled.display()),
                Err(error) => failed(hook, error),
            });
        }
        for (file, now) in &self.configs {
            let earlier = before.configs.get(file).map_or(&[][..], Vec::as_slice);
            if let Some(git) = git.filter(|_| earlier != now) {
                undone.extend(unset_new(git, file, earlier, now).unwrap_or_else(|error| vec![failed(file, error)]));
            }
        }
        undone
    }
}

fn hooks(folder: PathBuf) -> Vec<(PathBuf, Vec<u8>)> {
    // Git runs no file whose name has an extension, such as `.sample`.
    let entries = || folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let files =
        if folder.is_symlink() { vec![folder] } else { entries().filter(|file| file.extension().is_none()).collect() };
    let content = |file: &Path| match file.read_link() {
        Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
        Err(_) => read_small(file),
    };
    files.into_iter().filter_map(|file| content(&file).map(|content| (file, content))).collect()
}

/// Works on a copy, since git would give up on a lock that the command has left beside the file.
fn unset_new(git: &Path, file: &Path, before: &[u8], now: &[u8]) -> io::Result<Vec<String>> {
    let copy = |content: &[u8]| {
        let mut copy = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        copy.write_all(content).map(|()| copy)
    };
    let (before, now) = (copy(before)?, copy(now)?);
    let list = |copy: &NamedTempFile| configure(git, copy.path(), &["--list", "--null"]);
    let (known, listed) = (list(&before).unwrap_or_default(), list(&now)?);
    let known: BTreeSet<_> = known.split('\0').collect();
    let new = listed.split('\0').filter(|entry| !known.contains(entry)).map(setting);
    let risky: BTreeSet<_> = new.filter(|(key, value)| is_risky(key, value)).collect();
    for (key, value) in &risky {
        // A key that was written without a value matches none.
        configure(git, now.path(), &["--unset-all", "--fixed-value", "--", key, value])
            .or_else(|_| configure(git, now.path(), &["--unset-all", "--", key]))?;
    }
    if !risky.is_empty() {
        std::fs::set_permissions(now.path(), file.metadata()?.permissions())?;
        now.persist(file)?;
    }
    Ok(risky.iter().map(|(key, value)| format!("the setting {key}={value:.200}")).collect())
}

fn is_risky(key: &str, value: &str) -> bool {
    let (section, name) = (key.split('.').next().unwrap_or(key), key.rsplit('.').next().unwrap_or(key));
    RISKY_SECTIONS.contains(&section)
        || RISKY_NAMES.contains(&name)
        || name.ends_with("command")
        || name.ends_with("cmd")
        || (section == "submodule" && value.starts_with('!'))
}

fn configure(git: &Path, file: &Path, arguments: &[&str]) -> io::Result<String> {
    let mut command = Command::new(git);
    command.env_clear().current_dir("/").args(["config", "--file"]).arg(file).args(arguments);
    let output = command.output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("git config failed: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
