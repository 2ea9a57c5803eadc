//! `bindings` choose a chat's agent, and `session.dmScope` its session.

use baton_domain::{AgentId, policy::Policy};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Bot, Envelope, Venue, senders::role_id};
use crate::resolver::Resolver;

/// Which direct chats share a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DmScope {
    /// All of them: the agent's main session.
    Main,
    /// Those with the same sender id.
    PerPeer,
    /// Those with the same platform and sender.
    #[default]
    PerChannelPeer,
    /// Those with the same bot and sender.
    PerAccountChannelPeer,
}

impl DmScope {
    /// A session key without its `agent:<id>:`.
    pub(super) fn session_name(self, bot: &Bot, envelope: &Envelope<'_>) -> String {
        let (platform, sender) = (bot.platform.name(), envelope.sender);
        let chat = envelope.former_chat.unwrap_or(envelope.chat);
        let (name, thread_word) = match (envelope.venue, self) {
            (Venue::Group, _) => (format!("{platform}:group:{chat}"), "topic"),
            (Venue::Channel(_), _) => (format!("{platform}:channel:{chat}"), "thread"),
            (Venue::Direct, Self::Main) => return "main".to_owned(),
            (Venue::Direct, Self::PerPeer) => (format!("direct:{sender}"), "topic"),
            (Venue::Direct, Self::PerChannelPeer) => (format!("{platform}:direct:{sender}"), "topic"),
            (Venue::Direct, Self::PerAccountChannelPeer) => {
                (format!("{platform}:{}:direct:{sender}", bot.account), "topic")
            }
        };
        envelope.thread.iter().fold(name, |name, thread| format!("{name}:{thread_word}:{thread}"))
    }
}

/// Sends some chats to an agent. The narrowest match wins, and the first among equals.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BindingSection {
    /// The agent that answers.
    agent_id: String,
    #[serde(rename = "match")]
    chats: MatchSection,
}

/// The chats of a binding. Every key that is set must match.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct MatchSection {
    /// "telegram", "discord" or "slack".
    channel: String,
    /// An account, or "*". Default: the account "default" if there is one, else any.
    account_id: Option<String>,
    /// A Discord guild.
    #[schemars(extend("x-closed" = "none"))]
    guild_id: Option<String>,
    peer: Option<Peer>,
    /// Discord roles, by id. The sender must have one of them.
    roles: Vec<String>,
}

/// One chat.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Peer {
    /// "direct" for a person; "group" or "channel" for any other chat.
    kind: Option<PeerKind>,
    /// The id of the person, group, channel or thread; "GROUP:topic:TOPIC" for a topic; or "*".
    id: String,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum PeerKind {
    Direct,
    Dm,
    Group,
    Channel,
}

#[derive(Debug, Clone)]
pub(super) struct Binding {
    pub agent: AgentId,
    platform: String,
    /// Absent: any.
    account: Option<String>,
    guild: Option<String>,
    /// Empty: any sender.
    roles: Vec<String>,
    peer: Option<Peer>,
}

impl Binding {
    pub fn applies_to(&self, bot: &Bot) -> bool {
        self.platform == bot.platform.name() && self.account.as_ref().is_none_or(|account| *account == bot.account)
    }

    pub fn takes_every_chat(&self) -> bool {
        self.guild.is_none() && self.peer.is_none() && self.roles.is_empty()
    }

    /// How narrowly this matches a message, if at all.
    fn closeness(&self, envelope: &Envelope<'_>) -> Option<(u8, bool, bool, bool)> {
        let peer = self.peer.as_ref().map_or(Some(0), |peer| peer.closeness(envelope))?;
        let in_guild = self.guild.as_ref().is_none_or(|guild| envelope.venue == Venue::Channel(guild));
        let has_role = self.roles.is_empty() || self.roles.iter().any(|role| envelope.roles.contains(role));
        (in_guild && has_role).then_some((peer, !self.roles.is_empty(), self.guild.is_some(), self.account.is_some()))
    }
}

impl Peer {
    fn closeness(&self, envelope: &Envelope<'_>) -> Option<u8> {
        let direct = envelope.venue == Venue::Direct;
        let thread = envelope.thread.map(|thread| match envelope.venue {
            Venue::Channel(_) => thread.to_owned(),
            Venue::Direct | Venue::Group => format!("{}:topic:{thread}", envelope.chat),
        });
        let chat = if direct { envelope.sender } else { envelope.chat };
        let same_kind = self.kind.is_none_or(|kind| matches!(kind, PeerKind::Direct | PeerKind::Dm) == direct);
        let ids = [(Some("*"), 1), (Some(chat), 2), (envelope.former_chat, 2), (thread.as_deref(), 3)];
        ids.into_iter().find_map(|(id, closeness)| (same_kind && id == Some(self.id.trim())).then_some(closeness))
    }
}

/// The agent of the binding that matches a message most narrowly.
pub(super) fn best<'a>(bindings: &'a [Binding], bot: &Bot, envelope: &Envelope<'_>) -> Option<&'a AgentId> {
    let applying = bindings.iter().rev().filter(|binding| binding.applies_to(bot));
    let matches = applying.filter_map(|binding| Some((binding.closeness(envelope)?, &binding.agent)));
    matches.max_by_key(|(closeness, _)| *closeness).map(|(_, agent)| agent)
}

pub(super) fn resolve(
    sections: &[BindingSection],
    bots: &[Bot],
    policy: &Policy,
    resolver: &mut Resolver,
) -> Vec<Binding> {
    let mut bindings = Vec::new();
    for (at, BindingSection { agent_id, chats }) in sections.iter().enumerate() {
        let key = format!("bindings[{at}]");
        let Some(agent) = agent(agent_id, &format!("{key}.agentId"), policy, resolver) else { continue };
        let platform = chats.channel.trim().to_lowercase();
        let default = bots.iter().find(|bot| bot.platform.name() == platform && bot.account == "default");
        let account = chats.account_id.as_ref().or(default.map(|bot| &bot.account));
        let account = account.map(|name| name.trim().to_lowercase()).filter(|name| name != "*");
        let roles = chats.roles.iter().map(|role| role_id(role)).collect();
        let binding =
            Binding { agent, platform, account, guild: chats.guild_id.clone(), roles, peer: chats.peer.clone() };
        if bots.iter().any(|bot| binding.applies_to(bot)) {
            bindings.push(binding);
        } else {
            resolver.warn(&format!("{key}.match"), "names no bot that is configured and enabled");
        }
    }
    bindings
}

/// The agent that the value at `key` names. One that is not configured is kept, so that its chats get no other.
pub(super) fn agent(id: &str, key: &str, policy: &Policy, resolver: &mut Resolver) -> Option<AgentId> {
    let agent = id.parse::<AgentId>().map_err(|error| resolver.fail(key, error.to_string())).ok()?;
    if policy.agent(&agent).is_none() {
        resolver.warn(key, format!("there is no agent \"{agent}\", so its chats get an error"));
    }
    Some(agent)
}
