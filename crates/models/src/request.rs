//! What a model is asked, in no provider's terms.

use std::borrow::Cow;

use baton_domain::{CallId, ModelReply, Thinking, ToolDefinition};
use serde_json::Value;

/// One prompt. Equal requests give equal bytes on the wire, so provider caches hold while history is only appended to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation. Each call of an `Assistant` message must have its `ToolResult`, in any order, before any
    /// other message. Empty messages and runs of `User` messages are fine.
    pub messages: &'a [Message<'a>],
    /// The tools on offer.
    pub tools: &'a [ToolDefinition],
    /// How much to reason. `None` leaves it to the provider.
    pub thinking: Option<Thinking>,
    /// The call counts against a dollar budget, so a model whose price is unknown is passed over.
    pub needs_price: bool,
    /// A rate limit is waited out, however long it lasts.
    pub patient: bool,
    /// A JSON Schema for the reply, to which a provider may hold the model.
    pub output_schema: Option<&'a Value>,
}

/// One item of a conversation.
#[derive(Debug, Clone)]
pub enum Message<'a> {
    /// Text in the user's role.
    User(Cow<'a, str>),
    /// An image in the user's role.
    Image(&'a Image),
    /// An earlier reply, of this model or another.
    Assistant(&'a ModelReply),
    /// The result of a call in the nearest `Assistant` message before it.
    ToolResult {
        /// The call.
        call: &'a CallId,
        /// What the tool gave.
        text: Cow<'a, str>,
        /// The tool failed or was refused.
        failed: bool,
    },
}

/// An image that every provider takes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: &'static str,
    /// Its bytes.
    pub base64: String,
}

impl Image {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// What a watcher sees while a reply is being written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress<'a> {
    /// More visible text. Never reasoning, and never the markup of a tool call.
    Text(&'a str),
    /// A tool call is being written, so the text is not a reply. May come many times.
    Calling,
    /// The text so far is void: the attempt failed, or it was reasoning.
    Restart,
}

/// Hears of a reply's progress.
pub(crate) type Watcher<'a> = dyn FnMut(Progress<'_>) + Send + 'a;
