//! Reads Slack's envelopes: messages, slash commands and presses of buttons.

use baton_proto::registry::v1::{ChatKind, Place, ReceiveRequest};
use serde_json::Value;

use crate::{
    files::Remote,
    lenient::UNKNOWN_CONTENT,
    platform::pressed,
    text::{forwarded, without_mentions},
};

/// The subtypes under which a person's own words come. The others are Slack's notices, such as that someone joined.
const WRITTEN: [&str; 4] = ["", "file_share", "thread_broadcast", "me_message"];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// What a person has said to `me`, or where `me` listens. Its text is still in Slack's markup.
pub fn read(envelope: &Value, me: &str) -> Option<(ReceiveRequest, Vec<Remote>)> {
    let payload = &envelope["payload"];
    let order = |channel: &Value, thread: &Value, user: &Value, words: String| ReceiveRequest {
        message_id: text(Some(&payload["trigger_id"]).filter(|id| id.is_string()).unwrap_or(&envelope["envelope_id"]))
            .to_owned(),
        addressed: true,
        text: words,
        written_at: std::time::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_secs() as i64),
        ..written_in(text(channel), text(thread), text(user), payload)
    };
    match text(&envelope["type"]) {
        "events_api" => message(payload, me),
        "interactive" => {
            let words = pressed(text(&payload["actions"][0]["action_id"]))?;
            Some((
                order(&payload["channel"]["id"], &payload["message"]["thread_ts"], &payload["user"]["id"], words),
                Vec::new(),
            ))
        }
        "slash_commands" => {
            let words = match (text(&payload["command"]), text(&payload["text"]).trim().trim_start_matches('/')) {
                ("/baton" | "/openclaw", "") => "/help".to_owned(),
                ("/baton" | "/openclaw", words) => format!("/{words}"),
                (command, words) => format!("{command} {words}"),
            };
            Some((order(&payload["channel_id"], &Value::Null, &payload["user_id"], words), Vec::new()))
        }
        _ => None,
    }
}

fn written_in(channel: &str, thread: &str, user: &str, payload: &Value) -> ReceiveRequest {
    ReceiveRequest {
        place: Some(Place { chat: channel.to_owned(), thread: thread.to_owned() }),
        kind: if channel.starts_with('D') { ChatKind::Direct } else { ChatKind::Channel }.into(),
        guild: format!("{}{}", text(&payload["team_id"]), text(&payload["team"]["id"])),
        // A handle can be changed at will, so no list may go by it.
        sender_id: user.to_owned(),
        ..ReceiveRequest::default()
    }
}

/// A mention comes as two events. Both get the same id, so the second is dropped as a repeat.
fn message(payload: &Value, me: &str) -> Option<(ReceiveRequest, Vec<Remote>)> {
    let event = &payload["event"];
    let edited = event["subtype"] == "message_changed";
    let body = if edited { &event["message"] } else { event };
    let is_persons =
        body["bot_id"].is_null() && body["user"].as_str()? != me && WRITTEN.contains(&text(&body["subtype"]));
    // Slack also reports a change when it adds a preview to a message.
    let is_new = !edited || body["text"] != event["previous_message"]["text"];
    if !matches!(text(&event["type"]), "message" | "app_mention")
        || !is_persons
        || !is_new
        || event["channel_type"] == "mpim"
    {
        return None;
    }
    let (content, tag) = (text(&body["text"]), format!("<@{me}>"));
    let mentions: Vec<_> = content.match_indices(&tag).map(|(at, tag)| at..at + tag.len()).collect();
    let shared = body["attachments"].as_array().into_iter().flatten().filter(|it| it["is_share"] == true);
    let words = [without_mentions(content, &mentions)].into_iter().chain(shared.map(|it| forwarded(text(&it["text"]))));
    let words = words.collect::<Vec<_>>().join("\n");
    let files: Vec<_> = body["files"].as_array().into_iter().flatten().filter(|_| !edited).map(file).collect();
    let thread = Some(text(&body["thread_ts"])).filter(|thread| *thread != text(&body["ts"])).unwrap_or_default();
    let request = ReceiveRequest {
        message_id: if edited {
            format!("{}:{}", text(&body["ts"]), text(&event["ts"]))
        } else {
            text(&body["ts"]).to_owned()
        },
        addressed: !mentions.is_empty() || body["parent_user_id"] == me,
        follows_thread: !thread.is_empty(),
        attachments: Vec::from_iter((words.trim().is_empty() && files.is_empty()).then(|| UNKNOWN_CONTENT.to_owned())),
        text: words,
        edited,
        written_at: text(&event["ts"]).split('.').next().and_then(|seconds| seconds.parse().ok()).unwrap_or(0),
        ..written_in(text(&event["channel"]), thread, text(&body["user"]), payload)
    };
    Some((request, files))
}

fn file(file: &Value) -> Remote {
    Remote {
        source: text(Some(&file["url_private_download"]).filter(|url| url.is_string()).unwrap_or(&file["url_private"]))
            .to_owned(),
        name: text(&file["name"]).to_owned(),
        media_type: text(&file["mimetype"]).to_owned(),
        size: file["size"].as_u64().unwrap_or(0),
        is_voice: file["subtype"] == "slack_audio",
        is_quoted: false,
    }
}

/// The ids of the first few people whom a text mentions.
pub fn mentioned(text: &str) -> Vec<String> {
    text.split("<@").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0.to_owned())).take(10).collect()
}

/// A text as its writer typed it. Slack puts each link into angle brackets, and escapes those that were typed.
pub fn unescape(markup: &str) -> String {
    let mut parts = markup.split('<');
    let mut typed = parts.next().unwrap_or_default().to_owned();
    for (inside, rest) in parts.map(|part| part.split_once('>').unwrap_or((part, ""))) {
        match inside.split_once('|') {
            Some((address, label)) if address.ends_with(label) => typed.push_str(label),
            Some((address, label)) => typed.push_str(&format!("{label} ({address})")),
            None => typed.push_str(inside),
        }
        typed.push_str(rest);
    }
    typed.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_escapes_read_as_they_were_typed() {
        let markup = "if a &lt; b &amp;&amp; see <https://a.example/x|this>, <http://b.example|b.example> or <https://c.example>";
        assert_eq!(unescape(markup), "if a < b && see this (https://a.example/x), b.example or https://c.example");
    }
}
