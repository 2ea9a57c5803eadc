//! The runs that wait for a runner, by principal and by request.

use baton_domain::{Principal, RunId};

use super::{Tables, present, uuid};
use crate::{Result, backend::params};

/// A request that has runs which wait for a runner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Queued {
    /// The request's own run.
    pub request: RunId,
    /// The oldest of its runs that wait.
    pub first_run: RunId,
    /// More of its runs wait.
    pub has_more: bool,
}

impl Tables<'_> {
    /// The principals that have a run which waits, in order. The query skips from one to the next in the index.
    pub fn waiting_principals(&mut self) -> Result<Vec<Principal>> {
        let sql = "
            WITH RECURSIVE waiting (name) AS (
                SELECT (SELECT principal FROM runs WHERE queue_rank IS NOT NULL ORDER BY principal LIMIT 1)
                UNION ALL
                SELECT (SELECT principal FROM runs WHERE queue_rank IS NOT NULL AND principal > name ORDER BY principal LIMIT 1)
                FROM waiting WHERE name IS NOT NULL
            )
            SELECT name FROM waiting WHERE name IS NOT NULL ORDER BY name";
        self.rows(sql, params![], |row| Ok(Principal::named(present(row.text(0)?)?)))
    }

    /// A principal's oldest requests that have a run which waits. This costs the same however many runs each has.
    pub fn waiting_requests(&mut self, principal: &Principal, limit: usize) -> Result<Vec<Queued>> {
        let sql = "
            WITH RECURSIVE waiting (request, place) AS (
                SELECT (SELECT queue_rank FROM runs WHERE principal = $2 AND queue_rank IS NOT NULL ORDER BY queue_rank LIMIT 1),
                       CAST(1 AS BIGINT)
                UNION ALL
                SELECT (SELECT queue_rank FROM runs WHERE principal = $2 AND queue_rank > request ORDER BY queue_rank LIMIT 1),
                       place + 1
                FROM waiting WHERE request IS NOT NULL AND place < $1
            )
            SELECT request,
                   (SELECT id FROM runs WHERE principal = $2 AND queue_rank = request ORDER BY id LIMIT 1),
                   (SELECT id FROM runs WHERE principal = $2 AND queue_rank = request ORDER BY id DESC LIMIT 1)
            FROM waiting WHERE request IS NOT NULL ORDER BY place";
        self.rows(sql, params![limit, principal.name()], |row| {
            let (request, first, last) = (uuid(row, 0)?, uuid(row, 1)?, uuid(row, 2)?);
            Ok(Queued { request: RunId(request), first_run: RunId(first), has_more: last != first })
        })
    }

    /// The runs of one request that wait, oldest first.
    pub fn ready_runs_of(&mut self, principal: &Principal, request: RunId, limit: usize) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM runs WHERE principal = $1 AND queue_rank = $2 ORDER BY id LIMIT $3";
        self.run_ids(sql, params![principal.name(), request, limit])
    }

    /// How many runs wait.
    pub fn queue_depth(&mut self) -> Result<i64> {
        self.number("SELECT COUNT(*) FROM runs WHERE queue_rank IS NOT NULL", params![])
    }
}
