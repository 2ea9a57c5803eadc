//! The texts that are stored apart from the documents that they belong to: blobs and pending messages.

use baton_domain::{Attachment, BlobId, Content, EntryBody, Part, RunId, Upload, plain_file_name};

use super::{Blob, Transaction};
use crate::{Mailbox, MailboxId, PendingMessage, Result};

/// A longer text becomes a blob, so that it is not written again with each change of its run.
const INLINE_BYTES: usize = 512;

/// Stands for a blob that is not stored.
const LOST: &str = "[This text is missing from the database.]";

impl Transaction<'_> {
    /// A text in the form that a run's document keeps.
    pub(crate) fn keep(&mut self, owner: RunId, text: String) -> Content {
        if text.len() <= INLINE_BYTES {
            return text.into();
        }
        let id = BlobId(self.new_id());
        self.insert_blob(id, owner, text);
        Content::text_blob(id)
    }

    pub(crate) fn insert_blob(&mut self, id: BlobId, owner: RunId, text: String) {
        self.changes.blobs.insert(id, Blob { owner, bytes: text.into_bytes() });
    }

    /// Stores a file with a run.
    pub(crate) fn keep_file(&mut self, owner: RunId, Upload { name, media_type, bytes }: Upload) -> Attachment {
        let file = Attachment {
            name: plain_file_name(&name),
            media_type,
            blob: BlobId(self.new_id()),
            size: bytes.len() as u64,
            only_shown: false,
        };
        self.changes.blobs.insert(file.blob, Blob { owner, bytes });
        file
    }

    /// The bytes of a blob, unless it has gone with its run.
    pub fn blob(&mut self, id: BlobId) -> Result<Option<Vec<u8>>> {
        match self.changes.blobs.get(&id) {
            Some(fresh) => Ok(Some(fresh.bytes.clone())),
            None => self.snapshot.blob(id),
        }
    }

    /// The parts of some content that are text, in order.
    pub fn text(&mut self, content: &Content) -> Result<String> {
        let mut text = String::new();
        for part in content.parts() {
            match part {
                Part::Text(words) => text.push_str(words),
                Part::Json(value) => text.push_str(&value.to_string()),
                Part::Blob { id, media_type } if media_type.starts_with("text/") => match self.changes.blobs.get(id) {
                    Some(fresh) => text.push_str(&String::from_utf8_lossy(&fresh.bytes)),
                    None => {
                        text.push_str(&self.snapshot.blob(*id)?.as_deref().map_or(LOST.into(), String::from_utf8_lossy))
                    }
                },
                Part::Blob { .. } => {}
            }
        }
        Ok(text)
    }

    /// Adds a message to a mailbox, or to a new one. A message that is taken in the same transaction is never stored.
    pub(crate) fn push_pending(&mut self, mailbox: Option<Mailbox>, run: RunId, body: EntryBody) -> Mailbox {
        let Mailbox { id, length } = mailbox.unwrap_or_else(|| Mailbox { id: MailboxId(self.new_id()), length: 0 });
        self.changes.pending.entry(id).or_default().push(PendingMessage { position: length, run, body });
        Mailbox { id, length: length + 1 }
    }

    /// Puts a message into a new mailbox, after the entries that belong with it.
    pub(crate) fn new_mailbox(
        &mut self,
        run: RunId,
        before: impl IntoIterator<Item = EntryBody>,
        message: EntryBody,
    ) -> Mailbox {
        let mailbox = before.into_iter().fold(None, |mailbox, body| Some(self.push_pending(mailbox, run, body)));
        self.push_pending(mailbox, run, message)
    }

    /// Removes a mailbox, and returns its messages in order.
    pub(crate) fn take_pending(&mut self, mailbox: Mailbox) -> Result<Vec<PendingMessage>> {
        let fresh = self.changes.pending.remove(&mailbox.id).unwrap_or_default();
        if fresh.len() == mailbox.length as usize {
            return Ok(fresh);
        }
        self.changes.taken_mailboxes.push(mailbox.id);
        let mut messages = self.snapshot.pending(mailbox.id)?;
        messages.extend(fresh);
        Ok(messages)
    }

    /// Removes a mailbox unread.
    pub(crate) fn drop_pending(&mut self, mailbox: Mailbox) {
        self.changes.pending.remove(&mailbox.id);
        self.changes.taken_mailboxes.push(mailbox.id);
    }
}
