//! Runs, and the queue and timers among them.

use baton_domain::RunId;
use baton_transitions::{Row, Run, Wait};

use super::{Tables, doc, uuid};
use crate::{
    Result, RowId,
    backend::{self, Value, params},
    format::{Kind, decode, encode},
};

/// The most runs of one tree that are listed.
const TREE: usize = 2000;

impl Tables<'_> {
    pub(super) fn find_run(&mut self, id: RunId) -> Result<Option<Run>> {
        let stored = match self.ahead.and_then(|ahead| ahead.runs.get(&id)) {
            Some(stored) => Some(stored.clone()),
            None => self.stored_doc("SELECT doc FROM runs WHERE id = $1", params![id])?,
        };
        let Some(stored) = stored else { return Ok(None) };
        match self.recent.as_ref().and_then(|recent| recent.runs.take(&stored)) {
            None => decode(Kind::Run, &stored).map(Some).map_err(|cause| RowId::Run(id).damaged(cause)),
            known => Ok(known),
        }
    }

    pub(super) fn write_run(&mut self, row: &Row<Run>) -> Result<()> {
        let Row { value: run, stored, changed } = row;
        if !changed {
            return self.sql.guard("SELECT 1 FROM runs WHERE id = $1", params![run.id]);
        }
        let queue_rank = matches!(run.wait(), Some(Wait::Runner(_))).then_some(run.source.root);
        let runner = run.lease().map(|(_, runner)| runner);
        let busy_for = run.parent.as_ref().filter(|_| run.is_busy()).map(|parent| &parent.session);
        let (epoch, doc) = (run.attempts.epoch.0, encode(run)?);
        if let Some(recent) = self.recent.as_ref().filter(|_| run.ending().is_none()) {
            recent.runs.keep(&doc, run);
        }
        let mut params = params![run.id, queue_rank, runner, epoch, run.due(), run.ended_at(), busy_for, doc];
        if *stored {
            let sql = "UPDATE runs
                       SET queue_rank = $2, runner = $3, epoch = $4, due_at = $5, ended_at = $6, busy_for = $7, doc = $8
                       WHERE id = $1";
            return self.sql.write_row(sql, params);
        }
        let parent = run.parent.as_ref().map(|parent| parent.run);
        let request_id = run.idempotency.as_ref().map(|idempotency| idempotency.id.as_str());
        params.extend(params![&run.session, parent.map(|_| run.source.root), parent, request_id]);
        params.extend(params![run.session.principal().name(), run.source.in_map]);
        let sql = "INSERT INTO runs
                   (id, queue_rank, runner, epoch, due_at, ended_at, busy_for, doc, session, root, parent, request_id,
                 principal, in_map)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";
        self.sql.write_row(sql, params)
    }

    /// The runs that a request from outside caused, oldest first, each as `keep` reduces it. Of those that work for
    /// the items of a map, only the first `most_in_maps` are among them.
    pub fn runs_under<T>(&mut self, root: RunId, most_in_maps: usize, keep: impl Fn(Run) -> T) -> Result<Vec<T>> {
        let sql = "SELECT doc, id FROM runs WHERE root = $1 AND in_map = $2 ORDER BY id LIMIT $3";
        let read = |row: &dyn backend::Row| run(row).map(|run| (run.id, run.map().is_some(), keep(run)));
        let mut found = self.rows(sql, params![root, false, TREE], read)?;
        if most_in_maps > 0 && found.iter().any(|(_, is_map, _)| *is_map) {
            found.extend(self.rows(sql, params![root, true, most_in_maps], read)?);
            found.sort_by_key(|(id, ..)| *id);
        }
        Ok(found.into_iter().map(|(.., kept)| kept).collect())
    }

    /// The runs below any run, oldest first, each as `keep` reduces it.
    pub fn runs_below<T>(&mut self, id: RunId, keep: impl Fn(Run) -> T) -> Result<Vec<T>> {
        let sql = "
            WITH RECURSIVE below (id) AS (
                SELECT id FROM runs WHERE parent = $1
                UNION ALL
                SELECT runs.id FROM below JOIN runs ON runs.parent = below.id
            )
            SELECT doc, id FROM runs WHERE id IN (SELECT id FROM below LIMIT $2) ORDER BY id";
        self.rows(sql, params![id, TREE], |row| run(row).map(&keep))
    }

    /// The runs whose request id is `stem`, a hyphen and anything else, each as `keep` reduces it. The greatest ids come
    /// first.
    pub fn runs_of_requests<T>(&mut self, stem: &str, limit: usize, keep: impl Fn(Run) -> T) -> Result<Vec<T>> {
        let sql =
            "SELECT doc, id FROM runs WHERE request_id > $1 AND request_id < $2 ORDER BY request_id DESC LIMIT $3";
        // A full stop is the character after the hyphen.
        let (from, to) = (format!("{stem}-"), format!("{stem}."));
        self.rows(sql, params![from.as_str(), to.as_str(), limit], |row| run(row).map(&keep))
    }

    /// How many runs have not ended.
    pub fn live_runs(&mut self) -> Result<i64> {
        self.number("SELECT COUNT(*) FROM runs WHERE ended_at IS NULL", params![])
    }

    /// The runs with a timer that is due, the most overdue first, each after the request that it belongs to.
    pub fn due_runs(&mut self, limit: usize) -> Result<Vec<(RunId, RunId)>> {
        let sql = "SELECT COALESCE(root, id), id FROM runs WHERE due_at <= $1 ORDER BY due_at LIMIT $2";
        self.rows(sql, params![self.now, limit], |row| Ok((RunId(uuid(row, 0)?), RunId(uuid(row, 1)?))))
    }

    pub(crate) fn run_ids(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<RunId>> {
        self.rows(sql, params, |row| uuid(row, 0).map(RunId))
    }
}

/// The run in a row of `doc, id`.
pub(super) fn run(row: &dyn backend::Row) -> Result<Run> {
    doc(Kind::Run, row).or_else(|cause| Err(RowId::Run(RunId(uuid(row, 1)?)).damaged(cause)))
}
