//! How a run that has ended looks as a chat completion.

use std::time::SystemTime;

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, StatusCode},
};
use baton_proto::v1::{RunStatus, SendResponse, Usage, WaitRunRequest};
use serde_json::{Value, json};
use tonic::Status;

use crate::{http::HttpError, registry::Registry};

/// Stands between two replies.
pub(super) const BLANK_LINE: &str = "\n\n";

/// What a run came to.
pub(super) struct Answer {
    pub replies: Vec<String>,
    status: RunStatus,
    error: String,
    usage: Usage,
    /// What the run waits for a person to do, if it has not ended.
    attention: String,
    is_typed: bool,
}

impl Answer {
    pub(super) fn new(sent: SendResponse, attention: String, is_typed: bool) -> Self {
        let (status, mut replies) = (sent.status(), sent.earlier_replies);
        replies.push(sent.reply);
        Self { replies, status, error: sent.error, usage: sent.usage.unwrap_or_default(), attention, is_typed }
            .with_value(sent.structured)
    }

    pub(super) async fn wait_for(registry: &Registry, run_id: &str, is_typed: bool) -> Result<Self, Status> {
        let request = WaitRunRequest { run_id: run_id.to_owned(), timeout_seconds: None };
        let run = registry.wait_run(request).await?.run.unwrap_or_default();
        let (status, usage) = (run.status(), run.total_usage.unwrap_or_default());
        Ok(Self { replies: run.replies, status, error: run.error, usage, attention: String::new(), is_typed }
            .with_value(run.structured))
    }

    /// A caller who asked for JSON gets that or an error, and never words. Only a slash command ends well without it.
    fn with_value(self, json: String) -> Self {
        if self.is_typed && (self.status != RunStatus::Ok || !json.is_empty()) {
            Self { replies: vec![json], ..self }
        } else {
            self
        }
    }

    /// The line that follows the replies of a run that did not end well. Without any reply, that is an error.
    pub(super) fn closing_line(&self) -> Result<Option<String>, HttpError> {
        let (status, code, what) = match self.status {
            _ if !self.attention.is_empty() && self.is_typed => {
                return Err(HttpError::new(StatusCode::CONFLICT, "run_waiting", self.attention.clone()));
            }
            _ if !self.attention.is_empty() => return Ok(Some(self.attention.clone())),
            RunStatus::Ok => return Ok(None),
            RunStatus::Timeout => (StatusCode::GATEWAY_TIMEOUT, "run_timeout", "The run timed out"),
            RunStatus::Cancelled => (StatusCode::CONFLICT, "run_cancelled", "The run was cancelled"),
            _ => (StatusCode::BAD_GATEWAY, "run_failed", "The run failed"),
        };
        let line = if self.error.is_empty() { format!("{what}.") } else { format!("{what}: {}", self.error) };
        if self.replies.iter().all(String::is_empty) { Err(HttpError::new(status, code, line)) } else { Ok(Some(line)) }
    }

    /// What the run and all that it caused consumed.
    pub(super) fn usage(&self) -> Value {
        let Usage { input_tokens, cached_tokens, output_tokens, .. } = self.usage;
        json!({
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens.saturating_add(output_tokens),
            "prompt_tokens_details": {"cached_tokens": cached_tokens},
        })
    }

    /// Every reply, and the closing line.
    pub(super) fn content(self) -> Result<String, HttpError> {
        let closing_line = self.closing_line()?;
        let paragraphs = self.replies.into_iter().chain(closing_line).filter(|text| !text.is_empty());
        Ok(paragraphs.reduce(|all, next| all + BLANK_LINE + &next).unwrap_or_default())
    }
}

/// What a completion, or every chunk of one, says about itself.
pub(super) struct Envelope {
    id: String,
    model: String,
    created: u64,
}

impl Envelope {
    pub(super) fn new(run_id: &str, model: String) -> Self {
        let created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self { id: format!("chatcmpl-{run_id}"), model, created }
    }

    pub(super) fn completion(&self, content: String, usage: Value) -> Json<Value> {
        let mut choice = json!({"index": 0, "message": {"role": "assistant"}, "finish_reason": "stop"});
        // `json!` would copy the text.
        choice["message"]["content"] = content.into();
        let mut completion = self.around("chat.completion", vec![choice]);
        completion["usage"] = usage;
        Json(completion)
    }

    pub(super) fn around(&self, object: &str, choices: Vec<Value>) -> Value {
        let mut whole = json!({"id": self.id, "object": object, "created": self.created, "model": self.model});
        whole["choices"] = choices.into();
        whole
    }
}

/// Names the run, for callers who go on to use the rest of the API.
pub(super) fn run_headers(sent: &SendResponse) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, text) in [("x-baton-run-id", &sent.run_id), ("x-baton-session-key", &sent.session_key)] {
        if let Ok(value) = HeaderValue::from_bytes(text.as_bytes()) {
            headers.insert(name, value);
        }
    }
    headers
}
