//! Discord: messages come over its gateway, and replies leave by its REST API.

mod directory;
mod gateway;
mod incoming;
mod intake;
mod interactions;
mod rest;

use std::{convert::Infallible, time::Duration};

use self::rest::Body;
use baton_domain::text::excerpt;
use baton_proto::{
    registry::v1::Place,
    v1::{SkillCommand, Upload},
};
use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::{
    inbox::Inbox,
    pauses::Pauses,
    platform::{Fault, Markup, Piece, Platform, Probe, TRANSFER_TIMEOUT},
    text,
};

const MESSAGE_LIMIT: usize = 2000;
const NONCE_LENGTH: usize = 25;
const PUBLIC_THREAD: u8 = 11;
/// Discord would fetch each address, so a model could leak what it has read by writing a link.
const SUPPRESS_EMBEDS: u32 = 1 << 2;
const SUPPRESS_NOTIFICATIONS: u32 = 1 << 12;
/// An application has one of these flags when it may read messages: after Discord's review, or by its own switch.
const MESSAGE_CONTENT_FLAGS: u64 = (1 << 18) | (1 << 19);
const NO_INTENT: &str =
    "Discord does not let the bot read messages. In the Developer Portal, under Bot, switch on Message Content Intent";

/// One Discord bot.
pub struct Discord {
    rest: rest::Rest,
    token: String,
    directory: directory::Directory,
    /// When it last began a new session.
    identified: parking_lot::Mutex<Option<tokio::time::Instant>>,
}

impl Discord {
    pub fn new(client: reqwest::Client, api_root: &str, token: &str) -> Self {
        let token = token.trim_start_matches("Bot ");
        Self {
            rest: rest::Rest::new(client, api_root, token),
            token: token.to_owned(),
            directory: Default::default(),
            identified: Default::default(),
        }
    }

    /// The route of a place's messages. A person's direct channel has an id of its own.
    async fn messages_of(&self, place: &Place) -> Result<String, Fault> {
        let Some(person) = place.chat.strip_prefix("user:") else {
            return Ok(format!("channels/{}/messages", channel_id(place)));
        };
        let opened = self.rest.post("users/@me/channels", Some(json!({"recipient_id": person}))).await?;
        rest::read(opened).await.map(|channel: incoming::Channel| format!("channels/{}/messages", channel.id))
    }
}

impl Platform for Discord {
    const TYPING_LASTS: Duration = Duration::from_secs(8);

    async fn listen(&self, inbox: &Inbox) -> Result<Infallible, Fault> {
        gateway::listen(self, inbox).await
    }

    async fn probe(&self) -> Result<Probe, Fault> {
        let (me, application) =
            tokio::join!(self.rest.get::<incoming::User>("users/@me"), self.rest.get::<Value>("applications/@me"));
        let flags = application.ok().and_then(|application| application["flags"].as_u64());
        let warning = flags.filter(|flags| flags & MESSAGE_CONTENT_FLAGS == 0).map(|_| NO_INTENT.to_owned());
        Ok(Probe { found: format!("is @{}", me?.username), warning })
    }

    fn pauses(&self) -> &Pauses {
        &self.rest.pauses
    }

    fn split(text: &str, markup: Markup) -> Vec<String> {
        match markup {
            Markup::Markdown => text::split_markdown(&text::fence_tables(text), MESSAGE_LIMIT),
            Markup::Verbatim => split_verbatim(text),
        }
    }

    async fn post(&self, place: &Place, piece: &Piece<'_>) -> Result<String, Fault> {
        let mut message = new_message(piece.key);
        message["content"] = piece.text.into();
        message["flags"] = (SUPPRESS_EMBEDS | if piece.is_silent { SUPPRESS_NOTIFICATIONS } else { 0 }).into();
        if let Some(approval) = piece.approval {
            message["components"] = interactions::buttons(approval);
        }
        let sent = self.rest.post(&self.messages_of(place).await?, Some(message)).await?;
        Ok(sent.json::<Value>().await.unwrap_or_default()["id"].as_str().unwrap_or_default().to_owned())
    }

