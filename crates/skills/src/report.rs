//! What `baton check` finds.

use std::{path::PathBuf, time::SystemTime};

use baton_config::{Config, Diagnostic, Loader};
use baton_domain::AgentId;
use serde::Serialize;

use crate::{Skill, View};

/// What a config and its skills amount to. Serialized, it is the output of `baton check --json`.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The file that was read. Absent: there is none, or it has errors, which name it.
    pub config: Option<PathBuf>,
    /// The agents, in the config's order.
    pub agents: Vec<AgentReport>,
    /// The skills of all agents.
    pub skills: Vec<SkillReport>,
    /// What was ignored, closed, skipped or found missing.
    pub warnings: Vec<Diagnostic>,
    /// Why the config cannot be used. If there are any, there are no agents or skills.
    pub errors: Vec<Diagnostic>,
}

/// One agent in a [`Report`].
#[derive(Debug, Serialize)]
pub struct AgentReport {
    /// Its id.
    pub id: AgentId,
    /// Its model, as `provider/model-id`.
    pub model: String,
    /// The models to try when that fails.
    pub fallbacks: Vec<String>,
    /// Whether it answers when no agent is named.
    pub default: bool,
    /// The folder that it works in.
    pub workspace: PathBuf,
}

/// One skill in a [`Report`].
#[derive(Debug, Serialize)]
pub struct SkillReport {
    /// Its name.
    pub name: String,
    /// Its description.
    pub description: String,
    /// Whether any agent can use it. If none can, a warning says why.
    pub eligible: bool,
    /// The agents that can use it.
    pub agents: Vec<AgentId>,
    /// Its `SKILL.md`.
    pub path: PathBuf,
}

/// Loads the config and every agent's skills. It starts, creates and contacts nothing.
pub fn check(loader: &Loader) -> Report {
    match loader.load() {
        Ok(config) => Report::of(&config),
        Err(error) => Report { warnings: error.warnings, errors: error.errors, ..Report::default() },
    }
}

impl Report {
    fn of(config: &Config) -> Self {
        let mut report = Self { config: config.path.clone(), warnings: config.warnings.clone(), ..Self::default() };
        report.warnings.extend(config.aging(SystemTime::now()));
        for (policy, agent) in config.policy.agents.iter().filter_map(|each| Some((each, config.agent(&each.id)?))) {
            report.agents.push(AgentReport {
                id: agent.id.clone(),
                model: policy.model.primary.to_string(),
                fallbacks: policy.model.fallbacks.iter().map(ToString::to_string).collect(),
                default: agent.id == config.policy.default_agent,
                workspace: agent.workspace.clone(),
            });
            let (View { skills, mut warnings, .. }, _) = View::read(config, agent, None);
            skills.into_iter().for_each(|skill| report.add(skill, &agent.id));
            warnings.retain(|warning| !report.warnings.contains(warning));
            report.warnings.extend(warnings);
        }
        report
    }

    fn add(&mut self, skill: Skill, agent: &AgentId) {
        let Skill { name, description, path, obstacle, .. } = skill;
        let position = self.skills.iter().position(|known| known.path.as_os_str() == path).unwrap_or_else(|| {
            self.skills.push(SkillReport { name, description, eligible: false, agents: Vec::new(), path });
            self.skills.len() - 1
        });
        if obstacle.is_none() {
            self.skills[position].eligible = true;
            self.skills[position].agents.push(agent.clone());
        }
    }
}
