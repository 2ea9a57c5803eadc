//! A conversation put into the shape that every provider accepts, whichever models wrote it.
//!
//! Each turn depends only on what comes before it, so a longer conversation begins with the same bytes.

use std::{
    borrow::Cow,
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use baton_domain::{ModelRef, ModelReply, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Image, Message, Request, amendment::Amendment};

/// The narrowest of the providers' limits.
const ID_BYTES: usize = 40;
const NAME_BYTES: usize = 64;

/// The one length that Mistral takes, which is also that of the ids made here.
const SHORT_ID_BYTES: usize = 9;

/// Turns that begin and end with the user's side, with no empty message and no two user messages in a row.
pub(crate) struct History<'a> {
    pub turns: Vec<Turn<'a>>,
    /// A digest of the whole prompt, which is the prefix of the reply to come.
    pub digest: String,
}

pub(crate) enum Turn<'a> {
    User(Cow<'a, str>, Vec<&'a Image>),
    Reply(Reply<'a>),
}

pub(crate) struct Reply<'a> {
    pub text: &'a str,
    pub calls: Vec<Call<'a>>,
    /// Present only if this model made it, under this very prefix.
    opaque: Option<&'a str>,
}

/// A call together with its result, so that neither can be sent without the other.
#[derive(Hash)]
pub(crate) struct Call<'a> {
    /// Unique in the conversation.
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// Always a JSON object.
    pub arguments: &'a str,
    pub result: &'a str,
    pub failed: bool,
}

impl<'a> History<'a> {
    /// The opaque fields that are still valid are given back, unless an amendment forbids it.
    pub fn new(
        request: &Request<'a>,
        (model, sees): (&ModelRef, bool),
        format: &str,
        amendments: &[Amendment],
    ) -> Self {
        // A new Rust release may change this hasher, which only leaves out the reasoning from before the upgrade.
        let mut prefix = DefaultHasher::new();
        (model, format, request.system, request.tools).hash(&mut prefix);
        let mut builder = Builder {
            turns: Vec::new(),
            ids: HashSet::new(),
            unsent: None,
            images: Vec::new(),
            prefix,
            reasoning: !amendments.contains(&Amendment::DropExtras),
            short_ids: amendments.contains(&Amendment::ShortIds),
            replies_after_results: amendments.contains(&Amendment::ReplyAfterResults),
        };
        for (position, message) in request.messages.iter().enumerate() {
            match message {
                Message::User(text) => builder.user(text),
                Message::Image(image) if sees => builder.images.push(image),
                Message::Image(_) => {
                    builder.user("(That is an image, and you cannot see images. Say so if it matters.)")
                }
                Message::Assistant(reply) => builder.reply(reply, &request.messages[position + 1..]),
                Message::ToolResult { .. } => {}
            }
        }
        builder.finish()
    }

    pub fn has_reasoning(&self) -> bool {
        self.turns.iter().any(|turn| matches!(turn, Turn::Reply(reply) if reply.opaque.is_some()))
    }

    /// Whether the model is in a loop of tool calls for which no reasoning can be given back.
    pub fn in_tool_loop_without_reasoning(&self) -> bool {
        let replies = self.turns.iter().rev().map_while(|turn| match turn {
            Turn::Reply(reply) => Some(reply),
            Turn::User(..) => None,
        });
        replies.last().is_some_and(|first| first.opaque.is_none())
    }
}

impl Reply<'_> {
    /// What the provider wants back, in the shape in which its client stored it.
    pub fn opaque<T: DeserializeOwned + Default>(&self) -> T {
        self.opaque.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

struct Builder<'a> {
    turns: Vec<Turn<'a>>,
    ids: HashSet<Cow<'a, str>>,
    /// The user's text since the last reply.
    unsent: Option<Cow<'a, str>>,
    images: Vec<&'a Image>,
    prefix: DefaultHasher,
    reasoning: bool,
    short_ids: bool,
    replies_after_results: bool,
}

impl<'a> Builder<'a> {
    fn user(&mut self, text: &'a str) {
        let text = or_placeholder(text, "(empty message)");
        match &mut self.unsent {
            Some(earlier) => earlier.to_mut().extend(["\n\n", text]),
            None => self.unsent = Some(text.into()),
        }
    }

    fn reply(&mut self, reply: &'a ModelReply, following: &'a [Message<'a>]) {
        let text = or_placeholder(&reply.text, "");
        if text.is_empty() && reply.calls.is_empty() {
            return;
        }
        self.end_user_turn();
        let opaque = reply.opaque.as_ref().filter(|opaque| self.reasoning && opaque.prefix == self.digest());
        let calls: Vec<_> = reply.calls.iter().map(|call| self.call(call, following)).collect();
        (text, &calls, opaque.is_some()).hash(&mut self.prefix);
        self.turns.push(Turn::Reply(Reply { text, calls, opaque: opaque.map(|opaque| opaque.json.as_str()) }));
    }

    fn call(&mut self, call: &'a ToolCall, following: &'a [Message<'a>]) -> Call<'a> {
        let mut until_next_reply = following.iter().take_while(|message| !matches!(message, Message::Assistant(_)));
        let result = until_next_reply.find_map(|message| match message {
            Message::ToolResult { call: id, text, failed } if **id == call.id => Some((text.as_ref(), *failed)),
            _ => None,
        });
        let (result, failed) = result.unwrap_or(("No result was recorded for this call.", true));
        let is_object = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
        Call {
            id: self.acceptable_id(call.id.as_str()),
            name: acceptable_name(&call.name),
            arguments: if is_object { &call.arguments } else { "{}" },
            result: or_placeholder(result, "(no output)"),
            failed,
        }
    }

    fn acceptable_id(&mut self, id: &'a str) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(id);
        let mut number = self.ids.len();
        let is_short = |id: &str| id.len() == SHORT_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        while !is_word(&id, ID_BYTES) || self.short_ids && !is_short(&id) || !self.ids.insert(id.clone()) {
            id = format!("call{number:05}").into();
            number += 1;
        }
        id
    }

    /// A model answers only the user or a tool, so words are supplied where neither has spoken.
    fn end_user_turn(&mut self) {
        let answered = matches!(self.turns.last(), Some(Turn::Reply(reply)) if !reply.calls.is_empty());
        if let Some(text) = self.unsent.take().or((!answered).then_some("(continue)".into())) {
            if answered && self.replies_after_results {
                self.turns.push(Turn::Reply(Reply { text: "(reading the results)", calls: Vec::new(), opaque: None }));
            }
            text.hash(&mut self.prefix);
            for image in &self.images {
                image.hash(&mut self.prefix);
            }
            self.turns.push(Turn::User(text, std::mem::take(&mut self.images)));
        }
    }

    fn digest(&self) -> String {
        format!("{:016x}", self.prefix.finish())
    }

    fn finish(mut self) -> History<'a> {
        self.end_user_turn();
        History { digest: self.digest(), turns: self.turns }
    }
}

fn or_placeholder<'a>(text: &'a str, placeholder: &'a str) -> &'a str {
    if text.trim_start().is_empty() { placeholder } else { text }
}

fn acceptable_name(name: &str) -> Cow<'_, str> {
    if is_word(name, NAME_BYTES) {
        return name.into();
    }
    let characters = or_placeholder(name, "unnamed").chars().take(NAME_BYTES);
    characters.map(|c| if is_word_character(c) { c } else { '_' }).collect()
}

fn is_word(text: &str, most: usize) -> bool {
    (1..=most).contains(&text.len()) && text.chars().all(is_word_character)
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
