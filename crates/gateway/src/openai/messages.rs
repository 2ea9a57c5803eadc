//! A request's `messages`. They are read straight into text, since a tree of JSON values takes dozens of times the
//! size of many small items.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_domain::{
    limits::{HISTORY_MESSAGES, MESSAGE_BYTES},
    text::excerpt,
};
use baton_proto::v1::{HistoryMessage, Upload};
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, SeqAccess, Visitor},
};
use tonic::Status;

use crate::registry::history_too_long;

/// The messages, or `None` if there are too many.
pub(super) struct Messages(Option<Vec<Message>>);

#[derive(Deserialize)]
struct Message {
    role: Role,
    content: Option<Content>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(alias = "function")]
    Tool,
}

/// A string, or a list of parts.
#[derive(Default)]
struct Content {
    /// With a note in place of each part that is not text.
    text: String,
    /// The type of the first such part.
    left_out: Option<Box<str>>,
    files: Vec<Upload>,
}

#[derive(Deserialize)]
struct Part {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    image_url: Option<Data>,
    file: Option<Data>,
}

/// An image or a file.
#[derive(Deserialize)]
struct Data {
    #[serde(alias = "file_data")]
    url: Option<String>,
    filename: Option<String>,
}

impl Data {
    /// Nothing unless it is a `data:` URL. The gateway fetches no address that a caller names.
    fn decode(self) -> Option<Upload> {
        let (media_type, base64) = self.url.as_ref()?.strip_prefix("data:")?.split_once(";base64,")?;
        let name = self.filename.unwrap_or_else(|| media_type.replace('/', "."));
        Some(Upload { name, media_type: media_type.to_owned(), content: BASE64_STANDARD.decode(base64).ok()? })
    }
}

impl Messages {
    /// The user's last message, and all else as its history.
    pub(super) fn split(self) -> Result<(String, Vec<Upload>, Vec<HistoryMessage>), Status> {
        let mut messages = self.0.ok_or_else(history_too_long)?;
        let last = messages.iter().rposition(|message| message.role != Role::System);
        let last = last.filter(|&last| messages[last].role == Role::User);
        let last =
            last.ok_or_else(|| Status::invalid_argument("messages must end with a message whose role is user"))?;
        let Content { text, left_out, files } = messages.remove(last).content.unwrap_or_default();
        if let Some(kind) = left_out {
            let reason = format!(
                "a part of type {kind:?} cannot be read; send text, or an image or file as a data: URL in base64"
            );
            return Err(Status::invalid_argument(reason));
        }
        if text.len() > MESSAGE_BYTES {
            let limit = MESSAGE_BYTES >> 20;
            return Err(Status::out_of_range(format!(
                "the message is larger than {limit} MiB; put the data in a file"
            )));
        }
        Ok((text, files, messages.into_iter().filter_map(Message::into_history).collect()))
    }
}

impl Message {
    fn into_history(self) -> Option<HistoryMessage> {
        let text = Some(self.content?.text).filter(|text| !text.trim().is_empty())?;
        Some(HistoryMessage {
            text: if self.role == Role::Tool { format!("[Result of the client's tool]\n{text}") } else { text },
            from_model: self.role == Role::Assistant,
            instructions: self.role == Role::System,
        })
    }
}

impl<'de> Deserialize<'de> for Messages {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(MessagesVisitor)
    }
}

struct MessagesVisitor;

impl<'de> Visitor<'de> for MessagesVisitor {
    type Value = Messages;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of messages")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Messages, A::Error> {
        let mut messages = Vec::new();
        while let Some(message) = items.next_element()? {
            if messages.len() > HISTORY_MESSAGES {
                while items.next_element::<IgnoredAny>()?.is_some() {}
                return Ok(Messages(None));
            }
            messages.push(message);
        }
        Ok(Messages(Some(messages)))
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message's content as a string or a list of parts")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Content, E> {
        Ok(Content { text: text.to_owned(), ..Content::default() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Content, A::Error> {
        let mut content = Content::default();
        let mut separator = "";
        while let Some(part) = parts.next_element()? {
            content.text.push_str(separator);
            separator = "\n";
            let Part { kind, text, image_url, file } = part;
            match (text, image_url.or(file).and_then(Data::decode), kind) {
                (Some(text), ..) => content.text.push_str(&text),
                (_, Some(file), _) => {
                    content.text.push_str("[A file]");
                    content.files.push(file);
                }
                (.., Some(kind)) => {
                    let kind = excerpt(&kind, 40);
                    content.text.extend(["[", &kind, " left out]"]);
                    content.left_out.get_or_insert(kind.into());
                }
                _ => return Err(A::Error::custom("a content part needs a type")),
            }
        }
        Ok(content)
    }
}
