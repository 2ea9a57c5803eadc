//! Anthropic Messages.

use baton_config::Effort;
use baton_domain::{Schema, ToolDefinition};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{Body, Format, Prompt, Reader, append, bill, cache_mark, count, text};
use crate::{
    draft::{Draft, DraftCall},
    failure::Failure,
    history::{Call, Reply, Turn},
};

pub const FORMAT: Format =
    Format { name: "anthropic", path: "/v1/messages", write, reader: || Box::<Stream>::default() };

/// The API's smallest thinking budget, and the least that is left for the answer.
const LEAST_BUDGET: u32 = 1024;

/// A thinking block, and its place in the reply. Signed blocks must go back unchanged and in order.
#[derive(Serialize, Deserialize)]
struct Kept {
    text_before: usize,
    calls_before: usize,
    block: Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Value,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Kept(Value),
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Schema,
}

fn write(prompt: &Prompt<'_>) -> serde_json::Result<Vec<u8>> {
    let mut messages = Vec::new();
    for turn in &prompt.history.turns {
        match turn {
            Turn::User(text, images) => {
                let source =
                    |it: &&crate::Image| json!({"type": "base64", "media_type": it.media_type, "data": it.base64});
                let images = images.iter().map(|image| Block::Image { source: source(image) });
                add(&mut messages, "user", images.chain([Block::Text { text }]));
            }
            Turn::Reply(reply) => {
                add(&mut messages, "assistant", assistant(reply)?);
                add(&mut messages, "user", reply.calls.iter().map(result));
            }
        }
    }
    // The last mark writes this prompt to the cache. The one before it reads what the previous request wrote, which
    // may lie further back than the 20 blocks that a mark searches.
    for message in messages.iter_mut().rev().filter(|message| message.role == "user").take(2) {
        if let Some(last) = message.content.last_mut() {
            last.cache_control = Some(cache_mark());
        }
    }
    serde_json::to_vec(&Body { settings: settings(prompt), tools: prompt.tools.iter().map(tool).collect(), messages })
}

/// Results and the user's text that follows them must share one message.
fn add<'a>(messages: &mut Vec<Message<'a>>, role: &'static str, blocks: impl IntoIterator<Item = Block<'a>>) {
    for block in blocks.into_iter().map(|block| Marked { block, cache_control: None }) {
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.push(block),
            _ => messages.push(Message { role, content: vec![block] }),
        }
    }
}

fn assistant<'a>(reply: &'a Reply<'a>) -> serde_json::Result<Vec<Block<'a>>> {
    let kept =
        reply.opaque::<Vec<Kept>>().into_iter().map(|kept| (kept.text_before, kept.calls_before, Some(kept.block)));
    let (mut blocks, mut text_done, mut calls_done) = (Vec::new(), 0, 0);
    for (text_before, calls_before, block) in kept.chain([(reply.text.len(), reply.calls.len(), None)]) {
        if let Some(text) = reply.text.get(text_done..text_before).filter(|text| !text.trim_start().is_empty()) {
            blocks.push(Block::Text { text });
            text_done = text_before;
        }
        for call in reply.calls.get(calls_done..calls_before).unwrap_or_default() {
            blocks.push(Block::ToolUse {
                id: &call.id,
                name: &call.name,
                input: serde_json::from_str(call.arguments)?,
            });
            calls_done += 1;
        }
        blocks.extend(block.map(Block::Kept));
    }
    Ok(blocks)
}

fn result<'a>(call: &'a Call<'a>) -> Block<'a> {
    Block::ToolResult { tool_use_id: &call.id, content: call.result, is_error: call.failed }
}

fn tool(tool: &ToolDefinition) -> Tool<'_> {
    Tool { name: &tool.name, description: &tool.description, input_schema: &tool.parameters }
}

