//! A stand-in for Slack: Socket Mode and the Web API. A test runs Slack's own SDK against it.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{
        Form, FromRequest, Path, Request, State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::{HeaderMap, StatusCode},
    routing::{any, get, post},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::chat;

/// The `botToken`.
pub const BOT_TOKEN: &str = "xoxb-test-token";
/// The `appToken`.
pub const APP_TOKEN: &str = "xapp-test-token";
/// The bot's user id.
pub const BOT: &str = "U0BOT";
/// The one person in `allowFrom`.
pub const OWNER: &str = "U0OWNER";
/// The one channel that the config lists.
pub const CHANNEL: &str = "C0GENERAL";
/// The owner's direct chat.
pub const DIRECT: &str = "D0OWNER";

/// The server. It stops when it is dropped.
pub struct Slack {
    address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<Stored>,
    changed: Notify,
}

#[derive(Default)]
struct Stored {
    /// Each socket gets those that nobody has acknowledged.
    envelopes: Vec<Value>,
    calls: Vec<(String, Value)>,
    uploads: Vec<Vec<u8>>,
    last_id: u32,
}

impl Stored {
    fn next_ts(&mut self) -> String {
        self.last_id += 1;
        format!("{}.{:06}", chat::now(), self.last_id)
    }
}

impl Slack {
    /// Listens on a free loopback port.
    pub async fn start() -> anyhow::Result<Self> {
        let shared = Arc::<Shared>::default();
        let routes = Router::new()
            .route("/api/{method}", post(call))
            .route(
                "/socket",
                any(async |State(it), upgrade: WebSocketUpgrade| upgrade.on_upgrade(|socket| serve(it, socket))),
            )
            .route(
                "/upload",
                post(async |State(it): State<Arc<Shared>>, body: Bytes| it.state.lock().uploads.push(body.to_vec())),
            )
            .route("/files/{content}", get(download));
        let (address, _server) = chat::serve(routes.with_state(shared.clone())).await?;
        Ok(Self { address, shared, _server })
    }

    /// Its `apiRoot`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The config of a bot that hears [`OWNER`] and [`CHANNEL`], and offers others to pair.
    pub fn config(&self) -> Value {
        json!({"channels": {"slack": {
            "botToken": BOT_TOKEN, "appToken": APP_TOKEN, "apiRoot": self.url(), "allowFrom": [OWNER], "channels": {CHANNEL: {}},
        }}})
    }

    /// Sends a message event with these fields, by the owner in their direct chat unless they say otherwise.
    pub fn write(&self, fields: &Value) {
        let mut event =
            json!({"type": "message", "channel": DIRECT, "user": OWNER, "ts": self.shared.state.lock().next_ts()});
        fields.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
        self.deliver("events_api", &json!({"type": "event_callback", "team_id": "T0TEAM", "event": event}));
    }

    /// Sends an envelope.
    pub fn deliver(&self, kind: &str, payload: &Value) {
        let mut state = self.shared.state.lock();
        let id = state.next_ts();
        state
            .envelopes
            .push(json!({"envelope_id": id, "type": kind, "payload": payload, "accepts_response_payload": false}));
        self.shared.changed.notify_waiters();
    }

    /// Whether every envelope has been acknowledged.
    pub fn is_drained(&self) -> bool {
        self.shared.state.lock().envelopes.is_empty()
    }

    /// The arguments of each call of a method.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let state = self.shared.state.lock();
        state.calls.iter().filter(|(called, _)| called == method).map(|(_, arguments)| arguments.clone()).collect()
    }

    /// The text of each post.
    pub fn texts(&self) -> Vec<String> {
        let text =
            |post: Value| post["markdown_text"].as_str().or(post["text"].as_str()).unwrap_or_default().to_owned();
        self.calls("chat.postMessage").into_iter().map(text).collect()
    }

    /// The files that have been uploaded.
    pub fn uploads(&self) -> Vec<Vec<u8>> {
        self.shared.state.lock().uploads.clone()
    }
}

fn shows(headers: &HeaderMap, token: &str) -> bool {
    headers.get("authorization").is_some_and(|shown| *shown == format!("Bearer {token}"))
}

/// A file's content is the last part of its address.
async fn download(Path(content): Path<String>, headers: HeaderMap) -> Result<String, StatusCode> {
    if shows(&headers, BOT_TOKEN) { Ok(content) } else { Err(StatusCode::FORBIDDEN) }
}

async fn serve(shared: Arc<Shared>, mut socket: WebSocket) {
    let (mut unsent, mut sent) = (vec![json!({"type": "hello", "num_connections": 1})], Vec::new());
    loop {
        let changed = shared.changed.notified();
        unsent.extend(shared.state.lock().envelopes.iter().filter(|it| !sent.contains(*it)).cloned());
        for envelope in unsent.drain(..) {
            socket.send(Message::text(envelope.to_string())).await.ok();
            sent.push(envelope);
        }
        tokio::select! {
            () = changed => {}
            frame = socket.recv() => match frame {
                Some(Ok(Message::Text(text))) => {
                    let answer: Value = serde_json::from_str(&text).unwrap_or_default();
                    shared.state.lock().envelopes.retain(|it| it["envelope_id"] != answer["envelope_id"]);
                }
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

async fn call(State(shared): State<Arc<Shared>>, Path(method): Path<String>, request: Request) -> Json<Value> {
    let headers = request.headers().clone();
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let arguments = match header("content-type").starts_with("application/json") {
        true => Json::<Value>::from_request(request, &()).await.map(|it| it.0).unwrap_or_default(),
        false => {
            json!(Form::<HashMap<String, String>>::from_request(request, &()).await.map(|it| it.0).unwrap_or_default())
        }
    };
    if !shows(&headers, if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN }) {
        return Json(json!({"ok": false, "error": "invalid_auth"}));
    }
    let (host, mut state) = (header("host"), shared.state.lock());
    let mut answer = match method.as_str() {
        "apps.connections.open" => json!({"url": format!("ws://{host}/socket?ticket=1")}),
        "auth.test" => json!({"user_id": BOT, "user": "bot", "team_id": "T0TEAM"}),
        "users.info" => {
            json!({"user": {"id": arguments["user"], "real_name": "A Person", "profile": {"display_name": ""}}})
        }
        "chat.postMessage" | "chat.update" | "chat.delete" => {
            json!({"channel": arguments["channel"], "ts": state.next_ts()})
        }
        "files.getUploadURLExternal" => json!({"upload_url": format!("http://{host}/upload"), "file_id": "F0FILE"}),
        "files.completeUploadExternal" => json!({"files": [{"id": "F0FILE"}]}),
        _ => return Json(json!({"ok": false, "error": "unknown_method"})),
    };
    state.calls.push((method, arguments));
    answer["ok"] = true.into();
    Json(answer)
}
