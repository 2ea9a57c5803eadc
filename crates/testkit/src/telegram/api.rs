//! The Bot API's methods.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{self, Path},
    http::StatusCode,
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{OTHER_TOKEN, Post, Shared, State, TOKEN, USERNAME, files, flood_wait, html};
use crate::chat::{self, Mishap};

type Outcome = Result<Value, (u16, Value)>;

pub(super) fn routes(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/{bot}/{method}", post(call))
        .route("/{bot}/sendPhoto", post(files::upload))
        .route("/{bot}/sendDocument", post(files::upload))
        .route("/file/{bot}/{id}", get(files::download))
        .with_state(shared)
}

pub(super) fn chat(id: i64) -> Value {
    if id > 0 {
        json!({"id": id, "type": "private"})
    } else {
        json!({"id": id, "type": "supergroup", "is_forum": true})
    }
}

fn refuse(code: u16, description: &str) -> (u16, Value) {
    (code, json!({"ok": false, "error_code": code, "description": description}))
}

fn require(condition: bool, otherwise: &str) -> Result<(), (u16, Value)> {
    if condition { Ok(()) } else { Err(refuse(400, &format!("Bad Request: {otherwise}"))) }
}

async fn call(
    extract::State(shared): extract::State<Arc<Shared>>,
    Path((bot, method)): Path<(String, String)>,
    Json(arguments): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let token = bot.trim_start_matches("bot");
    let outcome = match method.as_str() {
        _ if ![TOKEN, OTHER_TOKEN].contains(&token) => {
            shared.state.lock().seen.unauthorized += 1;
            Err(refuse(401, "Unauthorized"))
        }
        "getUpdates" => poll(&shared, token, &arguments).await,
        "sendMessage" | "createForumTopic" => {
            let mishap = shared.state.lock().mishap(&format!("{token}/{method}/{}", arguments["chat_id"]), &arguments);
            Mishap::befall(mishap, || shared.state.lock().call(token, &method, &arguments)).await
        }
        _ => shared.state.lock().call(token, &method, &arguments),
    };
    let (status, body) = outcome.map_or_else(|refusal| refusal, |result| (200, json!({"ok": true, "result": result})));
    (StatusCode::from_u16(status).unwrap_or_default(), Json(body))
}

/// Confirms the updates below `offset`, and ends the token's poll before this one.
async fn poll(shared: &Shared, token: &str, arguments: &Value) -> Outcome {
    let deadline = Instant::now() + Duration::from_secs(arguments["timeout"].as_u64().unwrap_or(0).min(50));
    let poller = {
        let mut state = shared.state.lock();
        let poller = state.next_id();
        state.seen.polls += 1;
        state.pollers.insert(token.to_owned(), poller);
        let updates = state.updates.entry(token.to_owned()).or_default();
        updates.retain(|update| update["update_id"].as_i64() >= arguments["offset"].as_i64());
        poller
    };
    shared.changed.notify_waiters();
    loop {
        let changed = shared.changed.notified();
        {
            let mut state = shared.state.lock();
            if state.pollers[token] != poller {
                state.seen.conflicts += 1;
                return Err(refuse(409, "Conflict: terminated by other getUpdates request"));
            }
            if !state.updates[token].is_empty() {
                return Ok(state.updates[token].iter().take(100).cloned().collect());
            }
        }
        if timeout_at(deadline, changed).await.is_err() {
            return Ok(json!([]));
        }
    }
}

impl State {
    /// What is left of a flood wait in `scope`, or else whatever the saboteur decides.
    fn mishap(&mut self, scope: &str, arguments: &Value) -> Option<Mishap> {
        if let Some(left) = self.flood_waits.left(scope) {
            self.seen.too_early += 1;
            return Some(flood_wait(left.ceil() as u16));
        }
        let mishap = self.saboteur.as_mut()?(arguments);
        if let Some(Mishap::Answer(429, refusal)) = &mishap {
            self.flood_waits.begin(scope, &refusal["parameters"]["retry_after"]);
        }
        mishap
    }

    fn call(&mut self, token: &str, method: &str, arguments: &Value) -> Outcome {
        let chat = arguments["chat_id"].as_i64().unwrap_or_default();
        if let Some(to) = self.moved.get(&chat) {
            let (code, mut body) = refuse(400, "Bad Request: group chat was upgraded to a supergroup chat");
            body["parameters"] = json!({"migrate_to_chat_id": to});
            return Err((code, body));
        }
        match method {
            "getMe" => {
                let id = token.split(':').next().and_then(|id| id.parse::<i64>().ok());
                return Ok(json!({"id": id, "is_bot": true, "first_name": "Bot", "username": USERNAME}));
            }
            "sendMessage" => return self.post(token, chat, arguments),
            "createForumTopic" => return self.open_topic(chat, arguments["name"].as_str().unwrap_or_default()),
            "setMyCommands" => self.set_menu(arguments["commands"].as_array().map_or(&[], Vec::as_slice))?,
            "sendChatAction" => self.seen.typing.push(chat),
            "getFile" => return Ok(json!({"file_id": arguments["file_id"], "file_path": arguments["file_id"]})),
            "deleteMessage" => self.seen.removals += 1,
            "editMessageText" | "answerCallbackQuery" => {}
            "deleteWebhook" => self.seen.webhook_removals += 1,
            _ => return Err(refuse(404, "Not Found")),
        }
        Ok(true.into())
    }

    fn post(&mut self, token: &str, chat: i64, arguments: &Value) -> Outcome {
        let source = arguments["text"].as_str().unwrap_or_default().to_owned();
        let topic = arguments["message_thread_id"].as_i64();
        let text = match arguments["parse_mode"].as_str() {
            None => Ok(source.clone()),
            Some("HTML") => html::shown(&source),
            Some(mode) => Err(format!("this server does not parse {mode}")),
        };
        let text = text.map_err(|reason| refuse(400, &format!("Bad Request: can't parse entities: {reason}")))?;
        require(chat != 0, "chat not found")?;
        require(topic != Some(1), "message thread not found")?;
        require(source.len() <= 32_768, "text is too long")?;
        require(text.chars().count() <= 4096, "message is too long")?;
        require(!text.trim().is_empty(), "message text is empty")?;
        let sent = json!({"message_id": self.next_id(), "date": chat::now(), "chat": self::chat(chat), "text": text});
        self.seen.posts.push(Post { token: token.to_owned(), chat, topic, text, source });
        Ok(sent)
    }

    fn open_topic(&mut self, chat: i64, name: &str) -> Outcome {
        require(chat < 0, "the chat is not a forum")?;
        require((1..=128).contains(&name.chars().count()), "TOPIC_TITLE_EMPTY")?;
        let id = self.next_id();
        self.seen.topics.push((id, name.to_owned()));
        Ok(json!({"message_thread_id": id, "name": name, "icon_color": 0}))
    }

    fn set_menu(&mut self, commands: &[Value]) -> Result<(), (u16, Value)> {
        require(commands.len() <= 100, "BOT_COMMANDS_TOO_MUCH")?;
        let mut menu = Vec::new();
        for command in commands {
            let [name, description] = ["command", "description"].map(|key| command[key].as_str().unwrap_or_default());
            let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            require(plain && (1..=32).contains(&name.len()), "BOT_COMMAND_INVALID")?;
            require((1..=256).contains(&description.chars().count()), "BOT_COMMAND_DESCRIPTION_INVALID")?;
            menu.push(name.to_owned());
        }
        self.seen.menu = menu;
        Ok(())
    }
}
