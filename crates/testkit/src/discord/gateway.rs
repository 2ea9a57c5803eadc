//! The gateway: one session, which outlives its sockets.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{
        self, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket},
    },
    http::HeaderMap,
    response::Response,
    routing::get,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::{BOT, CHANNEL, FORUM, GUILD, OTHER_CHANNEL, Shared, State, TOKEN, rest::header, roles, user};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Many heartbeats, so that a loaded machine does not pass for a dead bot.
const SILENCE: Duration = Duration::from_secs(20);
const MESSAGE_CONTENT_INTENT: u64 = 1 << 15;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new().route("/", get(upgrade))
}

async fn upgrade(shared: extract::State<Arc<Shared>>, headers: HeaderMap, upgrade: WebSocketUpgrade) -> Response {
    let url = format!("ws://{}", header(&headers, "host"));
    let mut connection = Connection { url, place: None, last_beat: Instant::now() };
    upgrade.on_upgrade(async move |mut socket| {
        if let Some(code) = connection.run(&shared, &mut socket).await {
            socket.send(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await.ok();
        }
    })
}

struct Connection {
    url: String,
    /// Once it has the session: its number among sockets, and how many events it has been sent.
    place: Option<(usize, usize)>,
    last_beat: Instant,
}

impl Connection {
    /// Returns the close code, if the socket is not simply to be cut.
    async fn run(&mut self, shared: &Shared, socket: &mut WebSocket) -> Option<u16> {
        let mut outgoing = vec![json!({"op": 10, "d": {"heartbeat_interval": HEARTBEAT.as_millis()}})];
        loop {
            let changed = shared.changed.notified();
            if let Some((number, sent)) = &mut self.place {
                let state = shared.state.lock();
                outgoing.extend_from_slice(state.events.get(*sent..).filter(|_| state.socket == *number)?);
                *sent = state.events.len();
            }
            for payload in std::mem::take(&mut outgoing) {
                socket.send(Message::text(payload.to_string())).await.ok()?;
            }
            let frame = tokio::select! {
                () = changed => continue,
                () = sleep_until(self.last_beat + SILENCE) => return Some(4009),
                frame = socket.recv() => frame?.ok()?,
            };
            match self.answer(&mut shared.state.lock(), frame) {
                Ok(answer) => outgoing.extend(answer),
                Err(code) => return Some(code),
            }
        }
    }

    fn answer(&mut self, state: &mut State, frame: Message) -> Result<Option<Value>, u16> {
        let payload: Value = match frame {
            Message::Text(text) => serde_json::from_str(&text).map_err(|_| 4002_u16)?,
            Message::Close(Some(CloseFrame { code: 1000 | 1001, .. })) => {
                state.session = None;
                return Err(1000);
            }
            _ => return Ok(None),
        };
        let data = &payload["d"];
        match payload["op"].as_u64() {
            Some(1) => {
                state.seen.heartbeats += 1;
                self.last_beat = Instant::now();
                Ok(Some(json!({"op": 11})))
            }
            _ if data["token"].as_str().map(|token| token.trim_start_matches("Bot ")) != Some(TOKEN) => Err(4004),
            Some(2) => self.identify(state, data["intents"].as_u64().unwrap_or(0)).map(|()| None),
            Some(6) => self.resume(state, data),
            _ => Err(4001),
        }
    }

    fn identify(&mut self, state: &mut State, intents: u64) -> Result<(), u16> {
        state.seen.identifies += 1;
        if state.intent_withheld && intents & MESSAGE_CONTENT_INTENT != 0 {
            return Err(4014);
        }
        state.session = Some(state.next_id());
        state.resume_refusal = None;
        state.events.clear();
        let ready = json!({"v": 10, "user": user(BOT), "session_id": state.session, "resume_gateway_url": self.url});
        state.dispatch("READY", ready);
        let channels = [CHANNEL, OTHER_CHANNEL, FORUM].map(|id| state.channel(id).ok());
        state.dispatch("GUILD_CREATE", json!({"id": GUILD, "channels": channels, "threads": [], "roles": roles()}));
        self.take_over(state, 0);
        Ok(())
    }

    fn resume(&mut self, state: &mut State, data: &Value) -> Result<Option<Value>, u16> {
        state.seen.resumes += 1;
        if let Some(code) = state.resume_refusal {
            return Err(code);
        }
        if state.session.as_deref() != data["session_id"].as_str() {
            return Ok(Some(json!({"op": 9, "d": false})));
        }
        state.dispatch("RESUMED", json!({}));
        self.take_over(state, data["seq"].as_u64().unwrap_or(0) as usize);
        Ok(None)
    }

    fn take_over(&mut self, state: &mut State, sent: usize) {
        state.socket += 1;
        self.place = Some((state.socket, sent));
    }
}
