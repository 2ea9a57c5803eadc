//! `channels`, `bindings` and `session.dmScope`: the bots, whom they hear, and which session answers.

mod access;
mod accounts;
mod directory;
mod manners;
mod platforms;
mod rooms;
mod routing;
mod section;
mod senders;
mod standing;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt};

use baton_domain::{
    AgentId, KeyError, SessionKey,
    policy::{Manners, Policy, ThreadLimits},
};
pub(crate) use manners::MessagesSection;
pub use platforms::ChatPlatform;
pub(crate) use routing::{BindingSection, DmScope};
pub(crate) use section::{AccessGroupSection, ChannelsSection, CommandsSection, PluginsSection, ThreadsSection};

use crate::{Secret, resolver::Resolver, session::SessionSection};

/// The sections of the file that say something about chats.
pub(crate) struct Sections<'a> {
    pub channels: &'a ChannelsSection,
    pub bindings: &'a [BindingSection],
    pub commands: &'a CommandsSection,
    pub access_groups: &'a BTreeMap<String, AccessGroupSection>,
    pub plugins: &'a PluginsSection,
    pub session: &'a SessionSection,
    pub messages: &'a MessagesSection,
    pub hears_voice: bool,
}

/// Everything about chat platforms.
#[derive(Debug, Clone)]
pub struct Channels {
    /// The enabled bots.
    pub bots: Vec<Bot>,
    bindings: Vec<routing::Binding>,
    dm_scope: DmScope,
    /// Each linked person's name, by `platform:id` in lower case.
    identities: BTreeMap<String, String>,
    default_agent: AgentId,
}

/// One account on one platform, with what it inherits from its channel.
#[derive(Debug, Clone)]
pub struct Bot {
    /// Its platform.
    pub platform: ChatPlatform,
    /// Its name under `accounts`, in lower case, or `default`.
    pub account: String,
    /// Its token. Only adapters need it.
    pub token: Secret,
    /// The token for its socket, on a platform that has one.
    pub app_token: Option<Secret>,
    /// `proxy`, which can hold a password.
    pub proxy: Option<Secret>,
    /// `mediaMaxMb`, in bytes.
    pub media_limit: usize,
    /// A transcription model is configured.
    pub hears_voice: bool,
    /// How it takes messages that come close together.
    pub manners: Manners,
    /// The platform's address, without a final slash.
    pub api_root: String,
    /// `contextVisibility`: whether the model is shown the message that a person replies to.
    pub shows_quotes: bool,
    threads: Option<ThreadLimits>,
    access: access::Access,
    ranks: standing::Ranks,
}

/// Who wrote a message, and where, in the platform's own ids.
#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a> {
    /// What sort of chat it is.
    pub venue: Venue<'a>,
    /// The chat or channel.
    pub chat: &'a str,
    /// The id that the chat had first, if it has a new one. The config may name either.
    pub former_chat: Option<&'a str>,
    /// The forum topic or thread.
    pub thread: Option<&'a str>,
    /// The sender's id.
    pub sender: &'a str,
    /// The sender's unique handle, or nothing.
    pub username: &'a str,
    /// The name that the sender chose.
    pub name: &'a str,
    /// The ids of the sender's roles in the guild.
    pub roles: &'a [String],
}

/// What sort of chat a message was written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Venue<'a> {
    /// Between one person and the bot.
    Direct,
    /// A group, whose threads are topics.
    Group,
    /// A channel of the guild with this id.
    Channel(&'a str),
}

impl fmt::Display for Bot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.platform.name(), self.account)
    }
}

impl Bot {
    /// `threadBindings`. Nothing if they are off, or the platform has no threads in such a chat.
    pub fn threads(&self, venue: Venue<'_>) -> Option<ThreadLimits> {
        self.threads.filter(|_| venue != Venue::Direct || self.platform.traits().has_threads_in_direct_chats)
    }
}

impl Channels {
    /// The bot with this platform and account.
    pub fn bot(&self, platform: &str, account: &str) -> Option<&Bot> {
        self.bots.iter().find(|bot| bot.platform.name() == platform && bot.account == account)
    }

    /// The session that answers a message. Its agent may not exist: no other agent stands in for a missing one.
    pub fn session_for(&self, bot: &Bot, envelope: &Envelope<'_>) -> Result<SessionKey, KeyError> {
        let is_personal =
            envelope.venue == Venue::Direct && envelope.thread.is_none() && self.dm_scope != DmScope::Main;
        let person = self.identities.get(&format!("{}:{}", bot.platform.name(), envelope.sender.to_lowercase()));
        let linked = person.filter(|_| is_personal).map(|name| format!("direct:{name}"));
        SessionKey::named(
            self.agent_for(bot, envelope),
            &linked.unwrap_or_else(|| self.dm_scope.session_name(bot, envelope)),
        )
    }

    /// The session that answers if the sender is a guest. Whatever `dmScope` says, a guest's direct chat never joins
    /// the agent's main session, which holds its owner's conversation.
    pub fn session_for_guest(&self, bot: &Bot, envelope: &Envelope<'_>) -> Result<SessionKey, KeyError> {
        let scope = if self.dm_scope == DmScope::Main { DmScope::default() } else { self.dm_scope };
        SessionKey::named(self.agent_for(bot, envelope), &scope.session_name(bot, envelope))
    }

    fn agent_for<'a>(&'a self, bot: &'a Bot, envelope: &Envelope<'_>) -> &'a AgentId {
        let bound = bot.access.agent_for(envelope).or_else(|| routing::best(&self.bindings, bot, envelope));
        bound.unwrap_or(&self.default_agent)
    }

    /// The agents that can answer through `bot`, with repeats.
    pub fn agents_of<'a>(&'a self, bot: &'a Bot) -> impl Iterator<Item = &'a AgentId> {
        let bindings = || self.bindings.iter().filter(|binding| binding.applies_to(bot));
        let fallback = (!bindings().any(routing::Binding::takes_every_chat)).then_some(&self.default_agent);
        fallback.into_iter().chain(bindings().map(|binding| &binding.agent))
    }

    pub(crate) fn resolve(file: &Sections<'_>, policy: &Policy, resolver: &mut Resolver) -> Self {
        let bots = file.bots(policy, resolver);
        let bindings = routing::resolve(file.bindings, &bots, policy, resolver);
        let links = file.session.identity_links.iter();
        let identities = links
            .flat_map(|(name, ids)| ids.iter().map(|id| (id.trim().to_lowercase(), name.to_lowercase())))
            .collect();
        Self {
            bots,
            bindings,
            identities,
            dm_scope: file.session.dm_scope,
            default_agent: policy.default_agent.clone(),
        }
    }
}
