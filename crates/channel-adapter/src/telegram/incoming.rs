//! Reads Telegram's messages. Only the fields that matter are named, so a new kind of message cannot block the queue.

use std::{collections::HashMap, ops::Range};

use baton_proto::registry::v1::{ChatKind, Place, ReceiveRequest};
use frankenstein::types::{MessageEntity, MessageEntityType, User};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GENERAL_TOPIC, rich};
use crate::{
    files::Remote,
    lenient::{self, UNKNOWN_CONTENT},
    platform::pressed,
    text::{forwarded, mention, without_mentions},
};

/// The fields that hold a file, each with a name and a type for when it has none.
const FILES: [(&str, &str, &str); 6] = [
    ("photo", "photo.jpg", "image/jpeg"),
    ("document", "file", ""),
    ("voice", "voice.ogg", "audio/ogg"),
    ("audio", "audio.mp3", "audio/mpeg"),
    ("video", "video.mp4", "video/mp4"),
    ("video_note", "video.mp4", "video/mp4"),
];

/// A client splits a longer text, somewhat before the limit of 4,096.
const SPLIT_LENGTH: usize = 3800;

/// What a message can hold beside text, for when it brings no file that can be fetched.
/// An animation also has `document`, and a venue `location`.
const ATTACHMENTS: [(&str, &str); 20] = [
    ("photo", "a photo"),
    ("live_photo", "a photo"),
    ("animation", "an animation"),
    ("document", "a file"),
    ("voice", "a voice message"),
    ("audio", "an audio file"),
    ("video", "a video"),
    ("video_note", "a video"),
    ("sticker", "a sticker"),
    ("story", "a story"),
    ("location", "a location"),
    ("contact", "a contact"),
    ("poll", "a poll"),
    ("dice", "a dice roll"),
    ("paid_media", "paid media"),
    ("checklist", "a checklist"),
    ("game", "a game"),
    ("invoice", "an invoice"),
    ("giveaway", "a giveaway"),
    ("giveaway_winners", "a giveaway"),
];

/// How the fields of service messages begin. Telegram writes those in a person's name, and they need no answer.
/// Any other message without text is something that the person sent, even if it is of a kind that is unknown here.
const SERVICE_FIELDS: [&str; 34] = [
    "boost_added",
    "channel_chat_created",
    "chat_background_set",
    "chat_owner_",
    "checklist_tasks_",
    "community_chat_",
    "connected_website",
    "delete_chat_photo",
    "direct_message_price_changed",
    "forum_topic_",
    "general_forum_topic_",
    "gift",
    "giveaway_completed",
    "giveaway_created",
    "group_chat_created",
    "left_chat_",
    "managed_bot_created",
    "message_auto_delete_timer_changed",
    "new_chat_",
    "paid_message_price_changed",
    "pinned_message",
    "poll_option_",
    "proximity_alert_triggered",
    "refunded_payment",
    "successful_payment",
    "suggested_post_approv",
    "suggested_post_declined",
    "suggested_post_paid",
    "suggested_post_refunded",
    "supergroup_chat_created",
    "unique_gift",
    "video_chat_",
    "voice_chat_",
    "write_access_allowed",
];

#[derive(Deserialize)]
pub struct Message {
    message_id: Value,
    date: i64,
    edit_date: Option<i64>,
    chat: Chat,
    from: Option<User>,
    message_thread_id: Option<i32>,
    media_group_id: Option<String>,
    #[serde(default)]
    is_topic_message: bool,
    #[serde(default)]
    is_automatic_forward: bool,
    #[serde(default, alias = "caption")]
    text: String,
    #[serde(default, alias = "caption_entities", deserialize_with = "lenient::known_items")]
    entities: Vec<MessageEntity>,
    /// Takes the place of `text` and `entities` in a message with a heading, list or table.
    rich_message: Option<Value>,
    #[serde(default, deserialize_with = "lenient::or_default")]
    reply_to_message: Option<Box<Message>>,
    #[serde(default, deserialize_with = "lenient::or_default")]
    quote: Option<Quote>,
    migrate_to_chat_id: Option<i64>,
    migrate_from_chat_id: Option<i64>,
    #[serde(flatten)]
    other_fields: HashMap<String, Value>,
}

/// What a message holds, whichever fields it came in.
struct Content {
    text: String,
    /// Where the text names the bot, in order.
    mentions: Vec<Range<usize>>,
    /// A line for each address that lies behind words, and so is not in the text.
    hidden_links: String,
    /// What Baton cannot read, in words.
    unreadable: Vec<String>,
}

