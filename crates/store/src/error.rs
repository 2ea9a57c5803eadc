//! How the store fails.

use std::{fmt, path::PathBuf};

use baton_domain::{RunId, Seq, SessionKey};
use baton_transitions::{MailboxId, Refusal, UnreadableRecord};

use crate::Unreadable;

/// The result of a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A job that failed has written nothing, unless the database went away during its commit.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A transition refused the request.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The database cannot be reached or written now. The job may be repeated.
    #[error("the database is not available: {0}")]
    Unavailable(String),
    /// Another transaction changed what this one read. The store repeats the job.
    #[error("the database is too busy with the same sessions; try again")]
    Conflict,
    /// The database or its content is not as it must be.
    #[error("the database failed: {0}")]
    Broken(String),
    /// One row cannot be read. See [`crate::Tables::set_aside`].
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// A SQLite file has one registry.
    #[error(
        "another Baton is using {0}; stop it, give this one its own BATON_STATE_DIR, or share a PostgreSQL database"
    )]
    Locked(PathBuf),
    /// The database's address cannot be used.
    #[error("BATON_DATABASE_URL cannot be used: {0}")]
    Address(String),
    /// Migrations only go forward.
    #[error("the database has format {found}, and this Baton knows formats up to {known}; upgrade Baton")]
    TooNew {
        /// The database's format.
        found: i64,
        /// The newest that this build can write.
        known: i64,
    },
}

/// A row that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{row} is damaged in the database: {cause}")]
pub struct Damage {
    /// The row.
    pub row: RowId,
    /// What is wrong with its document.
    pub cause: Unreadable,
}

/// Names a row that holds a document.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant holds the key of the table that it is named after")]
pub enum RowId {
    Run(RunId),
    Session(SessionKey),
    Entry(SessionKey, Seq),
    PendingMessage(MailboxId, u32),
    Record { kind: String, key: String },
    Delivery(i64),
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(id) => write!(f, "run {id}"),
            Self::Session(key) => write!(f, "session {key}"),
            Self::Entry(key, seq) => write!(f, "message {} of {key}", seq.0),
            Self::PendingMessage(mailbox, number) => write!(f, "pending message {number} of {}", mailbox.0),
            Self::Record { kind, key } => write!(f, "the {kind} record {key}"),
            Self::Delivery(id) => write!(f, "delivery {id}"),
        }
    }
}

impl RowId {
    pub(crate) fn damaged(self, cause: Unreadable) -> Error {
        Damage { row: self, cause }.into()
    }
}

impl Error {
    /// Whether the fault lies with the database as a whole, so that the same job may succeed later or elsewhere.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Conflict | Self::Address(_) | Self::TooNew { .. })
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("a document cannot be written: {error}"))
    }
}

impl From<baton_transitions::Error> for Error {
    fn from(error: baton_transitions::Error) -> Self {
        match error {
            baton_transitions::Error::Refused(refusal) => Self::Refused(refusal),
            baton_transitions::Error::Storage(fault) => match fault.downcast::<UnreadableRecord>() {
                Ok(record) => {
                    RowId::Record { kind: record.kind.to_owned(), key: record.key }.damaged((&record.cause).into())
                }
                Err(fault) => fault.downcast::<Self>().map_or_else(|other| Self::Broken(other.to_string()), |own| *own),
            },
        }
    }
}

impl From<Error> for baton_transitions::Error {
    fn from(error: Error) -> Self {
        Self::Storage(Box::new(error))
    }
}
