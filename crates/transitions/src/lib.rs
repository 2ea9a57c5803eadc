//! Runs, sessions and waits, and every transition between their states.
//!
//! A transition is a method of [`Transaction`]. It reads a [`Snapshot`] and a policy, and yields [`Changes`] as data.
//! It does no I/O and reads no clock, so the store can repeat it after a conflict and tests can drive it by a seed.

mod chat;
mod commands;
mod error;
mod lifecycle;
mod state;
mod tools;
mod transaction;

pub use chat::{BotId, ChatMessage, Destination, Pairing};
pub use commands::SkillMenu;
pub use error::{Error, Refusal, Result};
pub use lifecycle::{Action, Assignment, Choices, Commit, Directive, Earlier, Outcome, Request, Speaker, model_chain};
pub use state::*;
pub use tools::{Invocation, Invoked};
pub use transaction::{Changes, Post, PostContent, Record, Row, SessionQuery, Snapshot, Transaction, UnreadableRecord};
