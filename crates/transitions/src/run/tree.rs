//! Finding the work that belongs to a session.

use baton_domain::{RunId, SessionKey, SessionKind, policy::Visibility};

use crate::{Result, RunKind, Session, SessionQuery, Transaction};

/// The most idle children of one kind that are listed.
const LISTED: usize = 100;

/// The most names that a model is told. The newest are kept.
const MOST_NAMES: usize = 24;

/// The live runs that a session's runs started, and the work that has outlived any of those.
pub(crate) fn started_by(tx: &mut Transaction, key: &SessionKey) -> Result<Vec<RunId>> {
    let mut live = Vec::new();
    let mut busy = tx.busy_children_of_session(key)?;
    while let Some(id) = busy.pop() {
        match tx.run(id)?.ending() {
            None => live.push(id),
            Some(_) => busy.extend(tx.busy_children(id)?),
        }
    }
    live.sort();
    live.dedup();
    Ok(live)
}

/// A session's live runs and those that they started. Parents come first, so that stopping them in this order wakes
/// none with the end of its children.
pub(crate) fn work_of(tx: &mut Transaction, key: &SessionKey) -> Result<Vec<RunId>> {
    let mut runs = tx.find_session(key)?.map(|session| session.live.clone()).unwrap_or_default();
    runs.extend(started_by(tx, key)?);
    runs.sort();
    runs.dedup();
    Ok(runs)
}

/// The sessions that a session spawned or that are kept for it.
pub(super) fn child_sessions(tx: &mut Transaction, key: &SessionKey, archived: bool) -> Result<Vec<Session>> {
    tx.sessions(&SessionQuery { parent: Some(key.clone()), archived, limit: usize::MAX, ..Default::default() })
}

fn latest_children(tx: &mut Transaction, parent: &Session, kind: SessionKind) -> Result<Vec<Session>> {
    let parent = Some(parent.key.clone());
    tx.sessions(&SessionQuery { parent, kind: Some(kind), limit: LISTED, ..Default::default() })
}

/// The children that a session spawned, oldest first: all that are at work, and the latest that are not archived.
pub(crate) fn subagents(tx: &mut Transaction, parent: &Session) -> Result<Vec<Session>> {
    let mut children = latest_children(tx, parent, SessionKind::Subagent)?;
    for id in own_children(tx, parent, RunKind::Spawn)? {
        let key = tx.run(id)?.session.clone();
        children.push(tx.session(&key)?.clone());
    }
    children.sort_by(|a, b| (a.created, a.latest, &a.key).cmp(&(b.created, b.latest, &b.key)));
    children.dedup_by(|a, b| a.key == b.key);
    Ok(children)
}

/// The live runs that a session's sends and bridges started in other sessions.
pub(crate) fn open_sends(tx: &mut Transaction, parent: &Session) -> Result<Vec<RunId>> {
    own_children(tx, parent, RunKind::Send)
}

/// A session's maps that have not ended.
pub(crate) fn open_maps(tx: &mut Transaction, parent: &Session) -> Result<Vec<RunId>> {
    own_children(tx, parent, RunKind::Map)
}

fn own_children(tx: &mut Transaction, parent: &Session, kind: RunKind) -> Result<Vec<RunId>> {
    let mut children = Vec::new();
    for id in tx.busy_children_of_session(&parent.key)? {
        let run = tx.run(id)?;
        if run.kind() == kind && run.ending().is_none() && run.parent.as_ref().is_some_and(|it| it.item.is_none()) {
            children.push(id);
        }
    }
    Ok(children)
}

/// The current or latest run of each child and of each session that is kept for `parent`, and its open sends.
pub(crate) fn delegated_runs(tx: &mut Transaction, parent: &Session) -> Result<Vec<RunId>> {
    let kept = latest_children(tx, parent, SessionKind::Other)?.into_iter().filter(|kept| kept.length > kept.reset_at);
    let sessions = subagents(tx, parent)?.into_iter().chain(kept);
    let mut runs: Vec<_> = sessions.filter_map(|child| child.live.first().copied().or(child.latest)).collect();
    for send in open_sends(tx, parent)?.into_iter().chain(open_maps(tx, parent)?) {
        if !runs.contains(&send) {
            runs.push(send);
        }
    }
    Ok(runs)
}

/// The labels of the latest children that a session can reach and has not left behind, oldest first.
pub(crate) fn subagent_names(tx: &mut Transaction, parent: &Session) -> Result<Vec<String>> {
    if tx.policy.visibility == Visibility::Own {
        return Ok(Vec::new());
    }
    let mut children = latest_children(tx, parent, SessionKind::Subagent)?;
    children.sort_by_key(|child| (child.created, child.latest));
    let mut names = Vec::new();
    for child in children.into_iter().rev() {
        let is_current = child.is_spawned() && !child.is_forgotten_by(parent);
        names.extend(child.label.filter(|label| is_current && !names.contains(label)));
    }
    names.truncate(MOST_NAMES);
    names.reverse();
    Ok(names)
}
