//! What a run has said.

use baton_domain::{BlobId, Content, RunId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The replies that a run's document holds add up to at most this. The usual short answer then costs no second row.
const INLINE_BYTES: usize = 4096;

/// A run's replies, without control words. The first few are here, and each later one is a blob whose id follows from
/// its number.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replies {
    count: u32,
    first: Vec<String>,
}

impl Replies {
    /// How many there are.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Every reply's text, if none of them is a blob.
    pub fn inline(&self) -> Option<&[String]> {
        (self.first.len() == self.count as usize).then_some(&self.first)
    }

    /// The reply with this number, from 0.
    pub fn get(&self, run: RunId, number: u32) -> Content {
        match self.first.get(number as usize) {
            Some(text) => text.clone().into(),
            None => Content::text_blob(blob_id(run, number)),
        }
    }

    /// Adds a reply. If it does not fit here, it is handed back with the id that it must be stored under.
    pub(crate) fn push(&mut self, run: RunId, text: String) -> Option<(BlobId, String)> {
        let used = self.inline().map_or(usize::MAX, |all| all.iter().map(String::len).sum());
        self.count += 1;
        if used.saturating_add(text.len()) > INLINE_BYTES {
            return Some((blob_id(run, self.count - 1), text));
        }
        self.first.push(text);
        None
    }
}

/// This is part of the stored format.
fn blob_id(run: RunId, number: u32) -> BlobId {
    BlobId(Uuid::new_v5(&run.0, &number.to_be_bytes()))
}
