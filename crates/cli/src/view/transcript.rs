//! A session's messages.

use baton_proto::v1::{Announcement, FinallyStep, Message, ModelMessage, Receipt, message::Body};
use console::style;

use super::{figures, text};

/// A heading that says who wrote, and below it the whole text.
pub fn message(message: &Message) -> String {
    let (writer, said) = writer_and_text(message);
    let place = style(format!("#{} {}", message.seq, figures::relative(message.create_time))).dim();
    format!("{}  {place}\n{}\n", style(text::line(&writer)).bold(), text::indented(&said))
}

/// Who wrote a message, and what. Not yet safe for a terminal.
pub fn writer_and_text(message: &Message) -> (String, String) {
    match &message.body {
        Some(Body::User(user)) => (format!("user {}", user.sender), user.text.clone()),
        Some(Body::Agent(agent)) => (
            format!("{} from {}", figures::word(agent.kind().as_str_name()), agent.from_session_key),
            agent.text.clone(),
        ),
        Some(Body::Model(model)) => (model.model.clone(), answer(model)),
        Some(Body::ToolResult(result)) => {
            (format!("{} {}", result.tool, if result.failed { "failed" } else { "gave" }), result.output.clone())
        }
        Some(Body::Announcement(announcement)) => announced(announcement),
        Some(Body::Skill(skill)) => (format!("skill {}", skill.name), skill.text.clone()),
        Some(Body::Notice(notice)) => ("Baton".into(), notice.text.clone()),
        Some(Body::Summary(summary)) => ("summary of earlier messages".into(), summary.text.clone()),
        Some(Body::Files(sent)) => {
            ("files".into(), paragraphs(sent.files.iter().map(|file| format!("{} ({} bytes)", file.name, file.size))))
        }
        Some(Body::Retraction(_)) => {
            ("Baton".into(), "The attempt above is set aside, and its task is done again.".into())
        }
        None => ("a message of a kind that this version does not know".into(), String::new()),
    }
}

fn answer(model: &ModelMessage) -> String {
    let calls = model.tool_calls.iter().map(|call| format!("→ {} {}", call.tool, call.arguments));
    paragraphs([model.text.clone()].into_iter().chain(calls))
}

fn announced(child: &Announcement) -> (String, String) {
    let name = if child.label.is_empty() { &child.child_session_key } else { &child.label };
    let said = [child.result.clone(), child.progress.clone(), child.error.clone(), receipt(child.receipt.as_ref())]
        .into_iter()
        .chain(child.finally.iter().map(finally_step));
    (format!("{name} ended: {}", figures::word(child.status().as_str_name())), paragraphs(said))
}

/// A receipt in its short form, or nothing. Not yet safe for a terminal.
pub fn receipt(receipt: Option<&Receipt>) -> String {
    receipt.map(|it| format!("Receipt: {}.", baton_domain::Receipt::from(it.clone()).in_words())).unwrap_or_default()
}

/// How a `finally` step went. Not yet safe for a terminal.
pub fn finally_step(step: &FinallyStep) -> String {
    let ending = step.exit_code.map_or_else(|| "did not finish".into(), |code| format!("exit {code}"));
    format!("finally `{}`: {ending}\n{}", step.command, step.output).trim_end().to_owned()
}

fn paragraphs(parts: impl Iterator<Item = String>) -> String {
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
