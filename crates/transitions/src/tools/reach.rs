//! Which sessions a caller can see, and what a name means to it.
//!
//! A session that the caller may not see gets the same answer as one that does not exist.

use baton_domain::{
    AgentId, Arguments, RunId, SessionKey, SessionKind,
    policy::{Policy, Visibility},
    text::{excerpt, fold},
};

use crate::{
    Reason, Refusal, Result, Run, Session, SessionQuery, Transaction,
    error::refuse,
    run::{actor::Actor, rights},
};

/// The most sessions that an error text names.
const CANDIDATES: usize = 20;

/// The most children of one session that a listing looks at, newest first.
const CHILDREN: usize = 1000;

/// The session that an agent's id means to the caller. It may not be stored yet.
fn session_of_agent(tx: &mut Transaction, caller: &Actor, agent: &AgentId) -> Result<Session> {
    let for_guest = caller.requester.is_guest();
    if caller.key.kind() == SessionKind::Main && !for_guest {
        return tx.session_or_new(&SessionKey::main(agent).of(&caller.key.principal()));
    }
    if let Some(keeper) = caller.parent.as_ref().filter(|keeper| !caller.is_spawned() && keeper.agent() == agent) {
        return tx.session_or_new(keeper);
    }
    let kept_for = if for_guest { SessionKey::kept_for_guests } else { SessionKey::kept_for };
    let key = kept_for(agent, &caller.key);
    let sandbox = rights::sandbox(tx.policy, caller).filter(|_| for_guest).map(|it| it.handed_down_by(&caller.key));
    let now = tx.now;
    Ok(tx.find_session(&key)?.cloned().unwrap_or_else(|| Session {
        parent: Some(caller.key.clone()),
        depth: caller.depth,
        tools: caller.tools.clone(),
        sandbox,
        ..Session::new(key, now)
    }))
}

/// Whether `session` lies below `ancestor`, and if so whether by spawns alone.
fn descent(tx: &mut Transaction, session: &Session, ancestor: &SessionKey) -> Result<Option<bool>> {
    let (mut parent, mut spawned) = (session.parent.clone(), session.is_spawned());
    while let Some(key) = parent {
        if key == *ancestor {
            return Ok(Some(spawned));
        }
        let Some(above) = tx.find_session(&key)? else { break };
        parent = above.parent.clone();
        spawned = spawned && above.is_spawned();
    }
    Ok(None)
}

pub(super) fn is_below(tx: &mut Transaction, session: &Session, ancestor: &Session) -> Result<bool> {
    Ok(descent(tx, session, &ancestor.key)?.is_some())
}

fn sees(tx: &mut Transaction, caller: &Actor, other: &Session) -> Result<bool> {
    Ok(match rights::visibility(tx.policy, caller) {
        _ if caller.key == other.key => true,
        _ if caller.key.principal() != other.key.principal() => false,
        Visibility::Own => false,
        Visibility::All => true,
        Visibility::Agent if caller.key.agent() == other.key.agent() => true,
        Visibility::Agent | Visibility::Tree => {
            // Of what a shared conversation has started, a guest sees only what was started for guests.
            let is_open = other.is_guests() || !caller.requester.is_guest();
            (is_open && is_below(tx, other, caller)?)
                || session_of_agent(tx, caller, other.key.agent())?.key == other.key
        }
    })
}

fn agents_may_talk(policy: &Policy, one: &AgentId, other: &AgentId) -> bool {
    one == other || policy.agent_to_agent.as_ref().is_some_and(|set| set.contains(one) && set.contains(other))
}

fn may_cross(tx: &mut Transaction, caller: &Actor, other: &Session) -> Result<bool> {
    Ok(agents_may_talk(tx.policy, caller.key.agent(), other.key.agent())
        || descent(tx, other, &caller.key)? == Some(true))
}

pub(super) fn reaches(tx: &mut Transaction, caller: &Actor, other: &Session) -> Result<bool> {
    Ok(sees(tx, caller, other)? && may_cross(tx, caller, other)?)
}

