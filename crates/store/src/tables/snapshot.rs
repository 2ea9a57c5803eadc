//! What transitions read.

use std::time::Duration;

use baton_domain::{BlobId, Entry, JobId, Principal, RequestId, RunId, Seq, SessionKey, Timestamp};
use baton_transitions::{
    Item, Job, JobQuery, MailboxId, PendingMessage, Result, Run, Session, SessionQuery, Snapshot, Spending,
};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{Select, Tables, count, doc, present, uuid};
use crate::{
    RowId,
    backend::{Row, params},
    format::Kind,
};

impl Snapshot for Tables<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn new_id(&mut self) -> Uuid {
        self.clock.new_id()
    }

    fn downtime_since(&mut self, from: Timestamp) -> Result<Duration> {
        Ok(self.downtime(from)?)
    }

    fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        Ok(self.find_run(id)?)
    }

    fn run_of_request(&mut self, request: &RequestId) -> Result<Option<RunId>> {
        if let Some(known) = self.ahead.and_then(|ahead| ahead.requests.get(request.as_str())) {
            return Ok(*known);
        }
        let sql = "SELECT id FROM runs WHERE request_id = $1";
        Ok(self.rows(sql, params![request.as_str()], |row| uuid(row, 0))?.pop().map(RunId))
    }

    fn busy_children(&mut self, session: &SessionKey, parent: Option<RunId>) -> Result<Vec<RunId>> {
        let mut select = Select::new("SELECT id FROM runs");
        select.and("busy_for = ?", Some(session));
        select.and("parent = ?", parent);
        Ok(self.run_ids(&select.sql, select.params)?)
    }

    fn children(&mut self, parent: RunId) -> Result<Vec<RunId>> {
        Ok(self.run_ids("SELECT id FROM runs WHERE parent = $1 ORDER BY id", params![parent])?)
    }

    fn session(&mut self, key: &SessionKey) -> Result<Option<Session>> {
        Ok(self.find_session(key)?)
    }

    fn sessions(&mut self, query: &SessionQuery) -> Result<Vec<Session>> {
        Ok(self.find_sessions(query)?)
    }

    fn entries(&mut self, session: &SessionKey, from: Seq, limit: usize) -> Result<Vec<Entry>> {
        let sql = "SELECT doc, seq FROM entries WHERE session = $1 AND seq >= $2 ORDER BY seq LIMIT $3";
        Ok(self.page(sql, params![session, from.0, limit], |row| {
            let seq = Seq(count(row, 1)?);
            doc(Kind::Entry, row).map_err(|cause| RowId::Entry(session.clone(), seq).damaged(cause))
        })?)
    }

    fn pending(&mut self, mailbox: MailboxId) -> Result<Vec<PendingMessage>> {
        let sql = "SELECT doc, number, run FROM pending_messages WHERE mailbox = $1 ORDER BY number";
        Ok(self.rows(sql, params![mailbox], |row| {
            let (position, run) = (count(row, 1)?, RunId(uuid(row, 2)?));
            let damaged = |cause| RowId::PendingMessage(mailbox, position).damaged(cause);
            Ok(PendingMessage { position, run, body: doc(Kind::PendingMessage, row).map_err(damaged)? })
        })?)
    }

    fn blob(&mut self, id: BlobId) -> Result<Option<Vec<u8>>> {
        Ok(self.stored_doc("SELECT bytes FROM blobs WHERE id = $1", params![id])?)
    }

    fn items(&mut self, map: RunId, from: u32, limit: u32) -> Result<Vec<(u32, Item)>> {
        Ok(self.find_items(map, from, limit, false)?)
    }

    fn spending(&mut self, from_day: i64, principal: Option<&Principal>) -> Result<Vec<Spending>> {
        Ok(self.find_spending(from_day, principal)?)
    }

    fn job(&mut self, id: JobId) -> Result<Option<Job>> {
        Ok(self.find_job(id)?)
    }

    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<Job>> {
        Ok(self.find_jobs(query)?)
    }

    fn record(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT doc FROM records WHERE kind = $1 AND key = $2";
        Ok(self.rows(sql, params![kind, key], |row| record(kind, key, row))?.pop())
    }

    fn records(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>> {
        Ok(self.rows("SELECT doc, key FROM records WHERE kind = $1", params![kind], |row| {
            let key = present(row.text(1)?)?;
            Ok((key.to_owned(), record(kind, key, row)?))
        })?)
    }
}

/// A record's JSON in the present format. Only the transition that owns the record knows its type.
fn record(kind: &str, key: &str, row: &dyn Row) -> crate::Result<Vec<u8>> {
    let damaged = |cause| RowId::Record { kind: kind.to_owned(), key: key.to_owned() }.damaged(cause);
    Ok(doc::<Box<RawValue>>(Kind::Record(kind), row).map_err(damaged)?.get().into())
}
