//! A Discord server with the real one's rules on tokens, intents, heartbeats, resumes, rate limits, length, nonces,
//! roles and threads.

mod gateway;
mod rest;

use std::{collections::HashSet, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::chat::{self, FloodWaits, Mishap, Saboteur};

/// The bot's token.
pub const TOKEN: &str = "test-discord-token";
/// The bot's user id.
pub const BOT: &str = "101";
/// The person whom [`Discord::config`] allows to write directly.
pub const OWNER: &str = "102";
/// The one guild.
pub const GUILD: &str = "103";
/// A text channel of the guild.
pub const CHANNEL: &str = "104";
/// Another.
pub const OTHER_CHANNEL: &str = "105";
/// A direct-message channel.
pub const DIRECT: &str = "106";
/// A forum channel of the guild.
pub const FORUM: &str = "107";
/// A thread in that forum.
pub const FORUM_POST: &str = "108";
/// The role that Discord made for the bot in the guild.
pub const BOT_ROLE: &str = "109";
/// A role that people have, and the bot too.
pub const TEAM_ROLE: &str = "110";

/// The server. It stops when dropped.
pub struct Discord {
    address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// A message that the bot has posted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Post {
    /// The channel or thread.
    pub channel: String,
    /// Its content.
    pub text: String,
    /// Whether mentions in it would ping anyone.
    pub pings: bool,
    nonce: Option<String>,
}

/// A thread that the bot has opened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    /// Its channel id.
    pub id: String,
    /// The channel that it is in.
    pub parent: String,
    /// Its title.
    pub name: String,
}

/// What the bot has done.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// Its messages, in order.
    pub posts: Vec<Post>,
    /// Its threads, in order.
    pub threads: Vec<Thread>,
    /// The channel of each typing action.
    pub typing: Vec<String>,
    /// How often it asked for a new session.
    pub identifies: usize,
    /// How often it asked to resume one.
    pub resumes: usize,
    /// Its heartbeats.
    pub heartbeats: usize,
    /// The posts that were dropped for their nonce.
    pub repeats: usize,
    /// The channels that it has asked about.
    pub lookups: Vec<String>,
    /// The requests that came before a rate limit was over.
    pub too_early: usize,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    seen: Seen,
    last_id: u64,
    /// The session that can be resumed.
    session: Option<String>,
    /// Its dispatches. The first has sequence number 1.
    events: Vec<Value>,
    /// Counts sockets. All but the latest are cut.
    socket: usize,
    intent_withheld: bool,
    /// The code with which a socket that asks to resume is closed.
    resume_refusal: Option<u16>,
    /// The channels whose look-ups fail.
    unavailable: HashSet<String>,
    /// By route.
    flood_waits: FloodWaits,
    saboteur: Option<Saboteur>,
}

impl State {
    /// An id holds the time at which it was made.
    fn next_id(&mut self) -> String {
        self.last_id = (self.last_id + 1).max((chat::now() * 1000 - 1_420_070_400_000) << 22);
        self.last_id.to_string()
    }

    fn dispatch(&mut self, name: &str, data: Value) {
        self.events.push(json!({"op": 0, "t": name, "s": self.events.len() + 1, "d": data}));
    }
}

fn user(id: &str) -> Value {
    json!({"id": id, "username": format!("user{id}"), "global_name": null, "bot": id == BOT})
}

fn roles() -> Value {
    json!([
        {"id": TEAM_ROLE, "name": "team", "managed": false},
        {"id": BOT_ROLE, "name": format!("user{BOT}"), "managed": true, "tags": {"bot_id": BOT}},
    ])
}

fn message(id: &str, channel: &str, author: &str, text: &str) -> Value {
    let mentions: Vec<_> = text.contains(&format!("<@{BOT}>")).then(|| user(BOT)).into_iter().collect();
    let roles: Vec<_> = [BOT_ROLE, TEAM_ROLE].into_iter().filter(|id| text.contains(&format!("<@&{id}>"))).collect();
    let mut message = json!({
        "id": id, "type": 0, "channel_id": channel, "author": user(author), "content": text,
        "mentions": mentions, "mention_roles": roles, "attachments": [],
    });
    if channel != DIRECT {
        message["guild_id"] = GUILD.into();
    }
    message
}

impl Discord {
    /// Listens on a free loopback port.
    pub async fn start() -> anyhow::Result<Self> {
        let shared = Arc::<Shared>::default();
        let (address, _server) =
            chat::serve(rest::routes().merge(gateway::routes()).with_state(shared.clone())).await?;
        Ok(Self { address, shared, _server })
    }

    /// A config in which the owner may write directly, and anyone in the guild without a mention.
    pub fn config(&self) -> Value {
        json!({"messages": chat::one_request_each(), "channels": {"discord": {
            "token": TOKEN, "apiRoot": format!("http://{}", self.address), "dmPolicy": "allowlist",
            "allowFrom": [OWNER], "guilds": {GUILD: {"requireMention": false}},
        }}})
    }

    /// The owner writes in [`CHANNEL`].
    pub fn say(&self, text: &str) {
        self.write(CHANNEL, OWNER, text);
    }

    /// A person writes. A bot that is away gets it only if it resumes its session.
    pub fn write(&self, channel: &str, author: &str, text: &str) {
        self.change(|state| {
            let message = message(&state.next_id(), channel, author, text);
            state.dispatch("MESSAGE_CREATE", message);
        });
    }

    /// The owner forwards someone's message to the bot directly.
    pub fn forward(&self, text: &str) {
        self.change(|state| {
            let mut message = message(&state.next_id(), DIRECT, OWNER, "");
            message["message_snapshots"] = json!([{"message": {"type": 0, "content": text, "attachments": []}}]);
            state.dispatch("MESSAGE_CREATE", message);
        });
    }

    /// Cuts the bot's socket without a close frame.
    pub fn drop_socket(&self) {
        self.change(|state| state.socket += 1);
    }

    /// Cuts the bot's socket, and refuses to resume its session.
    pub fn end_session(&self) {
        self.change(|state| (state.socket, state.session) = (state.socket + 1, None));
    }

    /// Cuts the bot's socket, and closes with `code` each one that asks to resume, until a new session begins.
    pub fn refuse_resumes(&self, code: u16) {
        self.change(|state| {
            state.socket += 1;
            state.resume_refusal = Some(code);
        });
    }

    /// Asking about these channels, and no others, fails with a server error.
    pub fn fail_lookups(&self, channels: &[&str]) {
        self.change(|state| state.unavailable = channels.iter().map(|id| (*id).to_owned()).collect());
    }

    /// The Message Content intent is switched off for this bot.
    pub fn withhold_intent(&self) {
        self.change(|state| state.intent_withheld = true);
    }

    /// Lets `saboteur` decide the fate of each request to post a message or open a thread.
    pub fn sabotage(&self, saboteur: impl FnMut(&Value) -> Option<Mishap> + Send + 'static) {
        self.change(|state| state.saboteur = Some(Box::new(saboteur)));
    }

    /// What the bot has done so far.
    pub fn seen(&self) -> Seen {
        self.shared.state.lock().seen.clone()
    }

    /// The content of each post.
    pub fn texts(&self) -> Vec<String> {
        self.seen().posts.into_iter().map(|post| post.text).collect()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.state.lock());
        self.shared.changed.notify_waiters();
    }
}
