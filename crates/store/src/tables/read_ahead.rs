//! The rows that transitions are likely to ask for, read from PostgreSQL in one round trip.

use std::{collections::HashMap, ops::ControlFlow};

use baton_domain::{RequestId, RunId, SessionKey};

use super::{present, stored, uuid};
use crate::{
    Result,
    backend::{Element, Sql, Value},
};

/// The named runs and their parents; the named sessions and those of all these runs; and the runs of the request ids.
///
/// A planner that sees an array's length plans anew for each one, so the arrays are behind subqueries.
const QUERY: &str = "
    WITH named AS (SELECT doc, id, session, parent FROM runs WHERE id = ANY((SELECT $1::bytea[])::bytea[])),
         found AS (SELECT doc, id, session FROM named
                   UNION ALL
                   SELECT doc, id, session FROM runs WHERE id = ANY(ARRAY(SELECT parent FROM named)))
    SELECT doc, id, NULL FROM found
    UNION ALL
    SELECT doc, NULL, key FROM sessions WHERE key = ANY($2::text[] || ARRAY(SELECT session FROM found))
    UNION ALL
    SELECT NULL, id, request_id FROM runs WHERE request_id = ANY((SELECT $3::text[])::text[])";

/// What a write is about. To the store this is only a hint: the job can read any row.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The session that the request was addressed to.
    pub session: SessionKey,
    /// The run that takes a step.
    pub run: Option<RunId>,
    /// The id of the request that arrives.
    pub request: Option<RequestId>,
}

impl From<SessionKey> for Subject {
    fn from(session: SessionKey) -> Self {
        Self { session, run: None, request: None }
    }
}

/// Rows as the transaction's snapshot has them. `None` is one that was looked for, and does not exist.
#[derive(Default)]
pub(crate) struct ReadAhead {
    pub(super) runs: HashMap<RunId, Vec<u8>>,
    pub(super) sessions: HashMap<String, Option<Vec<u8>>>,
    pub(super) requests: HashMap<String, Option<RunId>>,
}

impl ReadAhead {
    pub(crate) fn of(subjects: &[&Subject], sql: &mut dyn Sql) -> Result<Self> {
        let mut ahead = Self::default();
        if subjects.is_empty() {
            return Ok(ahead);
        }
        for Subject { session, request, .. } in subjects {
            ahead.sessions.insert(session.as_str().to_owned(), None);
            ahead.requests.extend(request.iter().map(|id| (id.as_str().to_owned(), None)));
        }
        let params = vec![
            Value::List(Element::Bytes, subjects.iter().filter_map(|subject| subject.run).map(Value::from).collect()),
            Value::List(Element::Text, ahead.sessions.keys().map(|key| key.as_str().into()).collect()),
            Value::List(Element::Text, ahead.requests.keys().map(|id| id.as_str().into()).collect()),
        ];
        sql.query(QUERY, params, &mut |row| {
            let id = row.bytes(1)?.map(|_| uuid(row, 1).map(RunId)).transpose()?;
            match (id, row.text(2)?.map(str::to_owned)) {
                (Some(id), None) => _ = ahead.runs.insert(id, stored(row).to_vec()),
                (Some(id), Some(request)) => _ = ahead.requests.insert(request, Some(id)),
                (None, key) => _ = ahead.sessions.insert(present(key)?, Some(stored(row).to_vec())),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(ahead)
    }
}
