//! The stored state, in maps, with a ledger of all that ever happened.

use std::collections::{BTreeMap, BTreeSet};

use baton_domain::{Announcement, Entry, EntryBody, RequestId, RunId, Seq, SessionKey, Timestamp};
use baton_transitions::{Changes, LetterId, Post, Result, Run, Session, SessionQuery, Snapshot};
use uuid::Uuid;

#[derive(Default)]
pub struct Memory {
    pub now: Timestamp,
    ids: u128,
    pub runs: BTreeMap<RunId, Run>,
    pub sessions: BTreeMap<SessionKey, Session>,
    pub transcripts: BTreeMap<SessionKey, Vec<Entry>>,
    pub letters: BTreeMap<LetterId, EntryBody>,
    pub records: BTreeMap<(String, String), Vec<u8>>,
    pub ledger: Ledger,
}

/// Unlike the state, this outlives the deletion of sessions.
#[derive(Default)]
pub struct Ledger {
    pub runs: BTreeMap<RunId, Run>,
    pub ended: Vec<RunId>,
    pub entries: Vec<Entry>,
    pub announcements: Vec<Announcement>,
    pub posts: Vec<Post>,
    /// The sessions that have had a reset of their own or of one above them.
    pub reset: BTreeSet<SessionKey>,
}

impl Memory {
    pub fn apply(&mut self, changes: Changes) {
        for run in changes.changed_runs() {
            if let Some(before) = self.runs.get(&run.id) {
                assert!(before.ending().is_none() || before.state == run.state, "an ended run changed state");
                assert!(!before.is_closed() || before.turns == run.turns, "a closed run was woken");
            }
            // Through JSON, as the store does it.
            self.runs.insert(run.id, serde_json::from_slice(&serde_json::to_vec(run).unwrap()).unwrap());
            self.ledger.runs.insert(run.id, run.clone());
        }
        let was_reset = |row: &&baton_transitions::Row<Session>| row.changed && row.value.reset_time == Some(self.now);
        if changes.sessions.values().any(|row| was_reset(&row)) {
            self.ledger.reset.extend(changes.runs.values().map(|row| row.value.session.clone()));
        }
        self.sessions
            .extend(changes.sessions.into_iter().filter(|(_, row)| row.changed).map(|(k, row)| (k, row.value)));
        for ((kind, key), row) in changes.records {
            match row.value {
                Some(value) => self.records.insert((kind.to_owned(), key), value),
                None => self.records.remove(&(kind.to_owned(), key)),
            };
        }
        for (key, entry) in changes.entries {
            let transcript = self.transcripts.entry(key).or_default();
            assert_eq!(entry.seq.0 as usize, transcript.len(), "a transcript has a gap");
            transcript.push(entry.clone());
            self.ledger.entries.push(entry);
        }
        self.letters.extend(changes.letters);
        for letter in changes.taken_letters {
            assert!(self.letters.remove(&letter).is_some(), "a letter was taken twice");
        }
        for key in changes.deleted {
            self.sessions.remove(&key);
            self.transcripts.remove(&key);
            self.runs.retain(|_, run| run.session != key);
        }
        self.ledger.ended.extend(changes.ended);
        self.ledger.announcements.extend(changes.announcements.into_iter().map(|(.., news)| news));
        self.ledger.posts.extend(changes.posts);
    }
}

impl Snapshot for Memory {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn new_id(&mut self) -> Uuid {
        self.ids += 1;
        Uuid::from_u128(self.ids)
    }

    fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        Ok(self.runs.get(&id).cloned())
    }

    fn run_of_request(&mut self, request: &RequestId) -> Result<Option<RunId>> {
        Ok(self.runs.values().find(|run| run.request_id.as_ref() == Some(request)).map(|run| run.id))
    }

    fn session(&mut self, key: &SessionKey) -> Result<Option<Session>> {
        Ok(self.sessions.get(key).cloned())
    }

    fn sessions(&mut self, query: &SessionQuery) -> Result<Vec<Session>> {
        Ok(query.apply(self.sessions.values().filter(|session| query.matches(session)).cloned().collect()))
    }

    fn entries(&mut self, session: &SessionKey, from: Seq, limit: usize) -> Result<Vec<Entry>> {
        Ok(self.transcripts.get(session).into_iter().flatten().skip(from.0 as usize).take(limit).cloned().collect())
    }

    fn letter(&mut self, id: LetterId) -> Result<Option<EntryBody>> {
        Ok(self.letters.get(&id).cloned())
    }

    fn record(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.records.get(&(kind.to_owned(), key.to_owned())).cloned())
    }

    fn records(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let of_kind = self.records.iter().filter(|((of, _), _)| of == kind);
        Ok(of_kind.map(|((_, key), value)| (key.clone(), value.clone())).collect())
    }
}
