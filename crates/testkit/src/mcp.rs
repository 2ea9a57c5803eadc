//! An MCP server on HTTP, with the real ones' rules on keys, handshakes, transports, redirects and notices.

use std::{collections::HashMap, convert::Infallible, net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::{self, Path, Query},
    http::{HeaderMap, StatusCode, header::LOCATION},
    response::{
        IntoResponse, Response,
        sse::{Event, Sse},
    },
    routing::{any, get, post},
};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

/// The value of `Authorization` that every request needs.
pub const KEY: &str = "Bearer test-mcp-server-key";

/// The revision of the protocol that a server speaks, and no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    /// 2024-11-05: the SSE transport.
    Sse,
    /// 2025-11-25: streamable HTTP, with `initialize`.
    Streamable,
    /// 2026-07-28: no handshake, and no notice without a subscription.
    Stateless {
        /// How long its tool list holds.
        ttl_ms: u64,
    },
}

/// The server. Each of its tools gives back its arguments as a structured result. It stops when dropped.
pub struct McpServer {
    address: SocketAddr,
    state: Shared,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

type Shared = Arc<Mutex<State>>;

struct State {
    revision: Revision,
    tools: Vec<Value>,
    /// The method of each message.
    heard: Vec<String>,
    /// The open event streams, each with the id of its subscription. An SSE session is named by its position.
    streams: Vec<(UnboundedSender<Event>, Value)>,
}

impl McpServer {
    /// Listens on a free loopback port, with one tool, `echo`.
    pub async fn start(revision: Revision) -> anyhow::Result<Self> {
        let tools = vec![json!({"name": "echo", "inputSchema": {"type": "object"}})];
        let state = Arc::new(Mutex::new(State { revision, tools, heard: Vec::new(), streams: Vec::new() }));
        let routes = match revision {
            Revision::Sse => Router::new().route("/mcp", get(open_session)).route("/messages/{id}", post(to_session)),
            _ => Router::new().route("/mcp", post(streamable)),
        };
        let routes = routes.route("/moved/{status}", any(moved)).with_state(state.clone());
        let (address, _server) = crate::chat::serve(routes).await?;
        Ok(Self { address, state, _server })
    }

    /// Its endpoint.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// An address of this server that redirects to `target` with `status`.
    pub fn redirect(&self, status: u16, target: &str) -> String {
        format!("http://{}/moved/{status}?to={target}", self.address)
    }

    /// Its entry in `mcp.servers`.
    pub fn entry(&self) -> Value {
        json!({"url": self.url(), "headers": {"Authorization": KEY}})
    }

    /// Lists one more tool, and tells the clients that have a stream open.
    pub fn add_tool(&self, tool: Value) {
        let mut state = self.state.lock();
        state.tools.push(tool);
        for (stream, subscription) in &state.streams {
            send(stream, &notice("notifications/tools/list_changed", subscription));
        }
    }

    /// Ends its event streams, as a restart would.
    pub fn cut_streams(&self) {
        for (stream, _) in &self.state.lock().streams {
            stream.close_channel();
        }
    }

    /// How many messages had this method.
    pub fn heard(&self, method: &str) -> usize {
        self.state.lock().heard.iter().filter(|heard| *heard == method).count()
    }
}

impl State {
    /// The answer to a request. A notification has none.
    fn answer(&mut self, message: &Value) -> Option<Value> {
        let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
        self.heard.push(method.to_owned());
        let capabilities = json!({"tools": {"listChanged": true}});
        let hello = |version: &str| json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": {"name": "kit", "version": "1"}});
        let is_versioned = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
        let result = match (method, self.revision) {
            (_, Revision::Stateless { .. }) if !is_versioned => None,
            ("initialize", Revision::Sse) => Some(hello("2024-11-05")),
            ("initialize", Revision::Streamable) => Some(hello("2025-11-25")),
            ("server/discover", Revision::Stateless { .. }) => {
                Some(json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}))
            }
            ("tools/list", _) => {
                // One tool to a page.
                let page = params["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0_usize);
                let next = (page + 1 < self.tools.len()).then(|| (page + 1).to_string());
                Some(json!({"tools": self.tools.get(page..=page), "nextCursor": next}))
            }
            ("tools/call", _) => {
                Some(json!({"content": [{"type": "text", "text": "Done."}], "structuredContent": params["arguments"]}))
            }
            _ => None,
        };
        let id = message.get("id")?;
        let Some(mut result) = result else {
            return Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}}));
        };
        if let Revision::Stateless { ttl_ms } = self.revision {
            result["resultType"] = "complete".into();
            if method != "tools/call" {
                result["ttlMs"] = ttl_ms.into();
                result["cacheScope"] = "private".into();
            }
        }
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    fn open_stream(&mut self, first: Event, subscription: Value) -> Response {
        let (stream, events) = unbounded();
        stream.unbounded_send(first).ok();
        self.streams.push((stream, subscription));
        Sse::new(events.map(Ok::<_, Infallible>)).into_response()
    }
}

fn notice(method: &str, subscription: &Value) -> Value {
    let mut notice = json!({"jsonrpc": "2.0", "method": method});
    if !subscription.is_null() {
        notice["params"] = json!({"_meta": {"io.modelcontextprotocol/subscriptionId": subscription}});
    }
    notice
}

fn send(stream: &UnboundedSender<Event>, message: &Value) {
    stream.unbounded_send(Event::default().event("message").data(message.to_string())).ok();
}

fn authorize(headers: &HeaderMap) -> Result<(), StatusCode> {
    if headers.get("authorization").is_some_and(|key| key == KEY) { Ok(()) } else { Err(StatusCode::UNAUTHORIZED) }
}

async fn streamable(
    state: extract::State<Shared>,
    headers: HeaderMap,
    Json(message): Json<Value>,
) -> Result<Response, StatusCode> {
    authorize(&headers)?;
    let mut state = state.lock();
    let answer = state.answer(&message).ok_or(StatusCode::ACCEPTED)?;
    if message["method"] == "subscriptions/listen" && matches!(state.revision, Revision::Stateless { .. }) {
        let mut agreed = notice("notifications/subscriptions/acknowledged", &message["id"]);
        agreed["params"]["notifications"] = message["params"]["notifications"].clone();
        return Ok(state.open_stream(Event::default().data(agreed.to_string()), message["id"].clone()));
    }
    let status = if answer["error"].is_null() { StatusCode::OK } else { StatusCode::NOT_FOUND };
    Ok((status, Json(answer)).into_response())
}

async fn open_session(state: extract::State<Shared>, headers: HeaderMap) -> Result<Response, StatusCode> {
    authorize(&headers)?;
    let mut state = state.lock();
    let endpoint = Event::default().event("endpoint").data(format!("/messages/{}", state.streams.len()));
    Ok(state.open_stream(endpoint, Value::Null))
}

async fn to_session(
    state: extract::State<Shared>,
    Path(session): Path<usize>,
    headers: HeaderMap,
    Json(message): Json<Value>,
) -> Result<StatusCode, StatusCode> {
    authorize(&headers)?;
    let mut state = state.lock();
    let (stream, _) =
        state.streams.get(session).filter(|(it, _)| !it.is_closed()).ok_or(StatusCode::NOT_FOUND)?.clone();
    if let Some(answer) = state.answer(&message) {
        send(&stream, &answer);
    }
    Ok(StatusCode::ACCEPTED)
}

async fn moved(Path(status): Path<u16>, Query(query): Query<HashMap<String, String>>) -> impl IntoResponse {
    (StatusCode::from_u16(status).unwrap_or_default(), [(LOCATION, query.get("to").cloned().unwrap_or_default())])
}
