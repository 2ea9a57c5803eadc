//! Slack: events come over Socket Mode, and replies leave by its Web API.

mod api;
mod events;
mod incoming;

use std::{collections::HashMap, convert::Infallible, time::Duration};

use baton_config::{MissingSecret, channels::Bot};
use baton_proto::{registry::v1::Place, v1::Upload};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::api::Api;
use crate::{
    inbox::Inbox,
    pauses::Pauses,
    platform::{Fault, Markup, Piece, Platform, Probe, approval_buttons},
    text,
};

/// Slack takes 12,000 characters of Markdown, and [`without_pings`] adds some.
const MARKDOWN_LIMIT: usize = 8000;
const TEXT_LIMIT: usize = 3000;

/// One Slack app.
pub struct Slack {
    api: Api,
    /// People's names, by id.
    names: Mutex<HashMap<String, String>>,
}

impl Slack {
    pub fn new(client: reqwest::Client, bot: &Bot) -> Result<Self, MissingSecret> {
        Ok(Self { api: Api::new(client, bot)?, names: Mutex::default() })
    }

    /// Calls a method in a place.
    async fn call_in(&self, place: &Place, method: &str, mut arguments: Value) -> Result<Value, Fault> {
        arguments["channel"] = place.chat.trim_start_matches("user:").into();
        self.api.call(method, &arguments).await
    }
}

impl Platform for Slack {
    /// Slack has no such sign for apps.
    const TYPING_LASTS: Duration = Duration::from_secs(3600);

    async fn listen(&self, inbox: &Inbox) -> Result<Infallible, Fault> {
        events::listen(self, inbox).await
    }

    async fn probe(&self) -> Result<Probe, Fault> {
        let me = self.api.call("auth.test", &json!({})).await?;
        self.api.socket_address().await?;
        Ok(Probe { found: format!("is @{}", me["user"].as_str().unwrap_or_default()), warning: None })
    }

    fn pauses(&self) -> &Pauses {
        &self.api.pauses
    }

    fn split(text: &str, markup: Markup) -> Vec<String> {
        match markup {
            Markup::Markdown => text::split_markdown(text, MARKDOWN_LIMIT),
            Markup::Verbatim => text::split_plain(text, TEXT_LIMIT),
        }
    }

    async fn post(&self, place: &Place, piece: &Piece<'_>) -> Result<String, Fault> {
        // Slack would fetch each address, so a model could leak what it has read by writing a link.
        let mut message = json!({"thread_ts": place.thread, "unfurl_links": false, "unfurl_media": false});
        match piece.markup {
            Markup::Markdown => message["markdown_text"] = without_pings(piece.text).into(),
            Markup::Verbatim => (message["text"], message["mrkdwn"]) = (escape(piece.text).into(), false.into()),
        }
        if let Some(approval) = piece.approval {
            let button = |(label, data)| json!({"type": "button", "text": {"type": "plain_text", "text": label}, "action_id": data});
            let quoted = json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": piece.text}]});
            message["blocks"] = json!([
                {"type": "rich_text", "elements": [quoted]},
                {"type": "actions", "elements": approval_buttons(approval).map(button)},
            ]);
        }
        let sent = self.call_in(place, "chat.postMessage", message).await?;
        Ok(sent["ts"].as_str().unwrap_or_default().to_owned())
    }

    async fn edit(&self, place: &Place, id: &str, text: &str) -> Result<(), Fault> {
        self.call_in(place, "chat.update", json!({"ts": id, "text": escape(text)})).await.map(drop)
    }

    async fn remove(&self, place: &Place, id: &str) -> Result<(), Fault> {
        self.call_in(place, "chat.delete", json!({"ts": id})).await.map(drop)
    }

    async fn upload(&self, place: &Place, file: &Upload, _: uuid::Uuid) -> Result<(), Fault> {
        let wanted = json!({"filename": file.name, "length": file.content.len()});
        let slot = self.api.call("files.getUploadURLExternal", &wanted).await?;
        self.api.put(slot["upload_url"].as_str().unwrap_or_default(), file.content.clone()).await?;
        let files = json!([{"id": slot["file_id"], "title": file.name}]);
        let share = json!({"files": files, "channel_id": place.chat, "thread_ts": place.thread});
        self.api.call("files.completeUploadExternal", &share).await.map(drop)
    }

    async fn download(&self, source: &str) -> Result<reqwest::Response, Fault> {
        self.api.download(source).await
    }

    /// A thread is the replies to a message, so this posts the title.
    async fn open_thread(&self, place: &Place, title: &str) -> Result<String, Fault> {
        let piece =
            Piece { text: title, markup: Markup::Verbatim, key: uuid::Uuid::nil(), approval: None, is_silent: false };
        self.post(&Place { chat: place.chat.clone(), thread: String::new() }, &piece).await
    }

    async fn show_typing(&self, _: &Place) -> Result<(), Fault> {
        Ok(())
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A zero-width space turns each mention into text, and leaves other angle brackets, as in code, as they are.
fn without_pings(markdown: &str) -> String {
    let mentions = ["@U", "@W", "@B", "!channel", "!here", "!everyone", "!group", "!subteam"];
    mentions.iter().fold(markdown.to_owned(), |text, it| text.replace(&format!("<{it}"), &format!("<\u{200b}{it}")))
}
