//! `subagents`: list, kill and steer.

use baton_domain::{Arguments, RunId, SessionKind, policy::Visibility, text::excerpt};
use serde_json::{Value, json};

use crate::{
    Result, RunKind, Session, SessionQuery, Transaction,
    error::refuse,
    lifecycle::{Actor, Cause},
};

/// How much of a session's work a caller may steer and stop.
enum Share {
    /// All of it, because the session lies below the caller.
    Whole,
    /// Only what the caller sent to it, because others may be using it too.
    Sends(Vec<RunId>),
}

impl Transaction<'_> {
    /// The children that a session spawned, oldest first: all that are at work, and the latest that are not archived.
    pub(crate) fn subagents_of(&mut self, parent: &Session) -> Result<Vec<Session>> {
        let kind = Some(SessionKind::Subagent);
        let query = SessionQuery { parent: Some(parent.key.clone()), kind, limit: 100, ..Default::default() };
        let mut children = self.sessions(&query)?;
        for started in parent.started.iter().filter(|started| started.spawned) {
            let key = self.run(started.run)?.session.clone();
            if !children.iter().any(|child| child.key == key) {
                children.push(self.session(&key)?.clone());
            }
        }
        children.sort_by_key(|child| (child.created, child.latest));
        Ok(children)
    }

    /// The live runs that a session's sends and bridges started in other sessions.
    fn open_sends(&mut self, parent: &Session) -> Result<Vec<RunId>> {
        let mut sends = Vec::new();
        for started in parent.started.iter().filter(|started| !started.spawned) {
            let run = self.run(started.run)?;
            if run.kind == RunKind::Send && run.caller.as_ref().is_some_and(|caller| caller.session == parent.key) {
                sends.push(run.id);
            }
        }
        Ok(sends)
    }

    /// The current or latest run of each child and of each session that is kept for `parent`, and its open sends.
    pub(crate) fn delegated_runs(&mut self, parent: &Session) -> Result<Vec<RunId>> {
        let kind = Some(SessionKind::Other);
        let query = SessionQuery { parent: Some(parent.key.clone()), kind, limit: 100, ..Default::default() };
        let kept = self.sessions(&query)?.into_iter().filter(|kept| kept.length > kept.reset_at);
        let sessions = self.subagents_of(parent)?.into_iter().chain(kept);
        let mut runs: Vec<_> = sessions.filter_map(|child| child.live.first().copied().or(child.latest)).collect();
        for send in self.open_sends(parent)? {
            if !runs.contains(&send) {
                runs.push(send);
            }
        }
        Ok(runs)
    }

    pub(super) fn list_subagents(&mut self, caller: &Actor) -> Result<Value> {
        let mut rows = Vec::new();
        for id in self.delegated_runs(caller)? {
            let Some(key) = self.find_run(id)?.map(|run| run.session.clone()) else { continue };
            let session = self.session(&key)?.clone();
            if !session.is_forgotten_by(caller) && self.reaches(caller, &session)? {
                rows.push(self.run_json(id)?);
            }
        }
        Ok(json!({"status": "ok", "subagents": rows}))
    }

    pub(crate) fn control_subagents(&mut self, caller: &Actor, arguments: &Arguments) -> Result<Value> {
        match arguments.word("action").unwrap_or_default().as_str() {
            "kill" | "stop" | "cancel" => self.kill(caller, &arguments.required("target")?),
            "steer" => {
                let message = arguments.required("message")?;
                let (child, share) = self.delegate(caller, &arguments.required("target")?)?;
                let run = match share {
                    Share::Whole => child.turn.or(child.live.first().copied()),
                    Share::Sends(runs) => runs.first().copied(),
                };
                let Some(run) = run else {
                    refuse!(Conflict, "{} is not at work; give it more with sessions_send", child.name());
                };
                self.check_may_steer(&caller.requester, run)?;
                self.add_steer(run, Some(caller.key.clone()), message)?;
                Ok(json!({"status": "accepted", "runId": run, "sessionKey": child.key}))
            }
            other => refuse!(Invalid, "{:?} is not an action; use list, kill or steer", excerpt(other, 40)),
        }
    }

    fn kill(&mut self, caller: &Actor, target: &str) -> Result<Value> {
        let is_all = matches!(target.trim(), "all" | "*") && self.policy.visibility != Visibility::Own;
        let mut targets = Vec::new();
        if is_all {
            targets.extend(self.subagents_of(caller)?.into_iter().map(|child| (child, Share::Whole)));
            for send in self.open_sends(caller)? {
                let key = self.run(send)?.session.clone();
                targets.push((self.session(&key)?.clone(), Share::Sends(vec![send])));
            }
        } else {
            targets.push(self.delegate(caller, target)?);
        }
        let mut killed = Vec::new();
        for (session, share) in &targets {
            let stopped = match share {
                Share::Whole => self.stop_session_for(&caller.requester, &session.key, Cause::Killed)?,
                Share::Sends(runs) => self.stop_runs_for(&caller.requester, runs, Cause::Killed)?,
            };
            if stopped > 0 && !killed.contains(&session.name()) {
                killed.push(session.name());
            }
        }
        Ok(json!({"status": "ok", "killed": killed}))
    }

    /// The session that a label, key, agent's id or run id names, if it works for the caller.
    fn delegate(&mut self, caller: &Actor, target: &str) -> Result<(Session, Share)> {
        let name = match target.parse::<RunId>() {
            Ok(id) => self.readable_run(caller, Some(id))?.session.to_string(),
            Err(_) => target.to_owned(),
        };
        let session = self.by_name(caller, &name)?;
        if self.is_below(&session, caller)? {
            return Ok((session, Share::Whole));
        }
        let mut sends = self.open_sends(caller)?;
        sends.retain(|send| session.live.contains(send));
        if sends.is_empty() {
            refuse!(Forbidden, "{} is not your subagent; action \"list\" shows those that are", session.name());
        }
        Ok((session, Share::Sends(sends)))
    }
}
