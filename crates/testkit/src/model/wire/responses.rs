//! OpenAI Responses, used without stored state.

use serde_json::{Value, json};

use super::{Events, list, text, typed_event};
use crate::model::{Call, Message, Reply, reply::halves};

pub fn read(body: &Value) -> Result<(String, Vec<Message>), String> {
    let mut messages = Vec::new();
    let mut system = text(&body["instructions"]);
    for item in list(&body["input"]) {
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("message", Some("developer" | "system")) if messages.is_empty() => system += &text(&item["content"]),
            ("message", Some("user")) => messages.push(Message::User(text(&item["content"]))),
            ("message", Some("assistant")) => {
                messages.push(Message::Assistant { text: text(&item["content"]), calls: Vec::new() });
            }
            ("function_call", _) => add_call(&mut messages, item),
            ("function_call_output", _) => {
                messages.push(Message::ToolResult { call: text(&item["call_id"]), text: text(&item["output"]) });
            }
            ("reasoning", _) if item["encrypted_content"].is_string() => {}
            ("reasoning", _) => return Err("a reasoning item was not stored, and has no encrypted content".to_owned()),
            (kind, role) => return Err(format!("an item of type {kind} with the role {role:?} is not valid here")),
        }
    }
    Ok((system, messages))
}

fn add_call(messages: &mut Vec<Message>, item: &Value) {
    let call = Call { id: text(&item["call_id"]), name: text(&item["name"]), arguments: text(&item["arguments"]) };
    match messages.last_mut() {
        Some(Message::Assistant { calls, .. }) => calls.push(call),
        _ => messages.push(Message::Assistant { text: String::new(), calls: vec![call] }),
    }
}

pub fn write(reply: &Reply) -> Events {
    let mut content = vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
    let items = items(reply);
    // The call that the output limit cuts off is never done.
    let cut = (reply.truncated && !reply.calls.is_empty()).then(|| items.len() - 1);
    for (index, (item, kind, deltas)) in items.into_iter().enumerate() {
        let opening = json!({"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"]});
        content.push(json!({"type": "response.output_item.added", "output_index": index, "item": opening}));
        let kind = format!("response.{kind}.delta");
        content.extend(deltas.iter().map(|delta| json!({"type": kind, "output_index": index, "delta": delta})));
        if cut != Some(index) {
            content.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
    }
    let usage = json!({
        "input_tokens": reply.tokens.input,
        "input_tokens_details": {"cached_tokens": reply.tokens.cached, "cache_write_tokens": reply.tokens.cache_written},
        "output_tokens": reply.tokens.output,
    });
    let closing = if reply.truncated {
        let response = json!({"incomplete_details": {"reason": "max_output_tokens"}, "usage": usage});
        json!({"type": "response.incomplete", "response": response})
    } else {
        json!({"type": "response.completed", "response": {"error": null, "usage": usage}})
    };
    Events { content: content.into_iter().map(typed_event).collect(), closing: vec![typed_event(closing)] }
}

/// Each finished item, the kind of its deltas, and the deltas.
fn items(reply: &Reply) -> Vec<(Value, &'static str, Vec<&str>)> {
    let mut items = Vec::new();
    if let Some(reasoning) = &reply.reasoning {
        let item = json!({"type": "reasoning", "id": "rs_scripted", "summary": [], "encrypted_content": reasoning});
        items.push((item, "reasoning_summary_text", halves(reasoning).collect()));
    }
    if let Some(commentary) = &reply.commentary {
        let content = json!([{"type": "output_text", "text": commentary}]);
        let item = json!({"type": "message", "role": "assistant", "phase": "commentary", "content": content});
        items.push((item, "output_text", halves(commentary).collect()));
    }
    if !reply.pieces.is_empty() {
        let content = json!([{"type": "output_text", "text": reply.pieces.concat()}]);
        let item = json!({"type": "message", "id": "msg_scripted", "role": "assistant", "content": content});
        items.push((item, "output_text", reply.pieces.iter().map(String::as_str).collect()));
    }
    for Call { id, name, arguments } in &reply.calls {
        let item = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments});
        items.push((item, "function_call_arguments", halves(arguments).collect()));
    }
    items
}
