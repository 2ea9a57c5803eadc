//! Reads Discord's messages. Only the fields that matter are named, so a new kind of message cannot get lost.

use baton_proto::registry::v1::{ChatKind, Place, ReceiveRequest};
use serde::{Deserialize, Serialize};

use crate::{
    files::Remote,
    lenient::{self, UNKNOWN_CONTENT},
    text::{forwarded, mention, without_mentions},
};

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

impl User {
    fn name(&self) -> &str {
        self.global_name.as_ref().unwrap_or(&self.username)
    }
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

#[derive(Deserialize, Serialize)]
pub struct Message {
    id: String,
    pub channel_id: String,
    pub guild_id: Option<String>,
    #[serde(rename = "type")]
    kind: u8,
    author: User,
    edited_timestamp: Option<String>,
    member: Option<Member>,
    #[serde(flatten)]
    body: Body,
    #[serde(default, deserialize_with = "lenient::known_items")]
    mentions: Vec<User>,
    #[serde(default, deserialize_with = "lenient::known_items")]
    message_snapshots: Vec<Forward>,
    #[serde(default, deserialize_with = "lenient::or_default")]
    referenced_message: Option<Box<Message>>,
}

/// The author's place in the guild.
#[derive(Deserialize, Serialize)]
struct Member {
    #[serde(default)]
    roles: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Forward {
    message: Body,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Body {
    #[serde(deserialize_with = "lenient::or_default")]
    content: String,
    #[serde(deserialize_with = "lenient::known_items")]
    attachments: Vec<Attachment>,
    #[serde(deserialize_with = "lenient::known_items")]
    sticker_items: Vec<Unread>,
    #[serde(deserialize_with = "lenient::or_default")]
    poll: Option<Unread>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Attachment {
    url: String,
    filename: String,
    content_type: Option<String>,
    size: u64,
    /// Only a voice message has one.
    waveform: Option<String>,
}

/// An object of which only the presence matters.
#[derive(Deserialize, Serialize)]
struct Unread {}

impl Message {
    /// Whether a person wrote it, and neither a bot nor Discord in a person's name.
    pub fn is_a_persons(&self, me: &User) -> bool {
        !self.author.bot && self.author.id != me.id && matches!(self.kind, PLAIN_MESSAGE | REPLY)
    }

    pub fn mentions_a_role(&self) -> bool {
        self.body.content.contains("<@&")
    }

    /// What was said in `place`, where `me` listens and has `own_role`.
    pub fn read(&self, me: &User, own_role: Option<&str>, place: Place) -> ReceiveRequest {
        let tag = format!("<@{}>", me.id);
        let other_tags = own_role.map(|role| format!("<@&{role}>")).into_iter().chain([format!("<@!{}>", me.id)]);
        let content = other_tags.fold(self.body.content.clone(), |content, other| content.replace(&other, &tag));
        let mentions: Vec<_> = content.match_indices(&tag).map(|(at, tag)| at..at + tag.len()).collect();
        let replied = self.referenced_message.as_deref();
        let mut named = self.mentions.iter().chain(replied.map(|to| &to.author));
        let others = self.mentions.iter().filter(|user| user.id != me.id);
        let name =
            |text: String, user: &User| text.replace(&format!("<@{}>", user.id), &mention(user.name(), &user.id));
        let text = others.fold(without_mentions(&content, &mentions), name) + &self.forwarded_text();
        let mut attachments: Vec<_> = self.unreadable().collect();
        if text.is_empty() && attachments.is_empty() && self.files().is_empty() {
            attachments.push(UNKNOWN_CONTENT.to_owned());
        }
        attachments.extend(replied.into_iter().flat_map(Self::unreadable));
        ReceiveRequest {
            place: Some(place),
            kind: if self.guild_id.is_some() { ChatKind::Channel } else { ChatKind::Direct }.into(),
            guild: self.guild_id.clone().unwrap_or_default(),
            message_id: self
                .edited_timestamp
                .as_ref()
                .map_or_else(|| self.id.clone(), |edited| format!("{}:{edited}", self.id)),
            edited: self.edited_timestamp.is_some(),
            sender_id: self.author.id.clone(),
            sender_username: self.author.username.clone(),
            sender_roles: self.member.as_ref().map(|member| member.roles.clone()).unwrap_or_default(),
            sender_name: self.author.name().to_owned(),
            text,
            addressed: !mentions.is_empty() || named.any(|user| user.id == me.id),
            attachments,
            written_at: self.id.parse::<i64>().map_or(0, |id| ((id >> 22) + ID_EPOCH) / 1000),
            quote: replied.map(|to| to.body.content.clone() + &to.forwarded_text()).unwrap_or_default(),
            ..ReceiveRequest::default()
        }
    }

    /// Its files or, if it has none, those of the message which it replies to. An edit brings none.
    pub fn files(&self) -> Vec<Remote> {
        let of = |message: &Self, is_quoted| -> Vec<_> {
            let all = message.originals().chain([&message.body]).flat_map(|body| &body.attachments);
            all.map(|file| Remote {
                source: file.url.clone(),
                name: file.filename.clone(),
                media_type: file.content_type.clone().unwrap_or_default(),
                size: file.size,
                is_voice: file.waveform.is_some(),
                is_quoted,
            })
            .collect()
        };
        match (of(self, false), &self.referenced_message) {
            _ if self.edited_timestamp.is_some() => Vec::new(),
            (own, Some(replied)) if own.is_empty() => of(replied, true),
            (own, _) => own,
        }
    }

    fn originals(&self) -> impl Iterator<Item = &Body> {
        self.message_snapshots.iter().map(|forward| &forward.message)
    }

    /// A forward has no content of its own.
    fn forwarded_text(&self) -> String {
        self.originals().filter(|it| !it.content.is_empty()).map(|it| forwarded(&it.content)).collect()
    }

    fn unreadable(&self) -> impl Iterator<Item = String> {
        let kinds = [
            (!self.body.sticker_items.is_empty(), "a sticker"),
            (self.body.poll.is_some(), "a poll"),
            (self.originals().any(|it| it.content.is_empty() && it.attachments.is_empty()), "a forwarded attachment"),
        ];
        kinds.into_iter().filter(|(is_there, _)| *is_there).map(|(_, words)| words.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn message(fields: Value) -> Value {
        let mut message = json!({"id": "1", "channel_id": "9", "type": 0, "author": {"id": "2", "username": "u"}});
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        message
    }

    /// Reads the message after it has been through a checkpoint.
    fn read(fields: Value) -> (String, Vec<String>) {
        let kept = serde_json::to_string(&Message::deserialize(message(fields)).unwrap()).unwrap();
        let me = User::deserialize(json!({"id": "1", "username": "bot"})).unwrap();
        let heard = serde_json::from_str::<Message>(&kept).unwrap().read(&me, None, Place::default());
        (heard.text, heard.attachments)
    }

    #[test]
    fn a_reply_to_an_attachment_brings_it() {
        let file = message(json!({"attachments": [{"id": "5", "filename": "a.log"}]}));
        let reply = message(json!({"type": REPLY, "content": "What is this?", "referenced_message": file}));
        let files = Message::deserialize(reply).unwrap().files();
        assert_eq!(files, [Remote { name: "a.log".into(), is_quoted: true, ..Remote::default() }]);
    }

    #[test]
    fn what_is_new_or_odd_is_not_dropped() {
        assert_eq!(read(json!({"content": "", "poll": {"answers": []}})).1, ["a poll"]);
        assert_eq!(read(json!({"content": "", "hologram": {}})).1, [UNKNOWN_CONTENT]);
        let odd = json!({"content": "hi", "referenced_message": {"id": 1}, "mentions": [{}], "attachments": null});
        assert_eq!(read(odd), ("hi".into(), vec![]));
    }
}
