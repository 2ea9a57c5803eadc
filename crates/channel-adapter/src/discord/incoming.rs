//! Reads Discord's messages. Only the fields that matter are named, so a new kind of message cannot get lost.

use baton_proto::registry::v1::{ChatKind, Place, ReceiveRequest};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::text::{forwarded, without_mentions};

/// The first millisecond that an id can name.
const ID_EPOCH: i64 = 1_420_070_400_000;
const PLAIN_MESSAGE: u8 = 0;
const REPLY: u8 = 19;

#[derive(Clone, Deserialize, Serialize)]
pub struct User {
    pub id: String,
    pub username: String,
    global_name: Option<String>,
    #[serde(default)]
    bot: bool,
}

#[derive(Deserialize)]
pub struct Channel {
    pub id: String,
    #[serde(rename = "type")]
    kind: u8,
    parent_id: Option<String>,
}

impl Channel {
    /// A forum or a media channel, which holds threads and no messages.
    pub fn is_forum(&self) -> bool {
        matches!(self.kind, 15 | 16)
    }

    /// A thread is a channel of its own to Discord. An ordinary channel's parent is only a category.
    pub fn place(self) -> Place {
        match self.parent_id {
            Some(chat) if matches!(self.kind, 10..=12) => Place { chat, thread: self.id },
            _ => Place { chat: self.id, thread: String::new() },
        }
    }
}

/// The channels and threads that an event tells of.
pub fn channels_in(event: &str, data: &Value) -> Vec<Channel> {
    let listed: Vec<_> = match event {
        "CHANNEL_CREATE" | "THREAD_CREATE" | "THREAD_UPDATE" => vec![data],
        "GUILD_CREATE" | "THREAD_LIST_SYNC" => {
            ["channels", "threads"].iter().filter_map(|list| data[list].as_array()).flatten().collect()
        }
        _ => Vec::new(),
    };
    listed.into_iter().filter_map(|channel| Channel::deserialize(channel).ok()).collect()
}

#[derive(Deserialize)]
pub struct Message {
    id: String,
    pub channel_id: String,
    pub guild_id: Option<String>,
    #[serde(rename = "type")]
    kind: u8,
    author: User,
    member: Option<Member>,
    #[serde(default)]
    content: String,
    #[serde(default)]
    mentions: Vec<User>,
    #[serde(default)]
    attachments: Vec<IgnoredAny>,
    #[serde(default)]
    sticker_items: Vec<IgnoredAny>,
    #[serde(default)]
    message_snapshots: Vec<Forward>,
    referenced_message: Option<Box<Message>>,
}

/// The author's place in the guild.
#[derive(Deserialize)]
struct Member {
    #[serde(default)]
    roles: Vec<String>,
}

#[derive(Deserialize)]
struct Forward {
    message: Original,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Original {
    content: String,
    attachments: Vec<IgnoredAny>,
}

impl Message {
    /// What a person said where `me` listens, still without its place. Nothing for bots and system messages.
    pub fn read(&self, me: &User) -> Option<ReceiveRequest> {
        let empty = self.content.is_empty() && self.forwarded_text().is_empty() && self.unreadable().next().is_none();
        if empty || self.author.bot || self.author.id == me.id || !matches!(self.kind, PLAIN_MESSAGE | REPLY) {
            return None;
        }
        let content = self.content.replace(&format!("<@!{}>", me.id), &format!("<@{}>", me.id));
        let mentions: Vec<_> =
            content.match_indices(&format!("<@{}>", me.id)).map(|(at, tag)| at..at + tag.len()).collect();
        let replied = self.referenced_message.as_deref();
        let mut named = self.mentions.iter().chain(replied.map(|to| &to.author));
        Some(ReceiveRequest {
            kind: if self.guild_id.is_some() { ChatKind::Channel } else { ChatKind::Direct }.into(),
            guild: self.guild_id.clone().unwrap_or_default(),
            message_id: self.id.clone(),
            sender_id: self.author.id.clone(),
            sender_username: self.author.username.clone(),
            sender_roles: self.member.as_ref().map(|member| member.roles.clone()).unwrap_or_default(),
            sender_name: self.author.global_name.as_ref().unwrap_or(&self.author.username).clone(),
            text: without_mentions(&content, &mentions) + &self.forwarded_text(),
            addressed: !mentions.is_empty() || named.any(|user| user.id == me.id),
            attachments: self.unreadable().chain(replied.into_iter().flat_map(Self::unreadable)).collect(),
            written_at: self.id.parse::<i64>().map_or(0, |id| ((id >> 22) + ID_EPOCH) / 1000),
            quote: replied.map(|to| to.content.clone() + &to.forwarded_text()).unwrap_or_default(),
            ..ReceiveRequest::default()
        })
    }

    fn originals(&self) -> impl Iterator<Item = &Original> {
        self.message_snapshots.iter().map(|forward| &forward.message)
    }

    /// A forward has no content of its own.
    fn forwarded_text(&self) -> String {
        self.originals().filter(|it| !it.content.is_empty()).map(|it| forwarded(&it.content)).collect()
    }

    fn unreadable(&self) -> impl Iterator<Item = String> {
        let kinds = [
            (!self.attachments.is_empty(), "a file"),
            (!self.sticker_items.is_empty(), "a sticker"),
            (self.originals().any(|it| it.content.is_empty() || !it.attachments.is_empty()), "a forwarded attachment"),
        ];
        kinds.into_iter().filter(|(is_there, _)| *is_there).map(|(_, words)| words.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reply_to_an_attachment_names_it() {
        let user = |id| json!({"id": id, "username": "u"});
        let file = json!({"id": "1", "channel_id": "9", "type": 0, "author": user("2"), "attachments": [{}]});
        let reply = json!({
            "id": "2", "channel_id": "9", "type": REPLY, "author": user("2"), "content": "What is this?",
            "referenced_message": file,
        });
        let heard = Message::deserialize(reply).unwrap().read(&User::deserialize(user("1")).unwrap()).unwrap();
        assert_eq!((heard.text.as_str(), heard.attachments), ("What is this?", vec!["a file".to_owned()]));
    }
}