/// The part that the sender picked of the message that is replied to, which may be in another chat.
#[derive(Deserialize)]
struct Quote {
    text: String,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    is_forum: bool,
}

impl Message {
    /// The group's old and new id, if this message announces that it became a supergroup.
    pub fn migration(&self) -> Option<(i64, i64)> {
        let here = self.chat.id;
        self.migrate_to_chat_id.map(|to| (here, to)).or(self.migrate_from_chat_id.map(|from| (from, here)))
    }

    /// The id of its chat, if that has topics.
    pub fn forum(&self) -> Option<i64> {
        self.chat.is_forum.then_some(self.chat.id)
    }

    /// What a person said to `me`, or where `me` listens. Nothing for service messages and other bots' commands.
    pub fn read(&self, me: &User) -> Option<ReceiveRequest> {
        // An anonymous admin writes as a bot on behalf of the chat.
        let is_person = |sender: &&User| !sender.is_bot || self.other_fields.contains_key("sender_chat");
        let sender = self.from.as_ref().filter(is_person).filter(|_| !self.is_automatic_forward)?;
        let mut content = self.content(me);
        if content.text.trim().is_empty() && content.unreadable.is_empty() && self.file().is_none() {
            if self.is_service_message() {
                return None;
            }
            content.unreadable.push(UNKNOWN_CONTENT.to_owned());
        }
        let (text, named) = self.text_for(me, &content)?;
        // Every message in a topic "replies" to the topic's opening message.
        let replied = self.reply_to_message.as_ref().filter(|to| !to.other_fields.contains_key("forum_topic_created"));
        let thread = self.message_thread_id.filter(|topic| self.is_topic_message && *topic != GENERAL_TOPIC);
        let id = self
            .edit_date
            .map_or_else(|| self.message_id.to_string(), |edited| format!("{}:{edited}", self.message_id));
        let picked = self.quote.as_ref().map(|quote| quote.text.clone());
        let quoted = replied.map(|to| to.content(me));
        if let Some(quoted) = quoted.as_ref().filter(|_| content.unreadable.is_empty()) {
            content.unreadable.clone_from(&quoted.unreadable);
        }
        Some(ReceiveRequest {
            place: Some(Place { chat: self.chat.id.to_string(), thread: baton_proto::wire::text(thread) }),
            kind: if self.chat.kind == "private" { ChatKind::Direct } else { ChatKind::Group }.into(),
            // A direct chat's ids start again when an account is given another bot.
            message_id: format!("{}:{id}", me.id),
            sender_id: sender.id.to_string(),
            sender_username: sender.username.clone().unwrap_or_default(),
            sender_name: full_name(sender),
            edited: self.edit_date.is_some(),
            continues: self.media_group_id.is_some() || self.text.encode_utf16().count() >= SPLIT_LENGTH,
            addressed: named || replied.and_then(|to| to.from.as_ref()).is_some_and(|author| author.id == me.id),
            text: text + &content.hidden_links,
            attachments: content.unreadable,
            written_at: self.date,
            quote: picked.or_else(|| quoted.map(|quoted| quoted.text + &quoted.hidden_links)).unwrap_or_default(),
            ..ReceiveRequest::default()
        })
    }

    /// Its file or, if it has none, that of the message which it replies to. An edit brings none.
    pub fn files(&self) -> Vec<Remote> {
        let quoted = || self.reply_to_message.as_ref()?.file().map(|file| Remote { is_quoted: true, ..file });
        self.file().or_else(quoted).filter(|_| self.edit_date.is_none()).into_iter().collect()
    }

    fn file(&self) -> Option<Remote> {
        FILES.iter().find_map(|(field, name, media_type)| {
            // A photo comes in several sizes, the largest last.
            let file =
                self.other_fields.get(*field).map(|it| it.as_array().and_then(|sizes| sizes.last()).unwrap_or(it))?;
            Some(Remote {
                source: file["file_id"].as_str()?.to_owned(),
                name: file["file_name"].as_str().unwrap_or(name).to_owned(),
                media_type: file["mime_type"].as_str().unwrap_or(media_type).to_owned(),
                size: file["file_size"].as_u64().unwrap_or(0),
                is_voice: *field == "voice",
                is_quoted: false,
            })
        })
    }

    fn is_service_message(&self) -> bool {
        self.other_fields.keys().any(|field| SERVICE_FIELDS.iter().any(|start| field.starts_with(start)))
    }

