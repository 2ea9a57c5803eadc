//! Whom a run works for. One session can serve an owner and a guest in turn, so rights come from the run's requester.

use std::ops::Deref;

use baton_domain::{
    RunId, SessionKey, SessionKind,
    policy::{Requester, Role, ToolFilter, ToolsBySender},
};

use super::Cause;
use crate::{Result, Session, Transaction, error::refuse};

/// A session as it acts for one requester.
#[derive(Clone)]
pub(crate) struct Actor {
    pub session: Session,
    pub requester: Requester,
}

impl Actor {
    /// A session can only lower a requester's rights: what a guest opened stays a guest's, whoever writes to it
    /// later, and a group's session is never private.
    pub fn new(session: Session, mut requester: Requester) -> Self {
        if session.is_guests() {
            requester.role = Role::Guest;
            requester.may_approve = false;
        }
        requester.in_group |= session.key.kind() == SessionKind::Group;
        Self { session, requester }
    }
}

impl Deref for Actor {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Transaction<'_> {
    /// A run's session, as it acts in that run.
    pub(crate) fn actor_of(&mut self, id: RunId) -> Result<Actor> {
        let run = self.run(id)?;
        let (key, requester) = (run.session.clone(), run.requester());
        Ok(Actor::new(self.session(&key)?.clone(), requester))
    }

    /// The limits on tools that follow from who asked, and where.
    pub(super) fn requesters_limits(&self, session: &SessionKey, requester: &Requester) -> Vec<ToolFilter> {
        let blocks = self.policy.agent(session.agent()).into_iter().flat_map(|agent| &agent.tools_by_sender);
        let mut limits = ToolsBySender::limits(blocks, requester.sender.as_ref());
        limits.extend(requester.tools.0.iter().cloned());
        limits
    }

    /// A correction is carried out with the rights of the run that gets it, so it must come from someone who has them.
    pub(crate) fn check_may_steer(&mut self, by: &Requester, id: RunId) -> Result<()> {
        let target = self.actor_of(id)?;
        let theirs = self.requesters_limits(&target.key, &target.requester);
        let has_further_limit = self.requesters_limits(&target.key, by).iter().any(|limit| !theirs.contains(limit));
        if by.role < target.requester.role || has_further_limit {
            refuse!(Forbidden, "{} works for someone with more rights, so only they can steer it", target.name());
        }
        Ok(())
    }

    /// Cancels what `by` may cancel of a session's work: a guest only what guests asked for. Returns how many runs.
    pub(crate) fn stop_session_for(&mut self, by: &Requester, key: &SessionKey, cause: Cause) -> Result<usize> {
        if self.may_stop_all(by, key)? {
            return self.stop_session(key, cause);
        }
        let work: Vec<_> = self.session(key)?.work();
        self.stop_runs_for(by, &work, cause)
    }

    /// Cancels those of the runs that `by` may cancel. Returns how many.
    pub(crate) fn stop_runs_for(&mut self, by: &Requester, runs: &[RunId], cause: Cause) -> Result<usize> {
        let mut stopped = 0;
        for &id in runs {
            if !by.is_guest() || self.is_for_guest(id)? {
                self.stop_run(id, cause)?;
                stopped += 1;
            }
        }
        Ok(stopped)
    }

    /// Whether `by` may cancel all that a session has in hand.
    pub(crate) fn may_stop_all(&mut self, by: &Requester, key: &SessionKey) -> Result<bool> {
        if by.is_guest() {
            for id in self.find_session(key)?.map(Session::work).unwrap_or_default() {
                if !self.is_for_guest(id)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn is_for_guest(&mut self, id: RunId) -> Result<bool> {
        Ok(self.find_run(id)?.is_none_or(|run| run.requester().is_guest()))
    }
}
