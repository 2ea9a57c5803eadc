//! Where a command's work is done, and which conversation belongs to that place.
//!
//! The process that serves a request may have been started anywhere, and another may resume it. So the request itself
//! names each agent's folder, as this command reads the config.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use baton_config::{Config, Loader};
use baton_domain::{AgentId, Digest, SessionKey};
use baton_proto::v1::{ListRunnersRequest, SkillCommand, Workspace};
use baton_skills::{Library, Skill};

use crate::{
    client::{Client, Gateway},
    error::Error,
};

/// The folders of a command's work.
pub struct Place {
    /// The folder that has conversations of its own. Absent if the agents work in the same folders from anywhere.
    project: Option<PathBuf>,
    choice: Choice,
}

/// What chooses the agents' folders.
enum Choice {
    /// `--cwd`, for all of them.
    Flag(PathBuf),
    /// This command's config.
    Config,
    /// The config of runners on another machine, where this machine's paths mean nothing.
    Remote,
}

impl Place {
    /// The place that `--cwd` names, or else the one that the config gives.
    pub async fn find(gateway: &mut Gateway, cwd: Option<PathBuf>) -> Result<Self, Error> {
        let folder = match (cwd, is_remote(gateway).await?) {
            (None, true) => return Ok(Self { project: None, choice: Choice::Remote }),
            (None, false) => return Ok(Self { project: project_of(gateway.config()), choice: Choice::Config }),
            (Some(folder), true) if folder.is_absolute() => folder,
            (Some(_), true) => {
                return Err(Error::Usage(
                    "the agents run on another machine; give --cwd an absolute path there".into(),
                ));
            }
            (Some(folder), false) => folder.canonicalize().ok().filter(|found| found.is_dir()).ok_or_else(|| {
                Error::Usage(format!("there is no folder {}; give --cwd one that exists", folder.display()))
            })?,
        };
        Ok(Self { project: Some(folder.clone()), choice: Choice::Flag(folder) })
    }

    /// Whether the config has agents work in this folder, and they will not, because they run on another machine.
    pub fn is_elsewhere(&self, config: &Config) -> bool {
        matches!(self.choice, Choice::Remote) && project_of(config).is_some()
    }

    /// Whether the folders depend on where the command was given.
    pub fn is_project(&self) -> bool {
        self.project.is_some()
    }

    /// What a request says about its folders.
    pub fn workspaces(&self, config: &Config) -> Result<Vec<Workspace>, Error> {
        match &self.choice {
            Choice::Flag(folder) => {
                Ok(vec![Workspace { agent_id: String::new(), path: text_of(folder)?, create: false }])
            }
            Choice::Config => {
                // A path with a variable that is unset here names no folder.
                let agents = config.agents.values().filter(|agent| !agent.workspace.to_string_lossy().contains("${"));
                agents
                    .map(|agent| {
                        let (path, create) = (text_of(&agent.workspace)?, !agent.workspace.exists());
                        Ok(Workspace { agent_id: agent.id.to_string(), path, create })
                    })
                    .collect()
            }
            Choice::Remote => Ok(Vec::new()),
        }
    }

    /// The conversation with an agent that a question continues here, unless it names another.
    pub fn main_session(&self, agent: &AgentId) -> Result<SessionKey, Error> {
        let Some(project) = &self.project else { return Ok(SessionKey::main(agent)) };
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|&c| c.is_alphanumeric() || "-_.".contains(c)).take(40).collect();
        let digest = Digest::of(project.as_os_str().as_encoded_bytes()).to_string();
        Ok(SessionKey::named(agent, &format!("folder:{name}-{}", &digest[digest.len() - 12..]))?)
    }

    /// Whether a key names the conversation of another folder than this place.
    pub fn is_anothers(&self, key: &SessionKey) -> bool {
        let is_folders = key.as_str().split(':').nth(2) == Some("folder");
        is_folders && self.main_session(key.agent()).is_ok_and(|own| own != *key)
    }

    /// An agent's skills that work as slash commands in this project. The gateway knows only those of its own folder.
    pub fn skills(&self, config: &Config, agent: &AgentId) -> Option<Vec<SkillCommand>> {
        self.project.as_ref().filter(|project| project.is_dir())?;
        let mut config = config.clone();
        let workspace = &mut config.agents.get_mut(agent)?.workspace;
        if let Choice::Flag(folder) = &self.choice {
            workspace.clone_from(folder);
        }
        let command = |skill: &Skill| SkillCommand { name: skill.command(), description: skill.description.clone() };
        Some(Library::default().view(&Arc::new(config), agent).commands().map(command).collect())
    }
}

/// Whether the gateway was named, and all its runners are on other machines. In doubt they count as this machine's:
/// a runner refuses a folder that it does not have, whereas work in the wrong folder cannot be undone.
async fn is_remote(gateway: &mut Gateway) -> Result<bool, Error> {
    if !gateway.is_named() {
        return Ok(false);
    }
    let runners = match gateway.call(Client::list_runners, ListRunnersRequest {}).await {
        // The holder of an API key can name no folder.
        Err(Error::Refused(status)) if status.code() == tonic::Code::PermissionDenied => return Ok(true),
        listed => listed?.runners,
    };
    // This is where a runner reads its own.
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    Ok(!runners.is_empty() && runners.iter().all(|runner| runner.host != host.trim()))
}

/// The folder that the agents' workspaces depend on, if the same state folder may serve other such folders too.
fn project_of(config: &Config) -> Option<PathBuf> {
    let project = match &config.path {
        None => env::current_dir().ok()?,
        Some(file) => follows_pwd(config, file).or_else(|| holds_config(config, file))?,
    };
    Some(project.canonicalize().unwrap_or(project))
}

/// The value of `PWD`, if a workspace depends on it.
fn follows_pwd(config: &Config, file: &Path) -> Option<PathBuf> {
    let here = config.environment.get("PWD")?;
    let elsewhere = format!("{here}/elsewhere");
    let variables = config.environment.iter().chain([("PWD", elsewhere.as_str())]).collect();
    let moved = Loader::new(Some(file.to_owned()), variables).load_for_client().ok()?;
    let has_moved =
        |(id, agent): (_, &baton_config::Agent)| moved.agent(id).is_some_and(|it| it.workspace != agent.workspace);
    config.agents.iter().any(has_moved).then(|| here.into())
}

/// The workspace in which the config file lies, as it does when each repository has one of its own.
fn holds_config(config: &Config, file: &Path) -> Option<PathBuf> {
    let mut workspaces = config.agents.values().map(|agent| &agent.workspace);
    workspaces.find(|workspace| file.starts_with(workspace) && !file.starts_with(&config.state_dir)).cloned()
}

fn text_of(folder: &Path) -> Result<String, Error> {
    let problem = match folder.to_str() {
        Some(text) if folder.is_absolute() => return Ok(text.to_owned()),
        Some(_) => "the current folder no longer exists".to_owned(),
        None => format!("the name of {} is not UTF-8", folder.display()),
    };
    Err(Error::Usage(format!("{problem}; go to another folder, or name one with --cwd")))
}
