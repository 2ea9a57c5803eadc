//! Transcript entries and their parts.

use baton_domain::{
    AgentMessageKind, Announcement, CallId, Ending, Entry, EntryBody, FinallyReport, ModelReply, Opaque, Seq, ToolCall,
    ToolOutput, Usage,
};

use super::{WireError, optional, parse, parse_optional, required, wire};
use crate::v1::{self as pb, message::Body};

impl From<Entry> for pb::Message {
    fn from(entry: Entry) -> Self {
        let body = match entry.body {
            EntryBody::User { text, sender } => Body::User(pb::UserMessage { text, sender: wire::text(sender) }),
            EntryBody::Agent { from, kind, text } => Body::Agent(pb::AgentMessage {
                text,
                from_session_key: from.into(),
                kind: pb::AgentMessageKind::from(kind).into(),
            }),
            EntryBody::Files { files } => Body::Files(pb::Files { files: files.into_iter().map(Into::into).collect() }),
            EntryBody::Model(reply) => Body::Model(reply.into()),
            EntryBody::ToolResult { call, tool, output } => Body::ToolResult(pb::ToolResult {
                call_id: call.to_string(),
                tool,
                output: output.text,
                failed: output.failed,
            }),
            EntryBody::Announcement(announcement) => Body::Announcement(announcement.into()),
            EntryBody::Skill { name, text } => Body::Skill(pb::SkillMessage { name, text }),
            EntryBody::Notice { text } => Body::Notice(pb::Notice { text }),
            EntryBody::Retraction { runs, from } => Body::Retraction(pb::Retraction {
                run_ids: runs.iter().map(ToString::to_string).collect(),
                from: from.0,
            }),
            EntryBody::Summary { text, keep_from, open } => Body::Summary(pb::Summary {
                text,
                keep_from: keep_from.0,
                open_requests: open.into_iter().map(Into::into).collect(),
            }),
        };
        Self {
            seq: entry.seq.0,
            run_id: entry.run.to_string(),
            create_time: Some(wire::time(entry.at)),
            body: Some(body),
        }
    }
}

impl TryFrom<pb::Message> for Entry {
    type Error = WireError;

    fn try_from(message: pb::Message) -> Result<Self, WireError> {
        let body = match required("body", message.body)? {
            Body::User(user) => EntryBody::User { text: user.text, sender: optional(user.sender) },
            Body::Agent(agent) => EntryBody::Agent {
                from: parse("from_session_key", &agent.from_session_key)?,
                kind: agent.kind().into(),
                text: agent.text,
            },
            Body::Files(pb::Files { files }) => {
                EntryBody::Files { files: files.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()? }
            }
            Body::Model(reply) => EntryBody::Model(reply.try_into()?),
            Body::ToolResult(result) => EntryBody::ToolResult {
                call: CallId::new(result.call_id),
                tool: result.tool,
                output: ToolOutput { text: result.output, failed: result.failed },
            },
            Body::Announcement(announcement) => EntryBody::Announcement(announcement.try_into()?),
            Body::Skill(skill) => EntryBody::Skill { name: skill.name, text: skill.text },
            Body::Notice(notice) => EntryBody::Notice { text: notice.text },
            Body::Retraction(retraction) => EntryBody::Retraction {
                runs: retraction.run_ids.iter().map(|id| parse("run_ids", id)).collect::<Result<_, _>>()?,
                from: Seq(retraction.from),
            },
            Body::Summary(summary) => EntryBody::Summary {
                text: summary.text,
                keep_from: Seq(summary.keep_from),
                open: summary.open_requests.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            },
        };
        let at = wire::read_time(message.create_time.unwrap_or_default());
        Ok(Self { seq: Seq(message.seq), run: parse("run_id", &message.run_id)?, at, body })
    }
}

impl From<AgentMessageKind> for pb::AgentMessageKind {
    fn from(kind: AgentMessageKind) -> Self {
        match kind {
            AgentMessageKind::Task => Self::Task,
            AgentMessageKind::Message => Self::Message,
            AgentMessageKind::Debate => Self::Debate,
            AgentMessageKind::Steer => Self::Steer,
            AgentMessageKind::Question => Self::Question,
            AgentMessageKind::Check => Self::Check,
            AgentMessageKind::Exit => Self::Exit,
            AgentMessageKind::Hook => Self::Hook,
        }
    }
}

impl From<pb::AgentMessageKind> for AgentMessageKind {
    fn from(kind: pb::AgentMessageKind) -> Self {
        match kind {
            pb::AgentMessageKind::Task => Self::Task,
            pb::AgentMessageKind::Message | pb::AgentMessageKind::Unspecified => Self::Message,
            pb::AgentMessageKind::Debate => Self::Debate,
            pb::AgentMessageKind::Steer => Self::Steer,
            pb::AgentMessageKind::Question => Self::Question,
            pb::AgentMessageKind::Check => Self::Check,
            pb::AgentMessageKind::Exit => Self::Exit,
            pb::AgentMessageKind::Hook => Self::Hook,
        }
    }
}

