//! An agent's `sandbox` block.

use std::path::PathBuf;

use baton_domain::policy::{SandboxMode, SandboxPolicy, Visibility, WorkspaceAccess};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::resolver::Resolver;

/// `sandbox.read` and `sandbox.write`: what an agent's commands and file tools reach beyond its workspace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SandboxPaths {
    /// Files and folders that it may read.
    pub read: Vec<PathBuf>,
    /// Files and folders that it may read and change.
    pub write: Vec<PathBuf>,
}

/// What commands and file tools can reach.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SandboxSection {
    /// "workspace" (the default) confines every session to its workspace, and "off" none. "all" and "non-main" put
    /// those sessions into a stricter sandbox.
    #[schemars(extend("x-closed" = "all"))]
    mode: Option<Mode>,
    /// Further files and folders that may be read.
    #[schemars(extend("x-closed" = []))]
    read: Option<Vec<String>>,
    /// Further files and folders that may be read and changed.
    #[schemars(extend("x-closed" = []))]
    write: Option<Vec<String>>,
    /// What sandboxed sessions may do in the agent's workspace. Default: "none", a folder of their own.
    #[schemars(extend("x-closed" = "none"))]
    workspace_access: Option<Access>,
    /// Whether the commands of sandboxed sessions and guests can use the network. Default: false.
    #[schemars(extend("x-closed" = false))]
    network: Option<bool>,
    docker: DockerSection,
    /// Anything but "all" lowers tools.sessions.visibility to "tree" for sandboxed sessions. Default: "spawned".
    session_tools_visibility: Option<String>,
}

/// Baton starts no container. Only the network setting carries over.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct DockerSection {
    /// "bridge" or "host" turns the network on; anything else turns it off.
    network: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    Off,
    Workspace,
    NonMain,
    All,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Access {
    None,
    Ro,
    Rw,
}

impl SandboxSection {
    pub fn visibility(&self) -> Option<Visibility> {
        self.session_tools_visibility
            .as_ref()
            .map(|reach| if reach == "all" { Visibility::All } else { Visibility::Tree })
    }

    /// Overrides what this block sets.
    pub fn apply_to(&self, policy: &mut SandboxPolicy, key: &str, resolver: &mut Resolver) {
        policy.mode = match self.mode {
            Some(Mode::Off) => SandboxMode::Off,
            Some(Mode::Workspace) => SandboxMode::Workspace,
            Some(Mode::NonMain) => SandboxMode::NonMain,
            Some(Mode::All) => SandboxMode::All,
            None => policy.mode,
        };
        policy.sandbox.workspace = match self.workspace_access {
            Some(Access::None) => WorkspaceAccess::None,
            Some(Access::Ro) => WorkspaceAccess::ReadOnly,
            Some(Access::Rw) => WorkspaceAccess::ReadWrite,
            None => policy.sandbox.workspace,
        };
        let docker = self.docker.network.as_deref().map(|network| {
            if !["none", "bridge", "host"].contains(&network) {
                resolver.warn(&format!("{key}.docker.network"), "Baton has no Docker networks, so the network is off");
            }
            ["bridge", "host"].contains(&network)
        });
        policy.sandbox.network = self.network.or(docker).unwrap_or(policy.sandbox.network);
    }

    /// Overrides the paths that this block sets.
    pub fn apply_paths_to(&self, paths: &mut SandboxPaths, key: &str, resolver: &mut Resolver) {
        for (name, listed, paths) in [("read", &self.read, &mut paths.read), ("write", &self.write, &mut paths.write)] {
            let Some(listed) = listed else { continue };
            // A blank entry would name the config's own folder.
            let listed = listed.iter().filter(|path| !path.trim().is_empty());
            *paths = listed.map(|path| resolver.path_of(path)).collect();
            for missing in paths.iter().filter(|path| !path.exists()) {
                let message = format!("there is no {}; it is granted once it exists", missing.display());
                resolver.warn(&format!("{key}.sandbox.{name}"), message);
            }
        }
    }

    /// Warns of limits that look as if they bound an agent whose sessions are not sandboxed.
    pub fn check_limits(&self, policy: &SandboxPolicy, key: &str, resolver: &mut Resolver) {
        let limits = self.network == Some(false) || matches!(self.workspace_access, Some(Access::None | Access::Ro));
        if limits && policy.mode == SandboxMode::Workspace {
            let message =
                "network and workspaceAccess do not limit mode \"workspace\"; set mode to \"all\" if they should";
            resolver.warn(&format!("{key}.sandbox"), message);
        }
    }
}
