//! The keys of `agents`, and how one level of them overrides the level before.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{
    AgentId, ModelCatalog,
    policy::{AgentPolicy, Budget},
};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};

use super::{agent_set, sandbox::SandboxSection};
use crate::{
    models::{ModelChoice, ModelPolicySection, ModelSettings, thinking_level},
    resolver::Resolver,
    tools::AgentToolsSection,
};

/// The agents. With neither `list` nor `entries`, there is one, "main".
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AgentsSection {
    pub defaults: DefaultsSection,
    /// The agents, each with its id.
    pub(super) list: Vec<AgentSection>,
    /// The agents, by id.
    #[serde(deserialize_with = "in_file_order")]
    #[schemars(with = "BTreeMap<String, AgentSection>")]
    pub(super) entries: Vec<(String, AgentSection)>,
}

/// What applies to every agent that does not say otherwise.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct DefaultsSection {
    #[serde(flatten)]
    pub(super) settings: Settings,
    /// Aliases and parameters, by provider/model-id.
    pub models: BTreeMap<String, ModelSettings>,
    /// The zone in which models are told the time of each request, such as "Europe/Berlin". Default: the host's.
    #[serde(rename = "userTimezone")]
    user_timezone: Option<String>,
}

impl DefaultsSection {
    pub fn names_a_model(&self) -> bool {
        self.settings.model.as_ref().is_some_and(ModelChoice::has_primary)
    }

    pub fn time_zone(&self, resolver: &mut Resolver) -> Option<TimeZone> {
        let name = self.user_timezone.as_deref().map(str::trim).filter(|name| !name.is_empty())?;
        let zone = TimeZone::get(name).ok();
        if zone.is_none() {
            let message = format!("{name:?} is not a time zone, so the host's is used; write one like Europe/Berlin");
            resolver.warn("agents.defaults.userTimezone", message);
        }
        zone
    }
}

/// One agent.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct AgentSection {
    /// 1 to 64 letters, digits, "-", "_" or ".". Case does not matter.
    pub id: Option<String>,
    /// Whether it answers when no agent is named. Default: the first agent does.
    pub default: bool,
    /// Its name for people.
    name: Option<String>,
    identity: IdentitySection,
    /// What it is good for, in a sentence. The agents that can delegate to it are shown this.
    pub description: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// How the agent presents itself.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct IdentitySection {
    /// Used if the agent has no `name`.
    name: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    /// The folder to work in. A relative path starts at this file's folder.
    pub workspace: Option<String>,
    pub model: Option<ModelChoice>,
    #[schemars(extend("x-closed" = {"allow": ["none"]}))]
    pub model_policy: ModelPolicySection,
    /// "off", "minimal", "low", "medium", "high" or "xhigh". Default: the provider's.
    thinking: Option<String>,
    /// The same as `thinking`.
    thinking_default: Option<String>,
    /// The deadline of a run; 0 for none. Default: 3600.
    timeout_seconds: Option<u32>,
    /// The only skills to offer, by name. Default: all.
    #[schemars(extend("x-closed" = []))]
    pub skills: Option<Vec<String>>,
    /// What people get whom no list names. Default: "sandboxed".
    #[schemars(extend("x-closed" = "sandboxed"))]
    guests: Option<Guests>,
    budget: BudgetSection,
    subagents: SubagentsSection,
    #[schemars(extend("x-closed" = {"mode": "all"}))]
    pub sandbox: SandboxSection,
    #[schemars(extend("x-closed" = {"deny": ["*"]}))]
    pub tools: AgentToolsSection,
    pub heartbeat: Option<super::heartbeat::HeartbeatSection>,
    pub memory_search: MemorySection,
    /// The most characters of one workspace file in a prompt. Default: 20000, and 4000 of USER.md.
    pub bootstrap_max_chars: Option<usize>,
    /// The same for all of them together. Default: 60000.
    pub bootstrap_total_max_chars: Option<usize>,
}

/// The tools memory_search and memory_get.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct MemorySection {
    /// Default: true.
    pub enabled: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Guests {
    /// The agent, in a folder of the conversation's own.
    Sandboxed,
    /// The agent and its workspace, as members do.
    Trusted,
}

/// What one request, and all that it causes, may consume.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSection {
    /// Default: 200.
    #[schemars(range(min = 1))]
    model_calls: Option<u32>,
    /// Input and output tokens together. Default: no limit.
    #[schemars(range(min = 1))]
    tokens: Option<u64>,
    /// US dollars. Under this limit, a model whose price is unknown is not asked. Default: no limit.
    #[schemars(range(min = 0))]
    usd: Option<f64>,
}

