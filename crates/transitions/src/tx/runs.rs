//! The rows of runs.

use std::collections::btree_map;

use baton_domain::{RequestId, RunId, SessionKey};

use super::{Row, Transaction};
use crate::{Reason, Refusal, Result, Run, State, Wait};

impl Transaction<'_> {
    fn run_row(&mut self, id: RunId) -> Result<Option<&mut Row<Run>>> {
        Ok(match self.changes.runs.entry(id) {
            btree_map::Entry::Occupied(row) => Some(row.into_mut()),
            btree_map::Entry::Vacant(slot) => self.snapshot.run(id)?.map(|run| slot.insert(Row::read(run))),
        })
    }

    /// A run, unless retention or a deletion has removed it.
    pub fn find_run(&mut self, id: RunId) -> Result<Option<&Run>> {
        Ok(self.run_row(id)?.map(|row| &row.value))
    }

    /// A run that must exist.
    pub fn run(&mut self, id: RunId) -> Result<&Run> {
        self.find_run(id)?.ok_or_else(|| no_run(id).into())
    }

    pub(crate) fn find_run_mut(&mut self, id: RunId) -> Result<Option<&mut Run>> {
        Ok(self.run_row(id)?.map(Row::change))
    }

    pub(crate) fn run_mut(&mut self, id: RunId) -> Result<&mut Run> {
        self.find_run_mut(id)?.ok_or_else(|| no_run(id).into())
    }

    /// Drops the copy of an ended run that was only read. Its result never changes, so no decision can go stale.
    pub(crate) fn forget_unchanged(&mut self, id: RunId) {
        if self.changes.runs.get(&id).is_some_and(|row| !row.changed) {
            self.changes.runs.remove(&id);
        }
    }

    pub(crate) fn insert_run(&mut self, run: Run) {
        if let Some(parent) = &run.parent {
            self.new_children.entry(parent.session.clone()).or_default().push(run.id);
        }
        self.changes.runs.insert(run.id, Row::new(run));
    }

    /// The run that an earlier transaction accepted under this request id.
    pub(crate) fn run_of_request(&mut self, id: &RequestId) -> Result<Option<RunId>> {
        self.snapshot.run_of_request(id)
    }

    /// The one place where a run's state changes. A change ends the run's lease, if it has one.
    pub(crate) fn set_state(&mut self, id: RunId, state: State) -> Result<()> {
        if *self.run(id)?.state() != state {
            let lease = self.run_mut(id)?.replace_state(state);
            self.changes.revoked.extend(lease);
        }
        Ok(())
    }

    /// Changes what a live or closing run waits for.
    pub(crate) fn set_wait(&mut self, id: RunId, wait: Wait) -> Result<()> {
        let state = match self.run(id)?.state() {
            State::Live(_) => State::Live(wait),
            State::Closing(outcome, _) => State::Closing(outcome.clone(), wait),
            State::Ended(..) => return Ok(()),
        };
        self.set_state(id, state)
    }

    /// A run and those above it, nearest first, as far as they are still stored.
    pub(crate) fn lineage(&mut self, id: RunId) -> Result<Vec<RunId>> {
        let mut lineage = Vec::new();
        let mut next = Some(id);
        while let Some(run) = next.map(|id| self.find_run(id)).transpose()?.flatten() {
            lineage.push(run.id);
            next = run.parent.as_ref().map(|parent| parent.run);
        }
        Ok(lineage)
    }

    /// Every run that a run started in earlier transactions, oldest first.
    pub(crate) fn children(&mut self, id: RunId) -> Result<Vec<RunId>> {
        self.snapshot.children(id)
    }

    /// The [busy](Run::is_busy) runs that a run started, oldest first.
    pub(crate) fn busy_children(&mut self, id: RunId) -> Result<Vec<RunId>> {
        match self.find_run(id)?.filter(|run| run.busy_children > 0).map(|run| run.session.clone()) {
            Some(session) => self.busy_runs_under(&session, Some(id)),
            None => Ok(Vec::new()),
        }
    }

    /// The [busy](Run::is_busy) runs that any run of a session started, oldest first.
    pub(crate) fn busy_children_of_session(&mut self, key: &SessionKey) -> Result<Vec<RunId>> {
        match self.find_session(key)?.is_some_and(|session| session.busy_children > 0) {
            true => self.busy_runs_under(key, None),
            false => Ok(Vec::new()),
        }
    }

    fn busy_runs_under(&mut self, session: &SessionKey, parent: Option<RunId>) -> Result<Vec<RunId>> {
        let mut candidates = self.snapshot.busy_children(session, parent)?;
        candidates.extend(self.new_children.get(session).into_iter().flatten());
        let mut busy = Vec::new();
        for id in candidates {
            let Some(run) = self.find_run(id)? else { continue };
            let is_under = parent.is_none_or(|parent| run.parent.as_ref().is_some_and(|own| own.run == parent));
            if is_under && run.is_busy() {
                busy.push(id);
            }
        }
        busy.sort();
        Ok(busy)
    }
}

fn no_run(id: RunId) -> Refusal {
    Reason::NoRun.refusal(format!("there is no run {id}; list the runs to see their ids"))
}
