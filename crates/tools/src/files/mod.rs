//! `read`, `write` and `edit`. These block, so they run off the async threads.

mod disk;
mod document;
mod near_miss;

use std::io;
use std::path::{Path, PathBuf};

use baton_config::Secrets;
use baton_domain::{ArgumentError, Arguments, Attachment, Checksum, Seen, Sighting, Upload, site::WORK_FOLDER};
use encoding_rs::UTF_8;
use serde_json::Value;

use self::disk::{Content, FileEntry};
use self::document::{Document, Edit};
use crate::error::Error;
use crate::reach::{Intent, Place, Reach};
use crate::redaction;

/// The names of an edit's two texts: Baton's, and those that models are trained on.
const OLD: [&str; 2] = ["oldText", "old_string"];
const NEW: [&str; 2] = ["newText", "new_string"];

/// Each text follows the file's path.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("is not a note; give MEMORY.md, or a path such as memory/2030-01-31.md")]
    NoNote,
    #[error("is outside the workspace; use a path inside it, or have the user add it to sandbox.read or sandbox.write")]
    Outside,
    #[error("is part of Baton's own config or state, or of OpenClaw's, which no tool may touch")]
    Private,
    #[error(
        "is among the hidden files of the user's home folder; the user can add it to sandbox.read or sandbox.write"
    )]
    Personal,
    #[error("decides what git runs outside the confinement; use git config, or exec with elevated: true")]
    RunByGit,
    #[error("cannot be changed: it is in a skill or under sandbox.read, or sandbox.workspaceAccess is \"ro\"")]
    ReadOnly,
    #[error(
        "leads out of another agent's workspace by a symlink that it could have made; name the real folder in the config"
    )]
    Redirected,
    #[error(
        "was not written: it has changed since you last read it; read it again from the start, and redo your change"
    )]
    Changed,
    #[error(
        "is unchanged: this would store {} in place of a secret; use edit on other lines, or cp to copy it",
        Secrets::MARK
    )]
    Redacted,
    #[error(
        "is not a folder that this agent may work in; give a cwd that exists inside its workspace or sandbox.write"
    )]
    NoSite,
    #[error("is not in this session's worktree, which was not made or has been removed; spawn a new child")]
    NoWorktree,
    #[error("is {0}")]
    Image(baton_images::Unusable),
    #[error("holds one of Baton's secrets, so it cannot be sent; send a copy without it")]
    Secret,
    #[error("is write-protected")]
    WriteProtected,
    #[error("does not exist; read its folder to see what does")]
    Missing,
    #[error("is not a regular file")]
    NotAFile,
    #[error("is larger than {} MiB; use exec to work on parts of it", disk::FILE_BYTES >> 20)]
    TooLarge,
    #[error("holds NUL bytes, so it is binary, or UTF-16 without a byte-order mark; use exec to inspect or convert it")]
    Binary,
    #[error(
        "is unchanged: it is not valid UTF-8, and this would damage it; \
         use edit with ASCII text, away from each \u{fffd}, or convert it first, with iconv for example"
    )]
    Undecoded,
    #[error("has only {0} lines; use a lower offset")]
    PastTheEnd(usize),
    #[error("is unchanged: the oldText of edit {number} is not in it; {clue}")]
    NoMatch { number: usize, clue: String },
    #[error("is unchanged: the oldText of edit {0} occurs more than once; include more of the text around it")]
    Ambiguous(usize),
    #[error("is unchanged: two of the edits overlap; merge them into one")]
    Overlap,
    #[error("cannot be used: {0}")]
    Io(io::Error),
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Io(error) }
    }
}

impl FileError {
    /// Whether a rule refused the call, and not the state of the file.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Outside | Self::Private | Self::Personal | Self::RunByGit | Self::ReadOnly)
    }
}

/// One call of a file tool.
pub(crate) struct Files {
    pub reach: Reach,
    pub secrets: Secrets,
    /// What the session remembered before the call.
    pub seen: Seen,
    /// What it is to remember after it, even if the call failed.
    pub sighting: Option<Sighting>,
    /// The image that the call has read, or the file that it sends.
    pub enclosed: Vec<Upload>,
}

