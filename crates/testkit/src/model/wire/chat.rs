//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Events, list, text};
use crate::model::{Call, Message, Reply, reply::halves};

/// Also reads Ollama's requests, which differ only in that arguments are an object.
pub fn read(body: &Value) -> Result<(String, Vec<Message>), String> {
    let mut system = String::new();
    let mut messages = Vec::new();
    for (position, message) in list(&body["messages"]).iter().enumerate() {
        let content = text(&message["content"]);
        let calls: Vec<_> = list(&message["tool_calls"]).iter().map(call).collect();
        match message["role"].as_str() {
            Some("system" | "developer") if position == 0 => system = content,
            Some("system" | "developer") => return Err("a system message follows other messages".to_owned()),
            Some("tool") => messages.push(Message::ToolResult { call: text(&message["tool_call_id"]), text: content }),
            _ if content.is_empty() && calls.is_empty() => return Err("a message is empty".to_owned()),
            Some("user") => messages.push(Message::User(content)),
            Some("assistant") => messages.push(Message::Assistant { text: content, calls }),
            role => return Err(format!("{role:?} is not a role")),
        }
    }
    Ok((system, messages))
}

fn call(call: &Value) -> Call {
    let arguments = &call["function"]["arguments"];
    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    Call { id: text(&call["id"]), name: text(&call["function"]["name"]), arguments }
}

pub fn write(reply: &Reply) -> Events {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    deltas.extend(reply.reasoning.iter().flat_map(|all| halves(all)).map(|part| json!({"reasoning_content": part})));
    deltas.extend(reply.pieces.iter().map(|piece| json!({"content": piece})));
    for (index, call) in reply.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        deltas.push(json!({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}));
        let fragment = |part| json!({"tool_calls": [{"index": index, "function": {"arguments": part}}]});
        deltas.extend(halves(&call.arguments).map(fragment));
    }
    let choice = |delta: &Value, finish: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null)
    };
    let finish = match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    };
    let finish = reply.finish_reason.as_deref().unwrap_or(finish);
    let mut usage = json!({
        "prompt_tokens": reply.tokens.input,
        "completion_tokens": reply.tokens.output,
        "prompt_tokens_details": {"cached_tokens": reply.tokens.cached, "cache_write_tokens": reply.tokens.cache_written},
    });
    if let Some(usd) = reply.bill {
        usage["cost"] = usd.into();
    }
    Events {
        content: deltas.iter().chain(&reply.deltas).map(|delta| choice(delta, None)).collect(),
        closing: vec![choice(&json!({}), Some(finish)), chunk(json!([]), usage), "data: [DONE]\n\n".to_owned()],
    }
}

fn chunk(choices: Value, usage: Value) -> String {
    format!(
        "data: {{\"id\":\"scripted\",\"object\":\"chat.completion.chunk\",\"choices\":{choices},\"usage\":{usage}}}\n\n"
    )
}