fn settings(prompt: &Prompt<'_>) -> Value {
    let (id, max_tokens) = (&prompt.target.model.id, prompt.max_tokens);
    let mut settings = json!({"model": id, "stream": true, "max_tokens": max_tokens});
    if !prompt.system.trim_start().is_empty() {
        // This mark covers the tools too, so an agent's sessions share both.
        settings["system"] = json!([{"type": "text", "text": prompt.system, "cache_control": cache_mark()}]);
    }
    if let Some(schema) = prompt.strict_schema {
        settings["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    let adaptive = prompt.target.spec.adaptive_thinking;
    let Some(effort) = prompt.effort.filter(|effort| *effort != Effort::None) else {
        if adaptive && prompt.effort.is_some() {
            // The later of these models think unless they are told not to.
            settings["thinking"] = json!({"type": "disabled"});
        }
        // Thinking and a temperature exclude each other.
        return prompt.with_temperature(settings);
    };
    let room = max_tokens.saturating_sub(LEAST_BUDGET).min(max_tokens / 4 * 3);
    if adaptive {
        settings["thinking"] = json!({"type": "adaptive"});
        settings["output_config"]["effort"] = effort.as_str().into();
    } else if room >= LEAST_BUDGET && !prompt.history.in_tool_loop_without_reasoning() {
        // With a budget, a loop of calls must have begun with a thinking block.
        settings["thinking"] = json!({"type": "enabled", "budget_tokens": budget(effort).min(room)});
    }
    settings
}

fn budget(effort: Effort) -> u32 {
    match effort {
        Effort::None | Effort::Minimal => LEAST_BUDGET,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High => 16_384,
        Effort::XHigh | Effort::Max => 32_768,
    }
}

#[derive(Default)]
struct Stream {
    kept: Vec<Kept>,
    /// The `index` of each kept block, and of each call in the draft.
    kept_indexes: Vec<u64>,
    call_indexes: Vec<u64>,
    /// The input in the last call's opening, which stands if no delta follows.
    opening_input: Option<String>,
    /// `input_tokens`, which leaves out the cached ones.
    uncached: u64,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let index = count(&event["index"]);
        match text(&event["type"]) {
            "message_start" => self.read_usage(&event["message"]["usage"], draft),
            "content_block_start" => self.open_block(index, &event["content_block"], draft),
            "content_block_delta" => self.read_delta(index, &event["delta"], draft),
            "content_block_stop" => {
                if let (Some(input), Some(call)) = (self.opening_input.take(), draft.calls.last_mut())
                    && call.arguments.is_empty()
                {
                    call.arguments = input;
                }
            }
            "message_delta" => {
                self.read_usage(&event["usage"], draft);
                return event["delta"]["stop_reason"].as_str().map_or(Ok(()), |reason| draft.stop(reason));
            }
            "message_stop" => return draft.stop("end_turn"),
            _ => {}
        }
        Ok(())
    }

    fn opaque(&mut self, _: &Draft<'_>) -> Option<String> {
        serde_json::to_string(&self.kept).ok().filter(|_| !self.kept.is_empty())
    }
}

impl Stream {
    fn open_block(&mut self, index: u64, block: &Value, draft: &mut Draft<'_>) {
        match text(&block["type"]) {
            "text" => draft.text.push(text(&block["text"])),
            "tool_use" => {
                let (id, name) = (text(&block["id"]).to_owned(), text(&block["name"]).to_owned());
                draft.calls.push(DraftCall { id, name, arguments: String::new() });
                self.call_indexes.push(index);
                let has_input = block["input"].as_object().is_some_and(|input| !input.is_empty());
                self.opening_input = has_input.then(|| block["input"].to_string());
            }
            "thinking" | "redacted_thinking" => {
                draft.text.reasoning_comes_apart();
                let (text_before, calls_before) = (draft.text.visible.len(), draft.calls.len());
                self.kept.push(Kept { text_before, calls_before, block: block.clone() });
                self.kept_indexes.push(index);
            }
            _ => {}
        }
    }

    fn read_delta(&mut self, index: u64, delta: &Value, draft: &mut Draft<'_>) {
        let position = |indexes: &[u64]| indexes.iter().rposition(|known| *known == index);
        match text(&delta["type"]).strip_suffix("_delta") {
            Some("text") => draft.text.push(text(&delta["text"])),
            Some("input_json") => {
                if let Some(call) = position(&self.call_indexes) {
                    draft.calls[call].arguments.push_str(text(&delta["partial_json"]));
                }
            }
            Some(field @ ("thinking" | "signature")) => {
                if let Some(kept) = position(&self.kept_indexes) {
                    append(&mut self.kept[kept].block[field], text(&delta[field]));
                }
            }
            _ => {}
        }
    }

    /// Counts are running totals, and a later event may leave some out.
    fn read_usage(&mut self, usage: &Value, draft: &mut Draft<'_>) {
        draft.billed = bill(usage).or(draft.billed);
        let tokens = &mut draft.tokens;
        for (field, total) in [
            ("input_tokens", &mut self.uncached),
            ("cache_read_input_tokens", &mut tokens.cache_read),
            ("cache_creation_input_tokens", &mut tokens.cache_write),
            ("output_tokens", &mut tokens.output),
        ] {
            *total = usage[field].as_u64().filter(|count| *count > 0).unwrap_or(*total);
        }
        tokens.input = self.uncached.saturating_add(tokens.cache_read).saturating_add(tokens.cache_write);
    }
}
