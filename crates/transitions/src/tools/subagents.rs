//! `subagents`: list, kill, steer and resume.

use baton_domain::{Arguments, RunId, SessionKey, policy::Visibility, text::excerpt};
use serde_json::{Value, json};

use super::{Acted, Call, Handler, describe, reach, sessions_spawn};
use crate::{
    Join, OnEnd, Result, RunKind, Session, Started, Transaction,
    error::refuse,
    run::{
        actor::Actor,
        cancel::{self, Stop},
        corrections, rights, tree,
    },
    work::resume::{self, Place, Resume, obstacles},
};

pub(super) const HANDLER: Handler = Handler::Act(act);

pub(crate) enum Action {
    List,
    Kill { target: String },
    Steer { target: String, message: String },
    Resume { target: String },
}

/// How much of a session's work a caller may steer and stop.
enum Share {
    /// All of it, because the session lies below the caller.
    Whole,
    /// Only what the caller sent to it, because others may be using it too.
    Sends(Vec<RunId>),
}

impl Action {
    pub fn parse(arguments: &Arguments) -> Result<Self> {
        Ok(match arguments.word("action").as_deref() {
            None | Some("list") => Self::List,
            Some("kill" | "stop" | "cancel") => Self::Kill { target: arguments.required("target")? },
            Some("steer") => {
                Self::Steer { message: arguments.required("message")?, target: arguments.required("target")? }
            }
            Some("resume" | "continue") => Self::Resume { target: arguments.required("target")? },
            Some(other) => {
                refuse!(Invalid, "{:?} is not an action; use list, kill, steer or resume", excerpt(other, 40))
            }
        })
    }
}

fn act(tx: &mut Transaction, call: &Call, arguments: &Arguments) -> Result<Acted> {
    Ok(Acted::Done(match Action::parse(arguments)? {
        Action::List => list(tx, call.caller)?,
        Action::Resume { target } => return resume(tx, call, &target, arguments),
        Action::Kill { target } => json!({"status": "ok", "killed": kill(tx, call.caller, &target)?}),
        Action::Steer { target, message } => {
            let (run, session) = steer(tx, call.caller, &target, message)?;
            json!({"status": "accepted", "runId": run, "sessionKey": session})
        }
    }))
}

pub(crate) fn list(tx: &mut Transaction, caller: &Actor) -> Result<Value> {
    let mut rows = Vec::new();
    for id in tree::delegated_runs(tx, caller)? {
        let Some(key) = tx.find_run(id)?.map(|run| run.session.clone()) else { continue };
        let session = tx.session(&key)?.clone();
        if !session.is_forgotten_by(caller) && reach::reaches(tx, caller, &session)? {
            rows.push(describe::run(tx, id)?);
        }
    }
    Ok(json!({"status": "ok", "subagents": rows}))
}

/// Returns the run that gets the correction, and its session.
pub(crate) fn steer(
    tx: &mut Transaction,
    caller: &Actor,
    target: &str,
    message: String,
) -> Result<(RunId, SessionKey)> {
    let (child, share) = find_delegate(tx, caller, target)?;
    let run = match share {
        Share::Whole => child.turn.or(child.live.first().copied()),
        Share::Sends(runs) => runs.first().copied(),
    };
    let Some(run) = run else {
        refuse!(NotAtWork, "{} is not at work; give it more with sessions_send", child.name());
    };
    rights::check_may_steer(tx, &caller.requester, run)?;
    corrections::add(tx, run, Some(caller.key.clone()), message)?;
    Ok((run, child.key))
}

