//! Jobs, and their timers.

use baton_domain::JobId;
use baton_transitions::{Job, JobQuery, Row};

use super::{Select, Tables, optional_doc, uuid};
use crate::{
    Result,
    backend::params,
    format::{Kind, encode},
};

impl Tables<'_> {
    pub(super) fn write_job(&mut self, id: JobId, row: &Row<Option<Job>>) -> Result<()> {
        match (&row.value, row.stored, row.changed) {
            (None, false, _) => Ok(()),
            (_, _, false) => self.sql.guard("SELECT 1 FROM jobs WHERE id = $1", params![id.0]),
            (None, true, true) => self.sql.execute("DELETE FROM jobs WHERE id = $1", params![id.0]),
            (Some(job), _, true) => {
                // The row may be there although it was not read, if it is damaged.
                let sql =
                    "INSERT INTO jobs VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE SET due_at = $4, doc = $5";
                let principal = job.conversation.principal();
                self.sql.execute(sql, params![id.0, &job.conversation, principal.name(), job.due(), encode(job)?])
            }
        }
    }

    pub(super) fn find_job(&mut self, id: JobId) -> Result<Option<Job>> {
        let found =
            self.rows("SELECT doc FROM jobs WHERE id = $1", params![id.0], |row| Ok(optional_doc(Kind::Job, row)));
        Ok(found?.pop().flatten())
    }

    pub(super) fn find_jobs(&mut self, query: &JobQuery) -> Result<Vec<Job>> {
        let mut select = Select::new("SELECT doc FROM jobs");
        select.and("session = ?", query.conversation.as_ref());
        select.of(query.principal.as_ref().filter(|_| query.conversation.is_none()));
        select.and("id > ?", query.after.map(|id| id.0));
        select.push("ORDER BY id LIMIT ?", params![query.limit]);
        let found = self.rows(&select.sql, select.params, |row| Ok(optional_doc(Kind::Job, row)));
        Ok(found?.into_iter().flatten().collect())
    }

    /// The jobs that are due, the most overdue first.
    pub fn due_jobs(&mut self, limit: usize) -> Result<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE due_at <= $1 ORDER BY due_at LIMIT $2";
        self.rows(sql, params![self.now, limit], |row| uuid(row, 0).map(JobId))
    }

    /// Stops the timer of a job that cannot be read. Its row is kept.
    pub fn park_job_if_damaged(&mut self, id: JobId) -> Result<()> {
        match self.find_job(id)? {
            Some(_) => Ok(()),
            None => self.sql.execute("UPDATE jobs SET due_at = NULL WHERE id = $1", params![id.0]),
        }
    }
}
