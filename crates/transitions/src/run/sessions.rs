//! Resetting, archiving and deleting sessions.

use baton_domain::{SessionKey, Timestamp};

use super::{
    cancel::{self, Stop},
    client_copy, inbox, sites, tree,
};
use crate::{Lifetime, OnEnd, Result, Transaction};

/// Cancels a session's work and gives its model a clean slate. The transcript stays stored.
pub(crate) fn reset(tx: &mut Transaction, key: &SessionKey, stop: Stop) -> Result<()> {
    cancel::session(tx, key, stop)?;
    // What was said to the sessions kept for this one is part of the same conversation.
    let kept = tree::child_sessions(tx, key, false)?.into_iter().filter(|child| !child.is_spawned() && child.is_idle());
    for key in kept.map(|child| child.key).chain([key.clone()]) {
        // The notes about what was cancelled belong before the clean slate.
        inbox::deliver_notes(tx, &key)?;
        let now = tx.now;
        let Some(session) = tx.find_session_mut(&key)? else { continue };
        session.context_start = session.length;
        session.reset_at = session.length;
        session.reset_time = Some(now);
        session.unfinished = None;
        forget_children(tx, &key)?;
    }
    Ok(())
}

/// Keeps the cancelled runs that are still at their `finally` steps out of the fresh conversation.
fn forget_children(tx: &mut Transaction, key: &SessionKey) -> Result<()> {
    for id in tree::started_by(tx, key)? {
        if let Some(parent) = tx.run(id)?.parent.clone()
            && let Some(join) = tx.find_run_mut(parent.run)?.and_then(|above| above.join_mut(parent.join))
            && join.on_end == OnEnd::Note
        {
            join.on_end = OnEnd::Stream;
        }
    }
    Ok(())
}

/// Cancels the work of a session and its descendants. Each is removed once its last run has ended.
pub(crate) fn delete(tx: &mut Transaction, key: &SessionKey) -> Result<()> {
    let mut doomed = vec![key.clone()];
    while let Some(key) = doomed.pop() {
        cancel::session(tx, &key, Stop::Cleared)?;
        tx.session_mut(&key)?.lifetime = Lifetime::Deleted;
        tx.wake_session(&key);
        doomed.extend(tree::child_sessions(tx, &key, true)?.into_iter().map(|child| child.key));
    }
    Ok(())
}

/// Deletes a session that has not changed since `cutoff`, unless a child of it has.
pub(crate) fn expire(tx: &mut Transaction, key: &SessionKey, cutoff: Timestamp) -> Result<()> {
    if !tx.find_session(key)?.is_some_and(|session| session.updated < cutoff && !session.is_pinned()) {
        return Ok(());
    }
    if tree::child_sessions(tx, key, true)?.iter().any(|child| child.updated >= cutoff || !child.is_idle()) {
        // This counts as a change, so that the session is looked at again a period later.
        return tx.session_mut(key).map(drop);
    }
    delete(tx, key)
}

/// Removes or archives a session if its time has come.
pub(crate) fn retire_if_due(tx: &mut Transaction, key: &SessionKey) -> Result<()> {
    let now = tx.now;
    let Some(session) = tx.find_session(key)? else { return Ok(()) };
    if session.lifetime == Lifetime::Deleted && session.is_idle() {
        if !sites::tidy(tx, key)? {
            client_copy::set(tx, key, None)?;
            tx.changes.deleted.insert(key.clone());
        }
    } else if session.due().is_some_and(|due| due <= now) {
        tx.session_mut(key)?.lifetime = Lifetime::Archived;
        sites::tidy(tx, key)?;
    }
    Ok(())
}
