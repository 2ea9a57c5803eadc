//! Going on with a run that has ended.
//!
//! An ended run never changes. Its successor is a new run in the same session, whose model reads the same transcript,
//! so nothing that was committed is done or paid for again. The two name each other, which makes a chain of attempts.

mod flow;
pub(crate) mod obstacles;
mod successor;

use baton_domain::{EntryBody, ModelRef, Origin, RunId, SessionKey, text::excerpt};
use serde_json::json;

use crate::{
    Cause, Delivery, Join, Mailbox, OnEnd, Opening, Result, Run, RunKind, Transaction, Work,
    error::refuse,
    run::{concurrency, corrections, inbox, results},
};

/// How a run is to go on.
#[derive(Debug, Clone, Default)]
pub(crate) struct Resume {
    pub model: Option<ModelRef>,
    /// Further words for its model, and the session that wrote them if no person did.
    pub message: Option<(Option<SessionKey>, String)>,
    /// It does its task again, and does not see the earlier attempts.
    pub from_start: bool,
}

/// Whom a successor reports to.
pub(crate) enum Place {
    /// It is a request of its own, whose replies go here.
    Top(Origin),
    Under(RunId, Join),
}

/// Resumes a run for a person or an API caller. The runs above it go on too, so that its result reaches `origin`.
pub(crate) fn with_ancestors(tx: &mut Transaction, old: &Run, origin: &Origin, how: &Resume) -> Result<RunId> {
    let place = place_of(tx, old, origin)?;
    with_descendants(tx, old, place, how)
}

fn place_of(tx: &mut Transaction, old: &Run, origin: &Origin) -> Result<Place> {
    let Some(link) = &old.parent else { return Ok(Place::Top(origin.clone())) };
    let parent = latest_attempt(tx, link.run)?;
    let on_end = match (&parent.work, link.delivery) {
        (Work::Flow(_) | Work::Map(_), _) => OnEnd::Step,
        (_, Delivery::Post) if parent.parent.is_none() => OnEnd::Post,
        // A call that follows its work takes no turn any more, so nothing could wake it.
        (Work::ApiCall(call), delivery) if delivery == Delivery::Note || call.follows && !parent.is_closed() => {
            OnEnd::Note
        }
        _ => OnEnd::Wake(0),
    };
    if !parent.is_closed() {
        // A flow that was at work before this transaction has made its moves on the old result.
        if parent.flow().is_some() && parent.revision > 0 {
            refuse!(StillAtWork, "run {} is a step of run {}, which is still at work; wait for it", old.id, parent.id);
        }
        return Ok(Place::Under(parent.id, Join::new(on_end)));
    }
    obstacles::check(tx, &parent)?;
    let place = place_of(tx, &parent, origin)?;
    let id = successor::start(tx, &parent, place, &Resume::default())?;
    if parent.api_call().is_none() && !parent.is_composite() && on_end != OnEnd::Post {
        let text = format!("Some work for the request {} is done again. Answer anew from its result.", name(&parent));
        inbox::note(tx, &parent.session, id, EntryBody::Notice { text })?;
    }
    Ok(Place::Under(id, Join::new(on_end)))
}

/// Resumes a run, and all below it that stopped short. What ended well is kept.
pub(crate) fn with_descendants(tx: &mut Transaction, old: &Run, place: Place, how: &Resume) -> Result<RunId> {
    let id = successor::start(tx, old, place, how)?;
    if old.flow().is_some() {
        flow::go_on(tx, id, how)?;
        return Ok(id);
    }
    if old.map().is_some() {
        return super::map::go_on(tx, id, how).map(|()| id);
    }
    if how.from_start {
        start_over(tx, old, id)?;
    } else {
        for child in unfinished_children(tx, old)? {
            let on_end = match child.parent.as_ref().map(|link| link.delivery) {
                Some(Delivery::Post) => OnEnd::Post,
                Some(Delivery::Note) => OnEnd::Note,
                Some(Delivery::Wake) | None => OnEnd::Wake(0),
            };
            if obstacles::allow_under(tx, &child, id)? {
                with_descendants(tx, &child, Place::Under(id, Join::new(on_end)), &Resume::default())?;
            }
        }
        go_on(tx, old, id, how)?;
    }
    if let Some((from, text)) = how.message.clone() {
        corrections::add(tx, id, from, text)?;
    }
    Ok(id)
}

