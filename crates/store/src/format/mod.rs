//! The stored form of documents, and how older ones are brought up to date.
//!
//! A document is stored as `{"format":3,"doc":…}`, [packed](packing). Format 1 had no such envelope. Only work in flight is
//! rewritten by a migration. Any other document is upgraded each time that it is read, and stored in the present
//! format when it next changes.
//!
//! To change what a released format stores:
//!
//! 1. Raise [`FORMAT`], and add a file to `migrations`. Registries that do not know the format then stop working,
//!    where they would otherwise drop the new fields of each row that they rewrite.
//! 2. Give a new field `#[serde(default)]`. For any other change, add an [`Upgrade`] to [`UPGRADES`].
//! 3. Accept the new shapes with `UPDATE_SHAPES=1 cargo test --test store shapes`.
//! 4. At the release, add a database in that format to `tests/released`.

mod packing;
#[cfg(test)]
mod tests;
mod v1;
pub(crate) mod v1_links;

pub(crate) use packing::unpacked_size;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Result};

/// The format that this build writes, and the newest that it reads.
pub(crate) const FORMAT: i64 = 3;

/// The changes of shape, oldest first.
const UPGRADES: &[Upgrade] = &[
    Upgrade { kind: Kind::Run, to: 2, apply: v1::upgrade_run },
    Upgrade { kind: Kind::Session, to: 2, apply: v1::upgrade_session },
];

/// How an envelope begins, and what follows its number. No document of format 1 begins like this.
const OPENING: &str = r#"{"format":"#;
const BEFORE_DOC: &str = r#","doc":"#;

/// The kinds of document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind<'a> {
    Run,
    Session,
    Entry,
    PendingMessage,
    Announcement,
    Item,
    Job,
    /// A record with this `Record::KIND`.
    Record(&'a str),
    BotReport,
    DeliveryLabel,
    PostContent,
    Typing,
}

/// Rewrites one kind of document into the shape that it has from the format `to` on.
///
/// It works on plain JSON and must name no Rust type of a document, because those follow the newest format.
struct Upgrade {
    kind: Kind<'static>,
    to: i64,
    /// Returns `None` if the document lacks something that it must have.
    apply: fn(Value) -> Option<Value>,
}

/// Why a document cannot be read. It never quotes the document, which may hold anything that a person wrote.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// It is cut off, or is not JSON.
    #[error("it is not complete JSON")]
    Syntax,
    /// It is JSON of another shape.
    #[error("it does not have the fields of its kind")]
    Shape,
    /// It is newer than the database that holds it.
    #[error("it has the unknown format {0}")]
    Format(i64),
}

impl From<&serde_json::Error> for Unreadable {
    fn from(error: &serde_json::Error) -> Self {
        if error.is_data() { Self::Shape } else { Self::Syntax }
    }
}

/// Refuses a transaction on a database of any other format. `None` is a database without tables.
pub(crate) fn check(found: Option<i64>) -> Result<()> {
    match found {
        Some(FORMAT) => Ok(()),
        Some(found) if found > FORMAT => Err(Error::TooNew { found, known: FORMAT }),
        _ => Err(Error::Unavailable(format!("it does not have format {FORMAT} yet; a registry migrates it at start"))),
    }
}

/// The stored form of a document.
pub(crate) fn encode(document: &impl Serialize) -> Result<Vec<u8>> {
    let mut stored = opening();
    serde_json::to_writer(&mut stored, document)?;
    stored.push(b'}');
    Ok(packing::pack(stored))
}

/// Like [`encode`], for a document that is JSON already.
pub(crate) fn encode_json(json: &[u8]) -> Vec<u8> {
    packing::pack([&opening(), json, b"}"].concat())
}

fn opening() -> Vec<u8> {
    let mut opening = String::with_capacity(2048);
    opening.extend([OPENING, &FORMAT.to_string(), BEFORE_DOC]);
    opening.into_bytes()
}

/// Reads a stored document of any format.
pub(crate) fn decode<T: DeserializeOwned>(kind: Kind, stored: &[u8]) -> Result<T, Unreadable> {
    decode_with(UPGRADES, kind, stored)
}

fn decode_with<T: DeserializeOwned>(upgrades: &[Upgrade], kind: Kind, stored: &[u8]) -> Result<T, Unreadable> {
    let stored = packing::unpack(stored)?;
    let (format, json) = open(&stored)?;
    let mut due = upgrades.iter().filter(|upgrade| upgrade.to > format && upgrade.kind == kind).peekable();
    if due.peek().is_none() {
        return serde_json::from_slice(json).map_err(|error| (&error).into());
    }
    let old = serde_json::from_slice(json).map_err(|error| Unreadable::from(&error))?;
    let new = due.try_fold(old, |document, upgrade| (upgrade.apply)(document)).ok_or(Unreadable::Shape)?;
    serde_json::from_value(new).map_err(|error| (&error).into())
}

/// The format and the JSON of a stored document. The envelope is cut off by position, so that the JSON is parsed once.
fn open(stored: &[u8]) -> Result<(i64, &[u8]), Unreadable> {
    let Some(rest) = stored.strip_prefix(OPENING.as_bytes()) else { return Ok((1, stored)) };
    let (digits, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let format = serde_json::from_slice(digits).map_err(|_| Unreadable::Syntax)?;
    if format > FORMAT {
        return Err(Unreadable::Format(format));
    }
    let json = rest.strip_prefix(BEFORE_DOC.as_bytes()).and_then(|rest| rest.strip_suffix(b"}"));
    Ok((format, json.ok_or(Unreadable::Syntax)?))
}
