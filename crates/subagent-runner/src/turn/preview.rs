//! What a turn would send first. It is put together as a real turn's request is, and then only shown.

use std::sync::Arc;

use baton_domain::{RunId, Seq};
use baton_models::{Image, Message, Request};
use baton_proto::{
    registry::v1 as pb,
    required,
    v1::{GetPromptResponse, PromptPart, PromptPartKind as Kind},
};
use uuid::Uuid;

use super::{Failure, Setting, contained};
use crate::{
    context::{Fit, IMAGE_BYTES, Piece, Plan, Transcript},
    runner::Runner,
};

/// Answers on the claim stream.
pub async fn preview(runner: Arc<Runner>, asked: Box<pb::Preview>) {
    let id = asked.id;
    let (prompt, failure) = match contained(Box::pin(compose(runner.clone(), *asked))).await {
        Ok(prompt) => (Some(prompt), String::new()),
        Err(failure) => (None, failure.to_string()),
    };
    runner.pool.show_preview(pb::Previewed { id, prompt, failure });
}

async fn compose(runner: Arc<Runner>, asked: pb::Preview) -> Result<GetPromptResponse, Failure> {
    let offer = required("turn", asked.turn)?;
    let mut transcript = Transcript::starting_at(Seq(offer.context_start));
    for message in asked.messages {
        transcript.push(message.try_into()?);
    }
    let setting = Setting::new(runner, RunId(Uuid::nil()), offer).await?;
    setting.localise(&mut transcript);
    // Reading a file takes a lease, so each image is stood in for.
    let blank = Arc::new(Image { media_type: "image/png", base64: String::new() });
    transcript.pictures = transcript.images().iter().map(|image| (image.blob, Ok(blank.clone()))).collect();

    let plan = Fit::new(setting.limits, setting.prompt.size).compacting_to(setting.compact_to).plan(&transcript);
    let mut messages = match &plan {
        Plan::Answer(view) => view.messages(),
        Plan::Compact(piece) => vec![Message::User(piece.request.as_str().into())],
    };
    if matches!(messages.last(), None | Some(Message::Assistant(_))) {
        messages.push(Message::User("(the next message)".into()));
    }
    let (request, sections) = match &plan {
        Plan::Answer(_) => (setting.request(&messages), setting.prompt.sections().collect()),
        Plan::Compact(_) => {
            (Request { system: Piece::SYSTEM, messages: &messages, ..Request::default() }, vec![Piece::SYSTEM])
        }
    };
    let tools = request
        .tools
        .iter()
        .map(|tool| part(Kind::Tool, &tool.name, format!("{}\n{}", tool.description, tool.parameters.as_str())));
    let model = required("models", setting.models.first())?;
    let body = setting.runner.models.body(&setting.prompt.recipe.config, model, &request).unwrap_or_default();
    Ok(GetPromptResponse {
        model: model.to_string(),
        context_window: setting.limits.context_window,
        parts: sections.into_iter().map(section).chain(tools).chain(messages.iter().map(message)).collect(),
        body: String::from_utf8_lossy(&body).into_owned(),
        summarises: matches!(plan, Plan::Compact(_)),
    })
}

fn section(text: &str) -> PromptPart {
    let heading = text.lines().next().and_then(|line| line.strip_prefix("# "));
    part(Kind::System, heading.unwrap_or("Instructions"), text.to_owned())
}

fn message(message: &Message<'_>) -> PromptPart {
    match message {
        Message::User(text) => part(Kind::Message, "user", text.to_string()),
        Message::Image(_) => PromptPart { bytes: IMAGE_BYTES as u32, ..part(Kind::Message, "image", String::new()) },
        Message::ToolResult { text, .. } => part(Kind::Message, "tool result", text.to_string()),
        Message::Assistant(reply) => {
            let calls: String = reply.calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments)).collect();
            part(Kind::Message, "assistant", format!("{}{calls}", reply.text).trim_start().to_owned())
        }
    }
}

fn part(kind: Kind, name: &str, text: String) -> PromptPart {
    PromptPart { kind: kind.into(), name: name.to_owned(), bytes: text.len() as u32, text }
}