    async fn edit(&self, place: &Place, id: &str, text: &str) -> Result<(), Fault> {
        let message = json!({"content": text, "allowed_mentions": {"parse": []}});
        self.rest
            .send(Method::PATCH, &format!("{}/{id}", self.messages_of(place).await?), Body::Json(message))
            .await
            .map(drop)
    }

    async fn remove(&self, place: &Place, id: &str) -> Result<(), Fault> {
        self.rest.send(Method::DELETE, &format!("{}/{id}", self.messages_of(place).await?), Body::Empty).await.map(drop)
    }

    async fn upload(&self, place: &Place, file: &Upload, key: uuid::Uuid) -> Result<(), Fault> {
        let part = Part::bytes(file.content.clone()).file_name(file.name.clone());
        let form = Form::new().text("payload_json", new_message(key).to_string()).part("files[0]", part);
        self.rest.send(Method::POST, &self.messages_of(place).await?, Body::Form(form)).await.map(drop)
    }

    /// The address is signed, so the token is not sent.
    async fn download(&self, source: &str) -> Result<reqwest::Response, Fault> {
        let sent = self.rest.client.get(source).timeout(TRANSFER_TIMEOUT).send().await;
        sent.map_err(|error| Fault::unreachable("Discord", error))
    }

    async fn set_menu(&self, commands: &[SkillCommand]) -> Result<(), Fault> {
        let application: Value = self.rest.get("applications/@me").await?;
        let route = format!("applications/{}/commands", application["id"].as_str().unwrap_or_default());
        self.rest.send(Method::PUT, &route, Body::Json(interactions::menu(commands))).await.map(drop)
    }

    async fn open_thread(&self, place: &Place, title: &str) -> Result<String, Fault> {
        let name = excerpt(title, 99);
        let mut thread = json!({"name": name, "type": PUBLIC_THREAD, "auto_archive_duration": 1440});
        let parent = format!("channels/{}", place.chat);
        if !place.thread.is_empty() && self.rest.get::<incoming::Channel>(&parent).await?.is_forum() {
            thread["message"] = json!({"content": name, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
        }
        let response = self.rest.post(&format!("{parent}/threads"), Some(thread)).await?;
        rest::read(response).await.map(|thread: incoming::Channel| thread.id)
    }

    async fn show_typing(&self, place: &Place) -> Result<(), Fault> {
        self.rest.post(&format!("channels/{}/typing", channel_id(place)), None).await.map(drop)
    }
}

/// A message that pings nobody, and that Discord takes only once.
fn new_message(key: uuid::Uuid) -> Value {
    json!({"nonce": key.simple().to_string()[..NONCE_LENGTH], "enforce_nonce": true, "allowed_mentions": {"parse": []}})
}

fn channel_id(place: &Place) -> &str {
    if place.thread.is_empty() { &place.chat } else { &place.thread }
}

/// Discord renders every message, so text with anything like markup goes into code blocks.
fn split_verbatim(text: &str) -> Vec<String> {
    if !text.contains(['*', '_', '~', '`', '|', '\\', '<', '>', '[', '#']) {
        return text::split_plain(text, MESSAGE_LIMIT);
    }
    // A zero-width space keeps the text's own backticks from ending the block.
    let text = text.replace("``", "`\u{200b}`\u{200b}");
    let pieces = text::split_plain(&text, MESSAGE_LIMIT - "```\n\n```".len());
    pieces.into_iter().map(|piece| format!("```\n{piece}\n```")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verbatim_text_cannot_hide_behind_markup() {
        assert_eq!(split_verbatim("ls -l"), ["ls -l"]);
        assert_eq!(split_verbatim("ls ||rm x||"), ["```\nls ||rm x||\n```"]);
        for piece in split_verbatim(&"a ```` ||b|| ".repeat(500)) {
            assert!(piece.matches("```").count() == 2 && piece.chars().count() <= MESSAGE_LIMIT, "{piece}");
        }
    }
}
