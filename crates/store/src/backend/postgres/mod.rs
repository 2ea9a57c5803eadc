//! PostgreSQL: any number of registries, with no leader.
//!
//! A job reads a REPEATABLE READ snapshot and takes no lock. Its writes, and guards on the rows that it only read,
//! then go to the server in one pipeline with the COMMIT, in key order. If any of those rows has changed since the
//! snapshot, the server refuses and the job runs again. So no lock is held while a registry thinks, or is frozen.
//!
//! Nothing is set for longer than a transaction, because behind a pooler the next one on a connection is another's.

mod address;
mod batch;
mod bus;
mod connection;
mod group;
mod ledger;
mod pool;

use std::time::Duration;

pub(crate) use address::Address;
pub use bus::{Bus, Hint, ReplicaId};
pub(crate) use pool::Pool;
use tokio_postgres::error::SqlState;

use crate::{Error, Result};

/// A server that takes longer than this over anything but a migration is taken to be gone.
const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) const WRITERS: usize = 6;
pub(crate) const READERS: usize = 2;

/// The most jobs in one transaction.
pub(crate) const GROUP: usize = 32;

async fn in_time<T, E: Into<Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T> {
    within(TIMEOUT, work).await
}

async fn within<T, E: Into<Error>>(limit: Duration, work: impl Future<Output = Result<T, E>>) -> Result<T> {
    let late = |_| Error::Unavailable(format!("it did not answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?.map_err(Into::into)
}

fn describe(error: &tokio_postgres::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return Self::Unavailable(describe(&error)) };
        let (code, message) = (refusal.code(), refusal.message().to_owned());
        match code.code().get(..2) {
            // Two transactions that both found a row absent meet at its unique index.
            _ if *code == SqlState::UNIQUE_VIOLATION => Self::Conflict,
            _ if *code == SqlState::LOCK_NOT_AVAILABLE => Self::Conflict,
            Some("40") => Self::Conflict,
            Some("28" | "3D") => Self::Address(message),
            // Connection, transaction state (a read-only standby), resources, locks, shutdown and system errors.
            Some("08" | "25" | "53" | "55" | "57" | "58") => Self::Unavailable(message),
            _ => Self::Broken(message),
        }
    }
}
