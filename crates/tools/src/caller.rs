//! What the config and a session's sandbox mean for its tools.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use baton_config::{Agent, Config, SandboxPaths, Secret};
use baton_domain::policy::{Sandbox, SandboxMode, WorkspaceAccess};
use baton_domain::site::{Site, WORK_FOLDER};
use baton_domain::{Seen, SessionKey};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::error::Error;
use crate::files::FileError;
use crate::reach::{Intent, Reach, follow_links};
use crate::{LiveOutput, private};

/// The session that a tool works for.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// The config of its turn.
    pub config: &'a Config,
    /// Its key, which names its agent.
    pub session: &'a SessionKey,
    /// Its sandbox, if it has one. Without one it is still confined, unless its agent's `sandbox.mode` is `off`.
    pub sandbox: Option<Sandbox>,
    /// The folders of its skills, which it may read. One without a `SKILL.md` is ignored.
    pub skill_folders: &'a [PathBuf],
    /// The variables that the config gives its skills. Its commands get them, unless they are sandboxed.
    pub skill_variables: &'a BTreeMap<String, Secret>,
    /// What it remembers of the files that it has read. Calls keep this up to date.
    pub seen: &'a Mutex<Seen>,
    /// Where it works, if not in the workspace itself.
    pub site: Option<&'a Site>,
    /// What an outside agent's entry adds to its reach.
    pub further: Option<&'a SandboxPaths>,
    /// Gets its command's output as that is printed.
    pub live: Option<&'a LiveOutput>,
}

/// How tightly a command is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Confinement {
    /// Not at all: `sandbox.mode` is `off`, or an owner has approved the command as elevated.
    None,
    /// The default.
    Workspace,
    Sandbox(Sandbox),
}

impl Confinement {
    /// Whether the command may use the user's toolchains and git identity.
    pub fn is_for_user(self) -> bool {
        !matches!(self, Self::Sandbox(Sandbox { guest: true, .. }))
    }

    /// Whether the command must be able to run every everyday program, even where that shows more of the machine.
    pub fn is_for_everyday_work(self) -> bool {
        match self {
            Self::Sandbox(sandbox) => sandbox.workspace == WorkspaceAccess::ReadWrite && sandbox.network,
            Self::None | Self::Workspace => true,
        }
    }
}

