//! OpenAI Responses, with nothing stored at the provider.

use baton_config::Dialect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Format, Function, Prompt, Reader, arguments, bill, count, list, text};
use crate::{
    draft::{Draft, DraftCall, Tokens},
    failure::{Failure, FailureKind},
    history::{Reply, Turn},
};

pub const FORMAT: Format = Format { name: "responses", path: "/responses", write, reader: || Box::<Stream>::default() };

/// The API refuses a lower limit.
const LEAST_OUTPUT: u32 = 16;

/// What goes back to the server with a reply.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    /// Reasoning items, without the ids that would refer to stored ones.
    reasoning: Vec<Value>,
    /// Whether the text was commentary or the final answer.
    phase: Option<String>,
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    function: Function<'a>,
    /// Left out, it would make every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
    },
    #[serde(rename = "message")]
    Parts {
        role: &'static str,
        content: Vec<Value>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
    #[serde(untagged)]
    Kept(Value),
}

fn write(prompt: &Prompt<'_>) -> serde_json::Result<Vec<u8>> {
    let mut input = Vec::new();
    let mut instructions = prompt.system;
    // OpenAI's later models read `instructions` after the input, and so never from the cache.
    let is_openai = prompt.target.provider.dialect == Dialect::OpenAi || prompt.target.model.id.contains("gpt-");
    if is_openai && !instructions.is_empty() {
        input.push(Item::Message { role: "developer", content: std::mem::take(&mut instructions), phase: None });
    }
    for turn in &prompt.history.turns {
        match turn {
            Turn::User(content, images) if images.is_empty() => {
                input.push(Item::Message { role: "user", content, phase: None })
            }
            Turn::User(text, images) => {
                let images = images.iter().map(|image| json!({"type": "input_image", "image_url": image.data_url()}));
                let content = images.chain([json!({"type": "input_text", "text": text})]).collect();
                input.push(Item::Parts { role: "user", content });
            }
            Turn::Reply(reply) => add_reply(&mut input, reply),
        }
    }
    let tools = prompt.tools.iter().map(|tool| Tool { function: Function::of(tool), strict: false }).collect();
    serde_json::to_vec(&Body { settings: settings(prompt), instructions, tools, input })
}

fn add_reply<'a>(input: &mut Vec<Item<'a>>, reply: &'a Reply<'a>) {
    let Kept { reasoning, phase } = reply.opaque();
    input.extend(reasoning.into_iter().map(Item::Kept));
    if !reply.text.is_empty() {
        input.push(Item::Message { role: "assistant", content: reply.text, phase });
    }
    let calls = reply.calls.iter();
    input.extend(calls.clone().map(|call| Item::FunctionCall {
        call_id: &call.id,
        name: &call.name,
        arguments: call.arguments,
    }));
    input.extend(calls.map(|call| Item::FunctionCallOutput { call_id: &call.id, output: call.result }));
}

fn settings(prompt: &Prompt<'_>) -> Value {
    let target = prompt.target;
    let most = prompt.max_tokens.max(LEAST_OUTPUT);
    let mut settings = json!({"model": target.model.id, "stream": true, "store": false, "max_output_tokens": most});
    if let Some(schema) = prompt.strict_schema {
        settings["text"] =
            json!({"format": {"type": "json_schema", "name": "result", "strict": true, "schema": schema}});
    }
    if prompt.reasons {
        settings["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = prompt.effort {
        settings["reasoning"] = json!({"effort": effort.as_str()});
    }
    prompt.with_temperature(settings)
}

#[derive(Default)]
struct Stream {
    kept: Kept,
    /// The open message's text has come as deltas.
    streamed: bool,
    /// The last message was commentary, from which more text must be set apart.
    after_commentary: bool,
    /// A call that has begun. The output limit can end the response before the call's item is done.
    open_call: Option<DraftCall>,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let response = &event["response"];
        if let Some(usage) = response.get("usage").filter(|usage| usage.is_object()) {
            let (input, output) = (count(&usage["input_tokens"]), count(&usage["output_tokens"]));
            let details = &usage["input_tokens_details"];
            let (cache_read, cache_write) = (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
            draft.tokens = Tokens { input, cache_read, cache_write, output };
            draft.billed = bill(usage);
        }
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.streamed = true;
                self.write(text(&event["delta"]), draft);
            }
            "response.output_item.added" if event["item"]["type"] == "function_call" => {
                self.open_call = Some(call(&event["item"]));
            }
            "response.function_call_arguments.delta" => {
                if let Some(call) = &mut self.open_call {
                    call.arguments.push_str(text(&event["delta"]));
                }
            }
            "response.output_item.done" => self.read_item(&event["item"], draft),
            "response.completed" if response["status"] != "incomplete" => return draft.stop("stop"),
            "response.completed" | "response.incomplete" => {
                draft.calls.extend(self.open_call.take());
                return draft.stop(response["incomplete_details"]["reason"].as_str().unwrap_or("length"));
            }
            "response.failed" => return Err(Failure::new(FailureKind::Unavailable, "the response failed")),
            _ => {}
        }
        Ok(())
    }

    fn opaque(&mut self, _: &Draft<'_>) -> Option<String> {
        serde_json::to_string(&self.kept).ok().filter(|_| !self.kept.reasoning.is_empty() || self.kept.phase.is_some())
    }
}

impl Stream {
    fn read_item(&mut self, item: &Value, draft: &mut Draft<'_>) {
        if item["type"] == "reasoning" {
            draft.text.reasoning_comes_apart();
        }
        match text(&item["type"]) {
            "function_call" => {
                self.open_call = None;
                draft.calls.push(call(item));
            }
            "reasoning" if item["encrypted_content"].is_string() => {
                let (summary, content) = (list(&item["summary"]), &item["encrypted_content"]);
                self.kept
                    .reasoning
                    .push(json!({"type": "reasoning", "summary": summary, "encrypted_content": content}));
            }
            "message" => {
                self.kept.phase = item["phase"].as_str().map(str::to_owned);
                if !std::mem::take(&mut self.streamed) {
                    list(&item["content"]).iter().for_each(|part| self.write(text(&part["text"]), draft));
                }
                self.after_commentary = item["phase"] == "commentary";
            }
            _ => {}
        }
    }

    fn write(&mut self, piece: &str, draft: &mut Draft<'_>) {
        if !piece.is_empty() && std::mem::take(&mut self.after_commentary) && !draft.text.is_empty() {
            draft.text.push("\n\n");
        }
        draft.text.push(piece);
    }
}

fn call(item: &Value) -> DraftCall {
    DraftCall {
        id: text(&item["call_id"]).to_owned(),
        name: text(&item["name"]).to_owned(),
        arguments: arguments(&item["arguments"]).into_owned(),
    }
}
