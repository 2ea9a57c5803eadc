//! `hooks`: who may start work with a webhook, and where.

use baton_domain::{
    AgentId, SessionKey,
    policy::{AgentSet, Policy},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Gateway, Secret, agents::agent_set, resolver::Resolver};

/// `POST /hooks/agent` and `/hooks/wake`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HooksSection {
    /// Default: false.
    enabled: bool,
    /// What callers show. It must not be the gateway's.
    token: Option<Secret>,
    /// Where the two routes are, from the gateway's next start. Default: "/hooks".
    path: Option<String>,
    /// The agents that a call can name. Default: all.
    #[schemars(extend("x-closed" = []))]
    allowed_agent_ids: Option<Vec<String>>,
    /// The session of a call that names none. Default: a new one each time.
    default_session_key: Option<String>,
    /// Whether a call can name its session. Default: false.
    allow_request_session_key: bool,
    /// What the name of that session must begin with. Default: anything.
    #[schemars(extend("x-closed" = []))]
    allowed_session_key_prefixes: Option<Vec<String>>,
}

/// The settings of webhooks.
#[derive(Debug, Clone)]
pub struct Hooks {
    /// Absent: they are off.
    pub token: Option<Secret>,
    /// Without a final slash.
    pub path: String,
    agents: AgentSet,
    default_session: Option<String>,
    /// What a session that a call names may begin with.
    session_prefixes: Vec<String>,
}

impl HooksSection {
    pub fn resolve(self, policy: &Policy, gateway: &Gateway, resolver: &mut Resolver) -> Hooks {
        let token = self.token.filter(|_| self.enabled);
        let is_shared = token.is_some() && token == gateway.configured_token;
        if is_shared {
            resolver.warn("hooks.token", "is the gateway's own, so webhooks are off; give them another");
        }
        let name = self.path.as_deref().unwrap_or("hooks").trim().trim_matches('/');
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c)) {
            resolver.fail("hooks.path", "must be a path of letters, digits, \"-\" and \"_\", such as \"/hooks\"");
        }
        let ids: Vec<_> = policy.agents.iter().map(|agent| agent.id.clone()).collect();
        let agents = self.allowed_agent_ids.map(|names| agent_set(&names, &ids, "hooks.allowedAgentIds", resolver));
        let prefixes = self.allowed_session_key_prefixes.unwrap_or_else(|| vec![String::new()]);
        Hooks {
            token: token.filter(|_| !is_shared),
            path: format!("/{name}"),
            agents: agents.unwrap_or(AgentSet::All),
            default_session: self.default_session_key,
            session_prefixes: if self.allow_request_session_key { prefixes } else { Vec::new() },
        }
    }
}

impl Hooks {
    /// The session for a call of `agent` that has `asked` for one or not, or why the call is refused.
    pub fn session(&self, agent: &AgentId, asked: Option<String>) -> Result<Option<SessionKey>, String> {
        if !self.agents.contains(agent) {
            return Err(format!("the agent {agent} is not in hooks.allowedAgentIds"));
        }
        if asked.as_ref().is_some_and(|name| !self.session_prefixes.iter().any(|prefix| name.starts_with(prefix))) {
            let rule = "hooks.allowRequestSessionKey and hooks.allowedSessionKeyPrefixes";
            return Err(format!("{rule} do not allow this sessionKey; leave it out"));
        }
        let Some(name) = asked.or(self.default_session.clone()) else { return Ok(None) };
        let name = name.strip_prefix(&format!("agent:{agent}:")).unwrap_or(&name);
        let key = SessionKey::named(agent, name).map_err(|error| error.to_string())?;
        match key.principal().is_operator() {
            true => Ok(Some(key)),
            false => Err("that session belongs to an API key; name another".to_owned()),
        }
    }
}
