//! A reply while it is being received.

use std::collections::HashSet;

use baton_domain::{CallId, ToolCall, ToolDefinition, limits::MESSAGE_BYTES};
use uuid::Uuid;

use crate::{
    Progress,
    failure::{Failure, FailureKind},
    markup::Filter,
    request::Watcher,
};

/// Far more than are ever carried out. It ends a stream that does nothing but call.
const MOST_CALLS: usize = 4096;

pub(crate) struct Draft<'a> {
    pub text: Filter<'a>,
    pub calls: Vec<DraftCall>,
    pub tokens: Tokens,
    /// What the provider says that the call cost, in US dollars.
    pub billed: Option<f64>,
    pub stage: Stage,
    /// How much of the visible text watchers have.
    shown: usize,
}

#[derive(Default)]
pub(crate) struct DraftCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tokens {
    /// The whole prompt, of which the next two are parts.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Writing,
    /// The model has ended its reply. Usage may still follow.
    Complete,
    /// The output limit has ended it.
    Truncated,
}

impl<'a> Draft<'a> {
    pub fn new(tools: &'a [ToolDefinition]) -> Self {
        Self {
            text: Filter::new(tools),
            calls: Vec::new(),
            tokens: Tokens::default(),
            billed: None,
            stage: Stage::Writing,
            shown: 0,
        }
    }

    /// Whether the model has neither given anything nor said that it has finished.
    pub fn is_blank(&self) -> bool {
        self.stage == Stage::Writing && self.calls.is_empty() && self.text.is_empty()
    }

    /// Takes note of why the model stopped, in any provider's words. Whether it called tools is known from the calls.
    pub fn stop(&mut self, reason: &str) -> Result<(), Failure> {
        let failure = |kind| Err(Failure::new(kind, format!("it stopped with {reason}")));
        // Gemini adds its own reason after a colon, as in "content_filter: RECITATION".
        match reason.split(':').next().unwrap_or_default().trim().to_lowercase().as_str() {
            "refusal" | "content_filter" | "safety" | "recitation" | "prohibited_content" | "sensitive" => {
                return failure(FailureKind::Refused);
            }
            // A call that came out malformed is an accident of sampling, so it is worth asking again.
            "function_call_filter" | "malformed_function_call" => return failure(FailureKind::Cut),
            "model_context_window_exceeded" => return failure(FailureKind::Overflow),
            "error" | "abort" | "network_error" | "insufficient_system_resource" => return failure(FailureKind::Cut),
            "length" | "model_length" | "max_tokens" | "max_output_tokens" | "pause_turn" => {
                self.stage = Stage::Truncated
            }
            _ if self.stage == Stage::Writing => self.stage = Stage::Complete,
            _ => {}
        }
        Ok(())
    }

    /// Some servers say `tool_calls` even when the output limit has cut the last call off. The count gives them away.
    pub fn notice_cut_call(&mut self, max_tokens: u32) {
        let is_broken = |call: &DraftCall| serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_err();
        if self.tokens.output >= max_tokens.into() && self.calls.last().is_some_and(is_broken) {
            self.stage = Stage::Truncated;
        }
    }

    /// Passes new visible text to the watchers, if the reply is still within its limits.
    pub fn publish(&mut self, progress: &mut Watcher<'_>) -> Result<(), Failure> {
        let last_call = self.calls.last().map_or(0, |call| call.arguments.len());
        if self.text.visible.len().max(last_call) > MESSAGE_BYTES
            || self.calls.len() + self.text.calls.len() > MOST_CALLS
        {
            return Err(too_long());
        }
        if std::mem::take(&mut self.text.restarted) {
            self.retract(progress);
        }
        if self.text.visible.len() > self.shown {
            progress(Progress::Text(&self.text.visible[self.shown..]));
            self.shown = self.text.visible.len();
        }
        if self.shown > 0 && !self.calls.is_empty() {
            progress(Progress::Calling);
        }
        Ok(())
    }

    /// Tells the watchers that what they have is void.
    pub fn retract(&mut self, progress: &mut Watcher<'_>) {
        if std::mem::take(&mut self.shown) > 0 {
            progress(Progress::Restart);
        }
    }

    /// The text and the calls.
    pub fn take(&mut self) -> (String, Vec<ToolCall>) {
        let mut text = std::mem::take(&mut self.text.visible);
        if !self.text.calls.is_empty() {
            text.truncate(text.trim_end().len());
        }
        (text, self.take_calls())
    }

    /// The calls, each with an id of its own. Calls written in the text count only where the server parsed none,
    /// because some servers give both.
    fn take_calls(&mut self) -> Vec<ToolCall> {
        let mut calls = std::mem::take(&mut self.calls);
        if calls.is_empty() {
            let written = self.text.calls.drain(..);
            calls.extend(written.map(|call| DraftCall {
                id: String::new(),
                name: call.name,
                arguments: call.arguments,
            }));
        }
        if let Some(last) = calls.last_mut().filter(|last| self.stage == Stage::Truncated && last.arguments.is_empty())
        {
            // Cut off before its arguments began, it must not pass for a call that has none.
            last.arguments.push('{');
        }
        let mut ids = HashSet::new();
        let finish = |DraftCall { mut id, name, arguments }| {
            if id.is_empty() || !ids.insert(id.clone()) {
                id = format!("call_{}", Uuid::new_v4().simple());
            }
            ToolCall { id: CallId::new(id), name: name.trim().to_owned(), arguments }
        };
        calls.into_iter().map(finish).collect()
    }
}

pub(crate) fn too_long() -> Failure {
    Failure::new(FailureKind::TooLong, format!("a reply may hold {} MiB and {MOST_CALLS} calls", MESSAGE_BYTES >> 20))
}
