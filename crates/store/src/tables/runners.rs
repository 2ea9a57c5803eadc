//! Runners' leases. One row covers all the runs of a runner, so renewing costs the same however many there are.

use std::time::Duration;

use baton_domain::{Epoch, RunId, RunnerId, Timestamp};
use baton_transitions::Lease;

use super::{Tables, count, present, uuid};
use crate::{
    Result,
    backend::{Row, params},
};

/// A runner process.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Runner {
    /// Its id.
    pub id: RunnerId,
    /// Its host's name.
    pub host: String,
    /// The turns that it can work on at once.
    pub slots: u32,
    /// Which of its claim streams is the newest.
    pub connection: u32,
    /// When its runs go to others.
    pub expires: Timestamp,
}

impl Tables<'_> {
    /// Stores a runner that has opened a claim stream.
    pub fn greet_runner(&mut self, runner: &Runner) -> Result<()> {
        let sql = "INSERT INTO runners VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE
                   SET host = $2, slots = $3, stream = $4, expires_at = $5 WHERE runners.stream <= $4";
        self.sql.execute(sql, params![runner.id, runner.host.as_str(), runner.slots, runner.connection, runner.expires])
    }

    /// Lets a runner's lease last for `span` from now.
    pub fn renew_runner(&mut self, id: RunnerId, span: Duration) -> Result<()> {
        let sql = "INSERT INTO runners VALUES ($1, '', 0, 0, $2) ON CONFLICT (id) DO UPDATE SET expires_at = $2";
        self.sql.execute(sql, params![id, self.now + span])
    }

    /// Cuts a runner's lease to `span` from now, unless it has opened a newer stream than `connection`.
    pub fn cut_runner(&mut self, id: RunnerId, connection: u32, span: Duration) -> Result<()> {
        let sql = "UPDATE runners SET expires_at = $3 WHERE id = $1 AND stream = $2 AND expires_at > $3";
        self.sql.execute(sql, params![id, connection, self.now + span])
    }

    /// Lets every lease that covers a run last for at least `span` from now.
    pub fn extend_leases(&mut self, span: Duration) -> Result<()> {
        let sql = "UPDATE runners SET expires_at = $1
                   WHERE expires_at < $1 AND EXISTS (SELECT 1 FROM runs WHERE runner = runners.id)";
        self.sql.execute(sql, params![self.now + span])
    }

    /// Ends every runner's lease.
    pub fn expire_runners(&mut self) -> Result<()> {
        self.sql.execute("UPDATE runners SET expires_at = $1 WHERE expires_at > $1", params![self.now])
    }

    /// The runners whose lease holds.
    pub fn live_runners(&mut self) -> Result<Vec<Runner>> {
        let sql = "SELECT id, host, slots, stream, expires_at FROM runners WHERE expires_at > $1 ORDER BY host, id";
        self.rows(sql, params![self.now], |row| {
            Ok(Runner {
                id: RunnerId(uuid(row, 0)?),
                host: present(row.text(1)?)?.to_owned(),
                slots: count(row, 2)?,
                connection: count(row, 3)?,
                expires: Timestamp(present(row.number(4)?)?),
            })
        })
    }

    /// The runs that a runner holds.
    pub fn leases_of(&mut self, runner: RunnerId) -> Result<Vec<Lease>> {
        self.rows("SELECT id, epoch FROM runs WHERE runner = $1", params![runner], lease)
    }

    /// The leases of the runners whose time is over, each after the request that its run belongs to.
    pub fn expired_leases(&mut self, limit: usize) -> Result<Vec<(RunId, Lease)>> {
        // CROSS JOIN tells SQLite to begin with the few runners, not the many runs.
        let sql = "SELECT runs.id, epoch, COALESCE(root, runs.id) FROM runners CROSS JOIN runs
                   WHERE expires_at <= $1 AND runner = runners.id LIMIT $2";
        self.rows(sql, params![self.now, limit], |row| Ok((RunId(uuid(row, 2)?), lease(row)?)))
    }
}

fn lease(row: &dyn Row) -> Result<Lease> {
    Ok(Lease { run: RunId(uuid(row, 0)?), epoch: Epoch(count(row, 1)?) })
}
