//! Turns a chat completion request into a `Send`.

use axum::http::{HeaderMap, StatusCode};
use baton_domain::{AgentId, SessionKey, text::excerpt};
use baton_proto::{registry::v1::CompleteRequest, v1::SendRequest};
use serde::Deserialize;
use serde_json::value::RawValue;
use tonic::Status;
use uuid::Uuid;

use super::{messages::Messages, retries::Attempt};
use crate::{
    Gateway,
    http::{self, HttpError},
};

/// The fields that matter here. Sampling, output limits and tools are the agent's own, so the rest are ignored.
#[derive(Deserialize)]
pub(super) struct ChatRequest {
    model: Option<String>,
    messages: Messages,
    user: Option<String>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    n: Option<u32>,
    tool_choice: Option<Box<RawValue>>,
    response_format: Option<ResponseFormat>,
}

#[derive(Deserialize)]
struct ResponseFormat {
    #[serde(rename = "type")]
    kind: String,
    json_schema: Option<NamedSchema>,
}

#[derive(Deserialize)]
struct NamedSchema {
    schema: Option<Box<RawValue>>,
}

impl ResponseFormat {
    /// The schema as JSON, or nothing for plain text.
    fn schema(self) -> Result<String, Status> {
        match (self.kind.as_str(), self.json_schema.and_then(|named| named.schema)) {
            ("text", _) => Ok(String::new()),
            ("json_object", _) => Ok(r#"{"type":"object"}"#.to_owned()),
            ("json_schema", Some(schema)) => Ok(schema.get().to_owned()),
            _ => Err(Status::invalid_argument(
                "response_format must be text, json_object, or json_schema with json_schema.schema",
            )),
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct StreamOptions {
    pub include_usage: Option<bool>,
}

/// A request, understood.
pub(super) struct Completion {
    pub request: CompleteRequest,
    /// What the answer names as its model.
    pub model: String,
    pub stream: Option<StreamOptions>,
    /// The caller gave a request id, so its repeats are harmless.
    pub has_id: bool,
    /// The registry must hear what reached the caller, to judge its retries or its next history.
    pub is_tracked: bool,
    /// The answer is a JSON value alone.
    pub is_typed: bool,
}

impl Completion {
    pub(super) fn new(request: ChatRequest, headers: &HeaderMap, gateway: &Gateway) -> Result<Self, HttpError> {
        request.check_options()?;
        let model = request.model.filter(|model| !model.trim().is_empty()).unwrap_or_else(|| "baton".to_owned());
        let agent = match http::header_text(headers, "x-openclaw-agent-id")? {
            Some(id) => agent_named(&format!("baton/{id}"), gateway)?,
            None => agent_named(&model, gateway)?,
        };
        let (message, attachments, history) = request.messages.split()?;
        let request_id = http::idempotency_key(headers)?;
        let key = http::header_text(headers, "x-openclaw-session-key")?;
        let user = request.user.as_deref().filter(|user| key.is_none() && !user.trim().is_empty());
        let named = key.map(|key| http::session_key(key, &agent)).or(user.map(|user| session_of_user(user, &agent)));
        let mut send = SendRequest {
            message,
            history,
            attachments,
            agent_id: agent.to_string(),
            output_schema: request.response_format.map(ResponseFormat::schema).transpose()?.unwrap_or_default(),
            session_key: named.transpose()?.map(String::from).unwrap_or_default(),
            request_id: request_id.unwrap_or_default().to_owned(),
            ..SendRequest::default()
        };
        let attempt = if request_id.is_none() { Attempt::of(&send, headers) } else { None };
        if let Some(attempt) = &attempt {
            send.request_id = attempt.request_id();
        }
        if send.session_key.is_empty() {
            // A repeat must name the same session, or it would be another request.
            send.session_key = format!("agent:{agent}:openai:{}", request_id.map_or_else(Uuid::now_v7, name_based));
        }
        let stream = (request.stream == Some(true)).then(|| request.stream_options.unwrap_or_default());
        send.timeout_seconds = stream.map(|_| 0);
        let is_typed = !send.output_schema.is_empty();
        let is_tracked = attempt.is_some() || user.is_some();
        let retry_of = attempt.map(Attempt::retry_of).unwrap_or_default();
        let request = CompleteRequest { send: Some(send), by_messages: user.is_some(), retry_of };
        Ok(Self { request, model, stream, has_id: request_id.is_some(), is_tracked, is_typed })
    }
}

impl ChatRequest {
    /// Refuses what cannot be ignored without giving the caller something else than it relies on.
    fn check_options(&self) -> Result<(), Status> {
        if self.n.is_some_and(|n| n != 1) {
            return Err(Status::invalid_argument("n must be 1: a run has one answer"));
        }
        let choice = self.tool_choice.as_deref().map(RawValue::get);
        if choice.is_some_and(|choice| choice == r#""required""# || choice.starts_with('{')) {
            return Err(Status::invalid_argument("agents call their own tools, not the client's; drop tool_choice"));
        }
        Ok(())
    }
}

/// The agent that a `model` names.
pub(super) fn agent_named(model: &str, gateway: &Gateway) -> Result<AgentId, HttpError> {
    let (name, policy) = (model.trim().to_lowercase(), &gateway.config.current().policy);
    let prefixes = ["baton/", "baton:", "openclaw/", "openclaw:", "agent:"];
    let id = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
    match id.parse().ok().filter(|id| policy.agent(id).is_some()) {
        Some(agent) => Ok(agent),
        None if matches!(id, "baton" | "openclaw" | "default") => Ok(gateway.default_agent()),
        None => {
            let known: Vec<_> = policy.agents.iter().map(|agent| format!("baton/{}", agent.id)).collect();
            let message = format!("the model {:?} names no agent; use one of {}", excerpt(model, 80), known.join(", "));
            Err(HttpError::new(StatusCode::NOT_FOUND, "model_not_found", message))
        }
    }
}

/// The first session of a client's user.
fn session_of_user(user: &str, agent: &AgentId) -> Result<SessionKey, Status> {
    // A colon would let a user's name pass for part of a key, such as a group's or a thread's.
    let is_plain = user.len() <= 128 && user.chars().all(|c| c.is_alphanumeric() || "-_.@+".contains(c));
    let name = if is_plain { user.to_owned() } else { format!("~{}", name_based(user)) };
    http::session_key(&format!("openai-user:{name}"), agent)
}

fn name_based(name: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes())
}
