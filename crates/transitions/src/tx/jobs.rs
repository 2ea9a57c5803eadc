//! The rows of jobs.

use std::collections::{BTreeMap, btree_map};

use baton_domain::{JobId, Principal, SessionKey};

use super::{Row, Transaction};
use crate::{Job, Result};

/// Which jobs to find, in the order of their ids. An absent field matches any.
#[derive(Debug, Clone, Default)]
pub struct JobQuery {
    /// Their conversation.
    pub conversation: Option<SessionKey>,
    /// Whose they are.
    pub principal: Option<Principal>,
    /// The last job of the page before.
    pub after: Option<JobId>,
    /// The most to return.
    pub limit: usize,
}

impl JobQuery {
    /// Whether the job is one that the query finds.
    pub fn matches(&self, job: &Job) -> bool {
        self.conversation.as_ref().is_none_or(|key| job.conversation == *key)
            && self.principal.as_ref().is_none_or(|principal| job.conversation.principal() == *principal)
            && Some(job.id) > self.after
    }
}

impl Transaction<'_> {
    fn job_row(&mut self, id: JobId) -> Result<&mut Row<Option<Job>>> {
        Ok(match self.changes.jobs.entry(id) {
            btree_map::Entry::Occupied(row) => row.into_mut(),
            btree_map::Entry::Vacant(slot) => {
                let value = self.snapshot.job(id)?;
                slot.insert(Row { stored: value.is_some(), changed: false, value })
            }
        })
    }

    /// A job, if there is one.
    pub fn find_job(&mut self, id: JobId) -> Result<Option<Job>> {
        Ok(self.job_row(id)?.value.clone())
    }

    /// Stores a job, or removes it.
    pub(crate) fn set_job(&mut self, id: JobId, job: Option<Job>) -> Result<()> {
        let row = self.job_row(id)?;
        if row.value != job {
            *row.change() = job;
        }
        Ok(())
    }

    /// The jobs that match.
    pub fn jobs(&mut self, query: &JobQuery) -> Result<Vec<Job>> {
        let mut found: BTreeMap<_, _> = self.snapshot.jobs(query)?.into_iter().map(|job| (job.id, Some(job))).collect();
        found.extend(self.changes.jobs.iter().map(|(id, row)| (*id, row.value.clone())));
        Ok(found.into_values().flatten().filter(|job| query.matches(job)).take(query.limit).collect())
    }
}
