//! OpenAI Chat Completions, and the many servers that resemble it.

use std::{borrow::Cow, collections::BTreeMap};

use baton_config::{Dialect, Effort};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Format, Prompt, Reader, append, arguments, bill, cache_mark, count, list, roles, text};
use crate::{
    amendment::Amendment,
    draft::{Draft, DraftCall, Tokens},
    failure::Failure,
    history::{Call, Reply},
    target::Target,
};

pub const FORMAT: Format =
    Format { name: "chat", path: "/chat/completions", write, reader: || Box::<Stream>::default() };

/// Servers differ in what they call the reasoning. Each gets it back under its own name.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// What goes back to the server with a reply.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Kept {
    /// Fields of the message.
    fields: Map<String, Value>,
    /// Reasoning that came between tags in the text.
    inline: String,
    /// The `extra_content` of calls, by position. Gemini keeps its signatures there.
    extras: BTreeMap<usize, Value>,
}

#[derive(Serialize)]
struct Assistant<'a> {
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Serialize)]
struct ToolResult<'a> {
    tool_call_id: &'a str,
    content: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: CalledFunction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct CalledFunction<'a> {
    name: &'a str,
    arguments: &'a str,
}

fn write<'a>(prompt: &Prompt<'a>) -> serde_json::Result<Vec<u8>> {
    let result = |call: &'a Call<'a>| ToolResult { tool_call_id: &call.id, content: call.result };
    roles::write(prompt, settings(prompt), marks_cache(prompt), shown, |reply| Ok(assistant(reply, prompt)), result)
}

fn shown(text: &str, images: &[&crate::Image]) -> Value {
    let images = images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
    json!({"content": images.chain([json!({"type": "text", "text": text})]).collect::<Vec<_>>()})
}

fn settings(prompt: &Prompt<'_>) -> Value {
    let target = prompt.target;
    let mut settings = json!({"model": target.model.id, "stream": true});
    if !prompt.amendments.contains(&Amendment::DropStreamOptions) {
        settings["stream_options"] = json!({"include_usage": true});
    }
    // OpenAI's reasoning models refuse the old name, and most other servers ignore the new one.
    let is_openai = target.provider.dialect == Dialect::OpenAi;
    settings[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = prompt.max_tokens.into();
    if marks_cache(prompt) {
        // At the top level, the mark stands for one on the last message.
        settings["cache_control"] = cache_mark();
    }
    if let Some(schema) = prompt.strict_schema {
        settings["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "result", "strict": true, "schema": schema}});
    }
    if let Some(effort) = prompt.effort {
        set_effort(&mut settings, effort, target);
    }
    prompt.with_temperature(settings)
}

/// Claude caches nothing unless it is asked to.
fn marks_cache(prompt: &Prompt<'_>) -> bool {
    prompt.target.provider.dialect == Dialect::OpenRouter && prompt.target.model.id.contains("claude")
}

fn set_effort(settings: &mut Value, effort: Effort, target: &Target<'_>) {
    let thinks = effort != Effort::None;
    let switch = json!({"type": if thinks { "enabled" } else { "disabled" }});
    match target.provider.dialect {
        Dialect::OpenRouter => settings["reasoning"] = json!({"effort": effort.as_str()}),
        Dialect::Qwen => settings["enable_thinking"] = thinks.into(),
        Dialect::DeepSeek => {
            settings["thinking"] = switch;
            if thinks {
                settings["reasoning_effort"] = effort.as_str().into();
            }
        }
        Dialect::ThinkingSwitch if target.spec.efforts.is_empty() || !thinks => settings["thinking"] = switch,
        _ => settings["reasoning_effort"] = effort.as_str().into(),
    }
}

fn assistant<'a>(reply: &'a Reply<'a>, prompt: &Prompt<'_>) -> Assistant<'a> {
    let Kept { mut fields, inline, mut extras } = reply.opaque();
    // Where a reply without the field is refused, one whose reasoning cannot go back gets a stand-in.
    if prompt.pads_reasoning {
        fields.entry("reasoning_content").or_insert_with(|| "".into());
    }
    if prompt.target.provider.dialect == Dialect::Google {
        extras.entry(0).or_insert_with(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));
    }
    let tool_call = |(position, call): (usize, &'a Call<'a>)| ToolCall {
        id: &call.id,
        function: CalledFunction { name: &call.name, arguments: call.arguments },
        extra_content: extras.remove(&position),
    };
    let content = if inline.is_empty() { Cow::from(reply.text) } else { Cow::from(inline + reply.text) };
    Assistant {
        content: Some(content).filter(|content| !content.is_empty()),
        tool_calls: reply.calls.iter().enumerate().map(tool_call).collect(),
        fields,
    }
}