impl Files {
    /// The whole text of a file.
    pub fn text(&self, path: &str) -> Result<String, FileError> {
        match disk::load(&self.reach.locate(path, Intent::Read)?)? {
            Content::File(bytes) => Ok(Document::decode(&bytes)?.text().to_owned()),
            Content::Folder(_) => Err(FileError::NotAFile),
        }
    }

    pub fn read(&mut self, arguments: &Arguments) -> Result<String, Error> {
        let first = arguments.count("offset").unwrap_or(1).max(1);
        let limit = arguments.count("limit").filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        at_path(arguments, |path| {
            let place = self.reach.locate(path, Intent::Read)?;
            let bytes = match disk::load(&place) {
                Ok(Content::Folder(names)) => return Document::decode(names.join("\n").as_bytes())?.page(first, limit),
                Ok(Content::File(bytes)) => Some(bytes),
                Err(FileError::Missing) => None,
                Err(error) => return Err(error),
            };
            // A later page does not show what has changed on the pages that were read before it.
            let now = sighting(&place, bytes.as_deref());
            self.sighting = (first == 1 || self.seen.content_of(now.subject).is_none()).then_some(now);
            let bytes = bytes.ok_or(FileError::Missing)?;
            if !baton_images::is_image(&bytes) {
                return Document::decode(&bytes)?.page(first, limit);
            }
            let picture = baton_images::prepare(&bytes).map_err(FileError::Image)?;
            self.enclosed.push(Upload {
                name: path.to_owned(),
                media_type: picture.media_type.to_owned(),
                bytes: picture.bytes,
            });
            Ok("An image, which follows.".to_owned())
        })
    }

    /// The runner's part of `message`.
    pub fn enclose(&mut self, arguments: &Arguments) -> Result<String, Error> {
        let path = ["media", "path", "filePath"]
            .iter()
            .find_map(|name| arguments.text(name))
            .ok_or(ArgumentError::Missing("media"))?;
        self.enclosed.push(Self::to_send(&self.reach, &self.secrets, &path)?);
        Ok(String::new())
    }

    /// A file leaves as it is, so one with a secret, which `read` would have redacted, does not leave.
    pub fn to_send(reach: &Reach, secrets: &Secrets, path: &str) -> Result<Upload, Error> {
        let read = || {
            let Content::File(bytes) = disk::load(&reach.locate(path, Intent::Read)?)? else {
                return Err(FileError::NotAFile);
            };
            let text = String::from_utf8_lossy(&bytes);
            let mut redacted = text.to_string();
            redaction::redact(secrets, &mut redacted);
            if redacted != text {
                return Err(FileError::Secret);
            }
            Ok(Upload { name: path.to_owned(), media_type: String::new(), bytes })
        };
        read().map_err(|problem| Error::File { path: path.to_owned(), problem })
    }

    pub fn write(&mut self, arguments: &Arguments) -> Result<String, Error> {
        let content = verbatim(arguments, "content")?;
        at_path(arguments, |path| {
            let place = self.reach.locate(path, Intent::Change)?;
            let slot = FileEntry::make(&place)?;
            let old = match slot.bytes() {
                Ok(bytes) => Some(bytes),
                Err(FileError::Missing) => None,
                // No read can have shown a file of this size, so any read was of something else.
                Err(FileError::TooLarge) => Some(vec![0]),
                Err(error) => return Err(error),
            };
            let document = old.as_deref().and_then(|bytes| Document::decode(bytes).ok());
            let new =
                document.as_ref().map_or_else(|| Ok(content.clone().into_bytes()), |old| old.rewritten(&content))?;
            if old.as_ref().is_some_and(|old| *old != new && self.has_changed(sighting(&place, Some(old)))) {
                return Err(FileError::Changed);
            }
            self.check_marks(document.as_ref().map_or("", Document::text), &content)?;
            slot.replace(&new)?;
            self.sighting = Some(sighting(&place, Some(&new)));
            Ok(format!("Wrote {} bytes to {path}.", new.len()))
        })
    }

