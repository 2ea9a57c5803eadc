//! Several jobs in one transaction, which saves each its own beginning and its own sync to disk.
//!
//! All of them read one snapshot, and their writes are held back until the commit. So each sees what it would have seen
//! in a transaction of its own that began at that moment. A job that touches a row of an earlier one, or that does more
//! than read and then apply a transition's changes, is left out and runs alone afterwards.

use std::collections::HashSet;

use super::{batch::Batches, connection::Connection};
use crate::{
    Error, Result, Tables,
    backend::{Job, Purpose, Sql, Value, Visit},
    clock::SystemClock,
    tables::ReadAhead,
};

/// Groups do not lock their rows in one order. One that has to wait gives up, long before a deadlock would be noticed.
const IMPATIENCE: &str = "SELECT set_config('lock_timeout', '20ms', true)";

/// The connection as one job of a group has it.
struct Member<'a> {
    connection: &'a mut Connection,
    /// The rows of the jobs before it.
    taken: &'a HashSet<u64>,
    claimed: Option<Vec<u64>>,
    /// Writes that are batched with those of the other jobs, ahead of all the rest.
    rows: Vec<(&'static str, Vec<Value>)>,
    writes: Vec<(String, Vec<Value>)>,
}

/// Finishes the jobs that can commit together, and leaves the others in `jobs`. Fails if the connection is unusable.
/// It calls `have_run` before it waits for the commit.
pub(super) fn commit(connection: &mut Connection, jobs: &mut Vec<Box<dyn Job>>, have_run: impl FnOnce()) -> Result<()> {
    let outcomes = run(connection, jobs);
    have_run();
    let outcomes = match outcomes {
        Ok(outcomes) => outcomes,
        Err(error @ Error::Unavailable(_)) => return Err(error),
        Err(_) => return connection.roll_back(),
    };
    let fate = connection.commit();
    if matches!(fate, Err(Error::Conflict | Error::Broken(_))) {
        return connection.roll_back();
    }
    for (job, outcome) in std::mem::take(jobs).into_iter().zip(outcomes) {
        match outcome {
            Err(Error::Conflict) => jobs.push(job),
            outcome => job.finish(fate.clone().and(outcome)),
        }
    }
    fate
}

/// Runs each job, and leaves the writes of those that succeed waiting for the commit.
fn run(connection: &mut Connection, jobs: &mut [Box<dyn Job>]) -> Result<Vec<Result<()>>> {
    let now = connection.begin(Purpose::Work)?;
    let ahead = ReadAhead::of(&Vec::from_iter(jobs.iter().filter_map(|job| job.subject())), connection)?;
    let (mut taken, mut rows, mut writes, mut outcomes) = (HashSet::new(), Batches::default(), Vec::new(), Vec::new());
    for job in jobs {
        let mut member = Member { connection, taken: &taken, claimed: None, rows: Vec::new(), writes: Vec::new() };
        let outcome = match job.purpose() {
            Purpose::Work => job.run(&mut Tables::new(&mut member, now, &SystemClock).knowing(&ahead)),
            Purpose::Migration => Err(Error::Conflict),
        };
        match outcome {
            Ok(()) => {
                member.rows.into_iter().for_each(|(sql, params)| rows.add(sql, params));
                writes.append(&mut member.writes);
                taken.extend(member.claimed.into_iter().flatten());
            }
            Err(Error::Refused(_) | Error::Conflict) => {}
            // The transaction may have failed with it.
            Err(error) => return Err(error),
        }
        outcomes.push(outcome);
    }
    connection.execute(IMPATIENCE, Vec::new())?;
    rows.into_statements().chain(writes).try_for_each(|(sql, params)| connection.execute(&sql, params))?;
    Ok(outcomes)
}

impl Sql for Member<'_> {
    fn query(&mut self, sql: &str, params: Vec<Value>, visit: &mut Visit) -> Result<()> {
        let has_written = !self.rows.is_empty() || !self.writes.is_empty();
        if has_written { Err(Error::Conflict) } else { self.connection.query(sql, params, visit) }
    }

    fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.claimed.as_ref().ok_or(Error::Conflict)?;
        self.writes.push((sql.to_owned(), params));
        Ok(())
    }

    fn write_row(&mut self, sql: &'static str, params: Vec<Value>) -> Result<()> {
        self.claimed.as_ref().ok_or(Error::Conflict)?;
        self.rows.push((sql, params));
        Ok(())
    }

    fn guard(&mut self, select: &str, params: Vec<Value>) -> Result<()> {
        self.execute(&format!("{select} FOR UPDATE"), params)
    }

    fn claim(&mut self, rows: &mut dyn Iterator<Item = u64>) -> Result<()> {
        let claimed = self.claimed.get_or_insert_default();
        claimed.extend(rows);
        if claimed.iter().any(|row| self.taken.contains(row)) { Err(Error::Conflict) } else { Ok(()) }
    }

    fn script(&mut self, _: &str) -> Result<()> {
        Err(Error::Conflict)
    }

    fn open_ledger(&mut self) -> Result<&'static str> {
        Err(Error::Conflict)
    }

    fn types(&self) -> [(&'static str, &'static str); 4] {
        self.connection.types()
    }
}
