//! Stores the messages among a connection's events, and keeps the checkpoint from which the next connection goes on.

use std::collections::HashSet;

use futures::{StreamExt, stream::FuturesUnordered};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    Discord,
    directory::{Context, Lookup},
    incoming::{Message, User},
    interactions,
};
use crate::{inbox::Inbox, platform::Fault};

/// With more than this waiting for look-ups, no further event is taken until some have been answered.
const WAITING_BYTES: usize = 256 << 10;

/// All that a new connection, in this process or another, needs to miss nothing.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub session: Option<Session>,
    /// Messages that wait for a look-up, or behind such a message in their channel, oldest first. They are kept here
    /// so that the session can move past them, or be replaced.
    #[serde(default)]
    waiting: Vec<Message>,
}

/// What resumes a session after the last event that was taken.
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub session_id: String,
    pub resume_gateway_url: String,
    user: User,
    #[serde(default)]
    pub sequence: u64,
    /// How often in a row the gateway was reached, and did not resume it.
    #[serde(default)]
    pub failed_resumes: u32,
}

/// An event of the session.
pub struct Dispatch {
    pub name: String,
    pub sequence: Option<u64>,
    pub data: Value,
}

impl Dispatch {
    /// Whether the session is established with this event.
    pub fn establishes(&self) -> bool {
        self.name == "READY" || self.name == "RESUMED"
    }

    /// The message that it brings. An update without a time of edit only adds a preview.
    fn into_message(self, me: &str) -> Option<Value> {
        match self.name.as_str() {
            "MESSAGE_CREATE" => Some(self.data),
            "MESSAGE_UPDATE" if self.data["edited_timestamp"].is_string() => Some(self.data),
            "INTERACTION_CREATE" => interactions::as_message(&self.data, me),
            _ => None,
        }
    }
}

impl Checkpoint {
    pub fn load(inbox: &Inbox) -> Self {
        serde_json::from_str(&inbox.checkpoint()).unwrap_or_default()
    }

    /// Returns its size.
    pub fn save(&self, inbox: &Inbox) -> usize {
        let text = serde_json::to_string(self).unwrap_or_default();
        let size = text.len();
        inbox.set_checkpoint(text);
        size
    }

    /// Takes events until there are no more. Each is stored, or kept here, before the checkpoint moves past it.
    pub async fn follow(
        &mut self,
        discord: &Discord,
        inbox: &Inbox,
        mut events: mpsc::Receiver<Dispatch>,
    ) -> Result<(), Fault> {
        let mut asked = HashSet::new();
        let mut lookups = FuturesUnordered::new();
        loop {
            if let Some(me) = self.session.as_ref().map(|session| session.user.clone()) {
                for lookup in self.hand_over(discord, inbox, &me).await {
                    if asked.insert(lookup.clone()) {
                        let me = me.id.clone();
                        lookups.push(async move {
                            discord.directory.look_up(&discord.rest, &lookup, &me).await.map(|()| lookup)
                        });
                    }
                }
            }
            let has_room = self.save(inbox) < WAITING_BYTES || lookups.is_empty();
            tokio::select! {
                Some(answered) = lookups.next() => drop(asked.remove(&answered?)),
                event = events.recv(), if has_room => match event {
                    Some(event) => self.take(discord, inbox, event),
                    None => return Ok(()),
                },
            }
        }
    }

    fn take(&mut self, discord: &Discord, inbox: &Inbox, event: Dispatch) {
        if event.name == "READY" {
            self.session = Session::deserialize(&event.data).ok();
        }
        let Some(session) = &mut self.session else { return };
        session.sequence = event.sequence.unwrap_or(session.sequence);
        discord.directory.learn(&event.name, &event.data, &session.user.id);
        if event.establishes() {
            session.failed_resumes = 0;
            inbox.connected(&session.user.username);
        } else if let Some(message) = event.into_message(&session.user.id) {
            match Message::deserialize(message) {
                Ok(message) => self.waiting.extend(Some(message).filter(|message| message.is_a_persons(&session.user))),
                Err(_) => tracing::warn!("skipped a Discord message that lacks an id, a channel or an author"),
            }
        }
    }

    /// Stores the messages that can be read, in order within each channel. Returns what the others wait for.
    async fn hand_over(&mut self, discord: &Discord, inbox: &Inbox, me: &User) -> Vec<Lookup> {
        let mut held_channels = HashSet::new();
        let mut lookups = Vec::new();
        for message in std::mem::take(&mut self.waiting) {
            match discord.directory.context_of(&message) {
                Ok(Context { place, own_role }) if !held_channels.contains(&message.channel_id) => {
                    inbox.receive(discord, message.read(me, own_role.as_deref(), place), message.files()).await;
                }
                context => {
                    lookups.extend(context.err());
                    held_channels.insert(message.channel_id.clone());
                    self.waiting.push(message);
                }
            }
        }
        lookups
    }
}
