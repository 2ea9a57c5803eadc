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

use std::{thread, time::Duration};

pub(crate) use address::Address;
pub use bus::{Bus, Hint, ReplicaId};
use connection::Connection;
use tokio_postgres::error::SqlState;

use super::{Job, Queue};
use crate::{Error, Result, Tables, clock::SystemClock, tables::ReadAhead};

/// A server that takes longer than this over anything but a migration is taken to be gone.
const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) const WRITERS: usize = 6;
pub(crate) const READERS: usize = 2;

/// Of the jobs that conflict one commits, so each round makes progress.
const ATTEMPTS: u64 = 100;

/// The most jobs in one transaction.
pub(crate) const GROUP: usize = 32;

/// After a group that mostly had to run again, this many jobs run alone: they are likely to share rows too.
const ALONE_AFTER_CONFLICT: usize = 256;

/// Serves jobs on one connection, which is made when needed and made again after a failure. Up to `most` that wait
/// together share a transaction.
pub(crate) fn serve(address: &Address, queue: &Queue, most: usize) {
    let (mut kept, mut jobs, mut alone) = (None, Vec::new(), 0);
    loop {
        let count = queue.lock().blocking_recv_many(&mut jobs, if alone > 0 { 1 } else { most });
        if count == 0 {
            return;
        }
        alone -= usize::from(alone > 0);
        if count > 1
            && let Some(mut connection) = kept.take()
        {
            kept = group::commit(&mut connection, &mut jobs).ok().map(|()| connection);
            alone = if jobs.len() > count / 2 { ALONE_AFTER_CONFLICT } else { 0 };
        }
        jobs.drain(..).for_each(|job| run_alone(address, &mut kept, job));
    }
}

fn run_alone(address: &Address, kept: &mut Option<Connection>, mut job: Box<dyn Job>) {
    let mut outcome = Err(Error::Conflict);
    for attempt in 0..ATTEMPTS {
        outcome = attempt_job(address, kept, job.as_mut());
        if !matches!(outcome, Err(Error::Conflict)) {
            break;
        }
        thread::sleep(Duration::from_micros(fastrand::u64(..=attempt.min(20) * 500)));
    }
    job.finish(outcome);
}

fn attempt_job(address: &Address, kept: &mut Option<Connection>, job: &mut dyn Job) -> Result<()> {
    // A connection that lay idle while the server restarted fails here, before the job has seen it.
    let begin = |mut connection: Connection| (connection.begin(job.purpose()), connection);
    let (now, mut connection) = match kept.take().map(begin) {
        Some(begun @ (Ok(_) | Err(Error::TooNew { .. }), _)) => begun,
        _ => begin(Connection::open(address)?),
    };
    let outcome = now.and_then(|now| {
        let ahead = ReadAhead::of(job.subject().as_slice(), &mut connection)?;
        job.run(&mut Tables::new(&mut connection, now, &SystemClock).knowing(&ahead))?;
        connection.commit()
    });
    let is_usable = match &outcome {
        Ok(()) => true,
        Err(Error::Unavailable(_)) => false,
        Err(_) => connection.roll_back().is_ok(),
    };
    *kept = is_usable.then_some(connection);
    outcome
}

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
