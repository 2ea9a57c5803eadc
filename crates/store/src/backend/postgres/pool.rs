//! Connections that serve one queue of jobs, each on a thread of its own.

use std::{thread, time::Duration};

use parking_lot::{Mutex, MutexGuard};

use super::{Address, connection::Connection, group};
use crate::{
    Error, Result, Tables,
    backend::{Job, Queue},
    clock::SystemClock,
    tables::ReadAhead,
};

/// Of the jobs that conflict one commits, so each round makes progress.
const ATTEMPTS: u64 = 100;

/// After a group that mostly had to run again, this many jobs run alone: they are likely to share rows too.
const ALONE_AFTER_CONFLICT: usize = 256;

/// The longest that jobs gather behind another group.
const GATHERING: Duration = Duration::from_millis(10);

pub(crate) struct Pool {
    address: Address,
    queue: Queue,
    /// The most jobs that share a transaction.
    most: usize,
    /// Held while a group's jobs run, though not while it commits. The next group gathers meanwhile, and the larger
    /// that is, the less each of its jobs costs. Nothing but speed depends on this lock.
    running: Mutex<()>,
}

impl Pool {
    pub(crate) fn new(address: Address, queue: Queue, most: usize) -> Self {
        Self { address, queue, most, running: Mutex::default() }
    }

    /// Serves jobs on one connection, which is made when needed and made again after a failure.
    pub(crate) fn serve(&self) {
        let (mut kept, mut alone) = (None, 0);
        while let Some((mut jobs, turn)) = self.gather(if alone > 0 { 1 } else { self.most }) {
            let count = jobs.len();
            alone -= usize::from(alone > 0);
            match kept.take_if(|_| count > 1) {
                Some(mut connection) => {
                    kept = group::commit(&mut connection, &mut jobs, || drop(turn)).ok().map(|()| connection);
                    alone = if jobs.len() > count / 2 { ALONE_AFTER_CONFLICT } else { 0 };
                }
                None => drop(turn),
            }
            jobs.into_iter().for_each(|job| run_alone(&self.address, &mut kept, job));
        }
    }

    /// Waits for one job, and takes up to `most`. Gives nothing once the store is closed.
    fn gather(&self, most: usize) -> Option<(Vec<Box<dyn Job>>, Turn<'_>)> {
        let mut queue = self.queue.lock();
        let mut jobs = vec![queue.blocking_recv()?];
        let turn = (most > 1).then(|| self.running.try_lock_for(GATHERING)).flatten();
        jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(most - 1));
        Some((jobs, turn))
    }
}

/// A hold on [`Pool::running`], if it came in time.
type Turn<'a> = Option<MutexGuard<'a, ()>>;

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
