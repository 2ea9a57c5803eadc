//! What a transition decided, as data: rows to write, and what to tell others once they are written.

use std::collections::{BTreeMap, BTreeSet};

use baton_domain::{Announcement, BlobId, Entry, JobId, RunId, SessionKey, Timestamp};

use crate::{Item, Job, Lease, MailboxId, PendingMessage, Post, Run, Session, Spending};

/// The outcome of one transaction.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// When it took place.
    pub at: Timestamp,
    /// Every run that was read or written.
    pub runs: BTreeMap<RunId, Row<Run>>,
    /// Every session that was read or written.
    pub sessions: BTreeMap<SessionKey, Row<Session>>,
    /// Every job that was read or written. `None` is one that does not exist.
    pub jobs: BTreeMap<JobId, Row<Option<Job>>>,
    /// Every record that was read or written, by kind and key. `None` is one that does not exist.
    pub records: BTreeMap<(&'static str, String), Row<Option<Vec<u8>>>>,
    /// Entries to append, by session and in order.
    pub entries: BTreeMap<SessionKey, Vec<Entry>>,
    /// Messages to add to mailboxes.
    pub pending: BTreeMap<MailboxId, Vec<PendingMessage>>,
    /// Stored mailboxes to remove.
    pub taken_mailboxes: Vec<MailboxId>,
    /// Blobs to store.
    pub blobs: BTreeMap<BlobId, Blob>,
    /// Announcements to append, each with its parent session and its number there, from 1.
    pub announcements: Vec<(SessionKey, u32, Announcement)>,
    /// Messages for the outbox, in order.
    pub posts: Vec<Post>,
    /// The items of maps to store, by map and number.
    pub items: BTreeMap<(RunId, u32), Item>,
    /// What model calls have consumed.
    pub spending: Vec<Spending>,
    /// Sessions to remove with all that is theirs, after the other writes.
    pub deleted: BTreeSet<SessionKey>,
    /// Leases whose runners must stop.
    pub revoked: Vec<Lease>,
    /// The runs that ended.
    pub ended: Vec<RunId>,
    /// The runs that stopped waiting for other runs, and when they had begun to.
    pub waits_ended: Vec<(RunId, Timestamp)>,
}

/// A row that a transaction touched. The decision holds only if no other transaction has changed it since.
#[derive(Debug, Clone)]
pub struct Row<T> {
    /// Its value at the end of the transaction.
    pub value: T,
    /// The snapshot had it.
    pub stored: bool,
    /// It must be written.
    pub changed: bool,
}

/// Bytes that are stored once, outside any document.
#[derive(Debug, Clone)]
pub struct Blob {
    /// The run with which it is removed.
    pub owner: RunId,
    /// The bytes.
    pub bytes: Vec<u8>,
}

impl<T> Row<T> {
    pub(super) fn read(value: T) -> Self {
        Self { value, stored: true, changed: false }
    }

    pub(super) fn new(value: T) -> Self {
        Self { value, stored: false, changed: true }
    }

    pub(super) fn change(&mut self) -> &mut T {
        self.changed = true;
        &mut self.value
    }
}

impl Changes {
    /// The runs that must be written.
    pub fn changed_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.values().filter(|row| row.changed).map(|row| &row.value)
    }

    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.changed_runs().next().is_none()
            && !self.sessions.values().any(|row| row.changed)
            && !self.records.values().any(|row| row.changed)
            && !self.jobs.values().any(|row| row.changed)
            && self.posts.is_empty()
    }
}
