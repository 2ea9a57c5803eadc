//! Tells who did what, from the transcripts that Baton stored.

use anyhow::{Context, Result};
use baton_proto::v1::{AgentMessageKind, GetRunResponse, Message, Run, ToolCall, message::Body};
use serde::Deserialize;
use serde_json::Value;

use crate::stage::Stage;

const EXCERPT: usize = 72;

#[derive(Deserialize)]
struct Transcript {
    messages: Vec<Message>,
}

/// One line for each step of the latest request, in order of time.
pub async fn latest_request(stage: &Stage) -> Result<Vec<String>> {
    let tree: GetRunResponse = serde_json::from_str(&stage.output(&["runs", "show", "--json"]).await?)?;
    let runs: Vec<Run> = [tree.run.context("no run")?].into_iter().chain(tree.descendants).collect();
    let width = runs.iter().map(|run| name(run).chars().count()).max().unwrap_or(0);
    let mut steps = Vec::new();
    for run in &runs {
        let transcript = stage.output(&["sessions", "show", "--json", &run.session_key]).await?;
        let mut messages = serde_json::from_str::<Transcript>(&transcript)?.messages;
        messages.retain(|message| message.run_id == run.run_id);
        for group in messages.chunk_by(|one, next| is_announcement(one) && is_announcement(next)) {
            // A wake-up is stored in the same instant as the last reply that it waited for.
            let time = (group[0].create_time.map(|time| (time.seconds, time.nanos)), is_announcement(&group[0]));
            steps.extend(deeds(group).into_iter().map(|deed| (time, format!("  {:width$}  {deed}", name(run)))));
        }
    }
    steps.sort_by_key(|(time, _)| *time);
    Ok(steps.into_iter().map(|(_, line)| line).collect())
}

fn name(run: &Run) -> String {
    excerpt(if run.label.is_empty() { &run.agent_id } else { &run.label })
}

fn is_announcement(message: &Message) -> bool {
    matches!(message.body, Some(Body::Announcement(_)))
}

/// `group` is one message, or the announcements that woke a session together.
fn deeds(group: &[Message]) -> Vec<String> {
    match &group[0].body {
        Some(Body::Model(model)) if model.tool_calls.is_empty() => vec![format!("replies: {}", excerpt(&model.text))],
        Some(Body::Model(model)) => model.tool_calls.iter().map(call).collect(),
        Some(Body::Agent(message)) if message.kind() == AgentMessageKind::Check => {
            vec![format!("is sent back: {}", excerpt(&message.text))]
        }
        Some(Body::Announcement(news)) if group.len() == 1 => vec![format!(
            "is woken: {} ended {}",
            excerpt(&news.label),
            if news.error.is_empty() { "well" } else { "short" }
        )],
        Some(Body::Announcement(_)) => vec![format!("is woken once, with {} results", group.len())],
        _ => Vec::new(),
    }
}

fn call(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let argument = |name: &str| excerpt(arguments[name].as_str().unwrap_or_default());
    match call.tool.as_str() {
        "sessions_send" => format!("sends to {} and waits: {}", argument("agentId"), argument("message")),
        "sessions_spawn" => format!("spawns {}: {}", argument("label"), argument("task")),
        "exec" => format!("runs: {}", argument("command")),
        tool => format!("calls {}", excerpt(tool)),
    }
}

/// The start of a model's text, on one line and without control characters.
fn excerpt(text: &str) -> String {
    let mut shown = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = shown.by_ref().take(EXCERPT).collect();
    if shown.next().is_some() { start + "…" } else { start }
}
