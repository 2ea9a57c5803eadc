//! The registry's tables, on SQLite or PostgreSQL.
//!
//! Each query is written once, in `tables`. What differs between the databases (types, clock, locking, the grouping
//! of commits) is in `backend`. A job is a plain function of [`Tables`] that runs on one of the store's own threads,
//! so a transition can load rows as it needs them and no transaction outlives its job. `format` says how documents
//! are stored, and how to change one.

mod backend;
mod backup;
mod clock;
mod error;
mod format;
mod migrate;
mod store;
mod tables;

pub use backend::postgres::{Bus, Hint, ReplicaId};
pub use backup::{BackupError, back_up};
pub use clock::Clock;
pub use error::{Damage, Error, Result, RowId};
pub use format::Unreadable;
pub use store::{Database, Priority, Store};
pub use tables::{BotHealth, BotLease, BotReport, OutboxItem, Queued, RunQuery, Runner, Standing, Subject, Tables};
