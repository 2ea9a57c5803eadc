//! The tools that a turn has running.

use std::{collections::HashSet, fmt::Display, sync::Arc, time::Instant};

use baton_domain::{Arguments, CallId, ToolCall, ToolOutput};
use baton_proto::{
    registry::v1::{Release, ToolOutcome, Unconfinable, commit_request::Outcome},
    v1 as pb,
};
use baton_tools::{Caller, LiveOutput};
use futures::FutureExt;
use tokio::task::JoinSet;
use tracing::{Instrument, field::Empty};

use super::{Failure, Setting, contained, output};

/// Each call has a task, so that it goes on while another's result is being committed.
#[derive(Default)]
pub struct RunningTools {
    tasks: JoinSet<Outcome>,
    /// The calls whose outcome has not been handed out.
    started: HashSet<CallId>,
}

impl RunningTools {
    /// Starts the calls that are new, and waits for any call to end. A draining runner starts none.
    pub async fn next_outcome(&mut self, setting: &Arc<Setting>, calls: Vec<pb::ToolCall>) -> Outcome {
        let mut unstarted_call_ids = Vec::new();
        for call in calls.into_iter().map(ToolCall::from) {
            if self.started.contains(&call.id) {
                continue;
            }
            if setting.runner.draining.is_cancelled() {
                unstarted_call_ids.push(call.id.to_string());
            } else {
                self.start(setting.clone(), call);
            }
        }
        let outcome = match self.tasks.join_next().await {
            Some(Ok(outcome)) => outcome,
            None if !unstarted_call_ids.is_empty() => Outcome::Release(Release { unstarted_call_ids }),
            None | Some(Err(_)) => Failure::Bug.into(),
        };
        if let Outcome::Tool(ToolOutcome { result: Some(pb::ToolResult { call_id, .. }), .. })
        | Outcome::Unconfinable(Unconfinable { call_id, .. }) = &outcome
        {
            self.started.remove(&CallId::new(call_id));
        }
        outcome
    }

    fn start(&mut self, setting: Arc<Setting>, call: ToolCall) {
        let span = tracing::info_span!(
            "tool",
            otel.name = format!("execute_tool {}", call.name),
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.name,
            gen_ai.tool.call.id = call.id.as_str(),
        );
        self.started.insert(call.id.clone());
        self.tasks.spawn(run(setting, call).instrument(span));
    }

    /// Kills whatever is running.
    pub async fn stop(&mut self) {
        self.tasks.shutdown().await;
        self.started.clear();
    }
}

async fn run(setting: Arc<Setting>, call: ToolCall) -> Outcome {
    let began = Instant::now();
    let live = LiveOutput::default();
    let work = contained(setting.runner.toolbox.call(Caller { live: Some(&live), ..setting.caller() }, &call).map(Ok));
    let is_command = call.name == "exec";
    // A runner that is shutting down waits for its commands, but a server never ends.
    let is_endless = is_command && Arguments::parse(&call.arguments).is_ok_and(|it| it.flag("background"));
    let ended = tokio::select! {
        biased;
        ended = work => ended.unwrap_or_else(|failure| ToolOutput::failure("error", failure).into()),
        never = output::relay(&setting, &live), if is_command => match never {},
        () = setting.runner.draining.cancelled(), if is_endless => {
            ToolOutput::failure("interrupted", "the command was stopped, because its runner was shut down").into()
        }
    };
    if let Some(reason) = ended.unconfinable {
        return Outcome::Unconfinable(Unconfinable { call_id: call.id.to_string(), reason });
    }
    if ended.output.failed {
        tracing::Span::current().record("otel.status_code", "error");
    }
    // A model can make up any name, and each would become a time series.
    let name = if setting.prompt.knows(&call.name) { &call.name } else { "other" };
    setting.runner.metrics.tool_ended(name, ended.output.failed, began.elapsed());
    outcome(call, ended)
}

/// The outcome of a call that the runner could not carry out.
pub fn refusal(call: ToolCall, reason: &impl Display) -> Outcome {
    outcome(call, ToolOutput::failure("error", reason).into())
}

pub fn outcome(call: ToolCall, ended: baton_tools::Outcome) -> Outcome {
    let ToolOutput { text: output, failed } = ended.output;
    let seen = ended.seen.into_iter().map(Into::into).collect();
    let result = pb::ToolResult { call_id: call.id.to_string(), tool: call.name, output, failed };
    Outcome::Tool(ToolOutcome {
        result: Some(result),
        exit_code: ended.exit_code,
        seen,
        files: ended.files.into_iter().map(Into::into).collect(),
    })
}