/// Has a successor take up the transcript where it ends. One whose children go on asks no model until they have ended.
fn go_on(tx: &mut Transaction, old: &Run, id: RunId, how: &Resume) -> Result<()> {
    if let Some(Opening::Unread(_)) = old.agent().and_then(|agent| agent.opening.as_ref()) {
        let message = opening(tx, old, id)?;
        return enqueue(tx, id, message);
    }
    let will_be_woken = tx.run(id)?.will_be_woken();
    let delegated = if will_be_woken { " The work that you had handed on goes on too, and wakes you." } else { "" };
    let text = format!("Go on now with the request {}. Do not repeat what is done.{delegated}", name(old));
    if will_be_woken && how.message.is_none() {
        return inbox::note(tx, &old.session, id, EntryBody::Notice { text });
    }
    let message = tx.push_pending(None, id, EntryBody::Notice { text });
    enqueue(tx, id, message)
}

fn start_over(tx: &mut Transaction, old: &Run, id: RunId) -> Result<()> {
    let message = opening(tx, old, id)?;
    if let Some(&Opening::At(from)) = old.agent().and_then(|agent| agent.opening.as_ref()) {
        let runs = results::attempts(tx, old.id)?;
        let session = tx.session_mut(&old.session)?;
        if let Some(outsider) = &mut session.outsider {
            outsider.session = None;
        }
        // A summary of the attempt cannot be taken apart. A child's session holds nothing that its task needs.
        if session.context_start > from && session.is_spawned() && session.turn.is_none() {
            session.context_start = session.length;
        }
        inbox::note(tx, &old.session, id, EntryBody::Retraction { runs, from })?;
    }
    enqueue(tx, id, message)
}

/// The message that a run began with, in a new mailbox for its successor.
fn opening(tx: &mut Transaction, old: &Run, id: RunId) -> Result<Mailbox> {
    let mut bodies: Vec<EntryBody> = match old.agent().and_then(|agent| agent.opening.as_ref()) {
        Some(Opening::At(seq)) => tx.entry(&old.session, *seq)?.map(|entry| entry.body).into_iter().collect(),
        Some(Opening::Unread(json)) => serde_json::from_str(&tx.text(json)?).unwrap_or_default(),
        None => Vec::new(),
    };
    let Some(body) = bodies.pop() else {
        refuse!(NotResumable, "the task of run {} is no longer stored; give it anew", old.id)
    };
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.opening = None;
    }
    Ok(tx.new_mailbox(id, bodies, body))
}

fn enqueue(tx: &mut Transaction, id: RunId, message: Mailbox) -> Result<()> {
    let run = tx.run(id)?;
    let key = run.session.clone();
    match (run.kind(), run.parent.is_some()) {
        (RunKind::Spawn, true) if tx.session(&key)?.live == [id] => concurrency::enqueue(tx, id, message),
        _ => inbox::enqueue(tx, id, message).and_then(|()| concurrency::lend_place(tx, id)),
    }
}

fn name(run: &Run) -> serde_json::Value {
    json!(excerpt(&run.request, 80))
}

/// The newest attempt at a run's work.
pub(crate) fn latest_attempt(tx: &mut Transaction, mut id: RunId) -> Result<Run> {
    loop {
        let Some(run) = tx.find_run(id)? else {
            refuse!(NotResumable, "the request that this work was for has expired or was deleted; ask anew");
        };
        match run.resumed_by {
            Some(next) => id = next,
            None => return Ok(run.clone()),
        }
    }
}

/// The children of any attempt at a run that stopped short, unless their parent has since made other plans for them.
pub(crate) fn unfinished_children(tx: &mut Transaction, run: &Run) -> Result<Vec<Run>> {
    let mut children = Vec::new();
    for attempt in results::attempts(tx, run.id)? {
        children.extend(tx.children(attempt)?);
    }
    children.sort();
    let mut unfinished: Vec<Run> = Vec::new();
    for id in children {
        let child = tx.run(id)?;
        unfinished.retain(|earlier| !replaces(child, earlier));
        let is_dismissed = child.failure().is_some_and(|failure| failure.cause == Cause::Dismissed);
        if child.has_stopped_short() && !is_dismissed && child.process().is_none() && child.resumed_by.is_none() {
            if child.ending().is_none() {
                refuse!(StillAtWork, "run {id} is still at its `finally` steps; try again when they have run");
            }
            unfinished.push(child.clone());
        }
    }
    Ok(unfinished)
}

/// Whether a parent started `later` in the place of `earlier`, once it had heard of that one's end.
fn replaces(later: &Run, earlier: &Run) -> bool {
    let is_same_work = match later.is_composite() || earlier.is_composite() {
        true => later.label == earlier.label && later.request == earlier.request,
        false => {
            later.session == earlier.session
                || later.request == earlier.request
                || later.label.is_some() && later.label == earlier.label
        }
    };
    is_same_work && later.resumes.is_none() && earlier.ended_at().is_some_and(|end| end < later.timeline.created)
}
