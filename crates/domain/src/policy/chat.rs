//! What the config says about one chat message.

use std::time::Duration;

use super::{Requester, Role};

/// Whether a message is heard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// The message reaches no model, and gets no answer.
    Ignored,
    /// A direct message that is heard only if its sender has been paired.
    IfPaired,
    /// A group's message that is heard only if it is meant for the bot.
    IfAddressed,
    /// The message is heard.
    Heard,
}

/// What the config grants to a message's sender. Who is paired is stored, so the config cannot know that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    /// The sender, if they are not paired. `may_approve` holds only if they turn out to be an owner.
    pub requester: Requester,
    /// Their role if they are paired.
    pub role_if_paired: Role,
    /// They may use slash commands.
    pub may_command: bool,
}

/// How long a thread stays bound to its child.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ThreadLimits {
    /// Since its child last did anything. Absent: no limit.
    pub idle: Option<Duration>,
    /// Since it was opened. Absent: no limit.
    pub age: Option<Duration>,
}

/// How a bot takes messages that come close together, or while it works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Manners {
    /// What a person writes during their own request's turn joins it.
    pub steers: bool,
    /// One sender's messages within this time are one request.
    pub debounce: Duration,
    /// How many of a group's other messages a mention brings along.
    pub history_limit: usize,
}