impl Caller<'_> {
    /// Where its relative paths and commands start: the workspace, unless its sandbox hides that.
    /// Absent if the agent is no longer configured.
    pub fn working_folder(&self) -> Option<PathBuf> {
        self.folder().ok()
    }

    pub(crate) fn agent(&self) -> Result<&Agent, Error> {
        self.config.agent(self.session.agent()).ok_or_else(|| Error::UnknownAgent(self.session.agent().to_string()))
    }

    /// Everything else takes the workspace from here.
    fn workspace(&self) -> Result<&Path, Error> {
        Ok(&self.agent()?.workspace)
    }

    fn folder(&self) -> Result<PathBuf, Error> {
        let workspace = self.workspace()?;
        Ok(match self.sandbox.filter(|sandbox| sandbox.workspace == WorkspaceAccess::None) {
            Some(sandbox) => self.own_folder(sandbox),
            None => workspace.to_owned(),
        })
    }

    fn own_folder(&self, sandbox: Sandbox) -> PathBuf {
        self.config.state_dir.join("sandboxes").join(sandbox.folder_of(self.session).to_string())
    }

    /// The folder below which the files that it is sent are put. A workspace that it may only read is left as it is.
    pub fn inbox(&self) -> Option<PathBuf> {
        match self.sandbox {
            Some(sandbox) if sandbox.workspace == WorkspaceAccess::ReadOnly => Some(self.own_folder(sandbox)),
            _ => self.working_folder(),
        }
    }

    fn mode(&self) -> SandboxMode {
        self.config.policy.agent(self.session.agent()).map_or(SandboxMode::All, |agent| agent.sandbox.mode)
    }

    pub(crate) fn confinement(&self) -> Confinement {
        match self.sandbox {
            Some(sandbox) => Confinement::Sandbox(sandbox),
            None if self.mode() == SandboxMode::Off => Confinement::None,
            None => Confinement::Workspace,
        }
    }

    /// The `HOME` of its confined commands, which holds their caches.
    ///
    /// One command can leave code there for another to run, so only sessions with the same rights share one.
    pub(crate) fn command_home(&self) -> Result<PathBuf, Error> {
        let (agent, workspace) = (self.session.agent(), self.workspace()?.display());
        let shared = |kind: &str| Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("{kind}:{agent}:{workspace}").as_bytes());
        let name = match self.sandbox {
            None => shared("confined"),
            Some(Sandbox { workspace: WorkspaceAccess::ReadWrite, .. }) => shared("sandboxed"),
            Some(sandbox) => sandbox.folder_of(self.session),
        };
        Ok(self.config.state_dir.join("homes").join(name.to_string()))
    }

    /// `sandbox.read` and `sandbox.write`. They widen neither a guest's sandbox, nor one that was only inherited.
    pub(crate) fn further_paths(&self) -> Result<SandboxPaths, Error> {
        let paths = &self.agent()?.sandbox_paths;
        let own = self.config.policy.agent(self.session.agent()).and_then(|agent| agent.sandbox.of(self.session, None));
        let mut paths = if self.sandbox == own { paths.clone() } else { SandboxPaths::default() };
        if let Some(more) = self.further {
            paths.read.extend_from_slice(&more.read);
            paths.write.extend_from_slice(&more.write);
        }
        Ok(paths)
    }

    /// Gives the blocking work of finding its [`Reach`], which also makes the working folder.
    pub(crate) fn reach(&self) -> Result<impl FnOnce() -> Result<Reach, Error> + Send + 'static, Error> {
        let (named, further) = (self.folder()?, self.further_paths()?);
        let read_only = self.sandbox.is_some_and(|sandbox| sandbox.workspace == WorkspaceAccess::ReadOnly);
        let confined = self.confinement() != Confinement::None;
        let workspaces = self.config.agents.values().filter(|_| confined).map(|agent| agent.workspace.clone());
        let workspaces: Vec<_> = workspaces.collect();
        let (skills, private) = (self.skill_folders.to_vec(), private::paths(self.config));
        let user_home = private::user_home(self.config);
        let (site, inbox) = (self.site.cloned(), self.inbox().filter(|_| read_only));
        Ok(move || {
            let folder = make_folder(&named, &workspaces)
                .map_err(|problem| Error::File { path: named.display().to_string(), problem })?;
            let mut writable = Vec::from_iter((!read_only).then(|| folder.clone()));
            let untrusted: Vec<_> = further.write.iter().flat_map(|path| path.canonicalize()).collect();
            let untrusted = [untrusted, writable.clone()].concat();
            writable.extend(further.write.iter().filter_map(|path| follow_links(path, &untrusted)));

            // An agent can swap a skill in its workspace for a link to any folder, which must not open that folder.
            let skills = skills.iter().flat_map(|skill| skill.canonicalize());
            let mut readable: Vec<_> = skills.filter(|skill| skill.join("SKILL.md").is_file()).collect();
            readable.extend(further.read.iter().filter_map(|path| follow_links(path, &untrusted)));
            readable.extend(read_only.then(|| folder.clone()));
            readable.extend(inbox.and_then(|inbox| inbox.canonicalize().ok()));

            let private = private.iter().flat_map(|path| private::link_and_target(path)).collect();
            let user_home = user_home.and_then(|home| crate::reach::resolve(&home).ok());
            let reach = Reach { root: folder.clone(), folder, writable, readable, private, user_home, confined };
            match site {
                Some(site) => enter(reach, &site),
                None => Ok(reach),
            }
        })
    }
}

/// Moves a reach to a site. This is checked at every call, because a command can swap the folder for a link.
fn enter(mut reach: Reach, site: &Site) -> Result<Reach, Error> {
    let refuse = |problem| Error::File { path: site.folder.display().to_string(), problem };
    let folder = reach.absolute(&site.folder.to_string_lossy()).canonicalize().ok().filter(|real| real.is_dir());
    if let Some(name) = &site.worktree {
        let top = reach.root.join(WORK_FOLDER).join("worktrees").join(name);
        if !reach.may_change(&top) || folder.as_ref().is_none_or(|folder| !folder.starts_with(&top)) {
            return Err(refuse(FileError::NoWorktree));
        }
        let root = reach.root.clone();
        reach.writable.retain(|writable| *writable != root);
        reach.writable.push(top);
        reach.readable.push(root);
    }
    let is_open = |folder: &PathBuf| {
        (reach.may_change(folder) || folder.starts_with(&reach.root))
            && reach.locate(&folder.to_string_lossy(), Intent::Read).is_ok()
    };
    reach.folder = folder.filter(is_open).ok_or_else(|| refuse(FileError::NoSite))?;
    Ok(reach)
}

/// Makes a working folder, and gives its real path. One that lies in another workspace must not be a way out of that.
fn make_folder(named: &Path, workspaces: &[PathBuf]) -> Result<PathBuf, FileError> {
    DirBuilder::new().recursive(true).mode(0o700).create(named).map_err(FileError::Io)?;
    let real = named.canonicalize().map_err(FileError::Io)?;
    if real == named {
        return Ok(real);
    }
    let others = workspaces.iter().filter(|other| *other != named).flat_map(|other| other.canonicalize());
    let left: Vec<_> = others.filter(|other| !real.starts_with(other)).collect();
    follow_links(named, &left).filter(|checked| *checked == real).ok_or(FileError::Redirected)
}

/// The variables that commands and MCP servers inherit.
pub(crate) fn scrubbed_environment(config: &Config) -> impl Iterator<Item = (&str, &str)> {
    config.environment.iter().filter(|(name, value)| !config.secrets.covers(name, value))
}
