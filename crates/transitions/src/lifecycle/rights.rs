//! What a session runs with: its models, its tools and its sandbox.

use baton_domain::{
    ModelRef,
    policy::{Policy, Sandbox, ToolFilter, ToolRights, Visibility},
    session_tools::SessionTool,
};

use super::Actor;
use crate::{Result, Session, Transaction, error::refuse};

/// The models that a session's next step tries, in order.
pub fn model_chain(policy: &Policy, session: &Session) -> Vec<ModelRef> {
    let Some(agent) = policy.agent(session.key.agent()) else { return session.models.clone() };
    let primary = session.models.is_empty().then_some(&agent.model.primary);
    let mut chain = Vec::new();
    for model in session.models.iter().chain(primary).chain(&agent.model.fallbacks) {
        if !chain.contains(model) {
            chain.push(model.clone());
        }
    }
    chain
}

impl Transaction<'_> {
    pub(crate) fn sandbox_of(&self, session: &Actor) -> Option<Sandbox> {
        let Some(agent) = self.policy.agent(session.key.agent()) else { return Some(Sandbox::default()) };
        let for_guest = session.requester.is_guest().then(|| agent.sandbox.for_guest());
        for_guest.into_iter().chain(agent.sandbox.of(&session.key, session.sandbox)).reduce(Sandbox::within)
    }

    /// `tools.sessions.visibility`, as far as a sandbox leaves it.
    pub(crate) fn visibility_of(&self, caller: &Actor) -> Visibility {
        let limit = match (self.sandbox_of(caller), self.policy.agent(caller.key.agent())) {
            (None, _) => Visibility::All,
            (Some(sandbox), Some(agent)) if !sandbox.guest => agent.visibility_in_sandbox,
            (Some(_), _) => Visibility::Tree,
        };
        self.policy.visibility.min(limit)
    }

    pub(crate) fn rights_of(&self, session: &Actor) -> ToolRights {
        let Some(agent) = self.policy.agent(session.key.agent()) else {
            return ToolRights(vec![ToolFilter { allow: Some(Vec::new()), deny: Vec::new() }]);
        };
        let as_child = (session.depth > 0).then_some(&agent.tools_as_child);
        let in_sandbox = self.sandbox_of(session).map(|_| &agent.tools_in_sandbox);
        let all = [&agent.tools, &session.tools].into_iter().chain(as_child).chain(in_sandbox);
        let by_requester = self.requesters_limits(&session.key, &session.requester);
        ToolRights(all.flat_map(|rights| rights.0.iter().cloned()).chain(by_requester).collect())
    }

    /// Refuses a tool that the session may not call, or that the skill which began the turn does not list.
    pub(crate) fn check_tool(&self, session: &Actor, by_skill: Option<Vec<String>>, tool: &str) -> Result<()> {
        if !session.tools.permits(tool) && SessionTool::named(tool).is_some() {
            refuse!(
                Forbidden,
                "this subagent has no {tool}, because of subagents.maxSpawnDepth or its spawn's `tools`; \
                 do the work yourself and reply with the result"
            );
        }
        if !ToolRights(self.requesters_limits(&session.key, &session.requester)).permits(tool) {
            refuse!(Forbidden, "{tool} is not allowed by this chat's `tools` or by toolsBySender; go on without it");
        }
        if !self.rights_of(session).permits(tool) {
            refuse!(
                Forbidden,
                "{tool} is not allowed here by tools.profile, tools.allow, tools.deny, tools.sandbox.tools or the \
                 spawn's `tools`; go on without it"
            );
        }
        if !(ToolFilter { allow: by_skill, deny: Vec::new() }).permits(tool) {
            refuse!(Forbidden, "{tool} is not among this skill's allowed-tools; go on without it");
        }
        Ok(())
    }
}
