//! The rules that all runs share. A run's life goes through these, in this order:
//!
//! 1. `start` stores it, and `inbox` queues it for its session's `turn`.
//! 2. `lease` lends it to a runner, which reports model replies and the results of tool `calls`.
//! 3. `join` has it wait for the runs that it starts.
//! 4. `end` closes it, and `report` tells whoever asked, once.
//!
//! The other modules can hold it up or cut it short on the way.

pub(crate) mod accounts;
pub(crate) mod actor;
pub(crate) mod approval;
pub(crate) mod attention;
pub(crate) mod backoff;
pub(crate) mod budget;
pub(crate) mod calls;
pub(crate) mod cancel;
pub(crate) mod client_copy;
pub(crate) mod clock;
pub(crate) mod concurrency;
pub(crate) mod corrections;
pub(crate) mod cycles;
pub(crate) mod end;
pub(crate) mod files;
pub(crate) mod fork;
mod holds;
pub(crate) mod inbox;
pub(crate) mod items;
pub(crate) mod join;
pub(crate) mod lease;
pub(crate) mod loops;
pub(crate) mod messaging;
pub(crate) mod notes;
pub(crate) mod outbox;
mod oversize;
pub(crate) mod questions;
pub(crate) mod replies;
mod report;
pub(crate) mod results;
pub(crate) mod rights;
pub(crate) mod schema;
pub(crate) mod sessions;
pub(crate) mod sites;
pub(crate) mod start;
pub(crate) mod threads;
pub(crate) mod timers;
pub(crate) mod tree;
pub(crate) mod turn;
pub(crate) mod typed;
pub(crate) mod unasked;
pub(crate) mod unfinished;
pub(crate) mod waits;
pub(crate) mod watch;

pub use accounts::SigningSecret;
pub use files::Enclosed;
pub use items::ItemResult;
pub use lease::{Action, Assignment, Directive};
pub use rights::model_chain;
pub use schema::OutputSchema;
