//! `tools`: what agents may call, and how the workspace tools behave.

mod by_sender;
mod exec;
mod media;
mod rights;
mod search;
mod web;

use std::collections::BTreeMap;

use baton_domain::{
    policy::{AgentPolicy, Policy, ToolFilter, Visibility},
    tools::SessionTool,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use by_sender::by_sender;
pub use exec::ExecSettings;
pub(crate) use exec::{Ask, Security};
pub(crate) use rights::Rules;
pub(crate) use search::SearchPlugin;
pub use search::WebSearch;
pub use web::WebFetch;

use self::{exec::ExecSection, rights::NestedRules, web::WebSection};
use crate::{agents::agent_set, openclaw::StoredApprovals, resolver::Resolver};

/// What every agent may call.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ToolsSection {
    #[serde(flatten)]
    for_all: Level,
    sessions: SessionsSection,
    #[schemars(extend("x-closed" = {"enabled": false}))]
    agent_to_agent: AgentToAgentSection,
    pub web: WebSection,
    pub media: media::MediaSection,
    #[serde(rename = "sessions_spawn")]
    spawn: SpawnSection,
}

/// What one agent may call. It can only narrow the global allow and deny lists.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AgentToolsSection {
    #[serde(flatten)]
    level: Level,
    /// Not supported for one agent. An agent that has it can neither send nor bridge.
    agent_to_agent: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Level {
    #[serde(flatten)]
    rules: Rules,
    /// Rules for spawned children.
    #[schemars(extend("x-closed" = {"tools": {"deny": ["*"]}}))]
    subagents: NestedRules,
    /// Rules for sandboxed sessions. They get web_fetch and MCP tools only if `allow` or `alsoAllow` names them.
    #[schemars(extend("x-closed" = {"tools": {"deny": ["*"]}}))]
    sandbox: NestedRules,
    #[schemars(extend("x-closed" = {"security": "deny"}))]
    exec: ExecSection,
    elevated: ElevatedSection,
    fs: FsSection,
    /// Rules by provider. Baton cannot tell providers apart here, so it applies them to all.
    by_provider: BTreeMap<String, Rules>,
    /// Rules by who asked: "id:ID", "channel:PLATFORM:ID", "username:HANDLE", "name:NAME" or "*".
    tools_by_sender: BTreeMap<String, Rules>,
}

/// Commands that ask to run outside their confinement. An owner approves each.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ElevatedSection {
    /// The people in chats for whom a command may ask, by platform. Default: anyone.
    #[schemars(extend("x-closed" = {}))]
    allow_from: Option<BTreeMap<String, Vec<String>>>,
    /// False refuses them without asking, whatever a narrower block says. Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
}

/// The file tools.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct FsSection {
    /// Always true in Baton.
    workspace_only: Option<bool>,
}

/// Settings of `sessions_spawn`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct SpawnSection {
    attachments: AttachmentsSection,
}

/// The files that a spawn hands to its child.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AttachmentsSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
}

/// The reach of the session tools.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct SessionsSection {
    /// Which sessions they can name, list, read or stop. Default: "tree".
    #[schemars(extend("x-closed" = "self"))]
    visibility: Option<VisibilityName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum VisibilityName {
    #[serde(rename = "self")]
    Own,
    Tree,
    Agent,
    All,
}

/// Messages between the sessions of different agents.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AgentToAgentSection {
    /// Default: false.
    #[schemars(extend("x-closed" = false))]
    enabled: bool,
    /// The agents that may take part, or "*". Default: all.
    #[schemars(extend("x-closed" = []))]
    allow: Option<Vec<String>>,
}

