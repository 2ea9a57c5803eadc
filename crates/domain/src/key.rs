//! Session keys: `agent:<id>:<rest>`, followed by `#key=<name>` for a session that belongs to an API key.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{AgentId, Principal, text::excerpt};

const MAX_BYTES: usize = 512;
const KEY_MARK: &str = "#key=";

/// Names a session. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SessionKey(Arc<Parts>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Parts {
    text: String,
    agent: AgentId,
}

/// What a session is for, as its key tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SessionKind {
    /// An agent's main session.
    Main,
    /// A spawned child.
    Subagent,
    /// A group chat or a guild channel.
    Group,
    /// A direct chat, a session kept for another session, or one that an API caller named.
    Other,
}

/// Text that is not a session key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a session key; use agent:<id>:<name>, such as agent:main:main, \
     with at most {MAX_BYTES} bytes and no control characters"
)]
pub struct KeyError(String);

impl SessionKey {
    fn join(agent: &AgentId, rest: impl fmt::Display) -> Self {
        Self(Arc::new(Parts { text: format!("agent:{agent}:{rest}"), agent: agent.clone() }))
    }

    /// `agent:<id>:main`.
    pub fn main(agent: &AgentId) -> Self {
        Self::join(agent, "main")
    }

    /// `agent:<id>:subagent:<uuid>`.
    pub fn subagent(agent: &AgentId, id: Uuid) -> Self {
        Self::join(agent, format_args!("subagent:{id}"))
    }

    /// `agent:<id>:<kind>:<uuid>`, for one run of a job or a webhook.
    pub fn of_firing(agent: &AgentId, kind: &'static str, id: Uuid) -> Self {
        Self::join(agent, format_args!("{kind}:{id}"))
    }

    /// The session of `agent` that is kept for `caller`, so that different people's work neither mixes nor queues.
    pub fn kept_for(agent: &AgentId, caller: &Self) -> Self {
        Self::join(agent, format_args!("for:{}", Uuid::new_v5(&Uuid::NAMESPACE_URL, caller.as_str().as_bytes())))
            .of(&caller.principal())
    }

    /// Like [`Self::kept_for`], for the guests in `caller`, who must not read what was done there for others.
    pub fn kept_for_guests(agent: &AgentId, caller: &Self) -> Self {
        Self::join(agent, format_args!("{}:guests", Self::kept_for(agent, caller).rest())).of(&caller.principal())
    }

    /// `agent:<id>:<rest>`, where `rest` comes from outside.
    pub fn named(agent: &AgentId, rest: &str) -> Result<Self, KeyError> {
        format!("agent:{agent}:{rest}").parse()
    }

    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The agent whose session this is.
    pub fn agent(&self) -> &AgentId {
        &self.0.agent
    }

    /// The key without its principal, and that principal.
    fn split(&self) -> (&str, Principal) {
        match self.as_str().rsplit_once(KEY_MARK).map(|(name, key)| (name, key, Principal::named(key))) {
            Some((name, key, principal)) if !key.is_empty() && principal.name() == key => (name, principal),
            _ => (self.as_str(), Principal::Operator),
        }
    }

    /// Whose session this is.
    pub fn principal(&self) -> Principal {
        self.split().1
    }

    /// The session that `principal` means by this key. The operator can name anybody's, and all others only their own.
    #[must_use]
    pub fn of(self, principal: &Principal) -> Self {
        if principal.is_operator() || self.principal() == *principal {
            return self;
        }
        Self(Arc::new(Parts { text: format!("{self}{KEY_MARK}{}", principal.name()), agent: self.agent().clone() }))
    }

    /// Another session of the same principal, whose name is this one's with an ending.
    pub fn followed_by(&self, ending: &str) -> Result<Self, KeyError> {
        let (name, principal) = self.split();
        Ok(format!("{name}{ending}").parse::<Self>()?.of(&principal))
    }

    fn rest(&self) -> &str {
        self.split().0.splitn(3, ':').nth(2).unwrap_or_default()
    }

    /// What the session is for.
    pub fn kind(&self) -> SessionKind {
        let parts: Vec<_> = self.rest().splitn(4, ':').collect();
        match parts[..] {
            ["main"] => SessionKind::Main,
            ["subagent", _, ..] => SessionKind::Subagent,
            [_, "group" | "channel", _, ..] => SessionKind::Group,
            _ => SessionKind::Other,
        }
    }

    /// Whether the key was made up for one request to the OpenAI endpoint that named no session or user.
    pub fn is_unnamed(&self) -> bool {
        self.rest().strip_prefix("openai:").is_some_and(|id| id.parse::<uuid::fmt::Hyphenated>().is_ok())
    }

    /// Whether this is the session of one forum topic or thread of a chat.
    pub fn is_thread(&self) -> bool {
        let parts: Vec<_> = self.rest().rsplitn(3, ':').collect();
        matches!(parts[..], [_, "topic" | "thread", _])
    }
}

impl FromStr for SessionKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let parse = || {
            let (agent, rest) = text.trim().strip_prefix("agent:")?.split_once(':')?;
            let key = Self::join(&agent.parse().ok()?, rest);
            (!rest.is_empty() && !rest.contains(char::is_control) && key.split().0.len() <= MAX_BYTES).then_some(key)
        };
        parse().ok_or_else(|| KeyError(excerpt(text, 80)))
    }
}

impl TryFrom<String> for SessionKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl From<SessionKey> for String {
    fn from(key: SessionKey) -> Self {
        key.as_str().to_owned()
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_tells_its_kind_and_whether_it_is_a_thread() {
        for (text, kind, thread) in [
            ("agent:main:main", SessionKind::Main, false),
            ("agent:main:subagent:1", SessionKind::Subagent, false),
            ("agent:main:telegram:direct:7", SessionKind::Other, false),
            ("agent:main:telegram:group:-1:topic:5", SessionKind::Group, true),
            ("agent:main:discord:channel:1:thread:2", SessionKind::Group, true),
            ("agent:main:topic:rust", SessionKind::Other, false),
        ] {
            let key: SessionKey = text.parse().unwrap();
            assert_eq!((key.as_str(), key.kind(), key.is_thread()), (text, kind, thread));
        }
    }

    #[test]
    fn the_agent_is_folded_and_the_rest_is_kept() {
        assert_eq!(" agent:Coder:Job 搜 ".parse::<SessionKey>().unwrap().as_str(), "agent:coder:Job 搜");
    }

    #[test]
    fn malformed_keys_are_refused() {
        for text in ["", "main", "agent:main", "agent:main:", "agent::x", "agent:..:x", "agent:a:b\0c"] {
            assert!(text.parse::<SessionKey>().is_err(), "{text:?}");
        }
        assert!(SessionKey::named(&AgentId::main(), &"x".repeat(600)).is_err());
    }
}
