//! A turn's copy of its session's transcript.

use std::{collections::HashMap, ops::Range, path::PathBuf};

use baton_domain::{Attachment, BlobId, Entry, EntryBody, RunId, Seq, Timestamp};
use jiff::tz::TimeZone;

use super::Names;
use crate::pictures::Prepared;

/// The most images in one request.
const MOST_IMAGES: usize = 8;

/// The most entries that are kept beside a summary: the first open request, and the newest after it.
const MOST_OPEN: usize = 16;

/// The entries that the model still sees, and the summary of those before them.
#[derive(Debug)]
pub struct Transcript {
    pub(super) summary: Option<(Seq, String)>,
    /// The requests before `entries` that were open when the summary was made.
    pub(super) open: Vec<Entry>,
    /// Holds no `Summary` and no `Retraction`.
    pub(super) entries: Vec<Entry>,
    /// The zone in which the model is told the time of each request.
    pub zone: TimeZone,
    /// The folder below which attachments are put.
    pub inbox: PathBuf,
    /// The names at which a small model is given a cue. Absent for a model that needs none.
    pub cued_names: Option<Names>,
    /// The images that the model may be shown.
    pub pictures: HashMap<BlobId, Prepared>,
    /// The session's `context_start`, as far as the entries have told.
    start: Seq,
    next: Seq,
    /// What tells the newest entry from any other with its number.
    newest: Option<(RunId, Timestamp)>,
    /// The copy is from an earlier turn, and `next` is its newest entry, which has to be seen again before it is trusted.
    is_unconfirmed: bool,
}

impl Transcript {
    /// An empty copy, whose first entry will be `start`.
    pub fn starting_at(start: Seq) -> Self {
        Self {
            summary: None,
            open: Vec::new(),
            entries: Vec::new(),
            zone: TimeZone::UTC,
            inbox: PathBuf::new(),
            cued_names: None,
            pictures: HashMap::new(),
            start,
            next: start,
            newest: None,
            is_unconfirmed: false,
        }
    }

    /// This copy for a later turn, in which the model sees the entries in `stored`, unless that rules it out.
    pub(super) fn resumed(mut self, stored: Range<Seq>) -> Option<Self> {
        if !std::mem::replace(&mut self.is_unconfirmed, true) {
            self.next = Seq(self.next.0.checked_sub(1)?);
        }
        (self.start == stored.start && self.next < stored.end).then_some(self)
    }

    /// The first entry that the copy lacks.
    pub fn next(&self) -> Seq {
        self.next
    }

    /// Adds the next entry. Any other is ignored, since a repeated commit is answered with entries already held.
    pub fn push(&mut self, entry: Entry) {
        if entry.seq != self.next {
            return;
        }
        if self.is_unconfirmed && self.newest != Some((entry.run, entry.at)) {
            // The session was deleted and opened again, or restored from a backup.
            let (zone, inbox, cued_names) = (self.zone.clone(), self.inbox.clone(), self.cued_names.take());
            *self = Self { zone, inbox, cued_names, ..Self::starting_at(self.start) };
            return;
        }
        (self.next, self.newest) = (entry.seq.next(), Some((entry.run, entry.at)));
        if std::mem::take(&mut self.is_unconfirmed) {
            return;
        }
        match entry.body {
            EntryBody::Summary { text, keep_from, open } => {
                (self.open, self.start) = (open, self.start.max(keep_from));
                self.entries.retain(|kept| kept.seq >= keep_from);
                self.summary = Some((entry.seq, text));
            }
            EntryBody::Retraction { runs, from } => {
                for entries in [&mut self.open, &mut self.entries] {
                    entries.retain(|kept| kept.seq < from || !runs.contains(&kept.run));
                }
            }
            _ => self.entries.push(entry),
        }
    }

    /// The files that came with these runs' messages.
    pub fn files_of<'a>(&'a self, runs: &'a [RunId]) -> impl Iterator<Item = &'a Attachment> {
        self.entries.iter().filter(|entry| runs.contains(&entry.run)).flat_map(files_in).filter(|file| !file.only_shown)
    }

    /// The newest images, oldest first. Older ones leave four at a time, since each change costs the provider's cache.
    pub fn images(&self) -> Vec<&Attachment> {
        let all = self.entries.iter().flat_map(files_in).filter(|it| baton_domain::is_image(&it.name, &it.media_type));
        let mut all: Vec<_> = all.collect();
        all.drain(..all.len().saturating_sub(MOST_IMAGES).next_multiple_of(4));
        all
    }

    /// Whether a notice has these words.
    pub fn has_noted(&self, words: &str) -> bool {
        self.entries.iter().any(|entry| matches!(&entry.body, EntryBody::Notice { text } if text.contains(words)))
    }

    /// The requests, skills and corrections of the `live` runs that a summary up to `keep_from` would cover.
    pub(super) fn open_before(&self, keep_from: Seq, live: &[RunId]) -> Vec<&Entry> {
        let mut open: Vec<&Entry> = Vec::new();
        let covered = self.open.iter().chain(self.entries.iter().take_while(|entry| entry.seq < keep_from));
        for entry in covered.filter(|entry| live.contains(&entry.run)) {
            match &entry.body {
                EntryBody::User { .. }
                | EntryBody::Agent { .. }
                | EntryBody::Skill { .. }
                | EntryBody::Files { .. } => open.push(entry),
                // History that an API caller supplied is stored under the run of the request that follows it.
                EntryBody::Model(reply) if reply.model.is_none() => open.retain(|earlier| earlier.run != entry.run),
                _ => {}
            }
            if open.len() > MOST_OPEN {
                open.remove(1);
            }
        }
        open
    }

    /// The size of the conversation as the provider last counted it, unless a summary has shrunk it since.
    pub(super) fn counted_tokens(&self) -> Option<u64> {
        let summarised = self.summary.as_ref().map(|(seq, _)| *seq);
        let mut newest_first = self.entries.iter().rev().take_while(|entry| Some(entry.seq) > summarised);
        newest_first.find_map(|entry| match &entry.body {
            EntryBody::Model(reply) => Some(reply.usage.tokens()),
            _ => None,
        })
    }
}

pub(super) fn files_in(entry: &Entry) -> &[Attachment] {
    if let EntryBody::Files { files } = &entry.body { files } else { &[] }
}
