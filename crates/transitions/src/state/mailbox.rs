//! Messages that wait to join a transcript. Each is a row of its own, so that no document grows with them.

use baton_domain::{EntryBody, RunId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Names a mailbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MailboxId(pub Uuid);

/// A list of pending messages, which is added to one by one and taken whole. It is never empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mailbox {
    /// Its id.
    pub id: MailboxId,
    /// How many messages it has.
    pub length: u32,
}

/// A message in a mailbox.
#[derive(Debug, Clone, PartialEq)]
pub struct PendingMessage {
    /// Its place in the mailbox, from 0.
    pub position: u32,
    /// The run that its entry will belong to.
    pub run: RunId,
    /// What it says.
    pub body: EntryBody,
}
