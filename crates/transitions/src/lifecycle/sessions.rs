//! Resetting and deleting sessions.

use baton_domain::{RunId, SessionKey, Timestamp};

use super::Cause;
use crate::{Delivery, Lifetime, Result, SessionQuery, Transaction};

impl Transaction<'_> {
    /// Cancels a session's work and gives its model a clean slate. The transcript stays stored.
    pub fn reset_session(&mut self, key: &SessionKey) -> Result<()> {
        self.session(key)?;
        self.start_afresh(key, Cause::Api)
    }

    pub(crate) fn start_afresh(&mut self, key: &SessionKey, cause: Cause) -> Result<()> {
        self.stop_session(key, cause)?;
        // The notes about what was cancelled belong before the clean slate.
        self.settle()?;
        let mut reset = vec![key.clone()];
        // What was said to the sessions kept for this one is part of the same conversation.
        let kept = self.children_of(key, false)?.into_iter().filter(|child| !child.is_spawned() && child.is_idle());
        reset.extend(kept.map(|child| child.key));
        let now = self.now;
        for key in reset {
            let Some(session) = self.find_session_mut(&key)? else { continue };
            session.context_start = session.length;
            session.reset_at = session.length;
            session.reset_time = Some(now);
            for started in session.started.clone() {
                self.forget_child(started.run)?;
            }
        }
        Ok(())
    }

    /// Keeps a cancelled run that is still at its `finally` steps out of the fresh conversation.
    fn forget_child(&mut self, id: RunId) -> Result<()> {
        let Some(caller) = self.find_run(id)?.and_then(|run| run.caller.clone()) else { return Ok(()) };
        let children = self.find_run_mut(caller.run)?.into_iter().flat_map(|parent| &mut parent.children);
        for child in children.filter(|child| child.run == id && child.delivery == Delivery::Note) {
            child.delivery = Delivery::Forgotten;
        }
        Ok(())
    }

    /// Cancels the work of a session and its descendants, and removes each once its last run has ended.
    pub fn delete_session(&mut self, key: &SessionKey) -> Result<()> {
        self.session(key)?;
        let mut doomed = vec![key.clone()];
        while let Some(key) = doomed.pop() {
            self.stop_session(&key, Cause::Api)?;
            self.session_mut(&key)?.lifetime = Lifetime::Deleted;
            self.stir_session(&key);
            doomed.extend(self.children_of(&key, true)?.into_iter().map(|child| child.key));
        }
        self.settle()
    }

    /// Deletes a session that has not changed since `cutoff`, unless a child of it has.
    pub fn expire_session(&mut self, key: &SessionKey, cutoff: Timestamp) -> Result<()> {
        if !self.find_session(key)?.is_some_and(|session| session.updated < cutoff && !session.is_pinned()) {
            return Ok(());
        }
        if self.children_of(key, true)?.iter().any(|child| child.updated >= cutoff || !child.is_idle()) {
            // Counts as a change, so that it is looked at again a period later.
            return self.session_mut(key).map(drop);
        }
        self.delete_session(key)
    }

    /// The sessions that a session spawned or that are kept for it.
    pub(crate) fn children_of(&mut self, key: &SessionKey, archived: bool) -> Result<Vec<crate::Session>> {
        self.sessions(&SessionQuery { parent: Some(key.clone()), archived, limit: usize::MAX, ..Default::default() })
    }
}
