//! Sessions, and the announcements that they have had.

use baton_domain::{Announcement, SessionKey, SessionKind, text::fold};
use baton_transitions::{Row, Session, SessionQuery};

use super::{Select, Tables, count, doc, optional_doc, present};
use crate::{
    Error, Result, RowId,
    backend::{self, params},
    format::{Kind, decode, encode},
};

impl Tables<'_> {
    /// Whether a blob belongs to a session, or to one of its runs.
    pub fn has_blob(&mut self, key: &SessionKey, id: baton_domain::BlobId) -> Result<bool> {
        let sql = "SELECT COUNT(*) FROM blobs WHERE id = $1
                   AND (run = $2 OR EXISTS (SELECT 1 FROM runs WHERE runs.id = blobs.run AND session = $3))";
        Ok(self.number(sql, params![id, Session::file_owner(key), key])? > 0)
    }

    pub(super) fn find_session(&mut self, key: &SessionKey) -> Result<Option<Session>> {
        let stored = match self.ahead.and_then(|ahead| ahead.sessions.get(key.as_str())) {
            Some(stored) => stored.clone(),
            None => self.stored_doc("SELECT doc FROM sessions WHERE key = $1", params![key])?,
        };
        let Some(stored) = stored else { return Ok(None) };
        match self.recent.as_ref().and_then(|recent| recent.sessions.take(&stored)) {
            None => {
                decode(Kind::Session, &stored).map(Some).map_err(|cause| RowId::Session(key.clone()).damaged(cause))
            }
            known => Ok(known),
        }
    }

    pub(super) fn write_session(&mut self, row: &Row<Session>) -> Result<()> {
        let Row { value: session, stored, changed } = row;
        let key = &session.key;
        if !changed {
            return self.sql.guard("SELECT 1 FROM sessions WHERE key = $1", params![key]);
        }
        let (archived, pinned, doc) = (session.is_archived(), session.is_pinned(), encode(session)?);
        if let Some(recent) = self.recent.as_ref().filter(|_| !session.live.is_empty()) {
            recent.sessions.keep(&doc, session);
        }
        let mut params = params![key, archived, pinned, session.updated, session.due(), doc, session.is_disposable()];
        if *stored {
            let sql = "UPDATE sessions
                       SET archived = $2, pinned = $3, updated_at = $4, due_at = $5, doc = $6, disposable = $7
                       WHERE key = $1";
            return self.sql.write_row(sql, params);
        }
        let label = session.label.as_deref().map(fold);
        params.extend(params![
            key.agent().as_str(),
            kind_name(key.kind()),
            session.parent.as_ref(),
            label,
            key.principal().name()
        ]);
        let sql = "INSERT INTO sessions
                   (key, archived, pinned, updated_at, due_at, doc, disposable, agent, kind, parent, label, principal)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
        self.sql.write_row(sql, params)
    }

    pub(super) fn remove_session(&mut self, key: &SessionKey) -> Result<()> {
        self.sql.execute("DELETE FROM blobs WHERE run = $1", params![Session::file_owner(key)])?;
        for (table, run) in [("blobs", "run"), ("items", "run"), ("run_index", "id")] {
            self.sql.execute(
                &format!("DELETE FROM {table} WHERE {run} IN (SELECT id FROM runs WHERE session = $1)"),
                params![key],
            )?;
        }
        for table in ["runs", "entries", "announcements"] {
            self.sql.execute(&format!("DELETE FROM {table} WHERE session = $1"), params![key])?;
        }
        self.sql.execute("DELETE FROM sessions WHERE key = $1", params![key])
    }

    pub(super) fn find_sessions(&mut self, query: &SessionQuery) -> Result<Vec<Session>> {
        let mut select = Select::new("SELECT doc, key FROM sessions");
        select.and("parent = ?", query.parent.as_ref());
        select.of(query.principal.as_ref());
        select.and("agent = ?", query.agent.as_ref().map(|agent| agent.as_str()));
        select.and("kind = ?", query.kind.map(kind_name));
        select.and("label = ?", query.label.as_deref());
        select.and("archived = ?", (!query.archived).then_some(false));
        select.and("updated_at >= ?", query.since);
        if let Some((at, key)) = &query.before {
            select.push("AND (updated_at, key) < (?, ?)", params![*at, key]);
        }
        // `+ 0` keeps a narrow search off the index by time, which would walk every session to save a small sort.
        let time = if query.parent.is_some() || query.label.is_some() { "updated_at + 0" } else { "updated_at" };
        select.push(&format!("ORDER BY {time} DESC, key DESC LIMIT ?"), params![query.limit]);
        self.rows(&select.sql, select.params, session)
    }

    /// Sessions whose time to be archived has come.
    pub fn due_sessions(&mut self, limit: usize) -> Result<Vec<SessionKey>> {
        self.rows("SELECT key FROM sessions WHERE due_at <= $1 LIMIT $2", params![self.now, limit], session_key)
    }

    /// A page of a session's announcements with numbers above `after`, in order.
    pub fn announcements(&mut self, session: &SessionKey, after: u32) -> Result<Vec<(u32, Announcement)>> {
        let sql = "SELECT doc, number FROM announcements WHERE session = $1 AND number > $2 ORDER BY number LIMIT 64";
        let page =
            self.page(sql, params![session, after], |row| Ok((count(row, 1)?, optional_doc(Kind::Announcement, row))));
        Ok(page?.into_iter().filter_map(|(number, announcement)| Some((number, announcement?))).collect())
    }
}

/// The session in a row of `doc, key`.
pub(super) fn session(row: &dyn backend::Row) -> Result<Session> {
    doc(Kind::Session, row).or_else(|cause| Err(RowId::Session(key_in(row, 1)?).damaged(cause)))
}

pub(super) fn session_key(row: &dyn backend::Row) -> Result<SessionKey> {
    key_in(row, 0)
}

fn key_in(row: &dyn backend::Row, column: usize) -> Result<SessionKey> {
    present(row.text(column)?)?.parse().map_err(|error| Error::Broken(format!("{error}")))
}

fn kind_name(kind: SessionKind) -> &'static str {
    match kind {
        SessionKind::Main => "main",
        SessionKind::Subagent => "subagent",
        SessionKind::Group => "group",
        SessionKind::Other => "other",
    }
}
