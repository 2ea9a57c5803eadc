//! Ollama's own format. Unlike its OpenAI-style endpoint, it lets a request set the context size.

use baton_config::Effort;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{Format, Prompt, Reader, arguments, count, list, roles, text};
use crate::{
    draft::{Draft, DraftCall, Tokens},
    failure::Failure,
    history::{Call, Reply},
};

pub const FORMAT: Format = Format { name: "ollama", path: "/api/chat", write, reader: || Box::<Stream>::default() };

#[derive(Serialize)]
struct Assistant<'a> {
    content: &'a str,
    #[serde(skip_serializing_if = "String::is_empty")]
    thinking: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
struct ToolResult<'a> {
    tool_name: &'a str,
    tool_call_id: &'a str,
    content: &'a str,
}

#[derive(Serialize)]
struct ToolCall<'a> {
    id: &'a str,
    function: CalledFunction<'a>,
}

#[derive(Serialize)]
struct CalledFunction<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

fn write(prompt: &Prompt<'_>) -> serde_json::Result<Vec<u8>> {
    roles::write(prompt, settings(prompt), false, shown, assistant, result)
}

fn shown(text: &str, images: &[&crate::Image]) -> Value {
    json!({"content": text, "images": images.iter().map(|image| &image.base64).collect::<Vec<_>>()})
}

fn assistant<'a>(reply: &'a Reply<'a>) -> serde_json::Result<Assistant<'a>> {
    let tool_calls = reply.calls.iter().map(tool_call).collect::<Result<_, _>>()?;
    Ok(Assistant { content: reply.text, thinking: reply.opaque(), tool_calls })
}

fn tool_call<'a>(call: &'a Call<'a>) -> serde_json::Result<ToolCall<'a>> {
    let function = CalledFunction { name: &call.name, arguments: serde_json::from_str(call.arguments)? };
    Ok(ToolCall { id: &call.id, function })
}

fn result<'a>(call: &'a Call<'a>) -> ToolResult<'a> {
    ToolResult { tool_name: &call.name, tool_call_id: &call.id, content: call.result }
}

fn settings(prompt: &Prompt<'_>) -> Value {
    let (id, spec) = (&prompt.target.model.id, &prompt.target.spec);
    let options = prompt.with_temperature(json!({"num_ctx": spec.context_window, "num_predict": prompt.max_tokens}));
    // Left to itself, Ollama drops old messages without a word. An overflow lets them be summarised.
    let mut settings = json!({"model": id, "stream": true, "truncate": false, "options": options});
    if let Some(effort) = prompt.effort {
        // A model that cannot stop thinking, such as gpt-oss, takes a level. The others take only a switch.
        let takes_level = spec.efforts.first().is_some_and(|least| *least != Effort::None);
        settings["think"] = if takes_level { effort.as_str().into() } else { (effort != Effort::None).into() };
    }
    settings
}

#[derive(Default)]
struct Stream {
    thinking: String,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let message = &event["message"];
        self.thinking.push_str(text(&message["thinking"]));
        if !self.thinking.is_empty() {
            draft.text.reasoning_comes_apart();
        }
        draft.text.push(text(&message["content"]));
        draft.calls.extend(list(&message["tool_calls"]).iter().map(|call| DraftCall {
            id: text(&call["id"]).to_owned(),
            name: text(&call["function"]["name"]).to_owned(),
            arguments: arguments(&call["function"]["arguments"]).into_owned(),
        }));
        if event["done"] != true {
            return Ok(());
        }
        let (input, output) = (count(&event["prompt_eval_count"]), count(&event["eval_count"]));
        draft.tokens = Tokens { input, output, ..Tokens::default() };
        draft.stop(text(&event["done_reason"]))
    }

    fn opaque(&mut self, _: &Draft<'_>) -> Option<String> {
        serde_json::to_string(&self.thinking).ok().filter(|_| !self.thinking.is_empty())
    }
}
