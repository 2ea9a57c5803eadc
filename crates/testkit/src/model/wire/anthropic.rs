//! Anthropic Messages.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{Events, list, text, typed_event};
use crate::model::{Call, Message, Reply, reply::halves};

const MOST_CACHE_MARKS: usize = 4;

pub fn read(headers: &HeaderMap, body: &Value) -> Result<(String, Vec<Message>), String> {
    if !headers.contains_key("anthropic-version") || !body["max_tokens"].is_u64() {
        return Err("anthropic-version and max_tokens are required".to_owned());
    }
    let turns = list(&body["messages"]);
    let blocks = turns.iter().map(|turn| &turn["content"]).chain([&body["system"], &body["tools"]]).flat_map(list);
    if blocks.filter(|block| block.get("cache_control").is_some()).count() > MOST_CACHE_MARKS {
        return Err("there are too many cache marks".to_owned());
    }
    let mut messages = Vec::new();
    for turn in turns {
        let blocks = list(&turn["content"]);
        blocks.iter().try_for_each(check)?;
        match turn["role"].as_str() {
            _ if blocks.is_empty() => return Err("a message has no content blocks".to_owned()),
            Some("user") => messages.extend(blocks.iter().map(user_block)),
            Some("assistant") => {
                let calls = blocks.iter().filter(|block| block["type"] == "tool_use").map(call).collect();
                messages.push(Message::Assistant { text: text(&turn["content"]), calls });
            }
            role => return Err(format!("{role:?} is not a role")),
        }
    }
    Ok((text(&body["system"]), messages))
}

fn check(block: &Value) -> Result<(), &'static str> {
    match block["type"].as_str() {
        Some("text") if text(&block["text"]).trim().is_empty() => Err("a text block is empty"),
        Some("thinking") if block["signature"] != sign(&text(&block["thinking"])) => Err("a signature is not valid"),
        _ => Ok(()),
    }
}

fn sign(thinking: &str) -> String {
    format!("signed-{}", thinking.len())
}

fn user_block(block: &Value) -> Message {
    if block["type"] == "tool_result" {
        Message::ToolResult { call: text(&block["tool_use_id"]), text: text(&block["content"]) }
    } else {
        Message::User(text(&block["text"]))
    }
}

fn call(block: &Value) -> Call {
    Call { id: text(&block["id"]), name: text(&block["name"]), arguments: block["input"].to_string() }
}

pub fn write(reply: &Reply) -> Events {
    let tokens = reply.tokens;
    let usage = json!({
        "input_tokens": tokens.input.saturating_sub(tokens.cached + tokens.cache_written),
        "cache_creation_input_tokens": tokens.cache_written,
        "cache_read_input_tokens": tokens.cached,
        "output_tokens": 1,
    });
    let message = json!({"id": "msg_scripted", "role": "assistant", "content": [], "usage": usage});
    let mut content = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks(reply).into_iter().enumerate() {
        content.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        content
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        content.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => "max_tokens",
        (false, true) => "end_turn",
        (false, false) => "tool_use",
    };
    let closing = [
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": tokens.output}}),
        json!({"type": "message_stop"}),
    ];
    Events { content: content.into_iter().map(typed_event).collect(), closing: closing.map(typed_event).into() }
}

/// Each block's opening, and its deltas.
fn blocks(reply: &Reply) -> Vec<(Value, Vec<Value>)> {
    let mut blocks = Vec::new();
    if let Some(thinking) = &reply.reasoning {
        let deltas = halves(thinking).map(|part| json!({"type": "thinking_delta", "thinking": part}));
        let signature = json!({"type": "signature_delta", "signature": sign(thinking)});
        blocks.push((json!({"type": "thinking", "thinking": ""}), deltas.chain([signature]).collect()));
    }
    if !reply.pieces.is_empty() {
        let deltas = reply.pieces.iter().map(|piece| json!({"type": "text_delta", "text": piece}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for call in &reply.calls {
        let deltas = halves(&call.arguments).map(|part| json!({"type": "input_json_delta", "partial_json": part}));
        blocks.push((json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}), deltas.collect()));
    }
    blocks
}
