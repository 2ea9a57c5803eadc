//! Removing what is old, a little at a time.

use std::{collections::BTreeSet, time::Duration};

use baton_domain::{RunId, SessionKey, Timestamp, policy::Expiring};
use baton_transitions::Snapshot;

use super::{Tables, search::first_id_at, sessions::session_key, uuid};
use crate::{Result, backend::params};

/// An ended lease is kept this long, in case a run is given to its runner just as it ends.
const DEAD_RUNNERS: Duration = Duration::from_secs(3600);

impl Tables<'_> {
    /// The sessions among `what` that have not changed since `cutoff` and that nothing pins, oldest first.
    pub fn stale_sessions(&mut self, what: Expiring, cutoff: Timestamp, limit: usize) -> Result<Vec<SessionKey>> {
        let among = match what {
            Expiring::Leftovers => "disposable = 1 AND pinned = 0",
            Expiring::Everything => "pinned = 0",
        };
        let sql = format!("SELECT key FROM sessions WHERE {among} AND updated_at < $1 ORDER BY updated_at LIMIT $2");
        self.rows(&sql, params![cutoff, limit], session_key)
    }

    /// Removes up to `limit` runs that ended before `cutoff`, and returns how many. Their sessions lose the
    /// announcements of that age. Only if everything expires do they lose the old entries that no model sees any more.
    pub fn remove_old_runs(&mut self, what: Expiring, cutoff: Timestamp, limit: usize) -> Result<usize> {
        let newest = first_id_at(cutoff);
        let sql =
            "SELECT session, id FROM runs WHERE id < $1 AND ended_at < $2 AND busy_for IS NULL ORDER BY id LIMIT $3";
        let old =
            self.rows(sql, params![newest, cutoff, limit], |row| Ok((session_key(row)?, RunId(uuid(row, 1)?))))?;
        for (_, id) in &old {
            self.sql.execute("DELETE FROM runs WHERE id = $1", params![*id])?;
            self.sql.execute("DELETE FROM run_index WHERE id = $1", params![*id])?;
            self.sql.execute("DELETE FROM blobs WHERE run = $1", params![*id])?;
            self.sql.execute("DELETE FROM items WHERE run = $1", params![*id])?;
        }
        for key in old.iter().map(|(key, _)| key).collect::<BTreeSet<_>>() {
            if what == Expiring::Everything {
                let seen_from = self.session(key)?.map_or(0, |session| session.context_start.0);
                let sql = "DELETE FROM entries WHERE session = $1 AND seq < $2 AND at < $3";
                self.sql.execute(sql, params![key, seen_from, cutoff])?;
            }
            self.sql.execute("DELETE FROM announcements WHERE session = $1 AND at < $2", params![key, cutoff])?;
        }
        Ok(old.len())
    }

    /// Forgets the runners whose lease ended long ago.
    pub fn remove_dead_runners(&mut self) -> Result<()> {
        let sql =
            "DELETE FROM runners WHERE expires_at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE runner = runners.id)";
        self.sql.execute(sql, params![self.now.before(DEAD_RUNNERS)])
    }
}
