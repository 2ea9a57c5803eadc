//! Identifiers and counters, each a type of its own.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::text::excerpt;

/// Text that is not the id it should be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    /// Not a UUID.
    #[error("{0:?} is not an id; an id is a UUID, such as the runId that started work returns")]
    NotUuid(String),
    /// Not an agent id.
    #[error("{0:?} is not an agent id; use 1 to 64 letters, digits, '-', '_' or '.'")]
    Agent(String),
    /// Not a key's name.
    #[error("{0:?} is not a name for a key; use 1 to 40 letters from a to z, digits, '-' or '_'")]
    Key(String),
    /// Not a request id.
    #[error("a request id must have 1 to {} bytes and no control characters", RequestId::MAX_BYTES)]
    Request,
}

macro_rules! uuid_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                text.trim().parse().map(Self).map_err(|_| IdError::NotUuid(excerpt(text, 60)))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// The value after this one.
            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }
    };
}

uuid_id! {
    /// Names a run. Ids are UUIDv7, so they sort by time of acceptance.
    RunId
}
uuid_id! {
/// Names a job.
JobId
}
uuid_id! {
    /// Names one life of a runner process.
    RunnerId
}
text_id! {
    /// Names a configured agent. Always lower case.
    AgentId
}
text_id! {
    /// Names an API key. Always lower case.
    KeyName
}
text_id! {
    /// Names a tool call. Unique within one model reply.
    CallId
}
text_id! {
    /// A caller's name for a request. Repeating it joins the first request's run.
    RequestId
}
counter! {
    /// Counts the leases on a run. A write that carries an older epoch is refused.
    Epoch
}
counter! {
    /// Counts a run's committed model steps, so that a repeated commit is recognised.
    Step
}
counter! {
    /// A position in a session's transcript, from 0.
    Seq
}

impl JobId {
    /// The id that the same name in the same scope always gives.
    pub fn named(scope: &str, name: &str) -> Self {
        Self(Uuid::new_v5(&Uuid::new_v5(&Uuid::NAMESPACE_URL, scope.as_bytes()), name.as_bytes()))
    }

    /// That of an agent's heartbeat.
    pub fn of_heartbeat(agent: &AgentId) -> Self {
        Self::named("#heartbeat", agent.as_str())
    }
}

impl AgentId {
    /// The id of the agent that exists when a config names none.
    pub fn main() -> Self {
        Self("main".to_owned())
    }
}

impl FromStr for AgentId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let id = text.trim().to_lowercase();
        let allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        // An id names a folder, so it must not be `.` or `..`.
        if (1..=64).contains(&id.chars().count()) && id.chars().all(allowed) && !id.starts_with('.') {
            Ok(Self(id))
        } else {
            Err(IdError::Agent(excerpt(text, 60)))
        }
    }
}

impl FromStr for KeyName {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let name = text.trim().to_ascii_lowercase();
        let is_valid =
            (1..=40).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        is_valid.then_some(Self(name)).ok_or_else(|| IdError::Key(excerpt(text, 60)))
    }
}

impl CallId {
    /// Wraps the id that a provider gave.
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }
}

impl RequestId {
    const MAX_BYTES: usize = 512;
    /// No caller's id may hold a control character, so none can equal an id that begins with this one.
    const CHAT_MARK: char = '\u{1f}';

    /// This id as that of a chat message, which no API caller can name.
    #[must_use]
    pub fn of_chat(&self) -> Self {
        Self(format!("{}{self}", Self::CHAT_MARK))
    }

    /// This id as that of a call of a webhook, which nobody else can name.
    #[must_use]
    pub fn of_hook(&self) -> Self {
        Self(format!("{mark}hook{mark}{self}", mark = Self::CHAT_MARK))
    }

    /// This id as that of an API key, which nobody else can name.
    pub(crate) fn of_key(&self, key: &KeyName) -> Self {
        Self(format!("{mark}{mark}{key}{mark}{self}", mark = Self::CHAT_MARK))
    }

    /// The id as its caller or platform gave it.
    pub fn as_given(&self) -> &str {
        self.0.rsplit(Self::CHAT_MARK).next().unwrap_or_default()
    }
}

impl FromStr for RequestId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let valid = (1..=Self::MAX_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        valid.then(|| Self(text.to_owned())).ok_or(IdError::Request)
    }
}