/// The run goes on as a child of the calling one, and so draws on that one's allowance.
fn resume(tx: &mut Transaction, call: &Call, target: &str, arguments: &Arguments) -> Result<Acted> {
    let caller = call.caller;
    let id = match target.parse() {
        Ok(id) => Some(id),
        Err(_) => reach::by_name(tx, caller, target)?.latest,
    };
    let named = reach::readable_run(tx, caller, id)?.id;
    let old = resume::latest_attempt(tx, named)?;
    let session = tx.session(&old.session)?.clone();
    let was_started_here = old.parent.as_ref().is_some_and(|parent| parent.session == caller.key);
    let is_own_turn = old.session == caller.key && !old.is_composite();
    if is_own_turn || !(was_started_here || old.parent.is_some() && reach::is_below(tx, &session, caller)?) {
        refuse!(NotPermitted, "run {} did not work for you; action \"list\" shows those that did", old.id);
    }
    if old.parent.as_ref().is_some_and(|parent| parent.item.is_some()) {
        refuse!(NotResumable, "run {} is an item of a map; resume the map, which redoes what failed", old.id);
    }
    if old.kind() == RunKind::Spawn {
        sessions_spawn::check_room(tx, call, tx.agent(caller.key.agent())?)?;
    }
    let how = Resume {
        model: arguments.text("model").map(|name| tx.policy.models.resolve(&name)).transpose()?,
        message: arguments.text("message").map(|text| (Some(caller.key.clone()), text)),
        from_start: arguments.flag("fromStart"),
    };
    obstacles::check_target(tx, &caller.requester, &old, how.from_start)?;
    let place = Place::Under(call.run, Join::new(call.turn.map_or(OnEnd::Note, OnEnd::Wake)));
    let run = tx.all_or_nothing(|tx| resume::with_descendants(tx, &old, place, &how))?;
    let result = json!({"status": "accepted", "runId": run, "sessionKey": old.session, "note": "No result yet."});
    Ok(Acted::Accepted(Started { run, session: Some(old.session) }, result))
}

/// Returns the names of the sessions in which something was stopped.
pub(crate) fn kill(tx: &mut Transaction, caller: &Actor, target: &str) -> Result<Vec<String>> {
    let mut targets = Vec::new();
    if matches!(target.trim(), "all" | "*") && tx.policy.visibility != Visibility::Own {
        targets.extend(tree::subagents(tx, caller)?.into_iter().map(|child| (child, Share::Whole)));
        for send in tree::open_sends(tx, caller)?.into_iter().chain(tree::open_maps(tx, caller)?) {
            let key = tx.run(send)?.session.clone();
            targets.push((tx.session(&key)?.clone(), Share::Sends(vec![send])));
        }
    } else if let Some(map) = tree::open_maps(tx, caller)?.into_iter().find(|map| target.parse() == Ok(*map)) {
        targets.push((caller.session.clone(), Share::Sends(vec![map])));
    } else {
        targets.push(find_delegate(tx, caller, target)?);
    }
    let mut killed = Vec::new();
    // A map goes before its children, or it would start others in their places.
    targets.sort_by_key(|(session, _)| session.key != caller.key);
    for (session, share) in targets {
        let runs = match share {
            Share::Whole => tree::work_of(tx, &session.key)?,
            Share::Sends(runs) => runs,
        };
        let name = session.name().to_owned();
        if cancel::on_behalf_of(tx, &caller.requester, &runs, Stop::Killed)? > 0 && !killed.contains(&name) {
            killed.push(name);
        }
    }
    Ok(killed)
}

/// The session that a label, key, agent's id or run id names, if it works for the caller.
fn find_delegate(tx: &mut Transaction, caller: &Actor, target: &str) -> Result<(Session, Share)> {
    let name = match target.parse::<RunId>() {
        Ok(id) => reach::readable_run(tx, caller, Some(id))?.session.to_string(),
        Err(_) => target.to_owned(),
    };
    let session = reach::by_name(tx, caller, &name)?;
    if reach::is_below(tx, &session, caller)? {
        return Ok((session, Share::Whole));
    }
    let mut sends = tree::open_sends(tx, caller)?;
    sends.retain(|send| session.live.contains(send));
    if sends.is_empty() {
        refuse!(NotPermitted, "{} is not your subagent; action \"list\" shows those that are", session.name());
    }
    Ok((session, Share::Sends(sends)))
}
