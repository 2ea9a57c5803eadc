//! The REST routes that a bot needs.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{self, Path},
    http::{HeaderMap, Method, StatusCode},
    routing::any,
};
use serde_json::{Value, json};

use super::{
    BOT, CHANNEL, DIRECT, FORUM, FORUM_POST, GUILD, OTHER_CHANNEL, Post, Shared, State, TOKEN, Thread, message, roles,
    user,
};
use crate::chat::Mishap;

const MESSAGE_CONTENT_FLAG: u64 = 1 << 19;
const EVERY_ROUTE: &str = "*";

type Outcome = Result<Value, (u16, Value)>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new().route("/api/v10/{*route}", any(call))
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn refuse(status: u16, code: u32, message: &str) -> Outcome {
    Err((status, json!({"code": code, "message": message})))
}

async fn call(
    extract::State(shared): extract::State<Arc<Shared>>,
    Path(route): Path<String>,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let arguments: Value = serde_json::from_slice(&body).unwrap_or_default();
    let wait = shared.state.lock().wait_for(&route);
    let outcome = match (method.as_str(), &route.split('/').collect::<Vec<_>>()[..]) {
        _ if wait.is_some() => Err((429, json!({"message": "You are being rate limited.", "retry_after": wait}))),
        _ if !header(&headers, "user-agent").starts_with("DiscordBot (") => refuse(403, 40333, "blocked"),
        _ if header(&headers, "authorization") != format!("Bot {TOKEN}") => refuse(401, 0, "401: Unauthorized"),
        ("GET", ["gateway", "bot"]) => Ok(json!({
            "url": format!("ws://{}", header(&headers, "host")), "shards": 1,
            "session_start_limit": {"total": 1000, "remaining": 999, "reset_after": 0, "max_concurrency": 1},
        })),
        ("GET", ["users", "@me"]) => Ok(user(BOT)),
        ("GET", ["applications", "@me"]) => {
            Ok(json!({"id": BOT, "flags": if shared.state.lock().intent_withheld { 0 } else { MESSAGE_CONTENT_FLAG }}))
        }
        ("GET", ["guilds", GUILD, "roles"]) => Ok(roles()),
        ("GET", ["channels", id]) => {
            let mut state = shared.state.lock();
            state.seen.lookups.push((*id).to_owned());
            if state.unavailable.contains(*id) { refuse(503, 0, "Service Unavailable") } else { state.channel(id) }
        }
        ("POST", ["channels", id, "typing"]) => {
            shared.state.lock().seen.typing.push((*id).to_owned());
            Err((204, Value::Null))
        }
        ("POST", ["channels", id, what @ ("messages" | "threads")]) => {
            let act = if *what == "messages" { State::post } else { State::open_thread };
            let mishap = shared.state.lock().saboteur.as_mut().and_then(|saboteur| saboteur(&arguments));
            Mishap::befall(mishap, || act(&mut shared.state.lock(), id, &arguments)).await
        }
        _ => refuse(404, 0, "404: Not Found"),
    };
    if let (None, Err((429, refusal))) = (wait, &outcome) {
        let scope = if refusal["global"] == true { EVERY_ROUTE } else { &route };
        shared.state.lock().flood_waits.begin(scope, &refusal["retry_after"]);
    }
    shared.changed.notify_waiters();
    let (status, body) = outcome.map_or_else(|refusal| refusal, |body| (200, body));
    (StatusCode::from_u16(status).unwrap_or_default(), Json(body))
}

impl State {
    /// The seconds that a request on `route` has come too early.
    fn wait_for(&mut self, route: &str) -> Option<f64> {
        let left = self.flood_waits.left(route).or(self.flood_waits.left(EVERY_ROUTE))?;
        self.seen.too_early += 1;
        Some(left)
    }

    pub(super) fn channel(&self, id: &str) -> Outcome {
        match (id, self.seen.threads.iter().find(|thread| thread.id == id)) {
            (DIRECT, _) => Ok(json!({"id": id, "type": 1})),
            // The parent of an ordinary channel is its category.
            (CHANNEL | OTHER_CHANNEL, _) => Ok(json!({"id": id, "type": 0, "guild_id": GUILD, "parent_id": "100"})),
            (FORUM, _) => Ok(json!({"id": id, "type": 15, "guild_id": GUILD})),
            (FORUM_POST, _) => Ok(json!({"id": id, "type": 11, "guild_id": GUILD, "parent_id": FORUM})),
            (_, Some(thread)) => Ok(json!({"id": id, "type": 11, "guild_id": GUILD, "parent_id": thread.parent})),
            (_, None) => refuse(404, 10003, "Unknown Channel"),
        }
    }

    fn post(&mut self, channel: &str, arguments: &Value) -> Outcome {
        self.channel(channel)?;
        let text = arguments["content"].as_str().unwrap_or_default();
        let nonce = arguments["nonce"].as_str().map(str::to_owned);
        if text.trim().is_empty() {
            return refuse(400, 50006, "Cannot send an empty message");
        }
        if text.chars().count() > 2000 || nonce.as_ref().is_some_and(|nonce| nonce.len() > 25) {
            return refuse(400, 50035, "Invalid Form Body");
        }
        let message = message(&self.next_id(), channel, BOT, text);
        if arguments["enforce_nonce"] == true && self.seen.posts.iter().any(|post| post.nonce == nonce) {
            self.seen.repeats += 1;
        } else {
            let pings = arguments["allowed_mentions"] != json!({"parse": []});
            self.seen.posts.push(Post { channel: channel.to_owned(), text: text.to_owned(), pings, nonce });
            // A bot hears its own messages.
            self.dispatch("MESSAGE_CREATE", message.clone());
        }
        Ok(message)
    }

    fn open_thread(&mut self, parent: &str, arguments: &Value) -> Outcome {
        let name = arguments["name"].as_str().unwrap_or_default();
        let has_first_message = arguments["message"]["content"].is_string();
        if self.channel(parent)?["type"] != if has_first_message { 15 } else { 0 } {
            return refuse(400, 50024, "Cannot execute action on this channel type");
        }
        // Without the type, a thread is private and nobody sees it.
        if !(1..=100).contains(&name.chars().count()) || arguments["type"] != 11 {
            return refuse(400, 50035, "Invalid Form Body");
        }
        let id = self.next_id();
        self.seen.threads.push(Thread { id: id.clone(), parent: parent.to_owned(), name: name.to_owned() });
        self.channel(&id).inspect(|thread| self.dispatch("THREAD_CREATE", thread.clone()))
    }
}
