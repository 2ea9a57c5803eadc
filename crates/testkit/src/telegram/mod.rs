//! A Telegram Bot API server with the real one's rules on tokens, polling, floods, length, markup, topics and menus.
//!
//! Positive chat ids are direct chats, and negative ones are forum supergroups.

mod api;
mod files;
mod html;

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::chat::{self, FloodWaits, Mishap, Saboteur};

/// The token of the bot that [`Telegram::config`] names.
pub const TOKEN: &str = "1001:test-telegram-token";
/// The token of a second bot.
pub const OTHER_TOKEN: &str = "1002:other-telegram-token";
/// The username of both bots.
pub const USERNAME: &str = "test_bot";
/// The person whom [`Telegram::config`] allows, and that person's direct chat.
pub const OWNER: i64 = 42;

/// The server. It stops when dropped.
pub struct Telegram {
    address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// A message that a bot has posted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Post {
    /// The bot's token.
    pub token: String,
    /// The chat.
    pub chat: i64,
    /// The forum topic.
    pub topic: Option<i64>,
    /// What a reader sees.
    pub text: String,
    /// What the bot sent, markup included.
    pub source: String,
}

/// What the bots have done.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// Their messages, in order.
    pub posts: Vec<Post>,
    /// The id and name of each topic that they opened.
    pub topics: Vec<(i64, String)>,
    /// The chat of each typing action.
    pub typing: Vec<i64>,
    /// The names in the last command menu.
    pub menu: Vec<String>,
    /// How often they asked for updates.
    pub polls: usize,
    /// How often one poll ended another.
    pub conflicts: usize,
    /// How many requests had an unknown token.
    pub unauthorized: usize,
    /// How many requests came before a flood wait was over.
    pub too_early: usize,
    /// How often they removed their webhook.
    pub webhook_removals: usize,
    /// The name and bytes of each file that was sent.
    pub uploads: Vec<(String, Vec<u8>)>,
    /// How many messages were deleted.
    pub removals: usize,
}

/// A person's message.
#[derive(Debug, Clone)]
pub struct Incoming {
    token: &'static str,
    message: Value,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    seen: Seen,
    last_id: i64,
    /// Each token's unconfirmed updates.
    updates: HashMap<String, Vec<Value>>,
    /// Each token's latest poll.
    pollers: HashMap<String, i64>,
    moved: HashMap<i64, i64>,
    files: HashMap<String, Vec<u8>>,
    /// By token, method and chat.
    flood_waits: FloodWaits,
    saboteur: Option<Saboteur>,
}

impl State {
    fn next_id(&mut self) -> i64 {
        self.last_id += 10;
        self.last_id
    }
}

impl Incoming {
    /// The owner writes this in their direct chat. Words that start with `@` or `/` get their entities.
    pub fn text(text: &str) -> Self {
        let mut offset = 0;
        let entities = text.split(' ').filter_map(|word| {
            let (start, length) = (offset, word.encode_utf16().count());
            offset += length + 1;
            let kind = [('@', "mention"), ('/', "bot_command")].into_iter().find(|(sign, _)| word.starts_with(*sign));
            kind.map(|(_, kind)| json!({"type": kind, "offset": start, "length": length}))
        });
        let message = json!({"text": text, "entities": entities.collect::<Vec<_>>(), "date": chat::now()});
        Self { token: TOKEN, message }.by(OWNER)
    }

    /// The owner sends something that has this field and no text, such as a `rich_message`.
    pub fn of(field: &str, value: Value) -> Self {
        Self { token: TOKEN, message: json!({"date": chat::now(), field: value}) }.by(OWNER)
    }

    /// This person writes it, in their direct chat. Their username is `user<id>`.
    pub fn by(self, id: i64) -> Self {
        let person =
            json!({"id": id, "is_bot": false, "first_name": format!("User {id}"), "username": format!("user{id}")});
        self.with("from", person).in_chat(id)
    }

    /// It is written in this chat.
    pub fn in_chat(self, id: i64) -> Self {
        self.with("chat", api::chat(id))
    }

    /// It is written in this forum topic.
    pub fn in_topic(self, id: i64) -> Self {
        self.with("message_thread_id", id.into()).with("is_topic_message", true.into())
    }

    /// It goes to this bot.
    pub fn to_bot(self, token: &'static str) -> Self {
        Self { token, ..self }
    }

    /// It has this field.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.message[field] = value;
        self
    }
}

impl Telegram {
    /// Listens on a free loopback port.
    pub async fn start() -> anyhow::Result<Self> {
        let shared = Arc::<Shared>::default();
        let (address, _server) = chat::serve(api::routes(shared.clone())).await?;
        Ok(Self { address, shared, _server })
    }

    /// A config in which the owner may write directly, and anyone in any group without a mention.
    pub fn config(&self) -> Value {
        json!({"messages": chat::one_request_each(), "channels": {"telegram": {
            "botToken": TOKEN, "apiRoot": format!("http://{}", self.address), "dmPolicy": "allowlist",
            "allowFrom": [OWNER], "groupPolicy": "open", "groups": {"*": {"requireMention": false}},
        }}})
    }

    /// The owner writes to the bot.
    pub fn say(&self, text: &str) {
        self.write(Incoming::text(text));
    }

    /// Queues an update. Writing the returned message again repeats it.
    pub fn write(&self, mut incoming: Incoming) -> Incoming {
        let mut state = self.shared.state.lock();
        let id = state.next_id();
        if incoming.message["message_id"].is_null() {
            incoming.message["message_id"] = id.into();
        }
        let kind = if incoming.message["edit_date"].is_null() { "message" } else { "edited_message" };
        let update = json!({"update_id": id, kind: incoming.message});
        state.updates.entry(incoming.token.to_owned()).or_default().push(update);
        self.shared.changed.notify_waiters();
        incoming
    }

    /// A group becomes a supergroup: it is announced, and posts to the old id are refused.
    pub fn migrate(&self, from: i64, to: i64) {
        self.shared.state.lock().moved.insert(from, to);
        self.write(Incoming::text("").in_chat(from).with("migrate_to_chat_id", to.into()));
    }

    /// Lets `saboteur` decide the fate of each sendMessage and createForumTopic.
    pub fn sabotage(&self, saboteur: impl FnMut(&Value) -> Option<Mishap> + Send + 'static) {
        self.shared.state.lock().saboteur = Some(Box::new(saboteur));
    }

    /// Whether every update has been confirmed.
    pub fn is_drained(&self) -> bool {
        self.shared.state.lock().updates.values().all(Vec::is_empty)
    }

    /// What the bots have done so far.
    pub fn seen(&self) -> Seen {
        self.shared.state.lock().seen.clone()
    }

    /// What readers see of each post.
    pub fn texts(&self) -> Vec<String> {
        self.seen().posts.into_iter().map(|post| post.text).collect()
    }
}

/// Telegram's way of saying no.
pub fn refusal(code: u16, description: &str) -> Mishap {
    Mishap::Answer(code, json!({"ok": false, "error_code": code, "description": description}))
}

/// Telegram's way of asking for a pause.
pub fn flood_wait(seconds: u16) -> Mishap {
    let parameters = json!({"retry_after": seconds});
    Mishap::Answer(
        429,
        json!({"ok": false, "error_code": 429, "description": "Too Many Requests", "parameters": parameters}),
    )
}
