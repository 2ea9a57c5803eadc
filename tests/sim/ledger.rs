//! All that a history has committed. Unlike the tables, it outlives the deletion of sessions.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
    time::Duration,
};

use baton_domain::{BlobId, CallId, Content, Entry, Part, RunId, SessionKey};
use baton_transitions::{Changes, Clock, Item, MailboxId, Post, Run, RunKind, Session};

use crate::{clock, history::Tally, promises};

pub struct Ledger {
    pub clock: Arc<clock::Clock>,
    pub commits: usize,
    pub runs: BTreeMap<RunId, Run>,
    /// The runs that have not been deleted, and those that have not ended.
    pub stored: BTreeSet<RunId>,
    pub live: BTreeSet<RunId>,
    pub ended: BTreeSet<RunId>,
    /// The runs that each run, and each session, started.
    pub children: BTreeMap<RunId, Vec<RunId>>,
    pub started_by: BTreeMap<SessionKey, Vec<RunId>>,
    /// The uptime before which a run must not time out.
    pub earliest_timeout: BTreeMap<RunId, Duration>,
    pub sessions: BTreeMap<SessionKey, Session>,
    /// The length of each transcript, and its calls that have no result.
    pub transcripts: BTreeMap<SessionKey, (u32, BTreeSet<CallId>)>,
    pub entries: BTreeMap<RunId, Vec<Entry>>,
    pub announced: Vec<RunId>,
    pub posts: Vec<Post>,
    pub items: BTreeMap<(RunId, u32), Item>,
    pub mailboxes: BTreeSet<MailboxId>,
    pub records: BTreeSet<(&'static str, String)>,
    pub has_reset: bool,
    blobs: BTreeMap<BlobId, String>,
    verbose: bool,
    /// A promise breaks inside the store's commit, which must not be unwound.
    broken: Option<Box<dyn Any + Send>>,
}

impl Ledger {
    pub fn new(clock: Arc<clock::Clock>, verbose: bool) -> Self {
        Self {
            clock,
            commits: 0,
            runs: BTreeMap::new(),
            stored: BTreeSet::new(),
            live: BTreeSet::new(),
            ended: BTreeSet::new(),
            children: BTreeMap::new(),
            started_by: BTreeMap::new(),
            earliest_timeout: BTreeMap::new(),
            sessions: BTreeMap::new(),
            transcripts: BTreeMap::new(),
            entries: BTreeMap::new(),
            announced: Vec::new(),
            posts: Vec::new(),
            items: BTreeMap::new(),
            mailboxes: BTreeSet::new(),
            records: BTreeSet::new(),
            has_reset: false,
            blobs: BTreeMap::new(),
            verbose,
            broken: None,
        }
    }

    /// Takes in a commit, and checks the promises around it.
    pub fn observe(&mut self, changes: &Changes) {
        if changes.is_empty() || self.broken.is_some() {
            return;
        }
        if self.verbose {
            println!("commit {} at {} ms", self.commits, changes.at.0);
            changes.changed_runs().for_each(|run| println!("  {}", serde_json::json!(run)));
        }
        let checked = catch_unwind(AssertUnwindSafe(|| {
            promises::hold_across(self, changes);
            self.apply(changes);
            promises::hold_after(self, changes);
        }));
        self.broken = checked.err();
    }

    pub fn raise_broken_promise(&mut self) {
        if let Some(panic) = self.broken.take() {
            resume_unwind(panic);
        }
    }

    fn apply(&mut self, changes: &Changes) {
        self.commits += 1;
        changes.changed_runs().for_each(|run| self.apply_run(run));
        for row in changes.sessions.values().filter(|row| row.changed) {
            self.has_reset |= row.value.reset_time.is_some();
            self.sessions.insert(row.value.key.clone(), row.value.clone());
        }
        for (key, entries) in &changes.entries {
            for entry in entries {
                // A fork begins where its parent's context does, with copies of that one's entries.
                let start = if self.sessions[key].fork.is_some() { entry.seq.0 } else { 0 };
                promises::joins_its_transcript(
                    self.transcripts.entry(key.clone()).or_insert((start, BTreeSet::new())),
                    entry,
                );
                if self.runs.get(&entry.run).is_none_or(|run| run.session == *key) {
                    self.entries.entry(entry.run).or_default().push(entry.clone());
                }
            }
        }
        for (key, row) in changes.records.iter().filter(|(_, row)| row.changed) {
            _ = if row.value.is_some() { self.records.insert(key.clone()) } else { self.records.remove(key) };
        }
        self.mailboxes.extend(changes.pending.keys());
        for mailbox in &changes.taken_mailboxes {
            self.mailboxes.remove(mailbox);
        }
        for key in &changes.deleted {
            self.sessions.remove(key);
            self.transcripts.remove(key);
            self.stored.retain(|id| self.runs[id].session != *key);
        }
        for id in &changes.ended {
            assert!(self.ended.insert(*id), "{id} ended twice");
        }
        self.blobs.extend(changes.blobs.iter().map(|(id, blob)| (*id, String::from_utf8_lossy(&blob.bytes).into())));
        self.announced.extend(changes.announcements.iter().map(|(.., announcement)| announcement.run));
        self.items.extend(changes.items.clone());
        self.posts.extend(changes.posts.iter().cloned());
    }

    fn apply_run(&mut self, run: &Run) {
        _ = if run.ending().is_none() { self.live.insert(run.id) } else { self.live.remove(&run.id) };
        // A background command gets its time limit only when it exits.
        let timeout = match run.clock {
            Clock::Unlimited => None,
            Clock::Paused(left) => Some(left),
            Clock::Running(deadline) => Some(deadline.at.since(deadline.set)),
        };
        if let Some(timeout) = timeout {
            self.earliest_timeout.entry(run.id).or_insert(self.clock.uptime() + timeout);
        }
        if self.runs.insert(run.id, run.clone()).is_some() {
            return;
        }
        self.stored.insert(run.id);
        if let Some(parent) = &run.parent {
            self.children.entry(parent.run).or_default().push(run.id);
            self.started_by.entry(parent.session.clone()).or_default().push(run.id);
        }
    }

    pub fn last_spawn(&self) -> String {
        self.runs.values().rfind(|run| run.kind() == RunKind::Spawn).map_or("none".into(), |run| run.id.to_string())
    }

    pub fn text(&self, content: &Content) -> String {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Json(value) => value.to_string(),
            Part::Blob { id, .. } => self.blobs[id].clone(),
        };
        content.parts().iter().map(text).collect()
    }

    pub fn add_to(&self, tally: &mut Tally) {
        let is_tree = |run: &&Run| run.parent.is_none() && run.kind() != RunKind::Command;
        tally.note("histories");
        tally.note_many("trees", self.runs.values().filter(is_tree).count());
        tally.note_many(
            "trees with children",
            self.runs.values().filter(is_tree).filter(|run| self.children.contains_key(&run.id)).count(),
        );
        tally.note_many("runs", self.runs.len());
        tally.note_many("commits", self.commits);
        let errors = self.runs.values().filter_map(Run::error);
        let texts: Vec<_> = self.entries.values().flatten().map(|entry| entry.body.text()).chain(errors).collect();
        for (name, phrase) in promises::SITUATIONS {
            tally.note_many(name, texts.iter().filter(|text| text.len() < 2000 && text.contains(phrase)).count());
        }
    }
}
