//! Runs, sessions and waits, and every transition between their states.
//!
//! A transition reads a [`Snapshot`] and a policy, and yields [`Changes`] as data. It does no I/O and reads no clock,
//! so the store can repeat it after a conflict and the simulator can drive it by a seed.
//!
//! Each module may use only those below it, and `tests/layers.rs` checks that:
//!
//! | Module | Holds |
//! |---|---|
//! | `engine` | The entry points, and the one loop that advances runs and sessions |
//! | `intake` | What arrives from outside: messages, slash commands, chats and API calls |
//! | `tools` | One file for each session tool |
//! | `work` | What each kind of run does next |
//! | `run` | The rules that all runs share: start, lease, join, approval, budget, cancel, end |
//! | `tx` | Cached rows, the changes to them, and the list of what to advance. No rules. |
//! | `state` | The stored data |
//! | `error` | Refusals |

mod engine;
mod error;
mod intake;
mod run;
mod state;
mod tools;
mod tx;
mod work;

#[cfg(test)]
mod examples;

pub use engine::Engine;
pub use error::{Error, Reason, Refusal, RefusalKind, Result};
pub use intake::{
    ApiRequest, ChatMessage, Choices, Earlier, Hook, Invocation, Invoked, Pairing, Reception, Request, Resumption,
    SkillMenu, Speaker,
};
pub use run::{Action, Assignment, Directive, Enclosed, ItemResult, OutputSchema, SigningSecret, model_chain};
pub use state::*;
pub use tools::{Attached, Author, BridgeArguments, Deliver, MapArguments, PatternName, SpawnArguments, Stay};
pub use tx::{
    Blob, Changes, JobQuery, LiveOutputs, Record, Row, SessionQuery, Snapshot, Transaction, UnreadableRecord,
};
pub use work::{Commit, OutsideStep, StepResult};
