//! `agents`: who exists, with the defaults merged into each.

mod heartbeat;
mod sandbox;
mod section;

use std::{collections::BTreeMap, path::PathBuf};

use baton_domain::{
    AgentId, ModelCatalog, ModelChain, ModelRef,
    policy::tool_names::patterns,
    policy::{AgentPolicy, AgentSet, Policy},
    text::{excerpt, fold},
};

pub use sandbox::SandboxPaths;
pub(crate) use section::{AgentsSection, limit};

use self::section::{AgentSection, Settings};
use crate::{
    ExecSettings, Provider,
    diagnostic::did_you_mean,
    openclaw::StoredApprovals,
    resolver::Resolver,
    tools::{ToolsSection, deny},
};

/// What runners need to know of an agent, beyond its policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    /// Its id.
    pub id: AgentId,
    /// The folder that it works in. It may not exist yet.
    pub workspace: PathBuf,
    /// `skills`: the names of the only skills that it gets. Absent: all.
    pub skills: Option<Vec<String>>,
    /// `tools.exec`.
    pub exec: ExecSettings,
    /// `sandbox.read` and `sandbox.write`.
    pub sandbox_paths: SandboxPaths,
    /// How much of its workspace files a prompt holds.
    pub file_limits: FileLimits,
}

/// The caps on workspace files in a prompt, in characters. Absent: the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FileLimits {
    /// `bootstrapMaxChars`.
    pub each: Option<usize>,
    /// `bootstrapTotalMaxChars`.
    pub total: Option<usize>,
}

/// The sections that agents depend on.
pub(crate) struct Team<'a> {
    pub tools: &'a ToolsSection,
    pub catalog: &'a ModelCatalog,
    pub providers: &'a BTreeMap<String, Provider>,
    pub default_model: &'a ModelRef,
    /// `allowAgents` can name these too.
    pub outside_agents: Vec<AgentId>,
}

/// An agent as the file has it, in either layout.
struct Listed<'a> {
    id: AgentId,
    key: String,
    section: &'a AgentSection,
}

impl Team<'_> {
    pub fn resolve(&self, section: &AgentsSection, resolver: &mut Resolver) -> (Policy, BTreeMap<AgentId, Agent>) {
        let implicit = AgentSection::default();
        let mut listed = list(section, resolver);
        if listed.is_empty() {
            listed.push(Listed { id: AgentId::main(), key: "agents.defaults".to_owned(), section: &implicit });
        }
        let ids: Vec<_> =
            listed.iter().map(|agent| agent.id.clone()).chain(self.outside_agents.iter().cloned()).collect();
        let default = listed.iter().position(|agent| agent.section.default).unwrap_or(0);
        let defaults = &section.defaults.settings;
        let mut template = AgentPolicy::new(AgentId::main(), self.default_model.clone());
        defaults.apply_to(&mut template, "agents.defaults", &ids, self.catalog, resolver);

        let mut policy = Policy::new(template.clone());
        policy.agents = Vec::new();
        policy.default_agent = ids[default].clone();
        policy.models = self.catalog.clone();
        let own_levels = listed.iter().map(|agent| (agent.key.clone(), &agent.section.settings));
        let levels: Vec<_> = own_levels.chain([("agents.defaults".to_owned(), defaults)]).collect();
        let approvals = StoredApprovals::read(resolver);
        let mut agents = BTreeMap::new();
        for (position, Listed { id, key, section: own }) in listed.into_iter().enumerate() {
            let mut agent = AgentPolicy {
                id: id.clone(),
                name: own.display_name(),
                description: own
                    .description
                    .as_deref()
                    .map(|text| excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), 300))
                    .filter(|text| !text.is_empty()),
                ..template.clone()
            };
            own.settings.apply_to(&mut agent, &key, &ids, self.catalog, resolver);
            let tools = [(&defaults.tools, "agents.defaults.tools"), (&own.settings.tools, &format!("{key}.tools"))];
            let exec = self.tools.equip(&mut agent, tools, &approvals, resolver);
            let workspace = workspace(&id, position == default, &own.settings, defaults, &key, resolver);
            if workspace.to_string_lossy().contains("${") {
                // A variable in its path is unset, so no tool may work in the folder that the text happens to name.
                deny(&mut agent, &["group:fs", "group:runtime"]);
            }
            self.check_keys(&agent.model, resolver);
            check_prices(&agent, self.providers, &key, resolver);
            let skills = own.settings.skills.as_ref().or(defaults.skills.as_ref()).cloned();
            let mut sandbox_paths = SandboxPaths::default();
            for (block, key) in [(&defaults.sandbox, "agents.defaults"), (&own.settings.sandbox, &key)] {
                block.apply_paths_to(&mut sandbox_paths, key, resolver);
                block.check_limits(&agent.sandbox, key, resolver);
            }
            if own.settings.memory_search.enabled.or(defaults.memory_search.enabled) == Some(false) {
                deny(&mut agent, &["group:memory"]);
            }
            let file_limits = FileLimits {
                each: own.settings.bootstrap_max_chars.or(defaults.bootstrap_max_chars),
                total: own.settings.bootstrap_total_max_chars.or(defaults.bootstrap_total_max_chars),
            };
            agents.insert(id.clone(), Agent { id, workspace, skills, exec, sandbox_paths, file_limits });
            policy.agents.push(agent);
        }
        self.tools.apply_to(&mut policy, resolver);
        levels.iter().for_each(|(key, settings)| narrow(&mut policy, settings, key, resolver));
        (policy, agents)
    }

    fn check_keys(&self, chain: &ModelChain, resolver: &mut Resolver) {
        for model in [&chain.primary].into_iter().chain(&chain.fallbacks) {
            let key = format!("models.providers.{}.apiKey", model.provider);
            if let Some(Err(missing)) =
                self.providers.get(&model.provider).and_then(|each| Some(each.key.as_ref()?.expose()))
            {
                resolver.warn(&key, missing.to_string());
            }
        }
    }
}

