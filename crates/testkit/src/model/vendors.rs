//! What the hosted services refuse or withhold, for the models whose ids say whose they are.
//!
//! These rules are written from the services' documentation and errors, and share nothing with Baton's catalogue.

use serde_json::{Value, json};

use super::{Format, Message, Prompt, Reply};

/// OpenAI's models that have been shut down.
const ENDED: [&str; 3] = ["gpt-5", "gpt-5-mini", "gpt-5-nano"];

/// The models that cannot stop thinking.
const ALWAYS_THINKING: [&str; 7] =
    ["gpt-6-astra", "gpt-6.1-sol", "gpt-6.2", "gpt-6.3", "claude-opus-5-5", "claude-sonnet-5-5", "claude-fable"];

/// The Claudes that take neither a temperature nor a budget for thinking.
const ADAPTIVE_ONLY: [&str; 6] =
    ["claude-opus-4-7", "claude-opus-4-8", "claude-opus-5", "claude-sonnet-5", "claude-haiku-5", "claude-fable"];

/// The error with which the real service would answer. `window` is that of a server which, like vLLM, counts the
/// output limit against it.
pub(super) fn refusal(prompt: &Prompt, window: Option<u64>) -> Option<Reply> {
    openai(prompt).or_else(|| claude(prompt)).or_else(|| deepseek(prompt)).or_else(|| mistral(prompt)).or_else(|| {
        let (window, input, output) = (window?, prompt.bytes as u64 / 4, prompt.body["max_tokens"].as_u64()?);
        let message = format!(
            "This model's maximum context length is {window} tokens. However, you requested {} tokens \
             ({input} in the messages, {output} in the completion).",
            input + output
        );
        (input + output > window).then(|| Reply::error(400, "BadRequestError", &message))
    })
}

/// Whether any of the prompt could have come from the service's cache.
pub(super) fn caches(prompt: &Prompt) -> bool {
    if prompt.model.contains("claude") {
        return prompt.body.to_string().contains(r#""cache_control":"#);
    }
    !is_one_of(prompt, &["gpt-6.2", "gpt-6.3"]) || prompt.body["instructions"].as_str().is_none_or(str::is_empty)
}

fn openai(prompt: &Prompt) -> Option<Reply> {
    let model = &prompt.model;
    if ENDED.contains(&model.as_str()) {
        return Some(no_such_model(prompt));
    }
    (is_one_of(prompt, &ALWAYS_THINKING) && prompt.body["reasoning"]["effort"] == "none").then(|| {
        let message = format!("Unsupported value: 'none' is not supported with the '{model}' model.");
        let error = json!({"message": message, "param": "reasoning.effort", "code": "unsupported_value"});
        Reply::verbatim(400, json!({"error": error}))
    })
}

/// The Responses API gives this as a 400, and the others as a 404.
pub(super) fn no_such_model(prompt: &Prompt) -> Reply {
    let status = if prompt.format == Format::Responses { 400 } else { 404 };
    Reply::error(status, "model_not_found", &format!("there is no model {}", prompt.model))
}

fn claude(prompt: &Prompt) -> Option<Reply> {
    let is_adaptive = is_one_of(prompt, &ADAPTIVE_ONLY);
    match prompt.body["thinking"]["type"].as_str() {
        _ if is_adaptive && prompt.body.get("temperature").is_some() => invalid("This model takes no temperature."),
        Some("enabled") if is_adaptive => invalid("thinking.type.enabled is not supported for this model."),
        Some("disabled") if is_one_of(prompt, &ALWAYS_THINKING) => {
            invalid("thinking.type.disabled is not supported for this model.")
        }
        _ => None,
    }
}

fn deepseek(prompt: &Prompt) -> Option<Reply> {
    let lacks_reasoning = |it: &Value| it["role"] == "assistant" && !it["reasoning_content"].is_string();
    let messages = prompt.body["messages"].as_array().filter(|_| is_one_of(prompt, &["deepseek-flash"]))?;
    messages.iter().any(lacks_reasoning).then(|| invalid("The reasoning_content must be passed back."))?
}

fn mistral(prompt: &Prompt) -> Option<Reply> {
    if !is_one_of(prompt, &["mistral-"]) {
        return None;
    }
    let is_short = |id: &str| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    prompt.messages.iter().enumerate().find_map(|(at, message)| match (message, prompt.messages.get(at + 1)) {
        (Message::ToolResult { call, .. }, _) if !is_short(call) => {
            invalid(&format!("Tool call id was {call} but must be a-z, A-Z, 0-9, with a length of 9."))
        }
        (Message::ToolResult { .. }, Some(Message::User(_))) => invalid("Unexpected role 'user' after role 'tool'"),
        _ => None,
    })
}

fn is_one_of(prompt: &Prompt, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| prompt.model.starts_with(prefix))
}

fn invalid(message: &str) -> Option<Reply> {
    Some(Reply::error(400, "invalid_request_error", message))
}
