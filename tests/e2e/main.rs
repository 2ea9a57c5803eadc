//! The end-to-end tests: the real `baton` binary between scripted servers, one module to a topic.
//!
//! They are one program, because linking is slow. Run `cargo build` first: they use the binary that it leaves.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod chat;
mod cli;
mod coders;
mod config;
mod context;
mod costs;
mod dashboard;
mod delegation;
mod gateway;
mod guards;
mod load;
mod prompts;
mod recovery;
mod resuming;
mod routing;
mod script;
mod storage;
mod teamwork;
mod unasked;
mod unfinished;
mod upgrade;
mod weak_models;
mod wide;
