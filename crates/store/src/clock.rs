//! Where a SQLite store gets its time and its ids. PostgreSQL tells the time itself, so that all registries agree.

use std::time::{SystemTime, UNIX_EPOCH};

use baton_domain::Timestamp;
use uuid::Uuid;

/// A source of the time, and of ids that follow it.
pub trait Clock: Send + Sync {
    /// The present time.
    fn now(&self) -> Timestamp;

    /// An id that sorts after the earlier ones, and whose last four bytes are random.
    fn new_id(&self) -> Uuid;
}

/// The machine's own clock.
pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    fn new_id(&self) -> Uuid {
        Uuid::now_v7()
    }
}