/// The sessions that match and that the caller reaches, most recently changed first.
pub(super) fn sessions(tx: &mut Transaction, caller: &Actor, query: &SessionQuery) -> Result<Vec<Session>> {
    let mut found = vec![caller.session.clone()];
    let mut next = 0;
    while let Some(parent) = found.get(next).cloned() {
        let query = SessionQuery { parent: Some(parent.key.clone()), limit: CHILDREN, ..Default::default() };
        found.extend(tx.sessions(&query)?);
        next += 1;
    }
    let (policy, own) = (tx.policy, caller.key.agent());
    for agent in policy.agents.iter().map(|agent| &agent.id) {
        let meant = session_of_agent(tx, caller, agent)?.key;
        found.extend(tx.find_session(&meant)?.cloned());
        let whole = match rights::visibility(tx.policy, caller) {
            Visibility::All => agents_may_talk(tx.policy, own, agent),
            Visibility::Agent => agent == own,
            Visibility::Tree | Visibility::Own => false,
        };
        if whole && query.agent.as_ref().is_none_or(|wanted| wanted == agent) {
            found.extend(tx.sessions(&SessionQuery {
                agent: Some(agent.clone()),
                principal: Some(caller.key.principal()),
                ..query.clone()
            })?);
        }
    }
    let mut reached = Vec::new();
    for session in found.into_iter().filter(|session| query.matches(session)) {
        let is_forgotten = session.parent.as_ref() == Some(&caller.key) && session.is_forgotten_by(caller);
        if !is_forgotten && reaches(tx, caller, &session)? {
            reached.push(session);
        }
    }
    Ok(query.apply(reached))
}

/// The session that a key, a label or an agent's id names.
pub(super) fn by_name(tx: &mut Transaction, caller: &Actor, name: &str) -> Result<Session> {
    if let Ok(key) = name.parse::<SessionKey>() {
        return by_key(tx, caller, &key);
    }
    if let Some(labelled) = find_label(tx, caller, name)? {
        return Ok(labelled);
    }
    match name.parse() {
        Ok(agent) if tx.policy.agent(&agent).is_some() => by_agent(tx, caller, name),
        _ => Err(unknown(tx, caller, name)?.into()),
    }
}

fn by_key(tx: &mut Transaction, caller: &Actor, key: &SessionKey) -> Result<Session> {
    let key = &key.clone().of(&caller.key.principal());
    let found = match tx.find_session(key)?.cloned() {
        None if *key == caller.key => Some(caller.session.clone()),
        None if key.kind() == SessionKind::Main && tx.policy.agent(key.agent()).is_some() => {
            Some(Session::new(key.clone(), tx.now))
        }
        stored => stored,
    };
    match found {
        Some(session) if sees(tx, caller, &session)? => crossing(tx, caller, session),
        _ => Err(unknown(tx, caller, key.as_str())?.into()),
    }
}

/// The session that a send's `agentId` names. The lean prompt has no other argument for a subagent's label.
pub(super) fn by_agent_or_label(tx: &mut Transaction, caller: &Actor, name: &str) -> Result<Session> {
    if named_agent(tx.policy, name).is_err() {
        if let Ok(key) = name.parse() {
            return by_key(tx, caller, &key);
        }
        if let Some(labelled) = find_label(tx, caller, name)? {
            return Ok(labelled);
        }
    }
    by_agent(tx, caller, name)
}

fn by_agent(tx: &mut Transaction, caller: &Actor, agent: &str) -> Result<Session> {
    let agent = named_agent(tx.policy, agent)?;
    let session = session_of_agent(tx, caller, &agent)?;
    if !sees(tx, caller, &session)? {
        refuse!(NotPermitted, "tools.sessions.visibility is \"self\", so no other session can be reached");
    }
    crossing(tx, caller, session)
}