    fn content(&self, me: &User) -> Content {
        let known =
            ATTACHMENTS.iter().find(|(field, _)| self.other_fields.contains_key(*field) && self.file().is_none());
        let mut unreadable: Vec<_> = known.map(|(_, words)| (*words).to_owned()).into_iter().collect();
        if let Some(rich) = &self.rich_message {
            let page = rich::read(rich, me);
            unreadable.extend(page.unreadable.into_iter().map(str::to_owned));
            return Content { text: page.markdown, mentions: page.mentions, hidden_links: String::new(), unreadable };
        }
        let mentions = self.entities.iter().filter_map(|entity| {
            let span = self.bytes_of(entity)?;
            let mine = match entity.type_field {
                MessageEntityType::Mention => is_named(me, &self.text[span.clone()]),
                MessageEntityType::TextMention => entity.user.as_ref().is_some_and(|user| user.id == me.id),
                _ => false,
            };
            mine.then_some(span)
        });
        Content { text: self.text.clone(), mentions: mentions.collect(), hidden_links: self.hidden_links(), unreadable }
    }

    fn hidden_links(&self) -> String {
        let line = |link: &MessageEntity| {
            let person = link
                .user
                .as_ref()
                .filter(|user| !user.is_bot)
                .map(|user| mention(&full_name(user), &user.id.to_string()));
            let address = link.url.clone().or(person)?;
            Some(format!("\n[{}]: {address}", &self.text[self.bytes_of(link)?]))
        };
        self.entities.iter().filter_map(line).collect()
    }

    /// The text without the bot's name, and whether it was meant for the bot. Nothing for another bot's command.
    fn text_for(&self, me: &User, content: &Content) -> Option<(String, bool)> {
        let Content { text, mentions, .. } = content;
        if self.other_fields.contains_key("forward_origin") && !text.is_empty() {
            return Some((forwarded(text), false));
        }
        let text = without_mentions(text, mentions);
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let is_command = first_word.starts_with('/') && !first_word[1..].contains('/');
        match first_word.split_once('@').filter(|_| is_command) {
            Some((command, bot)) => {
                is_named(me, bot).then(|| (format!("{command}{}", &text[first_word.len()..]), true))
            }
            None => Some((text, !mentions.is_empty())),
        }
    }

    /// Entities count UTF-16 units.
    fn bytes_of(&self, entity: &MessageEntity) -> Option<Range<usize>> {
        let byte_at = |wanted: usize| {
            let mut units = 0;
            let mut characters = self.text.char_indices().chain([(self.text.len(), ' ')]);
            characters.find_map(|(at, character)| {
                let found = (units == wanted).then_some(at);
                units += character.len_utf16();
                found
            })
        };
        let start = usize::from(entity.offset);
        Some(byte_at(start)?..byte_at(start + usize::from(entity.length))?)
    }
}

/// The message that a person would have written in place of pressing a button.
pub fn press_as_message(query: &Value) -> Option<Value> {
    let under = &query["message"];
    let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_secs());
    Some(
        json!({"message_id": query["id"], "date": now, "chat": under["chat"], "from": query["from"], "text": pressed(query["data"].as_str()?)?,
"message_thread_id": under["message_thread_id"], "is_topic_message": under["is_topic_message"] == true}),
    )
}

fn full_name(user: &User) -> String {
    format!("{} {}", user.first_name, user.last_name.as_deref().unwrap_or_default()).trim_end().to_owned()
}

