//! Who asked for some work, and the rights that follow from that.

use serde::{Deserialize, Serialize};

use super::{ToolFilter, ToolRights};
use crate::{Platform, Principal, text::fold};

/// How far a person is trusted, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Heard only because a chat is open to anyone. Gets the agent in a sandbox, away from its workspace.
    Guest,
    /// Named by an allowlist, or writing in a chat that is listed by its id. Gets the agent and its workspace.
    Member,
    /// Can also approve commands.
    Owner,
}

/// The writer of a request. It is fixed when the request is accepted, and every run that the request causes
/// inherits it. Rights follow this rather than the session, because an owner and a guest can share one conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester {
    /// The account that they ask under.
    #[serde(default, skip_serializing_if = "Principal::is_operator")]
    pub principal: Principal,
    /// How far they are trusted.
    pub role: Role,
    /// Who they are on their chat platform. Absent for an API caller.
    pub sender: Option<Sender>,
    /// Other people read the conversation too.
    pub in_group: bool,
    /// They can answer an approval where they wrote. Only an owner can, and the config may rule out even that.
    pub may_approve: bool,
    /// Their chat's limits on tools.
    pub tools: ToolRights,
    /// The only skills that their chat gets. Absent: the chat sets no limit.
    pub skills: Option<Vec<String>>,
}

/// A person on a chat platform.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    /// The platform.
    pub platform: Platform,
    /// The platform's id of the person.
    pub id: String,
    /// Their unique handle, or nothing.
    pub username: String,
    /// The name that they chose, which proves nothing.
    pub name: String,
    /// The guild or workspace of the channel that they wrote in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guild: Option<String>,
    /// Their roles there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
}

impl Requester {
    /// Whoever holds the gateway's token.
    pub fn operator() -> Self {
        Self {
            principal: Principal::Operator,
            role: Role::Owner,
            sender: None,
            in_group: false,
            may_approve: true,
            tools: ToolRights::default(),
            skills: None,
        }
    }

    /// Whether they hold the gateway's token.
    pub fn is_operator(&self) -> bool {
        *self == Self::operator()
    }

    /// Whether they are a guest.
    pub fn is_guest(&self) -> bool {
        self.role == Role::Guest
    }

    /// Whether their prompts may hold the owner's personal files, such as `USER.md`.
    pub fn is_private(&self) -> bool {
        !self.in_group && !self.is_guest() && self.principal.is_operator()
    }
}

/// A `toolsBySender` block: limits on tools, each for the senders that its key matches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolsBySender(pub Vec<(SenderKey, ToolRights)>);

/// A way to name a sender, as the keys of `toolsBySender` do, from the most specific kind to the least. Handles and names are folded.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SenderKey {
    /// `channel:<platform>:<id>`.
    OnPlatform(Platform, String),
    /// `id:<id>`.
    Id(String),
    /// `username:<handle>`.
    Username(String),
    /// `name:<name>`.
    Name(String),
    /// `*`, which also stands for a caller that is not in a chat.
    Anyone,
}

impl SenderKey {
    /// Whether this key stands for `sender`.
    pub fn matches(&self, sender: Option<&Sender>) -> bool {
        match (self, sender) {
            (Self::Anyone, _) => true,
            (_, None) => false,
            (Self::OnPlatform(platform, id), Some(sender)) => *platform == sender.platform && *id == sender.id,
            (Self::Id(id), Some(sender)) => *id == sender.id,
            (Self::Username(handle), Some(sender)) => !handle.is_empty() && *handle == fold(&sender.username),
            (Self::Name(name), Some(sender)) => [&sender.name, &sender.username].iter().any(|it| fold(it) == *name),
        }
    }
}

impl ToolsBySender {
    /// The limits on a sender, from `blocks` in order of precedence: the first block with a matching key decides,
    /// by its most specific one. Anyone can take any name, so a `name:` key adds its limits but lifts none.
    pub fn limits<'a>(blocks: impl IntoIterator<Item = &'a Self>, sender: Option<&Sender>) -> Vec<ToolFilter> {
        let mut limits = Vec::new();
        for block in blocks {
            let mut matching: Vec<_> = block.0.iter().filter(|(key, _)| key.matches(sender)).collect();
            matching.sort_by_key(|(key, _)| key);
            for (key, rights) in matching {
                limits.extend(rights.0.iter().cloned());
                if !matches!(key, SenderKey::Name(_)) {
                    return limits;
                }
            }
        }
        limits
    }
}