impl ToolsSection {
    /// Sets the rules between sessions.
    pub fn apply_to(&self, policy: &mut Policy, resolver: &mut Resolver) {
        policy.attachments = self.spawn.attachments.enabled != Some(false);
        policy.visibility = match self.sessions.visibility {
            Some(VisibilityName::Own) => Visibility::Own,
            Some(VisibilityName::Tree) | None => Visibility::Tree,
            Some(VisibilityName::Agent) => Visibility::Agent,
            Some(VisibilityName::All) => Visibility::All,
        };
        let ids: Vec<_> = policy.agents.iter().map(|agent| agent.id.clone()).collect();
        let everyone = ["*".to_owned()];
        let allow = self.agent_to_agent.allow.as_deref().unwrap_or(&everyone);
        if allow.is_empty() && self.agent_to_agent.enabled {
            resolver.warn("tools.agentToAgent.allow", "is empty, so no agent may send to another");
        }
        policy.agent_to_agent =
            self.agent_to_agent.enabled.then(|| agent_set(allow, &ids, "tools.agentToAgent.allow", resolver));
    }

    /// Sets an agent's tools and exec policy, once its sandbox is set. `own` has the narrower blocks and their keys.
    pub fn equip(
        &self,
        agent: &mut AgentPolicy,
        own: [(&AgentToolsSection, &str); 2],
        approvals: &StoredApprovals,
        resolver: &mut Resolver,
    ) -> ExecSettings {
        let levels = [(&self.for_all, "tools"), (&own[0].0.level, own[0].1), (&own[1].0.level, own[1].1)];
        agent.tools.0.extend(Rules::profile_of(&levels.map(|(level, _)| &level.rules)));
        for (level, key) in levels {
            agent.tools.0.extend(level.rules.lists(key, resolver));
            if level.fs.workspace_only == Some(false) {
                resolver.note(
                    crate::Impact::Lost,
                    &format!("{key}.fs.workspaceOnly"),
                    "is ignored; name paths in sandbox.read or sandbox.write",
                );
            }
            agent.tools.0.extend(level.provider_rules(key, resolver));
            agent.tools_by_sender.insert(0, by_sender(&level.tools_by_sender, key, resolver));
            agent.tools_as_child.0.extend(level.subagents.layers(&format!("{key}.subagents"), resolver));
            agent.tools_in_sandbox.0.extend(level.sandbox.layers(&format!("{key}.sandbox"), resolver));
            agent.exec.may_elevate &= level.elevated.enabled != Some(false);
            agent.exec.elevated_for.extend(level.elevated.allow_from.as_ref().map(by_sender::keys_by_platform));
        }
        agent.tools_in_sandbox.0.push(NestedRules::sandbox_layer(&levels.map(|(level, _)| &level.sandbox)));
        for (_, key) in own.iter().filter(|(section, _)| section.agent_to_agent.is_some()) {
            resolver.warn(&format!("{key}.agentToAgent"), "cannot be enforced, so sending and bridging are denied");
            deny(agent, &[SessionTool::Send.name(), SessionTool::Bridge.name()]);
        }
        if !self.web.allows_fetch() {
            deny(agent, &["web_fetch"]);
        }
        let mut settings = ExecSettings::default();
        for (level, _) in levels {
            level.exec.apply_to(&mut agent.exec, &mut settings, resolver);
        }
        if let Some((level, key)) = levels.iter().rfind(|(level, _)| level.exec.names_host()) {
            level.exec.enforce_host(agent, &format!("{key}.exec.host"), resolver);
        }
        let has_allowlist = levels.iter().any(|(level, _)| level.exec.has_allowlist());
        approvals.apply_to(&agent.id, (&mut agent.exec, &settings), has_allowlist, resolver);
        settings
    }
}

impl Level {
    fn provider_rules(&self, key: &str, resolver: &mut Resolver) -> Vec<ToolFilter> {
        let mut layers = Vec::new();
        for (name, rules) in &self.by_provider {
            let key = format!("{key}.byProvider.{name}");
            resolver.warn(&key, "cannot be enforced for one provider, so it applies to every provider");
            layers.extend(rules.layers(&key, resolver));
        }
        layers
    }
}

/// Takes tools from an agent.
pub(crate) fn deny(agent: &mut AgentPolicy, tools: &[&str]) {
    agent.tools.0.push(ToolFilter { allow: None, deny: tools.iter().map(ToString::to_string).collect() });
}
