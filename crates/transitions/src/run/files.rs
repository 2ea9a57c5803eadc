//! The files that a conversation is sent, and those that it sends.

use baton_domain::{Attachment, EntryBody, RunId, SessionKey, Upload, limits};

use super::outbox;
use crate::{PostContent, Result, Session, Transaction, error::refuse};

/// The text of a message that consists of files alone.
pub(crate) const NO_CAPTION: &str = "(no caption)";

/// The files that a runner has read for one step.
#[derive(Debug, Clone, Default)]
pub struct Enclosed {
    /// The files.
    pub files: Vec<Upload>,
    /// Why each of the others could not be read.
    pub unsent: Vec<String>,
}

/// Refuses a message's files if they are too many or too large.
pub(crate) fn check(uploads: &[Upload]) -> Result<()> {
    let bytes: usize = uploads.iter().map(|upload| upload.bytes.len()).sum();
    if uploads.len() > limits::ATTACHMENTS || bytes > limits::MEDIA_BYTES {
        refuse!(TooLarge, "a message can bring 50 files, of 32 MiB in all; put the others into the workspace");
    }
    Ok(())
}

/// Stores files for as long as their conversation lasts.
pub(super) fn keep(tx: &mut Transaction, key: &SessionKey, uploads: Vec<Upload>) -> Vec<Attachment> {
    uploads.into_iter().map(|upload| tx.keep_file(Session::file_owner(key), upload)).collect()
}

/// Stores a message's files, and gives the entry that tells the model of them.
pub(crate) fn receive(tx: &mut Transaction, key: &SessionKey, uploads: Vec<Upload>) -> Option<EntryBody> {
    let files = keep(tx, key, uploads);
    (!files.is_empty()).then_some(EntryBody::Files { files })
}

/// Shows a run's model the images that one of its tools gave, once all its calls have their results.
pub(crate) fn show(tx: &mut Transaction, id: RunId, images: Vec<Upload>) -> Result<()> {
    if images.is_empty() || tx.run(id)?.turn().is_none() {
        return Ok(());
    }
    let key = tx.run(id)?.session.clone();
    let files = keep(tx, &key, images).into_iter().map(|file| Attachment { only_shown: true, ..file }).collect();
    super::corrections::push(tx, id, EntryBody::Files { files })
}

/// Sends the files of a run's reply to its audience, and keeps them for whoever else reads its result.
pub(crate) fn send_with_reply(tx: &mut Transaction, id: RunId, Enclosed { files, unsent }: Enclosed) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    for file in keep(tx, &key, files) {
        outbox::post_to_audience(tx, id, || PostContent::File(file.clone()))?;
        let sent = &mut tx.run_mut(id)?.files;
        sent.push(file);
        sent.drain(..sent.len().saturating_sub(limits::ATTACHMENTS));
    }
    unsent.into_iter().try_for_each(|why| outbox::tell_audience(tx, id, format!("A file was not sent: {why}.")))
}
