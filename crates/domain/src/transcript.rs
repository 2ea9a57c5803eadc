//! A session's append-only history, which is also the journal that any runner resumes from.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Attachment, CallId, ModelRef, Receipt, RunId, Seq, SessionKey, Timestamp, Usage};

/// One item of a transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its position in the session.
    pub seq: Seq,
    /// The run during which it joined the transcript.
    pub run: RunId,
    /// When it joined.
    pub at: Timestamp,
    /// What it says.
    pub body: EntryBody,
}

/// The kinds of entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryBody {
    /// Words of a person or an API caller.
    User {
        /// The words.
        text: String,
        /// The writer's name, where several people share the session.
        sender: Option<String>,
    },
    /// Words of another agent. Never a slash command.
    Agent {
        /// The session that wrote them.
        from: SessionKey,
        /// Why they were written.
        kind: AgentMessageKind,
        /// The words.
        text: String,
    },
    /// The files that came with the message after it.
    Files {
        /// The files.
        files: Vec<Attachment>,
    },
    /// What the model answered.
    Model(ModelReply),
    /// The result of a call in the nearest `Model` entry before it. Results come in the order in which they ended.
    ToolResult {
        /// The call.
        call: CallId,
        /// The tool's name.
        tool: String,
        /// What the tool gave.
        output: ToolOutput,
    },
    /// Work that this session started has ended.
    Announcement(Announcement),
    /// The text of the skill that the `User` entry before it named as a slash command.
    Skill {
        /// The skill's name.
        name: String,
        /// Its instructions.
        text: String,
    },
    /// Words of the runtime to the model, such as that a request was stopped.
    Notice {
        /// The words.
        text: String,
    },
    /// The model no longer sees what these runs added from `from` on, because their task is done again.
    Retraction {
        /// The attempts at the task.
        runs: Vec<RunId>,
        /// The entry with which the first of them began.
        from: Seq,
    },
    /// Stands, for the model, in place of every entry before `keep_from`, and of earlier summaries.
    Summary {
        /// The summary.
        text: String,
        /// The first entry that the summary does not cover.
        keep_from: Seq,
        /// Copies of the requests before `keep_from` that were still open, which no summary is trusted with.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        open: Vec<Entry>,
    },
}

impl EntryBody {
    /// Its main text.
    pub fn text(&self) -> &str {
        match self {
            Self::User { text, .. }
            | Self::Agent { text, .. }
            | Self::Skill { text, .. }
            | Self::Notice { text }
            | Self::Summary { text, .. } => text,
            Self::Model(reply) => &reply.text,
            Self::ToolResult { output, .. } => &output.text,
            Self::Announcement(announcement) => &announcement.result,
            Self::Files { .. } | Self::Retraction { .. } => "",
        }
    }

    /// The run whose end it announces, if it is an announcement.
    pub fn announced_run(&self) -> Option<RunId> {
        if let Self::Announcement(announcement) = self { Some(announcement.run) } else { None }
    }
}

/// Why one agent wrote to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentMessageKind {
    /// The brief of a spawned child.
    Task,
    /// A send, or a step of a pipeline, broadcast or aggregate.
    Message,
    /// A move in a debate, which `REPLY_SKIP` ends.
    Debate,
    /// A correction to work in progress.
    Steer,
    /// A child's question, whose answer it waits for.
    Question,
    /// A `verify` command that failed, and its output.
    Check,
    /// A background command has ended.
    Exit,
    /// The payload of a webhook.
    Hook,
}

/// One complete answer of a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelReply {
    /// The visible text, without reasoning. Beside tool calls it is progress; without any it ends the turn.
    pub text: String,
    /// The tools that it calls, in order.
    pub calls: Vec<ToolCall>,
    /// The model that really answered. Absent for history that an API caller supplied.
    pub model: Option<ModelRef>,
    /// What the provider wants back. Never shown to a person.
    pub opaque: Option<Opaque>,
    /// What the call consumed.
    pub usage: Usage,
    /// The model was stopped by its output limit.
    pub truncated: bool,
}

/// Reasoning, signatures and the like, for the provider that gave them and for no other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opaque {
    /// A digest of the prompt prefix under which they were made. They are left out once it has changed.
    pub prefix: String,
    /// JSON in a shape that the provider's client chooses.
    pub json: String,
}

/// A model's request to use a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Ties the result to the call.
    pub id: CallId,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
}

/// What a tool gave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// The text for the model.
    pub text: String,
    /// The tool failed or was refused.
    pub failed: bool,
}

impl ToolOutput {
    /// A success.
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), failed: false }
    }

    /// A failure, as `{status, error}`. The text should tell the model what to do instead.
    pub fn failure(status: &str, error: impl std::fmt::Display) -> Self {
        Self { text: json!({"status": status, "error": error.to_string()}).to_string(), failed: true }
    }

    /// Adds a field to a JSON object, or a last line to any other text.
    #[must_use]
    pub fn with(self, field: &str, value: Value) -> Self {
        let text = match serde_json::from_str(&self.text) {
            Ok(Value::Object(mut fields)) if !fields.contains_key(field) => {
                fields.insert(field.to_owned(), value);
                Value::Object(fields).to_string()
            }
            _ => format!("{}\n[{}]", self.text, value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
        };
        Self { text, ..self }
    }

    /// Adds the call that would have worked to a refusal.
    #[must_use]
    pub fn suggesting(self, tool: &str, arguments: Map<String, Value>) -> Self {
        self.with("callInstead", json!({"name": tool, "arguments": arguments}))
    }
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// With a reply.
    Ok,
    /// With a failure.
    Error,
    /// At its deadline.
    Timeout,
    /// Because someone stopped it.
    Cancelled,
}

impl Ending {
    /// The status as tool results spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
        }
    }
}

/// The record that a child, a send that was not awaited to its end, or a bridge has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    /// The run that ended. `read_result` takes this id.
    pub run: RunId,
    /// Its session.
    pub session: SessionKey,
    /// Its session's label.
    pub label: Option<String>,
    /// How it ended.
    pub ending: Ending,
    /// Its last reply.
    pub result: String,
    /// Why it did not end well.
    pub error: Option<String>,
    /// The model that last answered for it.
    pub model: Option<ModelRef>,
    /// From acceptance to end.
    pub duration: Duration,
    /// What it and all below it consumed.
    pub usage: Usage,
    /// Its `finally` steps, in order.
    pub finally: Vec<FinallyReport>,
    /// The result was posted to the origin as it is, so the person has seen it.
    pub posted: bool,
    /// If it stopped short: what it had said on its way.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub progress: String,
    /// What it did.
    #[serde(default, skip_serializing_if = "Receipt::is_empty")]
    pub receipt: Receipt,
    /// Its result holds a JSON value that fits its schema.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub typed: bool,
}

/// How one `finally` step went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinallyReport {
    /// The shell command.
    pub command: String,
    /// Absent if the command was refused, interrupted or killed.
    pub exit_code: Option<i32>,
    /// Its output, or why there is none.
    pub output: String,
}
