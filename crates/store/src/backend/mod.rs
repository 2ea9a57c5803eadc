//! All that differs between the two databases.

pub(crate) mod postgres;
pub(crate) mod sqlite;
mod value;

use std::{ops::ControlFlow, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::mpsc;
pub(crate) use value::{Element, Value, params};

use crate::{Result, Subject, Tables};

/// Jobs for a group of threads.
pub(crate) type Queue = Arc<Mutex<mpsc::Receiver<Box<dyn Job>>>>;

/// What a job asks of its transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It runs only on a database that has exactly this build's format.
    Work,
    /// It runs on any database, while no other registry migrates, and sees all that those committed.
    Migration,
}

/// Work for one transaction.
pub(crate) trait Job: Send {
    fn purpose(&self) -> Purpose;

    fn subject(&self) -> Option<&Subject> {
        None
    }

    /// Does the work, again from the start if it is called again.
    fn run(&mut self, tables: &mut Tables) -> Result<()>;

    /// Takes the transaction's fate.
    fn finish(self: Box<Self>, outcome: Result<()>);
}

/// Called with each row of a result, until it breaks.
pub(crate) type Visit<'a> = dyn FnMut(&dyn Row) -> Result<ControlFlow<()>> + 'a;

/// A connection inside a transaction. Parameters are written `$1`.
pub(crate) trait Sql {
    /// Runs a statement that returns rows. It sees the transaction's earlier writes.
    fn query(&mut self, sql: &str, params: Vec<Value>, visit: &mut Visit) -> Result<()>;

    /// Runs a statement, now or together with the next query or the commit.
    fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()>;

    /// Like [`Self::execute`], for `INSERT … VALUES (…)` or `UPDATE … WHERE key = $1` of one row that the transaction has not
    /// written before. It may run ahead of other statements, as one with the others that have its text.
    fn write_row(&mut self, sql: &'static str, params: Vec<Value>) -> Result<()> {
        self.execute(sql, params)
    }

    /// Makes the commit depend on the rows that `select` finds being as the transaction read them.
    fn guard(&mut self, select: &str, params: Vec<Value>) -> Result<()>;

    /// Says that the statements which follow write or guard only these rows, and rows that belong to them.
    fn claim(&mut self, _rows: &mut dyn Iterator<Item = u64>) -> Result<()> {
        Ok(())
    }

    /// Runs several statements that have no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Makes the table that lists the migrations that have run, unless it exists, and returns its name.
    fn open_ledger(&mut self) -> Result<&'static str>;

    /// The column types that migrations' placeholders stand for.
    fn types(&self) -> [(&'static str, &'static str); 4];
}

/// One row of a result.
pub(crate) trait Row {
    fn number(&self, column: usize) -> Result<Option<i64>>;
    fn text(&self, column: usize) -> Result<Option<&str>>;
    fn bytes(&self, column: usize) -> Result<Option<&[u8]>>;
}

fn next_job(queue: &Queue) -> Option<Box<dyn Job>> {
    queue.lock().blocking_recv()
}
