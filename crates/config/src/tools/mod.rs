//! `tools`: what agents may call, and how the workspace tools behave.

mod exec;
mod rights;
mod web;

use std::collections::BTreeMap;

use baton_domain::{
    policy::{AgentPolicy, Policy, ToolFilter, Visibility},
    session_tools::SessionTool,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use exec::ExecSettings;
pub use web::WebFetch;

use self::{
    exec::ExecSection,
    rights::{NestedRules, Rules},
    web::WebSection,
};
use crate::{agents::agent_set, resolver::Resolver};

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
    /// Rules by sender. Baton cannot tell senders apart here, so it applies them to all.
    tools_by_sender: BTreeMap<String, Rules>,
}

/// Commands that ask to run outside their confinement. An owner approves each.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ElevatedSection {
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
        resolver: &mut Resolver,
    ) -> ExecSettings {
        let levels = [(&self.for_all, "tools"), (&own[0].0.level, own[0].1), (&own[1].0.level, own[1].1)];
        agent.tools.0.extend(Rules::profile_of(&levels.map(|(level, _)| &level.rules)));
        for (level, key) in levels {
            agent.tools.0.extend(level.rules.lists(key, resolver));
            if level.fs.workspace_only == Some(false) {
                resolver.warn(
                    &format!("{key}.fs.workspaceOnly"),
                    "is ignored; name paths in sandbox.read or sandbox.write",
                );
            }
            agent.tools.0.extend(level.conditional_rules(key, resolver));
            agent.tools_as_child.0.extend(level.subagents.layers(&format!("{key}.subagents"), resolver));
            agent.tools_in_sandbox.0.extend(level.sandbox.layers(&format!("{key}.sandbox"), resolver));
            agent.exec.may_elevate &= level.elevated.enabled != Some(false);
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
        exec::warn_of_approvals_file(&agent.exec, resolver);
        settings
    }
}

impl Level {
    fn conditional_rules(&self, key: &str, resolver: &mut Resolver) -> Vec<ToolFilter> {
        let mut layers = Vec::new();
        for (block, whom, rules) in
            [("byProvider", "provider", &self.by_provider), ("toolsBySender", "sender", &self.tools_by_sender)]
        {
            for (name, rules) in rules {
                let key = format!("{key}.{block}.{name}");
                resolver.warn(&key, format!("cannot be enforced for one {whom}, so it applies to every {whom}"));
                layers.extend(rules.layers(&key, resolver));
            }
        }
        layers
    }
}

/// Takes tools from an agent.
pub(crate) fn deny(agent: &mut AgentPolicy, tools: &[&str]) {
    agent.tools.0.push(ToolFilter { allow: None, deny: tools.iter().map(ToString::to_string).collect() });
}
