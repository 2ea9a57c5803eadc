//! The times in which no registry was at work, which no deadline counts.
//!
//! While any run has a timer, some registry writes the time into `pulse` each second. A longer gap is an outage: a
//! crash, a sleeping laptop, a database that was away, or a clock that jumped ahead.

use std::time::Duration;

use baton_domain::Timestamp;

use super::{Tables, present};
use crate::{Result, backend::params};

const PULSE: Duration = Duration::from_secs(1);

/// A shorter gap is only a busy moment.
const OUTAGE: Duration = Duration::from_millis(2500);

impl Tables<'_> {
    /// Whether it is time for [`Self::write_pulse`]. An idle Baton writes nothing.
    pub fn needs_pulse(&mut self) -> Result<bool> {
        let last = self.pulse()?;
        let timer = "SELECT id FROM runs WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1";
        let clock_was_set_back = last.since(self.now) >= PULSE;
        Ok(clock_was_set_back || self.now.since(last) >= PULSE && !self.run_ids(timer, params![])?.is_empty())
    }

    /// Notes that a registry is at work, and any outage that has just ended.
    pub fn write_pulse(&mut self) -> Result<()> {
        let last = self.pulse()?;
        self.sql.execute("UPDATE pulse SET at = $1", params![self.now])?;
        if self.now.since(last) >= OUTAGE {
            self.sql.execute("INSERT INTO outages VALUES ($1, $2) ON CONFLICT DO NOTHING", params![self.now, last])?;
        }
        Ok(())
    }

    /// Forgets the outages if no deadline is left that they could move.
    pub fn remove_old_outages(&mut self) -> Result<()> {
        self.sql
            .execute("DELETE FROM outages WHERE NOT EXISTS (SELECT 1 FROM runs WHERE due_at IS NOT NULL)", params![])
    }

    pub(super) fn downtime(&mut self, from: Timestamp) -> Result<Duration> {
        if self.now.since(from) < OUTAGE {
            return Ok(Duration::ZERO);
        }
        let read = |row: &dyn crate::backend::Row| Ok((present(row.number(0)?)?, present(row.number(1)?)?));
        let mut outages = self.rows("SELECT began, ended FROM outages WHERE ended > $1", params![from], read)?;
        // The sweep may not have noticed the latest one yet.
        let last = self.pulse()?;
        outages.extend((self.now.since(last) >= OUTAGE).then_some((last.0, self.now.0)));
        Ok(outages.into_iter().map(|(began, ended)| Timestamp(ended).since(from.max(Timestamp(began)))).sum())
    }

    fn pulse(&mut self) -> Result<Timestamp> {
        self.number("SELECT at FROM pulse", params![]).map(Timestamp)
    }
}