impl From<ModelReply> for pb::ModelMessage {
    fn from(reply: ModelReply) -> Self {
        Self {
            text: reply.text,
            tool_calls: reply.calls.into_iter().map(Into::into).collect(),
            model: wire::text(reply.model),
            usage: Some(reply.usage.into()),
            truncated: reply.truncated,
            provider_state: reply.opaque.map(|Opaque { prefix, json }| pb::ProviderState { prefix, json }),
        }
    }
}

impl TryFrom<pb::ModelMessage> for ModelReply {
    type Error = WireError;

    fn try_from(reply: pb::ModelMessage) -> Result<Self, WireError> {
        Ok(Self {
            text: reply.text,
            calls: reply.tool_calls.into_iter().map(Into::into).collect(),
            model: parse_optional("model", &reply.model)?,
            opaque: reply.provider_state.map(|pb::ProviderState { prefix, json }| Opaque { prefix, json }),
            usage: reply.usage.unwrap_or_default().into(),
            truncated: reply.truncated,
        })
    }
}

impl From<ToolCall> for pb::ToolCall {
    fn from(call: ToolCall) -> Self {
        Self { call_id: call.id.to_string(), tool: call.name, arguments: call.arguments }
    }
}

impl From<pb::ToolCall> for ToolCall {
    fn from(call: pb::ToolCall) -> Self {
        Self { id: CallId::new(call.call_id), name: call.tool, arguments: call.arguments }
    }
}

impl From<Usage> for pb::Usage {
    fn from(Usage { model_calls, input_tokens, cached_tokens, output_tokens, usd, unpriced_calls }: Usage) -> Self {
        Self { model_calls, input_tokens, cached_tokens, output_tokens, usd, unpriced_calls }
    }
}

impl From<pb::Usage> for Usage {
    fn from(
        pb::Usage { model_calls, input_tokens, cached_tokens, output_tokens, usd, unpriced_calls }: pb::Usage,
    ) -> Self {
        let usd = if usd.is_finite() { usd.max(0.0) } else { 0.0 };
        Self { model_calls, input_tokens, cached_tokens, output_tokens, usd, unpriced_calls }
    }
}

impl From<Ending> for pb::RunStatus {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Ok => Self::Ok,
            Ending::Error => Self::Error,
            Ending::Timeout => Self::Timeout,
            Ending::Cancelled => Self::Cancelled,
        }
    }
}

impl pb::RunStatus {
    /// How the run ended, if it has.
    pub fn ending(self) -> Option<Ending> {
        match self {
            Self::Unspecified | Self::Queued | Self::Running | Self::Waiting => None,
            Self::Ok => Some(Ending::Ok),
            Self::Error => Some(Ending::Error),
            Self::Timeout => Some(Ending::Timeout),
            Self::Cancelled => Some(Ending::Cancelled),
        }
    }
}

impl From<FinallyReport> for pb::FinallyStep {
    fn from(FinallyReport { command, exit_code, output }: FinallyReport) -> Self {
        Self { command, exit_code, output }
    }
}

impl From<Announcement> for pb::Announcement {
    fn from(news: Announcement) -> Self {
        Self {
            run_id: news.run.to_string(),
            child_session_key: news.session.into(),
            label: wire::text(news.label),
            status: pb::RunStatus::from(news.ending).into(),
            result: news.result,
            error: wire::text(news.error),
            model: wire::text(news.model),
            duration: Some(wire::span(news.duration)),
            usage: Some(news.usage.into()),
            finally: news.finally.into_iter().map(Into::into).collect(),
            receipt: pb::Receipt::of(news.receipt),
            progress: news.progress,
            posted: news.posted,
        }
    }
}

impl TryFrom<pb::Announcement> for Announcement {
    type Error = WireError;

    fn try_from(news: pb::Announcement) -> Result<Self, WireError> {
        let step = |pb::FinallyStep { command, exit_code, output }| FinallyReport { command, exit_code, output };
        Ok(Self {
            run: parse("run_id", &news.run_id)?,
            session: parse("child_session_key", &news.child_session_key)?,
            ending: required("status", news.status().ending())?,
            label: optional(news.label),
            result: news.result,
            error: optional(news.error),
            model: parse_optional("model", &news.model)?,
            duration: wire::read_span(news.duration.unwrap_or_default()),
            usage: news.usage.unwrap_or_default().into(),
            finally: news.finally.into_iter().map(step).collect(),
            receipt: news.receipt.unwrap_or_default().into(),
            progress: news.progress,
            posted: news.posted,
            typed: false,
        })
    }
}
