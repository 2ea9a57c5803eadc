//! What a scripted model does when it is asked.

use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Call;

/// One answer: made by a constructor, and adjusted by the other methods.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    pub(super) pieces: Vec<String>,
    pub(super) calls: Vec<Call>,
    pub(super) reasoning: Option<String>,
    pub(super) deltas: Vec<Value>,
    pub(super) tokens: Tokens,
    pub(super) truncated: bool,
    pub(super) finish_reason: Option<String>,
    pub(super) commentary: Option<String>,
    pub(super) bill: Option<f64>,
    /// A status and a body, sent in place of a stream.
    pub(super) verbatim: Option<(u16, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) gate: Option<Gate>,
    pub(super) delay: Duration,
    pub(super) pace: Duration,
    pub(super) fault: Option<StreamFault>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Tokens {
    /// Cached ones included.
    pub input: u64,
    pub cached: u64,
    pub cache_written: u64,
    pub output: u64,
}

/// What happens in place of a stream's closing events.
#[derive(Debug, Clone)]
pub(super) enum StreamFault {
    Cut,
    Closed,
    Stalled,
    Heartbeats,
    Error { code: String, message: String },
}

/// Holds replies back until a test opens it.
#[derive(Debug, Clone, Default)]
pub struct Gate(CancellationToken);

impl Default for Tokens {
    fn default() -> Self {
        Self { input: 100, cached: 0, cache_written: 0, output: 10 }
    }
}

impl Gate {
    /// Lets every held and later reply through.
    pub fn open(&self) {
        self.0.cancel();
    }

    /// Waits until it is open.
    pub async fn opened(&self) {
        self.0.cancelled().await;
    }
}

impl Reply {
    /// Says this, in two deltas.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::pieces(halves(text.as_ref()))
    }

    /// Says these, one to a delta.
    pub fn pieces(pieces: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { pieces: pieces.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Calls a tool. The arguments are JSON, or text that should have been.
    pub fn call(tool: &str, arguments: impl ToString) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// Calls several tools at once.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        calls.into_iter().fold(Self::default(), |reply, (tool, arguments)| reply.and_call(tool, arguments))
    }

    /// Sends these Chat Completions deltas as they are, and finishes with `stop`.
    pub fn deltas(deltas: impl IntoIterator<Item = Value>) -> Self {
        Self { deltas: deltas.into_iter().collect(), ..Self::default() }
    }

    /// Fails with this status. `code` is both the error's type and its code.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::verbatim(status, error_body(code, message))
    }

    /// Answers with exactly this status and body.
    pub fn verbatim(status: u16, body: impl ToString) -> Self {
        Self { verbatim: Some((status, body.to_string())), ..Self::default() }
    }

    /// Also calls a tool.
    pub fn and_call(mut self, tool: &str, arguments: impl ToString) -> Self {
        self.calls.push(Call { id: String::new(), name: tool.to_owned(), arguments: arguments.to_string() });
        self
    }

    /// Reasons first, with a signature where the format has them.
    pub fn reasoning(self, reasoning: &str) -> Self {
        Self { reasoning: Some(reasoning.to_owned()), ..self }
    }

    /// Reports this usage in place of 100, 0 and 10. `input` includes `cached`.
    pub fn tokens(self, input: u64, cached: u64, output: u64) -> Self {
        Self { tokens: Tokens { input, cached, output, ..self.tokens }, ..self }
    }

    /// Reports that this many of the input tokens were written to the cache.
    pub fn cache_written(self, cache_written: u64) -> Self {
        Self { tokens: Tokens { cache_written, ..self.tokens }, ..self }
    }

    /// States its cost in dollars on Chat Completions, as OpenRouter does.
    pub fn billed(self, usd: f64) -> Self {
        Self { bill: Some(usd), ..self }
    }

    /// Gives this `finish_reason` on Chat Completions.
    pub fn finish_reason(self, reason: &str) -> Self {
        Self { finish_reason: Some(reason.to_owned()), ..self }
    }

    /// Says this first on Responses, in a message of the phase `commentary`.
    pub fn commentary(self, text: &str) -> Self {
        Self { commentary: Some(text.to_owned()), ..self }
    }

    /// Says that the output limit stopped it.
    pub fn truncated(self) -> Self {
        Self { truncated: true, ..self }
    }

    /// Adds a response header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends nothing until the gate is open.
    pub fn held_by(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Sends nothing for this long.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Pauses before each event.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Drops the connection in place of the closing events.
    pub fn cut(self) -> Self {
        Self { fault: Some(StreamFault::Cut), ..self }
    }

    /// Ends the response in good order, but without the closing events.
    pub fn closed_early(self) -> Self {
        Self { fault: Some(StreamFault::Closed), ..self }
    }

    /// Falls silent in place of the closing events.
    pub fn stalled(self) -> Self {
        Self { fault: Some(StreamFault::Stalled), ..self }
    }

    /// Sends comments for ever, in place of the closing events.
    pub fn only_heartbeats(self) -> Self {
        Self { fault: Some(StreamFault::Heartbeats), ..self }
    }

    /// Sends an error event in place of the closing events.
    pub fn then_error(self, code: &str, message: &str) -> Self {
        Self { fault: Some(StreamFault::Error { code: code.to_owned(), message: message.to_owned() }), ..self }
    }
}

/// An error in a shape that both OpenAI's and Anthropic's clients read.
pub(super) fn error_body(code: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": code, "code": code, "message": message}})
}

/// Text in two parts, so that no client can rely on getting it in one.
pub(super) fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}