pub(super) fn named_agent(policy: &Policy, name: &str) -> Result<AgentId> {
    let Some(agent) = policy.agents.iter().find(|agent| fold(agent.id.as_str()) == fold(name)) else {
        let known: Vec<_> = policy.agents.iter().map(|agent| agent.id.as_str()).collect();
        refuse!(NoAgent, "there is no agent {:?}; the agents are: {}", excerpt(name, 60), known.join(", "));
    };
    Ok(agent.id.clone())
}

fn crossing(tx: &mut Transaction, caller: &Actor, other: Session) -> Result<Session> {
    if !may_cross(tx, caller, &other)? {
        refuse!(
            AgentDenied,
            "{} may not reach agent {}; that needs tools.agentToAgent.enabled, with both in \
             tools.agentToAgent.allow if that is set",
            caller.key.agent(),
            other.key.agent()
        );
    }
    Ok(other)
}

/// Looks among the caller's own children first.
fn find_label(tx: &mut Transaction, caller: &Actor, label: &str) -> Result<Option<Session>> {
    let query = SessionQuery { label: Some(fold(label)), limit: CANDIDATES, ..Default::default() };
    let mut found = match rights::visibility(tx.policy, caller) {
        Visibility::Own => Vec::new(),
        _ => tx.sessions(&SessionQuery { parent: Some(caller.key.clone()), ..query.clone() })?,
    };
    found.retain(|child| child.is_guests() || !caller.requester.is_guest());
    if found.iter().any(|child| !child.is_forgotten_by(caller)) {
        found.retain(|child| !child.is_forgotten_by(caller));
    }
    if found.is_empty() {
        found = sessions(tx, caller, &query)?;
    }
    if found.len() > 1 {
        let keys: Vec<_> = found.iter().map(|session| format!("{} ({})", session.key, session.status())).collect();
        refuse!(Invalid, "{label:?} names several sessions; use one of these keys, newest first: {}", keys.join(", "));
    }
    Ok(found.pop())
}

fn unknown(tx: &mut Transaction, caller: &Actor, name: &str) -> Result<Refusal> {
    let mut known = sessions(tx, caller, &SessionQuery { limit: 10 * CANDIDATES, ..Default::default() })?;
    known.retain(|session| session.key != caller.key);
    known.sort_by_key(|session| session.label.is_none());
    let known: Vec<_> = known.iter().take(CANDIDATES).map(Session::name).collect();
    let advice = match known[..] {
        [] if rights::visibility(tx.policy, caller) == Visibility::Own => "you can reach no other".to_owned(),
        [] => "there are no others yet, so name an agentId or spawn a child".to_owned(),
        _ => format!("you can reach: {}", known.join(", ")),
    };
    let name = excerpt(name, 100);
    Ok(Reason::NoSession.refusal(format!(
        "the session {name:?} does not exist, is archived, or is hidden by tools.sessions.visibility; {advice}"
    )))
}

/// The session that the arguments name, or else the caller's own.
pub(super) fn named_or_own(tx: &mut Transaction, caller: &Actor, arguments: &Arguments) -> Result<Session> {
    match ["sessionKey", "label", "agentId"].iter().find_map(|name| arguments.text(name)) {
        Some(name) if name.trim() != "current" => by_name(tx, caller, &name),
        _ => Ok(caller.session.clone()),
    }
}

/// A run that the caller started, or whose session it reaches.
pub(super) fn readable_run(tx: &mut Transaction, caller: &Actor, id: Option<RunId>) -> Result<Run> {
    if let Some(run) = id.map(|id| tx.find_run(id)).transpose()?.flatten().cloned() {
        let session = tx.session(&run.session)?.clone();
        let started_here = run.parent.as_ref().is_some_and(|parent| parent.session == caller.key);
        let is_open = run.source.requester.is_guest() || !caller.requester.is_guest();
        if (started_here && is_open) || reaches(tx, caller, &session)? {
            return Ok(run);
        }
    }
    refuse!(NoRun, "no such run is open to you; the subagents tool lists your children and their runs");
}
