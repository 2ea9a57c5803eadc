//! Lets the transactions of one conversation take turns within a replica.
//!
//! All the runs of a request write its root's rows. On PostgreSQL, each of many children that end together would run,
//! conflict with the others, and run again. Waiting here instead costs no connection, and holds up nobody else.

use std::{collections::HashMap, sync::Arc};

use baton_domain::SessionKey;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Turnstile, OwnedMutexGuard};

type Turnstiles = Arc<Mutex<HashMap<SessionKey, Arc<Turnstile<()>>>>>;

#[derive(Default)]
pub(crate) struct Conversations(Turnstiles);

/// A transaction's place in the line of its conversation, until it is dropped.
pub(crate) struct Entered {
    key: SessionKey,
    turnstiles: Turnstiles,
    turnstile: Option<Arc<Turnstile<()>>>,
    guard: Option<OwnedMutexGuard<()>>,
}

impl Conversations {
    /// Waits until no other transaction of this replica works for requests to this session.
    pub(crate) async fn enter(&self, key: &SessionKey) -> Entered {
        let turnstile = self.0.lock().entry(key.clone()).or_default().clone();
        // This exists before the wait, so that a caller who gives up also cleans up.
        let mut entered =
            Entered { key: key.clone(), turnstiles: self.0.clone(), turnstile: Some(turnstile.clone()), guard: None };
        entered.guard = Some(turnstile.lock_owned().await);
        entered
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let mut turnstiles = self.turnstiles.lock();
        self.guard = None;
        self.turnstile = None;
        if turnstiles.get(&self.key).is_some_and(|turnstile| Arc::strong_count(turnstile) == 1) {
            turnstiles.remove(&self.key);
        }
    }
}
