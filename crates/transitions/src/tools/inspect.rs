//! The session tools that describe sessions, runs and agents.

use std::time::Duration;

use baton_domain::{Arguments, RunId, SessionKind, Usage, text::fold};
use serde_json::{Value, json};

use super::spawn::default_models;
use crate::{Result, Run, Session, SessionQuery, Transaction, error::refuse, lifecycle::Actor, model_chain};

/// A tool's `limit` and `offset`.
pub(super) fn page(arguments: &Arguments, default: usize) -> (usize, usize) {
    let limit = arguments.count("limit").filter(|limit| *limit > 0).unwrap_or(default);
    (limit.min(200), arguments.count("offset").unwrap_or(0).min(10_000))
}

impl Transaction<'_> {
    pub(super) fn list_sessions(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Value> {
        let (limit, offset) = page(arguments, 50);
        let minutes = arguments.count("activeMinutes").filter(|minutes| *minutes > 0);
        let query = SessionQuery {
            agent: arguments.text("agentId").map(|name| self.named_agent(&name)).transpose()?,
            label: arguments.text("label").map(|label| fold(&label)),
            since: minutes.map(|minutes| self.now.before(Duration::from_secs((minutes as u64).saturating_mul(60)))),
            limit: offset + limit + 1,
            ..Default::default()
        };
        let named = arguments
            .list("kinds")
            .unwrap_or_default()
            .into_iter()
            .filter_map(|kind| serde_json::from_value(json!(fold(&kind))).ok());
        let mut kinds: Vec<Option<SessionKind>> = named.map(Some).take(8).collect();
        if kinds.is_empty() {
            kinds.push(None);
        }
        let mut found = Vec::new();
        for kind in kinds {
            found.extend(self.reachable(caller, &SessionQuery { kind, ..query.clone() })?);
        }
        let found = query.apply(found);
        let rows: Vec<_> =
            found.iter().skip(offset).take(limit).map(|session| self.session_row_json(session)).collect();
        Ok(json!({"status": "ok", "sessions": rows, "hasMore": found.len() > offset + limit}))
    }

    fn session_row_json(&self, session: &Session) -> Value {
        json!({
            "key": session.key,
            "kind": session.key.kind(),
            "label": session.label,
            "agentId": session.key.agent(),
            "status": session.status(),
            "model": model_chain(self.policy, session).first().map(ToString::to_string),
            "updatedAt": session.updated,
        })
    }

    /// The session that `sessionKey` names, or else the caller's own.
    pub(super) fn subject(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Session> {
        match ["sessionKey", "label", "agentId"].iter().find_map(|name| arguments.text(name)) {
            Some(name) if name.trim() != "current" => self.by_name(caller, &name),
            _ => Ok(caller.session.clone()),
        }
    }

    pub(super) fn session_status(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Value> {
        let session = self.subject(caller, arguments)?;
        let mut result = self.session_row_json(&session);
        result["state"] = std::mem::replace(&mut result["status"], json!("ok"));
        result["usage"] = usage_json(session.total_usage());
        result["runs"] = session.live.iter().map(|id| self.run_json(*id)).collect::<Result<_>>()?;
        let mut children = Vec::new();
        for child in self.subagents_of(&session)? {
            if !child.is_forgotten_by(&session) && self.reaches(caller, &child)? {
                children.push(json!({"key": child.key, "label": child.label, "status": child.status()}));
            }
        }
        result["children"] = json!(children);
        Ok(result)
    }

    pub(super) fn spawn_status(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Value> {
        let id = match ["runId", "childSessionKey", "sessionKey", "label"].iter().find_map(|name| arguments.text(name))
        {
            Some(name) => match name.parse() {
                Ok(id) => Some(id),
                Err(_) => self.by_name(caller, &name)?.latest,
            },
            None => refuse!(Invalid, "give the runId or the childSessionKey that the spawn returned"),
        };
        let run = self.readable_run(caller, id)?;
        let mut result = self.run_json(run.id)?;
        if run.ending().is_some() {
            result["result"] = json!(run.result());
            result["error"] = json!(run.error);
            let steps = run.finally_reports.iter();
            result["finally"] =
                steps.map(|s| json!({"command": s.command, "exitCode": s.exit_code, "output": s.output})).collect();
        }
        Ok(result)
    }

    /// A run that the caller started, or whose session it reaches.
    pub(super) fn readable_run(&mut self, caller: &Actor, id: Option<RunId>) -> Result<Run> {
        if let Some(run) = id.map(|id| self.find_run(id)).transpose()?.flatten().cloned() {
            let session = self.session(&run.session)?.clone();
            let started_here = run.caller.as_ref().is_some_and(|by| by.session == caller.key);
            let is_open = run.requester().is_guest() || !caller.requester.is_guest();
            if (started_here && is_open) || self.reaches(caller, &session)? {
                return Ok(run);
            }
        }
        refuse!(NotFound, "no such run is open to you; the subagents tool lists your children and their runs");
    }

    pub(super) fn run_json(&mut self, id: RunId) -> Result<Value> {
        let now = self.now;
        let Some(run) = self.find_run(id)? else { return Ok(json!({"status": "ok", "runId": id})) };
        Ok(json!({
            "status": run.status(),
            "runId": id,
            "sessionKey": run.session,
            "label": run.label,
            "progress": run.progress(now),
            "model": run.model.as_ref().map(ToString::to_string),
            "seconds": run.age(now).as_secs(),
            "usage": usage_json(run.total_usage),
        }))
    }

    pub(super) fn list_agents(&self, caller: &Actor) -> Result<Value> {
        let own = self.agent(caller.key.agent())?;
        let allowed =
            self.policy.agents.iter().filter(|a| a.id == own.id || own.subagents.allow_agents.contains(&a.id));
        let agents = allowed.map(|agent| {
            let model = default_models(own, agent).into_iter().next().unwrap_or_else(|| agent.model.primary.clone());
            json!({"id": agent.id, "model": model.to_string()})
        });
        Ok(json!({"status": "ok", "agents": agents.collect::<Vec<_>>()}))
    }
}

fn usage_json(usage: Usage) -> Value {
    let mut json = json!({"modelCalls": usage.model_calls, "tokens": usage.tokens(), "usd": usage.usd});
    if usage.unpriced_calls > 0 {
        json["unpricedCalls"] = json!(usage.unpriced_calls);
        json["cost"] = json!(usage.cost());
    }
    json
}
