//! The queries, each written once for both databases.

mod bots;
mod changes;
mod damage;
mod items;
mod jobs;
mod outages;
mod outbox;
mod queue;
mod read_ahead;
mod recent;
mod retention;
mod runners;
mod runs;
mod search;
mod sessions;
mod snapshot;
mod spending;

use std::{ops::ControlFlow, sync::Arc};

use baton_domain::{Timestamp, limits::PAGE_BYTES};
pub use bots::{BotHealth, BotLease, BotReport};
pub use outbox::OutboxItem;
pub use queue::Queued;
pub(crate) use read_ahead::ReadAhead;
pub use read_ahead::Subject;
pub(crate) use recent::Recent;
pub use runners::Runner;
pub use search::{RunQuery, Standing};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::{
    Clock, Error, Result, Unreadable,
    backend::{Row, Sql, Value},
    format::{self, Kind},
};

/// The tables, inside one transaction.
pub struct Tables<'a> {
    pub(crate) sql: &'a mut dyn Sql,
    now: Timestamp,
    clock: &'a dyn Clock,
    /// It is dropped when changes are applied, since it does not show them.
    ahead: Option<&'a ReadAhead>,
    pub(crate) recent: Option<Arc<Recent>>,
}

impl<'a> Tables<'a> {
    pub(crate) fn new(sql: &'a mut dyn Sql, now: Timestamp, clock: &'a dyn Clock) -> Self {
        Self { sql, now, clock, ahead: None, recent: None }
    }

    pub(crate) fn knowing(self, ahead: &'a ReadAhead) -> Self {
        Self { ahead: Some(ahead), ..self }
    }

    /// Every row of a result, as `read` makes it.
    fn rows<T>(&mut self, sql: &str, params: Vec<Value>, read: impl Fn(&dyn Row) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.sql.query(sql, params, &mut |row| {
            rows.push(read(row)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }

    /// Like [`Self::rows`] for documents of any size: it stops early rather than hold many large ones.
    fn page<T>(&mut self, sql: &str, params: Vec<Value>, read: impl Fn(&dyn Row) -> Result<T>) -> Result<Vec<T>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        self.sql.query(sql, params, &mut |row| {
            page.push(read(row)?);
            bytes += format::unpacked_size(stored(row));
            Ok(if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(page)
    }

    /// The bytes of the one document that a query gives, if it gives any.
    pub(crate) fn stored_doc(&mut self, sql: &str, params: Vec<Value>) -> Result<Option<Vec<u8>>> {
        Ok(self.rows(sql, params, |row| Ok(stored(row).to_vec()))?.pop())
    }

    /// The one number that a query gives.
    pub(crate) fn number(&mut self, sql: &str, params: Vec<Value>) -> Result<i64> {
        present(self.rows(sql, params, |row| present(row.number(0)?))?.pop())
    }
}

/// A query that is put together from the conditions that apply, so that each form gets its own plan.
struct Select {
    sql: String,
    params: Vec<Value>,
}

impl Select {
    fn new(select_from: &str) -> Self {
        Self { sql: format!("{select_from} WHERE true"), params: Vec::new() }
    }

    /// Adds text in which each `?` stands for one of `values`.
    fn push(&mut self, text: &str, values: Vec<Value>) {
        let mut text = text.to_owned();
        for value in values {
            self.params.push(value);
            text = text.replacen('?', &format!("${}", self.params.len()), 1);
        }
        self.sql.extend([" ", &text]);
    }

    /// Keeps to one principal's rows, in words that let a key's be found through their own index.
    fn of(&mut self, principal: Option<&baton_domain::Principal>) {
        self.and("principal = ?", principal.map(baton_domain::Principal::name));
        if principal.is_some_and(|principal| !principal.is_operator()) {
            self.push("AND principal > ''", Vec::new());
        }
    }

    /// Adds a condition on a value, if there is a value.
    fn and(&mut self, condition: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.push(&format!("AND {condition}"), vec![value.into()]);
        }
    }
}

fn present<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::Broken("a value is missing".to_owned()))
}

/// The document in a row's first column.
fn doc<T: DeserializeOwned>(kind: Kind, row: &dyn Row) -> Result<T, Unreadable> {
    format::decode(kind, stored(row))
}

/// Like [`doc`], for a document that can be done without.
fn optional_doc<T: DeserializeOwned>(kind: Kind, row: &dyn Row) -> Option<T> {
    doc(kind, row).inspect_err(|cause| tracing::warn!(?kind, %cause, "a damaged row is passed over")).ok()
}

/// The bytes in a row's first column. SQLite lets a column hold a value of any type, and one without bytes has none.
fn stored(row: &dyn Row) -> &[u8] {
    row.bytes(0).ok().flatten().unwrap_or_default()
}

fn uuid(row: &dyn Row, column: usize) -> Result<Uuid> {
    present(Uuid::from_slice(present(row.bytes(column)?)?).ok())
}

fn count(row: &dyn Row, column: usize) -> Result<u32> {
    present(present(row.number(column)?)?.try_into().ok())
}
