//! The long transcripts of recent turns, so that a session's next turn reads only what is new.

use std::{collections::VecDeque, ops::Range};

use baton_domain::{Entry, EntryBody, Seq};
use parking_lot::Mutex;

use super::Transcript;

const KEPT_BYTES: usize = 32 << 20;

/// A shorter transcript comes whole with its turn.
const LEAST_ENTRIES: usize = 24;

/// By session key and with their sizes, the least recently used first.
#[derive(Default)]
pub struct Transcripts(Mutex<VecDeque<(String, usize, Transcript)>>);

impl Transcripts {
    /// The copy for a turn in which the model sees the entries in `stored`: a kept one, or else an empty one.
    pub fn take(&self, session: &str, stored: Range<Seq>) -> Transcript {
        let mut kept = self.0.lock();
        let found = kept.iter().rposition(|(key, ..)| key == session).and_then(|place| kept.remove(place));
        found
            .and_then(|(.., copy)| copy.resumed(stored.clone()))
            .unwrap_or_else(|| Transcript::starting_at(stored.start))
    }

    pub fn keep(&self, session: String, mut transcript: Transcript) {
        if transcript.entries.len() < LEAST_ENTRIES {
            return;
        }
        transcript.pictures.clear();
        let bytes = transcript.entries.iter().chain(&transcript.open).map(weight).sum();
        let mut kept = self.0.lock();
        kept.push_back((session, bytes, transcript));
        let mut total: usize = kept.iter().map(|(_, bytes, _)| bytes).sum();
        while total > KEPT_BYTES
            && let Some((_, bytes, _)) = kept.pop_front()
        {
            total -= bytes;
        }
    }
}

fn weight(entry: &Entry) -> usize {
    let beside_text = match &entry.body {
        EntryBody::Model(reply) => {
            let arguments = reply.calls.iter().map(|call| call.arguments.len());
            arguments.chain(reply.opaque.iter().map(|opaque| opaque.json.len())).sum()
        }
        EntryBody::Announcement(news) => {
            news.progress.len() + news.finally.iter().map(|step| step.output.len()).sum::<usize>()
        }
        _ => 0,
    };
    size_of::<Entry>() + entry.body.text().len() + beside_text
}
