//! The settings of single chats: groups and their topics, guilds and their channels, and direct chats.

use std::collections::BTreeMap;

use baton_domain::{
    AgentId,
    policy::{Policy, SenderKey, ToolRights, ToolsBySender},
};

use super::{
    Envelope, Venue,
    access::{DmPolicy, GroupPolicy},
    routing,
    section::{RoomSection, Rooms},
    senders::{ListReader, Senders},
};
use crate::{resolver::Resolver, tools::by_sender};

/// A chat, or a part of one. What it leaves unset comes from `*`, and then from the room around it.
#[derive(Debug, Clone, Default)]
pub(super) struct Room {
    pub closed: bool,
    pub dm_policy: Option<DmPolicy>,
    pub group_policy: Option<GroupPolicy>,
    pub require_mention: Option<bool>,
    pub require_topic: bool,
    pub senders: Option<Senders>,
    pub agent: Option<AgentId>,
    /// `toolsBySender`, with `tools` as its entry for anyone.
    pub tools: ToolsBySender,
    pub skills: Option<Vec<String>>,
    /// By id, or `*`.
    pub rooms: BTreeMap<String, Room>,
    /// Only the listed rooms are heard.
    pub exclusive: bool,
}

/// The rooms whose settings apply to one message.
#[derive(Default)]
pub(super) struct Path<'a> {
    /// For the topic or channel: its own entry, and then that of `*`.
    pub inner: Vec<&'a Room>,
    /// The same for the group, guild or direct chat.
    pub outer: Vec<&'a Room>,
    /// The config names this very chat, and not only `*`.
    pub is_listed_by_id: bool,
}

impl<'a> Path<'a> {
    /// All of them, narrowest first.
    pub fn rooms(&self) -> impl Iterator<Item = &'a Room> {
        self.inner.iter().chain(&self.outer).copied()
    }

    pub fn narrowest<T>(&self, setting: impl Fn(&'a Room) -> Option<T>) -> Option<T> {
        self.rooms().find_map(setting)
    }
}

impl Room {
    /// The rooms below this one that a message lies in. Nothing if one of them shuts it out.
    pub fn path_to(&self, envelope: &Envelope<'_>) -> Option<Path<'_>> {
        let (outer_ids, inner_ids) = match envelope.venue {
            Venue::Direct => ([Some(envelope.sender), None], [envelope.thread, None]),
            // A forum's General topic has id 1, and its messages carry none.
            Venue::Group => ([Some(envelope.chat), envelope.former_chat], [envelope.thread.or(Some("1")), None]),
            Venue::Channel(guild) => ([Some(guild), None], [envelope.thread, Some(envelope.chat)]),
        };
        let mut outer = self.entries_for(outer_ids)?;
        if envelope.venue == Venue::Direct {
            outer.truncate(1);
        }
        let Some(&around) = outer.first() else { return Some(Path::default()) };
        // A channel's id is unique everywhere, but every forum numbers its topics from 1.
        let lists_channel = matches!(envelope.venue, Venue::Channel(_)) && around.listed(inner_ids).is_some();
        let is_listed_by_id = self.listed(outer_ids).is_some() || lists_channel;
        Some(Path { inner: around.entries_for(inner_ids)?, outer, is_listed_by_id })
    }

    fn listed(&self, ids: [Option<&str>; 2]) -> Option<&Room> {
        ids.into_iter().flatten().find_map(|id| self.rooms.get(id))
    }

    /// The entry for one of `ids` and that for `*`, as far as they exist. Nothing if such a room is not heard.
    fn entries_for(&self, ids: [Option<&str>; 2]) -> Option<Vec<&Room>> {
        let entries: Vec<_> = self.listed(ids).into_iter().chain(self.rooms.get("*")).collect();
        let is_shut_out = entries.first().map_or(self.exclusive, |room| room.closed);
        (!is_shut_out).then_some(entries)
    }

    fn restricts(&self) -> bool {
        self.closed
            || self.exclusive
            || self.senders.as_ref().is_some_and(|list| !list.has_wildcard())
            || self.tools.0.iter().any(|(_, rights)| !rights.0.is_empty())
            || self.skills.is_some()
    }
}

/// Reads the rooms of one bot.
pub(super) struct RoomReader<'a> {
    pub lists: &'a ListReader<'a>,
    pub policy: &'a Policy,
}

impl RoomReader<'_> {
    pub fn read(&self, sections: &Rooms, key: &str, resolver: &mut Resolver) -> BTreeMap<String, Room> {
        let mut rooms = BTreeMap::new();
        let mut hides_a_restriction = false;
        for (id, section) in sections {
            let (id, key) = (id.trim(), format!("{key}.{id}"));
            let room = self.room(section, &key, resolver);
            if id != "*" && !(self.lists.platform.traits().is_room_id)(id) {
                resolver.warn(&key, "is neither a numeric id nor \"*\", so it matches no chat");
                hides_a_restriction |= room.restricts();
            }
            rooms.insert(id.to_owned(), room);
        }
        // OpenClaw also finds a room by its name. Here that room would fall to `*`, and lose its restrictions.
        if let Some(wildcard) = rooms.get_mut("*").filter(|_| hides_a_restriction) {
            resolver.warn(&format!("{key}.*"), "is closed until the restricted entries beside it have numeric ids");
            wildcard.closed = true;
        }
        rooms
    }

    fn room(&self, section: &RoomSection, key: &str, resolver: &mut Resolver) -> Room {
        let users = section.users.as_ref().or(section.allow_from.as_ref());
        let users = users.map(|entries| self.lists.read(entries, key, resolver));
        let mut tools = by_sender(&section.tools_by_sender, key, resolver);
        if let Some(rules) = &section.tools {
            tools.0.push((SenderKey::Anyone, ToolRights(rules.layers(&format!("{key}.tools"), resolver))));
        }
        let (inner, inner_name) = match &section.channels {
            Some(channels) => (channels, "channels"),
            None => (&section.topics, "topics"),
        };
        let agent_key = format!("{key}.agentId");
        Room {
            closed: section.group_policy == Some(GroupPolicy::Disabled)
                || [section.enabled, section.allow].contains(&Some(false)),
            dm_policy: section.dm_policy,
            group_policy: section.group_policy,
            require_mention: section.require_mention,
            require_topic: section.require_topic,
            senders: users.into_iter().chain(section.roles.as_deref().map(Senders::of_roles)).reduce(Senders::union),
            agent: section.agent_id.as_ref().and_then(|id| routing::agent(id, &agent_key, self.policy, resolver)),
            tools,
            skills: section.skills.clone(),
            rooms: self.read(inner, &format!("{key}.{inner_name}"), resolver),
            exclusive: section.channels.is_some(),
        }
    }
}
