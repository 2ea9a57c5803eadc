//! What a guild's message leaves out: whether its channel is a thread, and which role is the bot's own.
//!
//! A new session's events tell of most of it. A resumed session does not repeat them, so the rest is looked up.

use std::collections::HashMap;

use baton_proto::registry::v1::Place;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::{
    incoming::{Channel, Message},
    rest::Rest,
};
use crate::platform::{Backoff, Fault};

const MOST_ENTRIES: usize = 10_000;

#[derive(Default)]
pub struct Directory {
    /// Where each channel id leads.
    places: Mutex<HashMap<String, Place>>,
    /// The role that Discord made for the bot in each guild, if it made one. It has the bot's name, so people who mean
    /// the bot often mention the role.
    roles: Mutex<HashMap<String, Option<String>>>,
}

/// Something that must be asked before a message can be read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lookup {
    Channel(String),
    Roles { guild: String },
}

/// What is needed to read one message.
pub struct Context {
    pub place: Place,
    pub own_role: Option<String>,
}

impl Directory {
    /// Notes what an event says of channels and roles.
    pub fn learn(&self, event: &str, data: &Value, me: &str) {
        match event {
            "CHANNEL_CREATE" | "THREAD_CREATE" | "THREAD_UPDATE" => self.learn_channel(data),
            "GUILD_CREATE" | "THREAD_LIST_SYNC" => {
                for channel in ["channels", "threads"].iter().filter_map(|list| data[list].as_array()).flatten() {
                    self.learn_channel(channel);
                }
                if let (Some(guild), Some(roles)) = (data["id"].as_str(), data["roles"].as_array()) {
                    insert(&self.roles, guild, own_role(roles, me));
                }
            }
            "GUILD_ROLE_CREATE" => {
                if let (Some(guild), Some(role)) = (data["guild_id"].as_str(), own_role([&data["role"]], me)) {
                    insert(&self.roles, guild, Some(role));
                }
            }
            _ => {}
        }
    }

    fn learn_channel(&self, channel: &Value) {
        if let Ok(channel) = Channel::deserialize(channel) {
            insert(&self.places, &channel.id.clone(), channel.place());
        }
    }

    /// The context of a message, or the next thing to ask for it.
    pub fn context_of(&self, message: &Message) -> Result<Context, Lookup> {
        let channel = &message.channel_id;
        let Some(guild) = &message.guild_id else { return Ok(Context { place: plain(channel), own_role: None }) };
        let own_role = match self.roles.lock().get(guild) {
            Some(role) => role.clone(),
            None if message.mentions_a_role() => return Err(Lookup::Roles { guild: guild.clone() }),
            None => None,
        };
        let place = self.places.lock().get(channel).cloned().ok_or_else(|| Lookup::Channel(channel.clone()))?;
        Ok(Context { place, own_role })
    }

    /// Asks Discord, through any outage or wait. It fails only if the bot is locked out.
    pub async fn look_up(&self, rest: &Rest, lookup: &Lookup, me: &str) -> Result<(), Fault> {
        let mut backoff = Backoff::new();
        loop {
            match self.ask(rest, lookup, me).await {
                Err(fault @ (Fault::Outage(_) | Fault::FloodWait(_))) => {
                    tracing::warn!("a Discord channel's messages wait for a look-up: {fault}");
                    backoff.pause(&fault).await;
                }
                answer => return answer,
            }
        }
    }

    /// A refusal means that the channel or guild is gone for the bot. Its messages are still stored.
    async fn ask(&self, rest: &Rest, lookup: &Lookup, me: &str) -> Result<(), Fault> {
        match lookup {
            Lookup::Channel(id) => {
                let channel = unless_refused(rest.get::<Channel>(&format!("channels/{id}")).await)?;
                insert(&self.places, id, channel.map_or_else(|| plain(id), Channel::place));
            }
            Lookup::Roles { guild } => {
                let roles = unless_refused(rest.get::<Vec<Value>>(&format!("guilds/{guild}/roles")).await)?;
                insert(&self.roles, guild, own_role(roles.iter().flatten(), me));
            }
        }
        Ok(())
    }
}

fn unless_refused<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(Fault::Refused(_)) => Ok(None),
        answer => answer.map(Some),
    }
}

fn own_role<'a>(roles: impl IntoIterator<Item = &'a Value>, me: &str) -> Option<String> {
    roles.into_iter().find(|role| role["tags"]["bot_id"] == me)?["id"].as_str().map(str::to_owned)
}

fn plain(channel: &str) -> Place {
    Place { chat: channel.to_owned(), thread: String::new() }
}

/// A full map starts again, since all of it can be looked up.
fn insert<T>(map: &Mutex<HashMap<String, T>>, id: &str, value: T) {
    let mut map = map.lock();
    if map.len() >= MOST_ENTRIES {
        map.clear();
    }
    map.insert(id.to_owned(), value);
}
