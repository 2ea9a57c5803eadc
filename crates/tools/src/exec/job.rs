//! What a runner and a supervisor say to each other: one line of JSON each way, over a socket.
//!
//! The command's environment travels here, not in the supervisor's own, where `LD_PRELOAD` would act before the
//! confinement does.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::sandbox::Grants;

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub command: String,
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    /// Absent: the command is not confined.
    pub grants: Option<Grants>,
    /// Whether to try to give a confined command namespaces.
    pub isolate: bool,
    /// What follows on the socket is the command's input, and its standard output is the supervisor's own.
    pub takes_input: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The command and everything that it started are gone.
    Ended {
        /// As a shell gives it: 128 plus the signal, if one ended the command.
        exit_code: i32,
        /// Some of its processes outlived it, and were stopped.
        left_processes: bool,
    },
    /// The command never started, for this reason.
    NotRun(String),
    /// The command never started, because it cannot be confined here, for this reason.
    Unenforceable(String),
    /// The command never started, because its namespaces could not be set up. Another supervisor can do without them.
    NoNamespaces(String),
}