    pub fn edit(&mut self, arguments: &Arguments) -> Result<String, Error> {
        let edits = edits(arguments)?;
        at_path(arguments, |path| {
            let place = self.reach.locate(path, Intent::Change)?;
            let slot = FileEntry::find(&place)?;
            let old = slot.bytes()?;
            let document = Document::decode(&old)?;
            let new = document.edited(&edits)?;
            self.check_marks(document.text(), &UTF_8.decode(&new).0)?;
            slot.replace(&new)?;
            // The session knows the result only if it knew the file. Otherwise another's change is still unseen.
            let before = sighting(&place, Some(&old));
            let was_known = self.seen.content_of(before.subject) == Some(before.content);
            self.sighting = was_known.then(|| sighting(&place, Some(&new)));
            Ok(format!("Edited {path}."))
        })
    }

    /// Puts a copy of a file below `inbox`, in a folder that git ignores.
    pub fn keep(inbox: &Path, file: &Attachment, bytes: &[u8]) -> Result<(), FileError> {
        std::fs::create_dir_all(inbox)?;
        let put = |below: PathBuf, bytes: &[u8]| FileEntry::make(&Place { root: inbox, below })?.replace(bytes);
        put([WORK_FOLDER, ".gitignore"].iter().collect(), b"*\n")?;
        put(file.path(), bytes)
    }

    fn has_changed(&self, now: Sighting) -> bool {
        self.seen.content_of(now.subject).is_some_and(|seen| seen != now.content)
    }

    fn check_marks(&self, old: &str, new: &str) -> Result<(), FileError> {
        if redaction::is_stored_by(&self.secrets, &self.seen, old, new) { Err(FileError::Redacted) } else { Ok(()) }
    }
}

/// A file that is missing is remembered too, so that of two sessions that set out to create it, the second is told.
fn sighting(place: &Place<'_>, content: Option<&[u8]>) -> Sighting {
    let subject = Checksum::of(place.root.join(&place.below).as_os_str().as_encoded_bytes());
    Sighting { subject, content: content.map_or(Checksum(0), Checksum::of) }
}

fn at_path(arguments: &Arguments, work: impl FnOnce(&str) -> Result<String, FileError>) -> Result<String, Error> {
    let path = arguments.text("file_path").filter(|_| arguments.get("path").is_none());
    let path = path.map_or_else(|| arguments.required("path"), Ok)?;
    work(&path).map_err(|problem| Error::File { path: baton_domain::text::excerpt(&path, 300), problem })
}

/// Text in which emptiness and white space mean what they say.
fn verbatim(arguments: &Arguments, name: &'static str) -> Result<String, ArgumentError> {
    as_text(arguments.raw(name)).ok_or(ArgumentError::Missing(name))
}

fn as_text(value: Option<&Value>) -> Option<String> {
    match value? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// The `edits` list. Models also write a lone edit as an object, or beside `path`.
fn edits(arguments: &Arguments) -> Result<Vec<Edit>, ArgumentError> {
    let edit = |old, new| {
        Ok(Edit {
            old: as_text(old).filter(|old| !old.is_empty()).ok_or(ArgumentError::Missing("oldText"))?,
            new: as_text(new).ok_or(ArgumentError::Missing("newText"))?,
        })
    };
    let listed = match arguments.structure("edits") {
        Some(Value::Array(items)) => items,
        other => other.into_iter().collect(),
    };
    let lone = |names: [&str; 2]| names.iter().find_map(|name| arguments.raw(name));
    match (listed.is_empty(), lone(OLD)) {
        (true, None) => Err(ArgumentError::Missing("edits")),
        (true, old) => Ok(vec![edit(old, lone(NEW))?]),
        (false, _) => listed
            .iter()
            .map(|item| edit(item.get(OLD[0]).or(item.get(OLD[1])), item.get(NEW[0]).or(item.get(NEW[1]))))
            .collect(),
    }
}
