//! Whom a run works for. One session can serve an owner and a guest in turn, so rights come from the run's requester.

use std::ops::Deref;

use baton_domain::{
    RunId, SessionKind,
    policy::{Requester, Role},
};

use crate::{Result, Session, Transaction};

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

    /// A run's session, as it acts in that run.
    pub fn of(tx: &mut Transaction, id: RunId) -> Result<Self> {
        let run = tx.run(id)?;
        let (key, requester) = (run.session.clone(), run.source.requester.clone());
        Ok(Self::new(tx.session(&key)?.clone(), requester))
    }
}

impl Deref for Actor {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}
