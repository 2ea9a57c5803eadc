//! The rows of sessions, and their transcripts.

use baton_domain::{Entry, EntryBody, RunId, Seq, SessionKey, Timestamp};

use super::{Row, SessionQuery, Transaction};
use crate::{Reason, Refusal, Result, Session};

impl Transaction<'_> {
    fn session_row(&mut self, key: &SessionKey) -> Result<Option<&mut Row<Session>>> {
        if !self.changes.sessions.contains_key(key) && !self.unstored_sessions.contains(key) {
            match self.snapshot.session(key)? {
                Some(found) => self.cache_session(Row::read(found)),
                None => _ = self.unstored_sessions.insert(key.clone()),
            }
        }
        Ok(self.changes.sessions.get_mut(key))
    }

    fn cache_session(&mut self, row: Row<Session>) {
        let key = row.value.key.clone();
        if let Some(parent) = &row.value.parent {
            self.cached_children.entry(parent.clone()).or_default().push(key.clone());
        }
        self.changes.sessions.insert(key, row);
    }

    /// A session, if there is one.
    pub fn find_session(&mut self, key: &SessionKey) -> Result<Option<&Session>> {
        Ok(self.session_row(key)?.map(|row| &row.value))
    }

    /// A session that must exist.
    pub fn session(&mut self, key: &SessionKey) -> Result<&Session> {
        self.find_session(key)?.ok_or_else(|| no_session(key).into())
    }

    /// A copy of a session, or what it would be if it were opened now.
    pub(crate) fn session_or_new(&mut self, key: &SessionKey) -> Result<Session> {
        let now = self.now;
        Ok(self.find_session(key)?.cloned().unwrap_or_else(|| Session::new(key.clone(), now)))
    }

    pub(crate) fn find_session_mut(&mut self, key: &SessionKey) -> Result<Option<&mut Session>> {
        let now = self.now;
        Ok(self.session_row(key)?.map(|row| {
            row.value.updated = now;
            row.change()
        }))
    }

    pub(crate) fn session_mut(&mut self, key: &SessionKey) -> Result<&mut Session> {
        self.find_session_mut(key)?.ok_or_else(|| no_session(key).into())
    }

    /// Stores `session`, which came from this transaction, unless it is stored already.
    pub(crate) fn open_session(&mut self, session: Session) -> Result<()> {
        // One that a query found is stored, but not yet among the rows that were read.
        if self.find_session(&session.key)?.is_none() {
            self.cache_session(Row::new(session));
        }
        Ok(())
    }

    /// The sessions that match, most recently changed first.
    pub fn sessions(&mut self, query: &SessionQuery) -> Result<Vec<Session>> {
        let mut found = self.snapshot.sessions(query)?;
        let cached = &self.changes.sessions;
        found.retain(|session| !cached.contains_key(&session.key));
        let candidates: Vec<_> = match &query.parent {
            Some(parent) => self.cached_children.get(parent).into_iter().flatten().map(|key| &cached[key]).collect(),
            None => cached.values().collect(),
        };
        found.extend(candidates.into_iter().map(|row| &row.value).filter(|session| query.matches(session)).cloned());
        Ok(query.apply(found))
    }

    /// Adds an entry to a transcript.
    pub(crate) fn append(&mut self, key: &SessionKey, run: RunId, body: EntryBody) -> Result<Seq> {
        self.append_at(key, run, self.now, body)
    }

    /// Adds an entry that was first made at another time.
    pub(crate) fn append_at(&mut self, key: &SessionKey, run: RunId, at: Timestamp, body: EntryBody) -> Result<Seq> {
        let session = self.session_mut(key)?;
        let seq = session.length;
        session.length = seq.next();
        self.changes.entries.entry(key.clone()).or_default().push(Entry { seq, run, at, body });
        Ok(seq)
    }

    /// At most `limit` entries from `from` on. There are fewer if they are large, but at least one if there is any.
    pub fn entries(&mut self, key: &SessionKey, from: Seq, limit: usize) -> Result<Vec<Entry>> {
        let length = self.session(key)?.length;
        let fresh = self.changes.entries.get(key).map_or(&[][..], Vec::as_slice);
        let stored = fresh.first().map_or(length, |entry| entry.seq);
        let mut page = if from < stored { self.snapshot.entries(key, from, limit)? } else { Vec::new() };
        if page.last().is_none_or(|last| last.seq.next() == stored) {
            let wanted = fresh.iter().skip(from.0.saturating_sub(stored.0) as usize);
            let mut bytes = 0;
            for entry in wanted.take(limit.saturating_sub(page.len())) {
                page.push(entry.clone());
                bytes += entry.body.text().len();
                if bytes >= baton_domain::limits::PAGE_BYTES {
                    break;
                }
            }
        }
        Ok(page)
    }

    /// One entry, unless retention has removed it.
    pub(crate) fn entry(&mut self, key: &SessionKey, seq: Seq) -> Result<Option<Entry>> {
        Ok(self.entries(key, seq, 1)?.pop().filter(|entry| entry.seq == seq))
    }
}

fn no_session(key: &SessionKey) -> Refusal {
    Reason::NoSession.refusal(format!("there is no session {key}; list the sessions to see their keys"))
}
