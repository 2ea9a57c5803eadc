//! Why a run cannot go on.

use baton_domain::{RunId, policy::Requester};

use crate::{
    Error, Lifetime, Opening, Result, Run, RunKind, Transaction,
    error::refuse,
    run::{
        cycles::{self, Event},
        rights, start,
    },
};

/// Refuses to let `by` resume a run that is at work, needs no more, or is not theirs.
pub(crate) fn check_target(tx: &mut Transaction, by: &Requester, run: &Run, from_start: bool) -> Result<()> {
    let id = run.id;
    let is_a_peers =
        by.is_guest() && by.sender.as_ref().map(|it| &it.id) != run.source.requester.sender.as_ref().map(|it| &it.id);
    if is_a_peers || !rights::has_rights_of(tx, by, id)? {
        refuse!(NotPermitted, "run {id} was for someone else, so only they or an owner can resume it");
    }
    if run.ending().is_none() {
        refuse!(StillAtWork, "run {id} has not ended; wait for it, steer it, or cancel it first");
    }
    if let Some(next) = run.resumed_by {
        refuse!(NotResumable, "run {id} was resumed already, as run {next}; look at that one");
    }
    let has_failed_steps = run.flow().is_some_and(|flow| flow.steps.iter().any(|step| step.has_failed()))
        || run.map().is_some_and(|map| !map.has_enough());
    if !run.has_stopped_short() && !has_failed_steps && !from_start {
        refuse!(NotResumable, "run {id} ended well; to have it done again, resume it from the start (fromStart)");
    }
    check(tx, run)
}

/// Refuses a run whose session no longer holds its work.
pub(super) fn check(tx: &mut Transaction, run: &Run) -> Result<()> {
    let id = run.id;
    if run.ending().is_none() || run.map().is_some() && run.awaits_children() {
        refuse!(StillAtWork, "run {id} is still at its `finally` steps; try again when they have run");
    }
    if matches!(run.kind(), RunKind::Command | RunKind::Process) {
        refuse!(NotResumable, "run {id} was only a command; give it again");
    }
    let mut session = tx.session(&run.session)?.clone();
    let was_reset = match run.agent().and_then(|agent| agent.opening.as_ref()) {
        Some(Opening::At(seq)) => *seq < session.reset_at,
        _ => session.reset_time.is_some_and(|reset| run.timeline.created <= reset),
    };
    if was_reset {
        refuse!(NotResumable, "the conversation of run {id} has been started afresh since; ask anew");
    }
    // Every spawn leaves a layer of tool rights. An archived session without one has lost its restrictions to damage.
    if session.lifetime == Lifetime::Archived && !session.tools.0.is_empty() {
        session.lifetime = Lifetime::Open;
    }
    start::check_addressable(tx, &session)
}

/// Whether a run can go on as a child that `parent` waits for.
pub(in crate::work) fn allow_under(tx: &mut Transaction, run: &Run, parent: RunId) -> Result<bool> {
    match check(tx, run).and_then(|()| check_under(tx, run, parent)) {
        Err(Error::Refused(_)) => Ok(false),
        verdict => verdict.map(|()| true),
    }
}

pub(super) fn check_under(tx: &mut Transaction, run: &Run, parent: RunId) -> Result<()> {
    start::check_nesting(tx, parent)?;
    if run.is_composite() { Ok(()) } else { cycles::check(tx, Event::RunEnds(parent), &run.session) }
}
