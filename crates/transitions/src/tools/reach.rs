//! Which sessions a caller can see, and what a name means to it.
//!
//! A session that the caller may not see gets the same answer as one that does not exist.

use baton_domain::{
    AgentId, SessionKey, SessionKind,
    policy::Visibility,
    text::{excerpt, fold},
};

use crate::{Refusal, Result, Session, SessionQuery, Transaction, error::refuse, lifecycle::Actor};

/// The most sessions that an error text names.
const CANDIDATES: usize = 20;

/// The most children of one session that a listing looks at, newest first.
const CHILDREN: usize = 1000;

impl Transaction<'_> {
    /// The session that an agent's id means to the caller. It may not be stored yet.
    fn session_of_agent(&mut self, caller: &Actor, agent: &AgentId) -> Result<Session> {
        let for_guest = caller.requester.is_guest();
        if caller.key.kind() == SessionKind::Main && !for_guest {
            return self.session_or_new(&SessionKey::main(agent));
        }
        if let Some(keeper) = caller.parent.as_ref().filter(|keeper| !caller.is_spawned() && keeper.agent() == agent) {
            return self.session_or_new(keeper);
        }
        let kept_for = if for_guest { SessionKey::kept_for_guests } else { SessionKey::kept_for };
        let key = kept_for(agent, &caller.key);
        let sandbox = self.sandbox_of(caller).filter(|_| for_guest).map(|it| it.handed_down_by(&caller.key));
        let now = self.now;
        Ok(self.find_session(&key)?.cloned().unwrap_or_else(|| Session {
            parent: Some(caller.key.clone()),
            depth: caller.depth,
            tools: caller.tools.clone(),
            sandbox,
            ..Session::new(key, now)
        }))
    }

    /// Whether `session` lies below `ancestor`, and if so whether by spawns alone.
    fn descent(&mut self, session: &Session, ancestor: &SessionKey) -> Result<Option<bool>> {
        let (mut parent, mut spawned) = (session.parent.clone(), session.is_spawned());
        while let Some(key) = parent {
            if key == *ancestor {
                return Ok(Some(spawned));
            }
            let Some(above) = self.find_session(&key)? else { break };
            (parent, spawned) = (above.parent.clone(), spawned && above.is_spawned());
        }
        Ok(None)
    }

    pub(super) fn is_below(&mut self, session: &Session, ancestor: &Session) -> Result<bool> {
        Ok(self.descent(session, &ancestor.key)?.is_some())
    }

    fn sees(&mut self, caller: &Actor, other: &Session) -> Result<bool> {
        Ok(match self.visibility_of(caller) {
            _ if caller.key == other.key => true,
            Visibility::Own => false,
            Visibility::All => true,
            Visibility::Agent if caller.key.agent() == other.key.agent() => true,
            Visibility::Agent | Visibility::Tree => {
                // Of what a shared conversation has started, a guest sees only what was started for guests.
                let is_open = other.is_guests() || !caller.requester.is_guest();
                (is_open && self.is_below(other, caller)?)
                    || self.session_of_agent(caller, other.key.agent())?.key == other.key
            }
        })
    }

    fn agents_may_talk(&self, one: &AgentId, other: &AgentId) -> bool {
        one == other || self.policy.agent_to_agent.as_ref().is_some_and(|set| set.contains(one) && set.contains(other))
    }

    fn may_cross(&mut self, caller: &Actor, other: &Session) -> Result<bool> {
        Ok(self.agents_may_talk(caller.key.agent(), other.key.agent())
            || self.descent(other, &caller.key)? == Some(true))
    }

    pub(super) fn reaches(&mut self, caller: &Actor, other: &Session) -> Result<bool> {
        Ok(self.sees(caller, other)? && self.may_cross(caller, other)?)
    }

    /// The sessions that match and that the caller reaches, most recently changed first.
    pub(super) fn reachable(&mut self, caller: &Actor, query: &SessionQuery) -> Result<Vec<Session>> {
        let mut found = vec![caller.session.clone()];
        let mut next = 0;
        while let Some(parent) = found.get(next).cloned() {
            let query = SessionQuery { parent: Some(parent.key.clone()), limit: CHILDREN, ..Default::default() };
            found.extend(self.sessions(&query)?);
            next += 1;
        }
        let (policy, own) = (self.policy, caller.key.agent());
        for agent in policy.agents.iter().map(|agent| &agent.id) {
            let meant = self.session_of_agent(caller, agent)?.key;
            found.extend(self.find_session(&meant)?.cloned());
            let whole = match self.visibility_of(caller) {
                Visibility::All => self.agents_may_talk(own, agent),
                Visibility::Agent => agent == own,
                Visibility::Tree | Visibility::Own => false,
            };
            if whole && query.agent.as_ref().is_none_or(|wanted| wanted == agent) {
                found.extend(self.sessions(&SessionQuery { agent: Some(agent.clone()), ..query.clone() })?);
            }
        }
        let mut reached = Vec::new();
        for session in found.into_iter().filter(|session| query.matches(session)) {
            let is_forgotten = session.parent.as_ref() == Some(&caller.key) && session.is_forgotten_by(caller);
            if !is_forgotten && self.reaches(caller, &session)? {
                reached.push(session);
            }
        }
        Ok(query.apply(reached))
    }

    /// The session that a key, a label or an agent's id names.
    pub(super) fn by_name(&mut self, caller: &Actor, name: &str) -> Result<Session> {
        if let Ok(key) = name.parse::<SessionKey>() {
            return self.by_key(caller, &key);
        }
        if let Some(labelled) = self.find_label(caller, name)? {
            return Ok(labelled);
        }
        match name.parse() {
            Ok(agent) if self.policy.agent(&agent).is_some() => self.by_agent(caller, name),
            _ => Err(self.unknown(caller, name)?.into()),
        }
    }

    fn by_key(&mut self, caller: &Actor, key: &SessionKey) -> Result<Session> {
        let found = match self.find_session(key)?.cloned() {
            None if *key == caller.key => Some(caller.session.clone()),
            None if key.kind() == SessionKind::Main && self.policy.agent(key.agent()).is_some() => {
                Some(Session::new(key.clone(), self.now))
            }
            stored => stored,
        };
        match found {
            Some(session) if self.sees(caller, &session)? => self.crossing(caller, session),
            _ => Err(self.unknown(caller, key.as_str())?.into()),
        }
    }

    /// The session that a send's `agentId` names. The lean prompt has no other argument for a subagent's label.
    pub(super) fn by_agent_or_label(&mut self, caller: &Actor, name: &str) -> Result<Session> {
        if self.named_agent(name).is_err() {
            if let Ok(key) = name.parse() {
                return self.by_key(caller, &key);
            }
            if let Some(labelled) = self.find_label(caller, name)? {
                return Ok(labelled);
            }
        }
        self.by_agent(caller, name)
    }

    pub(super) fn by_agent(&mut self, caller: &Actor, agent: &str) -> Result<Session> {
        let agent = self.named_agent(agent)?;
        let session = self.session_of_agent(caller, &agent)?;
        if !self.sees(caller, &session)? {
            refuse!(Forbidden, "tools.sessions.visibility is \"self\", so no other session can be reached");
        }
        self.crossing(caller, session)
    }

    pub(super) fn named_agent(&self, name: &str) -> Result<AgentId> {
        let Some(agent) = self.policy.agents.iter().find(|agent| fold(agent.id.as_str()) == fold(name)) else {
            let known: Vec<_> = self.policy.agents.iter().map(|agent| agent.id.as_str()).collect();
            refuse!(NotFound, "there is no agent {:?}; the agents are: {}", excerpt(name, 60), known.join(", "));
        };
        Ok(agent.id.clone())
    }

    fn crossing(&mut self, caller: &Actor, other: Session) -> Result<Session> {
        if !self.may_cross(caller, &other)? {
            refuse!(
                Forbidden,
                "{} may not reach agent {}; that needs tools.agentToAgent.enabled, with both in \
                 tools.agentToAgent.allow if that is set",
                caller.key.agent(),
                other.key.agent()
            );
        }
        Ok(other)
    }

    /// Looks among the caller's own children first.
    fn find_label(&mut self, caller: &Actor, label: &str) -> Result<Option<Session>> {
        let query = SessionQuery { label: Some(fold(label)), limit: CANDIDATES, ..Default::default() };
        let mut found = match self.visibility_of(caller) {
            Visibility::Own => Vec::new(),
            _ => self.sessions(&SessionQuery { parent: Some(caller.key.clone()), ..query.clone() })?,
        };
        found.retain(|child| child.is_guests() || !caller.requester.is_guest());
        if found.iter().any(|child| !child.is_forgotten_by(caller)) {
            found.retain(|child| !child.is_forgotten_by(caller));
        }
        if found.is_empty() {
            found = self.reachable(caller, &query)?;
        }
        if found.len() > 1 {
            let keys: Vec<_> = found.iter().map(|session| format!("{} ({})", session.key, session.status())).collect();
            refuse!(
                Invalid,
                "{label:?} names several sessions; use one of these keys, newest first: {}",
                keys.join(", ")
            );
        }
        Ok(found.pop())
    }

    fn unknown(&mut self, caller: &Actor, name: &str) -> Result<Refusal> {
        let mut known = self.reachable(caller, &SessionQuery { limit: 10 * CANDIDATES, ..Default::default() })?;
        known.retain(|session| session.key != caller.key);
        known.sort_by_key(|session| session.label.is_none());
        let known: Vec<_> = known.iter().take(CANDIDATES).map(Session::name).collect();
        let advice = match known[..] {
            [] if self.visibility_of(caller) == Visibility::Own => "you can reach no other".to_owned(),
            [] => "there are no others yet, so name an agentId or spawn a child".to_owned(),
            _ => format!("you can reach: {}", known.join(", ")),
        };
        let name = excerpt(name, 100);
        Ok(Refusal::NotFound(format!(
            "the session {name:?} does not exist, is archived, or is hidden by tools.sessions.visibility; {advice}"
        )))
    }
}
