//! The layout that Chat Completions and Ollama share: a message for each role, and tools wrapped as functions.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Body, Function, Prompt, cache_mark};
use crate::{
    Image,
    history::{Call, Reply, Turn},
};

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a, A, R> {
    System {
        content: Value,
    },
    User {
        content: &'a str,
    },
    #[serde(rename = "user")]
    Shown(Value),
    Assistant(A),
    Tool(R),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

/// Writes a body, given the format's own shapes for a text with images, for a reply and for a result.
pub fn write<'a, A: Serialize, R: Serialize>(
    prompt: &Prompt<'a>,
    settings: Value,
    marks_cache: bool,
    shown: fn(&str, &[&Image]) -> Value,
    assistant: impl Fn(&'a Reply<'a>) -> serde_json::Result<A>,
    result: impl Fn(&'a Call<'a>) -> R,
) -> serde_json::Result<Vec<u8>> {
    let mut messages = Vec::new();
    if !prompt.system.is_empty() {
        // The mark covers the tools too, so an agent's sessions share both.
        let marked = || json!([{"type": "text", "text": prompt.system, "cache_control": cache_mark()}]);
        messages.push(Message::System { content: if marks_cache { marked() } else { prompt.system.into() } });
    }
    for turn in &prompt.history.turns {
        match turn {
            Turn::User(content, images) if images.is_empty() => messages.push(Message::User { content }),
            Turn::User(text, images) => messages.push(Message::Shown(shown(text, images))),
            Turn::Reply(reply) => {
                messages.push(Message::Assistant(assistant(reply)?));
                messages.extend(reply.calls.iter().map(|call| Message::Tool(result(call))));
            }
        }
    }
    let tools = prompt.tools.iter().map(|tool| Tool { function: Function::of(tool) }).collect();
    serde_json::to_vec(&Body { settings, tools, messages })
}