#[derive(Default)]
struct Stream {
    kept: Kept,
    details: Vec<Value>,
    /// The `index` that each call in the draft came under.
    indexes: Vec<Option<u64>>,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let choice = &event["choices"][0];
        // Moonshot and Groq have places of their own for the usage.
        let places = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]];
        if let Some(usage) = places.into_iter().find(|usage| usage.is_object()) {
            draft.tokens = tokens(usage);
            draft.billed = bill(usage).or(draft.billed);
        }
        // A server that does not stream gives one whole `message`.
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        if REASONING_FIELDS.iter().any(|field| !text(&delta[field]).is_empty()) {
            draft.text.reasoning_comes_apart();
        }
        draft.text.push(text(&delta["content"]));
        list(&delta["content"]).iter().for_each(|part| draft.text.push(text(&part["text"])));
        draft.text.push(text(&delta["refusal"]));
        for field in REASONING_FIELDS {
            if let Some(piece) = delta[field].as_str() {
                append(self.kept.fields.entry(field).or_insert(Value::Null), piece);
            }
        }
        list(&delta["reasoning_details"]).iter().for_each(|detail| self.read_detail(detail));
        list(&delta["tool_calls"]).iter().for_each(|call| self.read_call(call, &mut draft.calls));
        match text(&choice["finish_reason"]) {
            "" => Ok(()),
            reason => draft.stop(reason),
        }
    }

    fn opaque(&mut self, draft: &Draft<'_>) -> Option<String> {
        if !self.details.is_empty() {
            // The details hold the same words, with their signatures.
            self.kept.fields.shift_remove("reasoning");
            self.kept.fields.insert("reasoning_details".to_owned(), std::mem::take(&mut self.details).into());
        }
        self.kept.inline.clone_from(&draft.text.reasoning);
        serde_json::to_string(&self.kept).ok().filter(|_| self.kept != Kept::default())
    }
}

impl Stream {
    /// A signature covers a whole block, so its fragments are joined. Their `index` does not tell blocks apart.
    fn read_detail(&mut self, detail: &Value) {
        let Some(fields) = detail.as_object() else { return };
        let is_prose = matches!(text(&detail["type"]), "reasoning.text" | "reasoning.summary");
        let continues =
            |last: &&mut Value| is_prose && last["type"] == detail["type"] && text(&last["signature"]).is_empty();
        let Some(last) = self.details.last_mut().filter(continues) else { return self.details.push(detail.clone()) };
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match key.as_str() {
                "text" | "summary" => append(&mut last[key], text(value)),
                _ => last[key] = value.clone(),
            }
        }
    }

    fn read_call(&mut self, delta: &Value, calls: &mut Vec<DraftCall>) {
        let (index, id, name) = (delta["index"].as_u64(), text(&delta["id"]), text(&delta["function"]["name"]));
        let fragment = arguments(&delta["function"]["arguments"]);
        let known = self.continued_call(index, id, name, &fragment, calls);
        let position = known.unwrap_or_else(|| {
            self.indexes.push(index);
            calls.push(DraftCall { id: id.to_owned(), ..DraftCall::default() });
            calls.len() - 1
        });
        let call = &mut calls[position];
        if call.name.is_empty() {
            call.name.push_str(name);
        }
        call.arguments.push_str(&fragment);
        if let Some(extra) = delta.get("extra_content").filter(|extra| !extra.is_null()) {
            self.kept.extras.insert(position, extra.clone());
        }
    }

    /// The call that a delta adds to. Servers omit the index, give all calls the same index or the same id, and
    /// repeat the id or the name in each fragment, so no one field decides.
    fn continued_call(
        &self,
        index: Option<u64>,
        id: &str,
        name: &str,
        fragment: &str,
        calls: &[DraftCall],
    ) -> Option<usize> {
        let position = calls.iter().zip(&self.indexes).rposition(|(call, its_index)| {
            let same_id = id.is_empty() || call.id.is_empty() || call.id == id;
            (index.is_none() || index == *its_index)
                && (same_id || name.is_empty() && !calls.iter().any(|call| call.id == id))
        })?;
        let call = &calls[position];
        let renamed = !name.is_empty() && !call.name.is_empty() && call.name != name;
        let begins_again = !name.is_empty()
            && (fragment.starts_with('{') || fragment.is_empty() && id.is_empty())
            && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
        (!renamed && !begins_again).then_some(position)
    }
}

fn tokens(usage: &Value) -> Tokens {
    let (input, details) = (count(&usage["prompt_tokens"]), &usage["prompt_tokens_details"]);
    let cached = [&details["cached_tokens"], &usage["cached_tokens"], &usage["prompt_cache_hit_tokens"]];
    Tokens {
        input,
        cache_read: cached.into_iter().map(count).max().unwrap_or_default(),
        cache_write: count(&details["cache_write_tokens"]),
        // Gemini counts reasoning in the total alone.
        output: count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input)),
    }
}
