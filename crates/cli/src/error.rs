//! Every way in which a command fails: its sentence and its exit code.

use std::{io, path::PathBuf};

use baton_proto::v1::{Run, RunStatus};
use baton_service::Role;
use console::style;
use tonic::{Code, Status};

use crate::view::{output::note, text};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const CANNOT_START: u8 = 3;
const NO_GATEWAY: u8 = 4;
/// As timeout(1) has it.
const TIMED_OUT: u8 = 124;
/// As shells report Ctrl-C.
const STOPPED: u8 = 130;
/// As shells report a closed pipe.
const PIPE_CLOSED: u8 = 141;

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Key(#[from] baton_domain::KeyError),
    #[error(transparent)]
    Id(#[from] baton_domain::IdError),
    #[error("cannot read standard input: {0}")]
    Input(io::Error),
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
    #[error("cannot use the terminal: {0}")]
    Terminal(#[from] rustyline::error::ReadlineError),

    #[error(transparent)]
    Config(#[from] baton_config::Error),
    #[error("the config has errors")]
    CheckFailed,
    #[error("{failed} of {calls} calls failed")]
    LiveCheckFailed { failed: usize, calls: usize },
    #[error("{} already exists; edit it, or name another file with --config", .0.display())]
    ConfigExists(PathBuf),
    #[error(transparent)]
    Token(#[from] baton_config::TokenError),
    #[error("{name} {problem}")]
    Variable { name: &'static str, problem: String },
    #[error("cannot write {}: {cause}; make its folder writable, or set BATON_STATE_DIR to another", path.display())]
    StateFile { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Listen(#[from] baton_service::ListenError),
    #[error(transparent)]
    Registry(#[from] baton_service::AddressError),
    #[error(transparent)]
    Telemetry(#[from] baton_service::TelemetryError),
    #[error(transparent)]
    Service(Box<dyn std::error::Error + Send + Sync>),
    #[error("the {0} stopped unasked; its log may say why")]
    Stopped(Role),
    #[error("{address} is not ready: {reason}")]
    NotReady { address: String, reason: String },
    #[error("the system refused: {0}")]
    System(io::Error),
    #[error("this is a fault in Baton: {0}")]
    Panic(#[from] tokio::task::JoinError),

    #[error("no gateway answers at {url}: {reason}; start one with `baton up`, or name another with --gateway")]
    Unreachable { url: String, reason: String },
    #[error(
        "the gateway at {0} refuses the token; give this command the config or BATON_GATEWAY_TOKEN that it runs with"
    )]
    WrongToken(String),
    #[error("another baton command holds {} and does not let go; end it, or run `baton up` for all to share", .0.display())]
    Busy(PathBuf),
    #[error("{}", .0.message())]
    Refused(Status),

    #[error("the run failed: {0}")]
    RunFailed(String),
    #[error("the run timed out: {0}")]
    RunTimedOut(String),
    #[error("the run was cancelled")]
    RunCancelled,
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// How a run that has ended counts for the command that waited for it.
    pub fn unless_ok(run: &Run) -> Result<(), Self> {
        match run.status() {
            RunStatus::Ok => Ok(()),
            RunStatus::Timeout => Err(Self::RunTimedOut(run.error.clone())),
            RunStatus::Cancelled => Err(Self::RunCancelled),
            _ => Err(Self::RunFailed(run.error.clone())),
        }
    }

    /// Tells the person, unless they caused it themselves.
    pub fn report(&self) {
        if !matches!(self, Self::Interrupted) && self.exit_code() != PIPE_CLOSED {
            note(format_args!("{} {}", style("error:").for_stderr().red().bold(), text::safe(&self.to_string())));
        }
    }

    /// The process's exit code.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe => PIPE_CLOSED,
            Self::Refused(status) if is_callers_fault(status.code()) => BAD_INPUT,
            Self::Usage(_) | Self::Key(_) | Self::Id(_) | Self::Input(_) | Self::ConfigExists(_) => BAD_INPUT,
            Self::Config(_)
            | Self::Token(_)
            | Self::Variable { .. }
            | Self::StateFile { .. }
            | Self::Listen(_)
            | Self::Registry(_)
            | Self::Telemetry(_)
            | Self::Service(_) => CANNOT_START,
            Self::Unreachable { .. } | Self::WrongToken(_) | Self::Busy(_) => NO_GATEWAY,
            Self::RunTimedOut(_) => TIMED_OUT,
            Self::RunCancelled | Self::Interrupted => STOPPED,
            Self::Output(_)
            | Self::Terminal(_)
            | Self::CheckFailed
            | Self::LiveCheckFailed { .. }
            | Self::Stopped(_)
            | Self::NotReady { .. }
            | Self::System(_)
            | Self::Panic(_)
            | Self::Refused(_)
            | Self::RunFailed(_) => FAILED,
        }
    }
}

fn is_callers_fault(code: Code) -> bool {
    matches!(code, Code::InvalidArgument | Code::NotFound | Code::OutOfRange | Code::FailedPrecondition)
}

/// The innermost cause, which is the one that a person can act on.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
