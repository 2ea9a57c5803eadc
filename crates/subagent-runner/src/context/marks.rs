//! User-role text for the entries that no person wrote.
//!
//! The runtime's own words stand outside fences, and everyone else's inside. They are plain sentences, because a weak
//! model copies anything that looks like a format.

use std::hash::{DefaultHasher, Hasher};

use baton_domain::{
    AgentMessageKind, Announcement, Seq, SessionKey, SessionKind, Timestamp, control_words::REPLY_SKIP, text::excerpt,
};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::shorten::{Allowance, Source};

/// Encloses text of which the runtime is not the author, unchanged.
///
/// If the text has something like a closing tag, the fence's tags get a hash of the text, which it cannot contain.
pub fn fence(name: &str, text: &str) -> String {
    let closes = |(at, _): (usize, &str)| {
        let tag = text[at + 1..].trim_start().strip_prefix('/').map(str::trim_start);
        tag.and_then(|tag| tag.get(..name.len())).is_some_and(|tag| tag.eq_ignore_ascii_case(name))
    };
    if !text.match_indices('<').any(closes) {
        return format!("<{name}>\n{text}\n</{name}>");
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    let mark = hasher.finish();
    format!("<{name}-{mark:016x}>\n{text}\n</{name}-{mark:016x}>")
}

/// A request with the time at which it was made. That time is stored, so the text is the same in every later call.
pub fn dated(request: &str, at: Timestamp, zone: &TimeZone) -> String {
    let time = jiff::Timestamp::from_millisecond(at.0).unwrap_or_default().to_zoned(zone.clone());
    format!("(Now: {})\n{request}", time.strftime("%a %Y-%m-%d %H:%M %:Q"))
}

/// A name on one line, in quotes that it cannot close.
fn quoted(name: &str) -> Value {
    excerpt(name, 600).into()
}

/// The words of one of several people who share a session.
pub fn spoken(sender: &str, text: &str) -> String {
    format!("{} writes: {text}", quoted(sender))
}

/// The words of another agent.
pub fn agent(from: &SessionKey, kind: AgentMessageKind, text: &str) -> String {
    let from = from.agent();
    let lead = match kind {
        AgentMessageKind::Task => format!("Your task, from the agent {from}:"),
        AgentMessageKind::Message => format!("The agent {from} asks you, and gets your reply:"),
        AgentMessageKind::Debate => {
            format!("The agent {from} says this. Answer it, or reply {REPLY_SKIP} alone if you have nothing to add:")
        }
        AgentMessageKind::Steer => format!("The agent {from} corrects your current work:"),
    };
    format!("{lead}\n{}", fence("message", text))
}

/// The news that work which this session started has ended.
pub fn announcement(news: &Announcement, allowance: Allowance) -> String {
    let mut lines = vec![headline(news)];
    if !news.result.is_empty() {
        lines.push(fence("result", &allowance.text(&news.result, Source::Run(news.run))));
    }
    lines.extend(news.error.iter().map(|error| fence("error", &allowance.text(error, Source::Status(news.run)))));
    for step in &news.finally {
        let ending = step.exit_code.map_or("did not run to its end".to_owned(), |code| format!("exit code {code}"));
        lines.push(format!("finally step {}: {ending}", quoted(&step.command)));
        lines.push(fence("output", &allowance.text(&step.output, Source::Status(news.run))));
    }
    if news.posted {
        lines.push("The person has already seen this result, so do not repeat it.".to_owned());
    }
    lines.join("\n")
}

fn headline(news: &Announcement) -> String {
    let name = match (&news.label, news.session.kind()) {
        (Some(label), _) => label,
        (None, SessionKind::Subagent) => news.session.as_str(),
        (None, _) => news.session.agent().as_str(),
    };
    let model = news.model.as_ref().map(|model| format!(" on {}", quoted(&model.to_string()))).unwrap_or_default();
    format!("The work of {}{model} has ended, with status {}.", quoted(name), news.ending.as_str())
}

/// The instructions of the skill that a slash command named.
pub fn skill(name: &str, text: &str) -> String {
    format!(
        "The command above starts the skill {}. The words after the command are its arguments. Follow it now.\n{}",
        quoted(name),
        fence("skill", text)
    )
}

/// What stands in for the older part of the conversation. `open` are the requests in it that had not ended.
pub fn summary(text: &str, first_kept: Seq, open: &[String]) -> String {
    let mut shown = format!(
        "The conversation so far is replaced by your own summary of it. \
         read_result gives a message whole by its number; the last of them has the id m{}.\n{}",
        first_kept.0.saturating_sub(1),
        fence("summary", text)
    );
    if !open.is_empty() {
        shown.push_str("\nAt that point this was still open, word for word:\n");
        shown.push_str(&open.join("\n\n"));
    }
    shown
}
