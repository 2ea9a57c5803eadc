//! The files that no tool may touch, wherever they lie.

use std::path::{Path, PathBuf};

use baton_config::Config;

use crate::reach::resolve;

/// The default state folders, which another installation may be using.
const IN_HOME: &[&str] = &[".baton", ".openclaw"];

const VARIABLES: &[&str] = &["OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"];

/// OpenClaw keeps its keys and conversations beside its config.
const BESIDE_OPENCLAWS_CONFIG: &[&str] = &[
    ".env",
    "agents",
    "credentials",
    "cron",
    "devices",
    "exec-approvals.json",
    "identity",
    "openclaw.json.bak",
    "state",
];

/// The state and config of Baton and of OpenClaw, as they are named.
pub(crate) fn paths(config: &Config) -> Vec<PathBuf> {
    let mut paths = vec![config.state_dir.clone(), config.gateway.token_file.clone(), temporary_folders(config)];
    paths.extend(config.gateway.tls.iter().map(|tls| tls.key.clone()));
    paths.extend(config.path.iter().chain(&config.included).cloned());
    if let Some(file) = config.environment.get("BATON_DATABASE_URL").and_then(|url| url.strip_prefix("sqlite:")) {
        let file = file.strip_prefix("//").unwrap_or(file);
        paths.extend(["", "-wal", "-shm"].iter().flat_map(|suffix| std::path::absolute(format!("{file}{suffix}"))));
    }
    if let Some(home) = user_home(config) {
        paths.extend(IN_HOME.iter().map(|name| home.join(name)));
    }
    paths.extend(VARIABLES.iter().filter_map(|name| config.environment.get(name)).flat_map(std::path::absolute));
    if let Some(file) = config.path.as_ref().filter(|file| file.ends_with("openclaw.json")) {
        paths.extend(BESIDE_OPENCLAWS_CONFIG.iter().map(|name| file.with_file_name(name)));
    }
    paths
}

/// Holds the temporary folders of all confined commands.
pub(crate) fn temporary_folders(config: &Config) -> PathBuf {
    let named = config.environment.get("TMPDIR").map(Path::new).filter(|folder| folder.is_absolute());
    named.unwrap_or(Path::new("/tmp")).join(format!("baton-{}", rustix::process::geteuid().as_raw()))
}

/// The user's home folder. A container that runs as a user without one gives `/`, which does not count.
pub(crate) fn user_home(config: &Config) -> Option<PathBuf> {
    let home = config.environment.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
    home.filter(|home| home.is_absolute() && home.parent().is_some())
}

/// Both places of a private path. Replacing a link to the config is as good as changing the config.
pub(crate) fn link_and_target(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let link = path.parent().zip(path.file_name()).filter(|_| path.is_symlink());
    let link = link.and_then(|(folder, name)| Some(resolve(folder).ok()?.join(name)));
    resolve(path).into_iter().chain(link)
}
