//! The wire formats. Each module writes its requests and reads its streams, and knows nothing of HTTP or retries.

mod anthropic;
mod chat;
mod ollama;
mod prompt;
mod responses;
mod roles;

use baton_config::Api;
use baton_domain::{Schema, ToolDefinition};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{draft::Draft, failure::Failure};
pub(crate) use prompt::Prompt;

pub(crate) struct Format {
    /// Tells this format's opaque fields from another's.
    pub name: &'static str,
    /// Follows the provider's base URL.
    pub path: &'static str,
    pub write: fn(&Prompt<'_>) -> serde_json::Result<Vec<u8>>,
    pub reader: fn() -> Box<dyn Reader>,
}

/// Adds one stream's events to a draft.
pub(crate) trait Reader: Send {
    fn read(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// What the provider will want back with this reply, as JSON.
    fn opaque(&mut self, draft: &Draft<'_>) -> Option<String>;
}

pub(crate) fn format(api: Api) -> &'static Format {
    match api {
        Api::OpenAiCompletions => &chat::FORMAT,
        Api::AnthropicMessages => &anthropic::FORMAT,
        Api::OpenAiResponses => &responses::FORMAT,
        Api::Ollama => &ollama::FORMAT,
    }
}

/// A request's body. Messages and tools are the bulk of it, so they are borrowed and not built as a `Value`.
#[derive(Serialize)]
struct Body<M, T> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<T>,
    messages: Vec<M>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Schema,
}

impl<'a> Function<'a> {
    fn of(tool: &'a ToolDefinition) -> Self {
        Self { name: &tool.name, description: &tool.description, parameters: &tool.parameters }
    }
}

/// What a `usage` object says that the call cost, in US dollars.
fn bill(usage: &Value) -> Option<f64> {
    // With a key of the user's own, OpenRouter's cost is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    let dollars = usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or_default());
    let xai = || usage["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / 1e10);
    dollars.or(usage["cost"]["total_cost"].as_f64()).or_else(xai).filter(|usd| usd.is_finite() && *usd >= 0.0)
}

/// Asks Claude to cache the prompt up to this point.
fn cache_mark() -> Value {
    json!({"type": "ephemeral"})
}

// Servers leave out, or set to null, whatever they have nothing to say about.

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Arguments as text, whether they came as text or as an object.
fn arguments(value: &Value) -> std::borrow::Cow<'_, str> {
    match value {
        Value::Object(_) | Value::Array(_) => value.to_string().into(),
        other => text(other).into(),
    }
}

/// Lengthens a string that arrives in pieces.
fn append(string: &mut Value, piece: &str) {
    match string {
        Value::String(string) => string.push_str(piece),
        other => *other = piece.into(),
    }
}
