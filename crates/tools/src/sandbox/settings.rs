//! The user's settings for git and for package managers, without their credentials.
//!
//! A command gets copies in its own home folder. The originals stay closed, since any of them can hold a token.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_config::Environment;
use parking_lot::Mutex;
use tokio::process::Command;

use crate::git;
use crate::reach::Reach;

/// Asking git costs as much as a command, so the answer is used for this long.
const FRESH_FOR: Duration = Duration::from_secs(10);

/// A repository's config can make git wait for ever, by including a pipe.
const GIT_TIMEOUT: Duration = Duration::from_secs(10);

/// The git settings that shape a commit. Those for signing and for logging in need keys, and are left out.
#[rustfmt::skip]
const GIT_KEYS: &[&str] = &[
    "user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email", "init.defaultbranch",
    "core.autocrlf", "core.eol", "pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "safe.directory",
    "filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required",
];

/// The variables by which git finds the user's config.
const GIT_VARIABLES: &[&str] = &["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

const GIT_IGNORE: &str = ".config/git/ignore";

/// Files in the home folder that name mirrors and linkers. Each is copied whole, unless it looks to hold a credential.
#[rustfmt::skip]
const FILES: &[&str] = &[
    ".cargo/config.toml", ".cargo/config", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml",
    ".config/go/env", ".m2/settings.xml", ".yarnrc.yml", ".config/mise/config.toml",
];

/// What a command is given of the user's settings.
#[derive(Default)]
pub(crate) struct Settings {
    /// The git program, from a folder that the command cannot change.
    pub(super) git: Option<PathBuf>,
    /// The text of each file, by its path in the home folder.
    pub(super) files: Vec<(PathBuf, String)>,
    /// Originals that must be readable too. Cargo reads the config in every folder above a project, or fails.
    pub(super) originals: Vec<PathBuf>,
}

/// The settings that were read last, by working folder: a git identity can depend on the repository.
#[derive(Default)]
pub(crate) struct SettingsCache(Mutex<HashMap<PathBuf, (Instant, Arc<Settings>)>>);

impl SettingsCache {
    pub async fn get(&self, reach: &Reach, search_path: &[PathBuf], environment: &Environment) -> Arc<Settings> {
        if let Some((_, settings)) = self.0.lock().get(&reach.folder).filter(|(read, _)| read.elapsed() < FRESH_FOR) {
            return settings.clone();
        }
        let settings = Arc::new(read(reach, search_path, environment).await);
        let mut cache = self.0.lock();
        cache.retain(|_, (read, _)| read.elapsed() < FRESH_FOR);
        cache.insert(reach.folder.clone(), (Instant::now(), settings.clone()));
        settings
    }
}

async fn read(reach: &Reach, search_path: &[PathBuf], environment: &Environment) -> Settings {
    // Whatever the command could have written is not the user's.
    let users = |path: &Path| reach.trusted(path).filter(|real| real.is_file() && !reach.may_change(real));
    let git = search_path.iter().find_map(|folder| users(&folder.join("git")));
    let mut settings = Settings { git, ..Settings::default() };
    let Some(home) = &reach.user_home else { return settings };
    let text = async |path: &Path| tokio::fs::read_to_string(users(path)?).await.ok();

    let listed = list_git_settings(settings.git.as_deref(), &reach.folder, environment).await.unwrap_or_default();
    let entries: Vec<_> = listed.split('\0').collect();
    let global = entries.as_chunks::<2>().0.iter().filter(|pair| pair[0] == "global").map(|pair| git::setting(pair[1]));
    let carried = global.clone().filter(|(key, _)| GIT_KEYS.contains(key));
    settings.files.push((".gitconfig".into(), carried.filter_map(as_git_config).collect()));
    // Without the user's ignore rules, `git add` would commit the files that they keep out.
    let ignore = global.rev().find(|(key, _)| *key == "core.excludesfile").map(|(_, path)| reach.absolute(path));
    if let Some(rules) = text(&ignore.unwrap_or_else(|| home.join(GIT_IGNORE))).await {
        settings.files.push((GIT_IGNORE.into(), rules));
    }

    for name in FILES {
        let in_cargo_home = name.strip_prefix(".cargo/").zip(environment.get("CARGO_HOME"));
        let original = in_cargo_home.map_or_else(|| home.join(name), |(name, folder)| Path::new(folder).join(name));
        if let Some(text) = text(&original).await.filter(|text| !text.lines().any(has_credential)) {
            settings.files.push((name.into(), text));
            settings.originals.extend(users(&original).filter(|_| name.starts_with(".cargo")));
        }
    }
    if let Some(text) = text(&home.join(".npmrc")).await {
        let registries = text.lines().filter(|line| line.contains("registry=") && !has_credential(line));
        settings.files.push((".npmrc".into(), registries.flat_map(|line| [line, "\n"]).collect()));
    }
    settings
}

/// Gives each setting's scope and then the setting, with a NUL after each. Listing runs nothing that a config names.
async fn list_git_settings(git: Option<&Path>, folder: &Path, environment: &Environment) -> Option<String> {
    let mut command = Command::new(git?);
    command.args(["config", "--list", "--show-scope", "--null"]).current_dir(folder).env_clear();
    command.envs(GIT_VARIABLES.iter().filter_map(|name| Some((name, environment.get(name)?))));
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(GIT_TIMEOUT, output).await.ok()?.ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn as_git_config((key, value): (&str, &str)) -> Option<String> {
    let (section, name) = key.rsplit_once('.')?;
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    Some(format!("[{section}]\n\t{name} = \"{value}\"\n"))
}

fn has_credential(line: &str) -> bool {
    let line = line.to_lowercase();
    let in_url = line.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    in_url || ["token", "passw", "secret", "auth", "key"].iter().any(|word| line.contains(word))
}
