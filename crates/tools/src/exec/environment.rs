//! The variables that a command starts with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use baton_domain::Arguments;
use serde_json::Value;

use crate::caller::{Caller, Confinement, scrubbed_environment};
use crate::error::Error;
use crate::reach::Reach;
use crate::sandbox::{self, TOOLCHAIN_VARIABLES};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The supervisor gives a confined command its own.
const OWN_FOLDERS: &[&str] = &["HOME", "TMPDIR", "TMP", "TEMP"];

/// Each names a place that programs write to. Without it they use the home folder, where a confined command can.
#[rustfmt::skip]
const WRITTEN_PLACES: &[&str] = &[
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "GIT_CONFIG_GLOBAL",
    "CARGO_HOME", "CARGO_TARGET_DIR", "SCCACHE_DIR", "CCACHE_DIR", "GOPATH", "GOCACHE", "GOMODCACHE", "GOBIN",
    "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PYTHONPYCACHEPREFIX", "NPM_CONFIG_CACHE", "npm_config_cache",
    "YARN_CACHE_FOLDER", "PNPM_HOME", "BUN_INSTALL", "DENO_DIR", "GRADLE_USER_HOME",
];

/// Nobody can type for a command, so a program that would wait for a person fails at once, or prints without paging.
const NOBODY_TYPES: &[(&str, &str)] = &[
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

pub(super) fn of(
    caller: Caller<'_>,
    confinement: Confinement,
    reach: &Reach,
    search_path: &[PathBuf],
    arguments: &Arguments,
) -> Result<BTreeMap<String, String>, Error> {
    let passes = |(name, value): &(&str, &str)| match confinement {
        Confinement::None => true,
        Confinement::Workspace => {
            let is_closed = Path::new(value).is_absolute() && !reach.may_change(Path::new(value));
            !(OWN_FOLDERS.contains(name) || (WRITTEN_PLACES.contains(name) && is_closed))
        }
        Confinement::Sandbox(sandbox) => is_impersonal(name) || (!sandbox.guest && leads_to_programs(name, value)),
    };
    let of_skills =
        caller.skill_variables.iter().filter_map(|(name, value)| Some((name.as_str(), value.expose().ok()?)));
    let inherited =
        scrubbed_environment(caller.config).chain(of_skills).filter(passes).chain(NOBODY_TYPES.iter().copied());
    let mut variables: BTreeMap<_, _> = inherited.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let folders: Vec<_> = search_path.iter().map(|folder| folder.to_string_lossy()).collect();
    variables.insert("PATH".to_owned(), folders.join(":"));
    if confinement != Confinement::None {
        // Java takes the home folder from the user database, not from `HOME`.
        let home = caller.command_home()?;
        variables.entry("GRADLE_USER_HOME".to_owned()).or_insert(home.join(".gradle").display().to_string());
        if !home.to_string_lossy().contains(' ') {
            variables.entry("MAVEN_OPTS".to_owned()).or_default().push_str(&format!(" -Duser.home={}", home.display()));
        }
    }

    let Some(Value::Object(asked)) = arguments.structure("env") else { return Ok(variables) };
    for (name, value) in asked.into_iter().filter(|(_, value)| !value.is_null()) {
        if name.is_empty() || name.contains('=') {
            return Err(Error::NotRun(format!("`{name}` in env is not the name of a variable")));
        }
        variables.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    Ok(variables)
}

/// The variables that enter any sandbox. Another may hold a secret that the config does not know of.
fn is_impersonal(name: &str) -> bool {
    matches!(name, "LANG" | "TZ" | "TERM" | "USER") || name.starts_with("LC_")
}

/// Whether a variable only says where toolchains are, or how to reach the network without a password.
fn leads_to_programs(name: &str, value: &str) -> bool {
    let is_proxy = ["http_proxy", "https_proxy", "no_proxy"].iter().any(|proxy| name.eq_ignore_ascii_case(proxy));
    TOOLCHAIN_VARIABLES.contains(&name) || (is_proxy && !value.contains('@'))
}

/// The folders of a command's `PATH`.
pub(super) fn search_path(caller: Caller<'_>, confinement: Confinement) -> Result<Vec<PathBuf>, Error> {
    let inherited = std::env::split_paths(caller.config.environment.get("PATH").unwrap_or(DEFAULT_PATH));
    let all = caller.agent()?.exec.path_prepend.iter().cloned().chain(inherited);
    Ok(all.filter(|folder| confinement.is_for_user() || sandbox::is_system_folder(folder)).collect())
}
