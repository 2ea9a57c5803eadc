//! The clients and the chain, over HTTP, against the scripted model server.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod chain;
mod failures;
mod formats;
mod history;
mod lessons;
mod prices;
mod quirks;
mod refused_tools;
mod rig;
mod settings;