/// What the agent may spawn.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct SubagentsSection {
    /// The other agents that it may spawn, or "*". Default: none.
    #[schemars(extend("x-closed" = []))]
    allow_agents: Option<Vec<String>>,
    /// Refuse a spawn that names no agent. Default: false.
    #[schemars(extend("x-closed" = true))]
    require_agent_id: Option<bool>,
    /// The model of children whose spawn names none. Default: that of the child's agent.
    model: Option<ModelChoice>,
    /// The thinking level of children whose spawn names none.
    thinking: Option<String>,
    /// How many levels of children there may be. Default: 1.
    #[schemars(range(max = baton_domain::limits::NESTING))]
    max_spawn_depth: Option<u32>,
    /// The most live children of one session. Default: 5.
    max_children_per_agent: Option<u32>,
    /// The most children that work at once; the others queue. Default: no limit.
    #[schemars(range(min = 1))]
    max_concurrent: Option<u32>,
    /// A child's deadline; 0 for none. Default: 300.
    run_timeout_seconds: Option<u32>,
    /// How long an idle child can still be addressed; 0 for ever. Default: 60.
    #[schemars(range(min = 0))]
    archive_after_minutes: Option<f64>,
}

/// The first agent is the default one, so the order of the map matters.
fn in_file_order<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, AgentSection)>, D::Error> {
    let entry = |(id, agent): (String, Value)| Ok((id, AgentSection::deserialize(agent).map_err(D::Error::custom)?));
    Map::deserialize(deserializer)?.into_iter().map(entry).collect()
}

impl AgentSection {
    pub fn display_name(&self) -> Option<String> {
        self.name.as_ref().or(self.identity.name.as_ref()).cloned()
    }
}

impl Settings {
    /// Overrides what the block at `key` sets.
    pub fn apply_to(
        &self,
        agent: &mut AgentPolicy,
        key: &str,
        ids: &[AgentId],
        catalog: &ModelCatalog,
        resolver: &mut Resolver,
    ) {
        let model_key = format!("{key}.model");
        if let Some(chain) =
            self.model.as_ref().and_then(|it| it.resolve(Some(&agent.model), catalog, &model_key, resolver))
        {
            agent.model = chain;
        }
        let thinking = self.thinking.as_deref().or(self.thinking_default.as_deref());
        agent.thinking = thinking_level(thinking, &format!("{key}.thinking"), resolver).or(agent.thinking);
        agent.timeout = self.timeout_seconds.map_or(agent.timeout, |seconds| limit(seconds.into()));
        agent.budget = Budget {
            model_calls: self.budget.model_calls.unwrap_or(agent.budget.model_calls),
            tokens: self.budget.tokens.or(agent.budget.tokens),
            usd: self.budget.usd.or(agent.budget.usd),
        };
        agent.trusts_guests = self.guests.map_or(agent.trusts_guests, |guests| guests == Guests::Trusted);
        agent.visibility_in_sandbox = self.sandbox.visibility().unwrap_or(agent.visibility_in_sandbox);
        self.subagents.apply_to(agent, &format!("{key}.subagents"), ids, catalog, resolver);
        self.sandbox.apply_to(&mut agent.sandbox, &format!("{key}.sandbox"), resolver);
    }
}

impl SubagentsSection {
    fn apply_to(
        &self,
        agent: &mut AgentPolicy,
        key: &str,
        ids: &[AgentId],
        catalog: &ModelCatalog,
        resolver: &mut Resolver,
    ) {
        let policy = &mut agent.subagents;
        if let Some(names) = &self.allow_agents {
            policy.allow_agents = agent_set(names, ids, &format!("{key}.allowAgents"), resolver);
        }
        policy.require_agent_id = self.require_agent_id.unwrap_or(policy.require_agent_id);
        if let Some(model) = &self.model {
            policy.model = model.resolve(policy.model.as_ref(), catalog, &format!("{key}.model"), resolver);
        }
        let thinking = thinking_level(self.thinking.as_deref(), &format!("{key}.thinking"), resolver);
        policy.thinking = thinking.or(policy.thinking);
        policy.max_depth = self.max_spawn_depth.unwrap_or(policy.max_depth);
        policy.max_children = self.max_children_per_agent.unwrap_or(policy.max_children);
        policy.max_concurrent = self.max_concurrent.or(policy.max_concurrent);
        policy.run_timeout = self.run_timeout_seconds.map_or(policy.run_timeout, |seconds| limit(seconds.into()));
        policy.archive_after = self.archive_after_minutes.map_or(policy.archive_after, |minutes| limit(minutes * 60.0));
    }
}

/// A time limit, where zero means none.
pub(crate) fn limit(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero())
}
