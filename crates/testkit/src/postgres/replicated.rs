//! A primary with a synchronous replica, which can change places.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{Postgres, psql};
use crate::world::TIMEOUT;

/// Two servers. No commit returns before both have it.
#[derive(Debug)]
pub struct Replicated {
    primary: Postgres,
    replica: Postgres,
}

impl Replicated {
    /// Starts both. `None` means [`crate::skip`].
    pub fn start() -> Option<Self> {
        let primary = Postgres::start()?;
        // The replica inherits this with each copy, and so has it when it is promoted.
        psql(&primary.url(), "ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
        let this = Self { replica: Postgres::empty(primary.programs.clone()), primary };
        this.rebuild_replica();
        Some(this)
    }

    /// A URL with both servers, the present replica first.
    pub fn url(&self) -> String {
        format!("postgres://baton@{},{}/postgres", self.replica.port.address(), self.primary.port.address())
    }

    /// The server that takes writes.
    pub fn primary(&self) -> &Postgres {
        &self.primary
    }

    /// Crashes the primary and promotes the replica. The old primary's data is thrown away, and it becomes the replica.
    pub fn fail_over(&mut self) {
        self.primary.crash();
        self.replica.run("pg_ctl", &["promote", "--timeout=300"]);
        std::mem::swap(&mut self.primary, &mut self.replica);
        self.rebuild_replica();
    }

    fn rebuild_replica(&self) {
        let (source, data) = (self.primary.url(), self.replica.data.to_string_lossy());
        self.replica.shell("find . -mindepth 1 -delete; chmod 700 .");
        let copy = ["--dbname", &source, "--pgdata", &data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
        self.replica.run("pg_basebackup", &copy);
        self.replica.restart();
        let began = Instant::now();
        while psql(&source, "SELECT sync_state FROM pg_stat_replication") != "sync" {
            assert!(began.elapsed() < TIMEOUT, "the replica did not catch up");
            thread::sleep(Duration::from_millis(20));
        }
    }
}