/// Applies an agent's restrictions that the policy can hold only for all agents together.
fn narrow(policy: &mut Policy, settings: &Settings, key: &str, resolver: &mut Resolver) {
    if settings.model_policy.apply_to(&mut policy.models) && key != "agents.defaults" {
        resolver.warn(&format!("{key}.modelPolicy"), "cannot be enforced for one agent, so it applies to every agent");
    }
}

fn check_prices(agent: &AgentPolicy, providers: &BTreeMap<String, Provider>, key: &str, resolver: &mut Resolver) {
    let model = &agent.model.primary;
    let priced = providers.get(&model.provider).is_some_and(|provider| provider.prices(&provider.model(&model.id)));
    if agent.budget.usd.is_some() && !priced {
        resolver.warn(key, format!("{model} has no cost under models.providers, so budget.usd refuses its calls"));
    }
}

fn list<'a>(section: &'a AgentsSection, resolver: &mut Resolver) -> Vec<Listed<'a>> {
    let in_list = section.list.iter().enumerate().map(|(at, agent)| (format!("agents.list[{at}]"), None, agent));
    let in_map = section.entries.iter().map(|(id, agent)| (format!("agents.entries.{id}"), Some(id), agent));
    let mut listed: Vec<Listed> = Vec::new();
    for (key, id, section) in in_list.chain(in_map) {
        match id.or(section.id.as_ref()).map(|id| fold(id).parse::<AgentId>()) {
            None => resolver.fail(&key, "an agent needs an id"),
            Some(Err(error)) => resolver.fail(&key, error.to_string()),
            Some(Ok(id)) => match listed.iter().find(|first| first.id == id) {
                Some(first) => {
                    resolver.fail(&key, format!("{} has the id {:?} too; rename one", first.key, id.as_str()))
                }
                None => listed.push(Listed { id, key, section }),
            },
        }
    }
    for later in listed.iter().filter(|agent| agent.section.default).skip(1) {
        resolver.note(
            crate::Impact::Harmless,
            &format!("{}.default", later.key),
            "an earlier agent is the default, so this is ignored",
        );
    }
    listed
}

fn workspace(
    id: &AgentId,
    is_default: bool,
    own: &Settings,
    defaults: &Settings,
    key: &str,
    resolver: &mut Resolver,
) -> PathBuf {
    let (folder, key) = match (&own.workspace, &defaults.workspace) {
        (Some(folder), _) => (resolver.path_of(folder), key),
        (None, Some(shared)) if is_default => (resolver.path_of(shared), "agents.defaults"),
        (None, Some(shared)) => return resolver.path_of(shared).join(id.as_str()),
        (None, None) => return default_workspace(id, is_default, resolver),
    };
    if !folder.is_dir() {
        let message = format!("there is no folder {}; it is created when the agent first works", folder.display());
        resolver.note(crate::Impact::Lost, &format!("{key}.workspace"), message);
    }
    folder
}

/// The folder in which OpenClaw had the agent work, if there is one, and otherwise one in the state folder.
fn default_workspace(id: &AgentId, is_default: bool, resolver: &Resolver) -> PathBuf {
    let name = if is_default { "workspace".to_owned() } else { format!("workspace-{id}") };
    match resolver.environment.get("OPENCLAW_WORKSPACE_DIR") {
        Some(folder) if is_default && resolver.openclaw.folder.is_some() => resolver.path_of(folder),
        _ => resolver.openclaw.existing(&name).unwrap_or_else(|| resolver.state_dir.join(name)),
    }
}

/// The agents that a list names, by id, glob or `"*"`.
pub(crate) fn agent_set(names: &[String], ids: &[AgentId], key: &str, resolver: &mut Resolver) -> AgentSet {
    let names = patterns(names);
    if names.iter().any(|name| name == "*") {
        return AgentSet::All;
    }
    let matches = |name: &str, id: &AgentId| wildmatch::WildMatch::new(name).matches(id.as_str());
    for name in names.iter().filter(|name| !ids.iter().any(|id| matches(name, id))) {
        let hint = did_you_mean(name, ids.iter().map(AgentId::as_str));
        resolver.warn(key, format!("there is no agent {name:?}{hint}"));
    }
    AgentSet::Only(ids.iter().filter(|id| names.iter().any(|name| matches(name, id))).cloned().collect())
}
