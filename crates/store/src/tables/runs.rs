//! Runs, and the queue and timers among them.

use baton_domain::{RunId, SessionKey};
use baton_transitions::{Row, Run, State};

use super::{Select, Tables, doc, uuid};
use crate::{
    Result, RowId,
    backend::{self, Value, params},
    format::{Kind, encode},
};

/// The most runs of one tree that are listed.
const TREE: usize = 2000;

/// Which runs to list.
#[derive(Debug, Clone, Default)]
pub struct RunQuery {
    /// This session's. Absent: the requests from outside.
    pub session: Option<SessionKey>,
    /// Only those that have not ended.
    pub live: bool,
    /// Only those older than this one.
    pub before: Option<RunId>,
    /// The most to return.
    pub limit: usize,
}

impl Tables<'_> {
    pub(super) fn write_run(&mut self, row: &Row<Run>) -> Result<()> {
        let Row { value: run, stored, changed } = row;
        if !changed {
            return self.sql.guard("SELECT 1 FROM runs WHERE id = $1", params![run.id]);
        }
        let (queue_rank, runner, ended_at) = match run.state {
            State::Ready(_) => (Some(run.root), None, None),
            State::Leased(runner, _) => (None, Some(runner), None),
            State::Ended(_, at) => (None, None, Some(at)),
            _ => (None, None, None),
        };
        let mut params = params![run.id, queue_rank, runner, run.epoch.0, run.due(), ended_at, encode(run)?];
        if *stored {
            let sql = "UPDATE runs SET queue_rank = $2, runner = $3, epoch = $4, due_at = $5, ended_at = $6, doc = $7
                       WHERE id = $1";
            return self.sql.execute(sql, params);
        }
        let root = (run.root != run.id).then_some(run.root);
        params.extend(params![&run.session, root, run.request_id.as_ref().map(|id| id.as_str())]);
        let sql = "INSERT INTO runs (id, queue_rank, runner, epoch, due_at, ended_at, doc, session, root, request_id)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        self.sql.execute(sql, params)
    }

    /// Runs, newest first, each as `keep` reduces it.
    pub fn runs<T>(&mut self, query: &RunQuery, keep: impl Fn(Run) -> T) -> Result<Vec<T>> {
        let mut select = Select::new("SELECT doc, id FROM runs");
        select.and("session = ?", query.session.as_ref());
        select.and("id < ?", query.before);
        for (applies, condition) in
            [(query.session.is_none(), "AND root IS NULL"), (query.live, "AND ended_at IS NULL")]
        {
            if applies {
                select.push(condition, Vec::new());
            }
        }
        select.push("ORDER BY id DESC LIMIT ?", params![query.limit]);
        self.rows(&select.sql, select.params, |row| run(row).map(&keep))
    }

    /// The runs that a request from outside caused, oldest first, each as `keep` reduces it.
    pub fn runs_under<T>(&mut self, root: RunId, keep: impl Fn(Run) -> T) -> Result<Vec<T>> {
        let sql = "SELECT doc, id FROM runs WHERE root = $1 ORDER BY id LIMIT $2";
        self.rows(sql, params![root, TREE], |row| run(row).map(&keep))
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

    /// The runs that wait for a runner, those of the oldest request first.
    pub fn ready_runs(&mut self, limit: usize) -> Result<Vec<RunId>> {
        self.run_ids(
            "SELECT id FROM runs WHERE queue_rank IS NOT NULL ORDER BY queue_rank, id LIMIT $1",
            params![limit],
        )
    }

    /// How many runs wait for a runner.
    pub fn queue_depth(&mut self) -> Result<i64> {
        self.number("SELECT COUNT(*) FROM runs WHERE queue_rank IS NOT NULL", params![])
    }

    /// How many runs have not ended.
    pub fn live_runs(&mut self) -> Result<i64> {
        self.number("SELECT COUNT(*) FROM runs WHERE ended_at IS NULL", params![])
    }

    /// Runs with a timer that is due, the most overdue first.
    pub fn due_runs(&mut self, limit: usize) -> Result<Vec<RunId>> {
        self.run_ids("SELECT id FROM runs WHERE due_at <= $1 ORDER BY due_at LIMIT $2", params![self.now, limit])
    }

    pub(super) fn run_ids(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<RunId>> {
        self.rows(sql, params, |row| uuid(row, 0).map(RunId))
    }
}

/// The run in a row of `doc, id`.
pub(super) fn run(row: &dyn backend::Row) -> Result<Run> {
    doc(Kind::Run, row).or_else(|cause| Err(RowId::Run(RunId(uuid(row, 1)?)).damaged(cause)))
}
