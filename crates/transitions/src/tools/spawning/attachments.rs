//! The files that a spawn hands to its child.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_domain::{Arguments, Attachment, EntryBody, RunId, Upload, limits, text::excerpt};
use serde::Serialize;
use serde_json::Value;

use crate::{Result, Session, Transaction, error::refuse};

/// One item of `attachments`.
#[derive(Debug, Clone, Serialize)]
pub enum Attached {
    /// A name and the file's bytes.
    Content(String, Vec<u8>),
    /// The path of a file that the parent was sent.
    Received(String),
}

pub(super) fn parse(arguments: &Arguments) -> Result<Vec<Attached>> {
    let items = match arguments.structure("attachments") {
        Some(Value::Array(items)) => items,
        other => other.into_iter().filter(Value::is_object).collect(),
    };
    let mut attached = Vec::new();
    for item in &items {
        let name = item["name"].as_str().unwrap_or_default().to_owned();
        attached.push(match (item["content"].as_str(), item["path"].as_str().or(item.as_str())) {
            (Some(text), _) if item["encoding"] == "base64" => {
                let Ok(bytes) = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()) else {
                    refuse!(
                        Invalid,
                        "the attachment {:?} is not base64; leave out its encoding for text",
                        excerpt(&name, 60)
                    );
                };
                Attached::Content(name, bytes)
            }
            (Some(text), _) => Attached::Content(name, text.into()),
            (None, Some(path)) => Attached::Received(path.to_owned()),
            (None, None) => refuse!(Invalid, "an attachment needs a name and a content"),
        });
    }
    Ok(attached)
}

/// Refuses attachments that are too many or too large, and finds the bytes of each.
pub(in crate::tools) fn gather(tx: &mut Transaction, parent: &Session, attached: Vec<Attached>) -> Result<Vec<Upload>> {
    if !attached.is_empty() && !tx.policy.attachments {
        refuse!(NotPermitted, "tools.sessions_spawn.attachments.enabled is false; put the text into the task");
    }
    let sizes = attached.iter().map(|item| if let Attached::Content(_, bytes) = item { bytes.len() } else { 0 });
    let is_too_much =
        sizes.clone().any(|size| size > limits::ATTACHMENT_BYTES) || sizes.sum::<usize>() > limits::ATTACHMENTS_BYTES;
    if attached.len() > limits::ATTACHMENTS || is_too_much {
        refuse!(
            TooLarge,
            "a spawn can attach 50 files of 1 MiB each, and 5 MiB in all; name their paths in the task instead"
        );
    }
    let mut uploads = Vec::new();
    for item in attached {
        uploads.push(match item {
            Attached::Content(name, bytes) => Upload { name, media_type: String::new(), bytes },
            Attached::Received(path) => {
                let Attachment { name, media_type, blob, .. } = received(tx, parent, &path)?;
                Upload { name, media_type, bytes: tx.blob(blob)?.unwrap_or_default() }
            }
        });
    }
    Ok(uploads)
}

fn received(tx: &mut Transaction, parent: &Session, path: &str) -> Result<Attachment> {
    let mut from = parent.context_start;
    while from < parent.length {
        let entries = tx.entries(&parent.key, from, 256)?;
        from = entries.last().map_or(parent.length, |last| last.seq.next());
        for entry in entries {
            if let EntryBody::Files { files } = entry.body
                && let Some(file) = files.into_iter().find(|file| std::path::Path::new(path).ends_with(file.path()))
            {
                return Ok(file);
            }
        }
    }
    refuse!(
        Invalid,
        "{:?} is not a file that you were sent; attach its content, or name it in the task",
        excerpt(path, 200)
    );
}

/// Stores files with a run, and gives the entry that tells its model of them.
pub(crate) fn store(tx: &mut Transaction, owner: RunId, uploads: Vec<Upload>) -> Option<EntryBody> {
    let files: Vec<_> = uploads.into_iter().map(|upload| tx.keep_file(owner, upload)).collect();
    (!files.is_empty()).then_some(EntryBody::Files { files })
}
