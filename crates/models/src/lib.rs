//! Model provider clients and the fallback chain.
//!
//! [`Models::complete`] turns a provider-neutral [`Request`] into a whole reply, or into a [`Verdict`]:
//!
//! - `chain` picks the model to ask, with the help of `failure`, `cooldown` and `retry`.
//! - `amendment` mends a refused request, and `lessons` remembers what each model needed.
//! - `exchange` is one request: `history` repairs the conversation, `wire` writes it and `transport` sends it.
//! - `events` frames the response, `wire` reads it into a `draft`, and `markup` takes tags out of its text.

mod amendment;
mod chain;
mod cooldown;
mod draft;
mod events;
mod exchange;
mod failure;
mod history;
mod lessons;
mod markup;
mod refused_tools;
mod request;
mod retry;
mod target;
mod transcription;
mod transport;
mod verdict;
mod wire;

pub use chain::{Attempt, Models};
pub use failure::FailureKind;
pub use request::{Image, Message, Progress, Request};
pub use target::Limits;
pub use transcription::{Unheard, transcribe};
pub use verdict::Verdict;