/// Whether `name`, with or without its `@`, is the username of `user`.
pub fn is_named(user: &User, name: &str) -> bool {
    user.username.as_ref().is_some_and(|username| username.eq_ignore_ascii_case(name.trim_start_matches('@')))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn bot() -> Value {
        json!({"id": 1, "is_bot": true, "first_name": "Bot", "username": "baton_bot"})
    }

    fn message(fields: Value) -> Value {
        let mut message = json!({
            "message_id": 5, "date": 0, "chat": {"id": -7, "type": "supergroup"},
            "from": {"id": 2, "is_bot": false, "first_name": "Owner"},
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        message
    }

    fn read(fields: Value) -> Option<ReceiveRequest> {
        serde_json::from_value::<Message>(message(fields)).unwrap().read(&serde_json::from_value(bot()).unwrap())
    }

    fn heard(fields: Value) -> Option<(String, bool)> {
        read(fields).map(|message| (message.text, message.addressed))
    }

    #[test]
    fn a_mention_is_found_by_its_utf16_offset() {
        let entities = json!([{"type": "mention", "offset": 5, "length": 10}]);
        assert_eq!(heard(json!({"text": "🌉🌉 @Baton_Bot hi", "entities": entities})), Some(("🌉🌉 hi".into(), true)));
        let other = "🌉🌉 @other_bot hi";
        assert_eq!(heard(json!({"text": other, "entities": entities})), Some((other.into(), false)));
    }

    #[test]
    fn a_command_can_name_this_bot_or_another() {
        assert_eq!(heard(json!({"text": "/model@BATON_bot a@b"})), Some(("/model a@b".into(), true)));
        assert_eq!(heard(json!({"text": "/stop"})), Some(("/stop".into(), false)));
        assert_eq!(heard(json!({"text": "/stop@other_bot"})), None);
        assert_eq!(heard(json!({"text": "/etc/a@b is gone"})), Some(("/etc/a@b is gone".into(), false)));
    }

    #[test]
    fn the_opening_of_a_topic_is_no_reply_and_a_reply_thread_is_no_topic() {
        let opening = message(json!({"from": bot(), "forum_topic_created": {"name": "t"}}));
        let fields =
            json!({"text": "hi", "message_thread_id": 9, "is_topic_message": true, "reply_to_message": opening});
        let in_topic = read(fields).unwrap();
        assert_eq!((in_topic.addressed, in_topic.place.unwrap().thread.as_str()), (false, "9"));

        let answer = message(json!({"from": bot(), "text": "Two places."}));
        let reply = read(json!({"text": "Where?", "message_thread_id": 9, "reply_to_message": answer})).unwrap();
        assert_eq!((reply.addressed, reply.quote.as_str()), (true, "Two places."));
        assert_eq!(reply.place.unwrap().thread, "");
        let elsewhere = json!({"text": "True?", "external_reply": {}, "quote": {"text": "It rains.", "position": 0}});
        assert_eq!(read(elsewhere).unwrap().quote, "It rains.");
    }

    #[test]
    fn an_address_behind_words_is_spelled_out() {
        let entities = json!([{"type": "text_link", "offset": 8, "length": 4, "url": "https://example.com/a"}]);
        let (text, _) = heard(json!({"text": "Read 🌉 this", "entities": entities})).unwrap();
        assert_eq!(text, "Read 🌉 this\n[this]: https://example.com/a");
    }

    #[test]
    fn a_rich_message_can_mention_be_a_command_be_forwarded_and_be_replied_to() {
        let rich = |text: Value| json!({"blocks": [{"type": "paragraph", "text": text}]});
        let mention = json!({"type": "mention", "text": "@Baton_bot", "username": "Baton_bot"});
        assert_eq!(heard(json!({"rich_message": rich(json!([mention, " hi"]))})), Some(("hi".into(), true)));
        let command = json!({"type": "bot_command", "text": "/draft@baton_bot", "bot_command": "draft@baton_bot"});
        assert_eq!(heard(json!({"rich_message": rich(json!([command, " it"]))})), Some(("/draft it".into(), true)));
        let (text, _) = heard(json!({"rich_message": rich(json!("/new")), "forward_origin": {}})).unwrap();
        assert_eq!(text, forwarded("/new"));
        let original = message(json!({"rich_message": rich(json!("The plan."))}));
        assert_eq!(read(json!({"text": "Why?", "reply_to_message": original})).unwrap().quote, "The plan.");
    }

    #[test]
    fn what_is_new_or_odd_is_not_dropped() {
        for unknown in [json!({"hologram": {}}), json!({}), json!({"rich_message": {"blocks": []}})] {
            assert_eq!(read(unknown).unwrap().attachments, [UNKNOWN_CONTENT]);
        }
        let odd = json!({"text": "hi", "entities": [{"type": "bold"}], "reply_to_message": {}, "quote": 1});
        assert_eq!(heard(odd), Some(("hi".into(), false)));
    }

    #[test]
    fn attachments_are_named_and_service_messages_are_not_heard() {
        let photo = read(json!({"photo": [{}], "caption": "Look"})).unwrap();
        assert_eq!((photo.text.as_str(), photo.attachments), ("Look", vec!["a photo".to_owned()]));
        let about = read(json!({"text": "What is this?", "reply_to_message": message(json!({"photo": [{}]}))}));
        assert_eq!(about.unwrap().attachments, ["a photo"]);
        assert_eq!(read(json!({"new_chat_title": "x"})), None);
        assert_eq!(read(json!({"text": "hi", "from": bot()})), None);
    }
}
