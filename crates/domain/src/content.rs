//! What a reply or a result consists of.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

/// Names bytes that are stored once, outside any document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobId(pub Uuid);

/// A list of parts. A single text is stored as a plain string.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Content(Vec<Part>);

/// One part of some [`Content`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Words.
    Text(String),
    /// A value.
    Json(Value),
    /// Bytes that are stored apart, such as a long text.
    Blob {
        /// Names the bytes.
        id: BlobId,
        /// What they are, such as `text/plain`.
        media_type: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Parts(Vec<Part>),
}

impl Content {
    /// A text that is stored as a blob.
    pub fn text_blob(id: BlobId) -> Self {
        Self(vec![Part::Blob { id, media_type: "text/plain".to_owned() }])
    }

    /// Its parts, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// Whether it has no part.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self(if text.is_empty() { Vec::new() } else { vec![Part::Text(text)] })
    }
}

impl From<Stored> for Content {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => text.into(),
            Stored::Parts(parts) => Self(parts),
        }
    }
}

impl From<Content> for Stored {
    fn from(Content(mut parts): Content) -> Self {
        match &mut parts[..] {
            [] => Self::Text(String::new()),
            [Part::Text(text)] => Self::Text(std::mem::take(text)),
            _ => Self::Parts(parts),
        }
    }
}
