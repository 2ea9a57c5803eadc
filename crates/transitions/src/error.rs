//! Why a transition did not happen.

use baton_domain::{ArgumentError, ModelError, ScheduleError, ToolOutput, policy::AddressError};

/// The result of a transition.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A transition that failed has changed nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be met.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The snapshot could not be read.
    #[error(transparent)]
    Storage(Box<dyn std::error::Error + Send + Sync>),
}

/// A request that cannot be met.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Refusal {
    /// The cause, for programs.
    pub reason: Reason,
    /// The cause and the remedy, for people and models.
    pub text: String,
}

/// The broad kinds of refusal. Each has one gRPC status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefusalKind {
    /// The request is malformed.
    Invalid,
    /// It names something that does not exist, or that the caller may not know of.
    NotFound,
    /// The config does not allow it.
    Forbidden,
    /// What it names is in the wrong state.
    Conflict,
    /// Its key opens nothing.
    Unauthenticated,
    /// Too much waits, or has been spent, already.
    Busy,
}

macro_rules! reasons {
    ($($kind:ident { $($reason:ident = $name:literal,)* })*) => {
        /// Why a request is refused. The names are part of the API, and `docs/api.md` lists them.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each refusal has a sentence of its own")]
        pub enum Reason { $($($reason,)*)* }

        impl Reason {
            /// Every reason.
            pub const ALL: &[Self] = &[$($(Self::$reason,)*)*];

            /// The `reason` of a `google.rpc.ErrorInfo`.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$reason => $name,)*)* }
            }

            /// Its broad kind.
            pub fn kind(self) -> RefusalKind {
                match self { $($(Self::$reason => RefusalKind::$kind,)*)* }
            }
        }
    };
}

reasons! {
    Invalid {
        Invalid = "INVALID_ARGUMENT",
        TooLarge = "TOO_LARGE",
    }
    NotFound {
        NoAgent = "AGENT_NOT_FOUND",
        NoApproval = "APPROVAL_NOT_FOUND",
        NoDelivery = "DELIVERY_NOT_FOUND",
        NoKey = "KEY_NOT_FOUND",
        NoJob = "JOB_NOT_FOUND",
        NoPairing = "PAIRING_NOT_FOUND",
        NoResult = "RESULT_NOT_FOUND",
        NoRun = "RUN_NOT_FOUND",
        NoSession = "SESSION_NOT_FOUND",
        NoTool = "TOOL_NOT_FOUND",
    }
    Forbidden {
        AgentDenied = "AGENT_DENIED",
        BudgetSpent = "BUDGET_SPENT",
        CommandDenied = "COMMAND_DENIED",
        NotPermitted = "NOT_PERMITTED",
        OperatorOnly = "OPERATOR_ONLY",
        ReadOnly = "KEY_READ_ONLY",
        SandboxRequired = "SANDBOX_REQUIRED",
        TooDeep = "TOO_DEEP",
        TooManyChildren = "TOO_MANY_CHILDREN",
        ToolDenied = "TOOL_DENIED",
    }
    Conflict {
        ConfigChanged = "CONFIG_CHANGED",
        KeyExists = "KEY_EXISTS",
        LeaseLost = "LEASE_LOST",
        NotAtWork = "NOT_AT_WORK",
        NotResumable = "NOT_RESUMABLE",
        RequestIdReused = "REQUEST_ID_REUSED",
        SessionArchived = "SESSION_ARCHIVED",
        StillAtWork = "STILL_AT_WORK",
        WaitChainTooLong = "WAIT_CHAIN_TOO_LONG",
        WaitCycle = "WAIT_CYCLE",
    }
    Unauthenticated {
        KeyInvalid = "KEY_INVALID",
        KeyRevoked = "KEY_REVOKED",
    }
    Busy {
        DailyLimit = "DAILY_LIMIT",
        InboxFull = "INBOX_FULL",
        QueueFull = "QUEUE_FULL",
    }
}

impl Reason {
    /// A refusal for this reason.
    pub fn refusal(self, text: impl Into<String>) -> Refusal {
        Refusal { reason: self, text: text.into() }
    }
}

/// Returns a [`Refusal`] for the given [`Reason`], with formatted text.
macro_rules! refuse {
    ($reason:ident, $($text:tt)+) => {
        return Err($crate::Reason::$reason.refusal(format!($($text)+)).into())
    };
}
pub(crate) use refuse;

impl From<Refusal> for ToolOutput {
    fn from(refusal: Refusal) -> Self {
        Self::failure(if refusal.reason.kind() == RefusalKind::Forbidden { "forbidden" } else { "error" }, refusal)
    }
}

impl From<ArgumentError> for Error {
    fn from(error: ArgumentError) -> Self {
        let reason = if error == ArgumentError::TooManyValues { Reason::TooLarge } else { Reason::Invalid };
        reason.refusal(error.to_string()).into()
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        Reason::Invalid.refusal(error.to_string()).into()
    }
}

impl From<ScheduleError> for Error {
    fn from(error: ScheduleError) -> Self {
        Reason::Invalid.refusal(error.to_string()).into()
    }
}

impl From<AddressError> for Error {
    fn from(error: AddressError) -> Self {
        Reason::Invalid.refusal(error.to_string()).into()
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Storage(error.into())
    }
}
