//! A transaction: a snapshot, and the changes made on top of it so far.

mod changes;
mod records;
mod seal;
mod snapshot;

use std::collections::{VecDeque, btree_map};

use baton_domain::{
    AgentId, Entry, EntryBody, RunId, Seq, SessionKey, Timestamp,
    policy::{AgentPolicy, Policy},
};
pub use changes::{Changes, Post, PostContent, Row};
pub use records::{Record, UnreadableRecord};
pub use snapshot::{SessionQuery, Snapshot};

use crate::{LetterId, Refusal, Result, Run, Session, error::refuse};

/// Every transition is a method of this type. It reads through to the snapshot, and writes only to its [`Changes`].
pub struct Transaction<'a> {
    pub(crate) snapshot: &'a mut dyn Snapshot,
    pub(crate) policy: &'a Policy,
    pub(crate) now: Timestamp,
    pub(crate) trace: Option<String>,
    pub(crate) changes: Changes,
    agenda: VecDeque<Stirred>,
}

/// Something changed that may let this move on. Looking at it again when nothing has is harmless.
#[derive(PartialEq)]
enum Stirred {
    Run(RunId),
    Session(SessionKey),
}

impl<'a> Transaction<'a> {
    /// Begins a transaction. Runs that it starts are traced under `trace`, a W3C trace context.
    pub fn new(snapshot: &'a mut dyn Snapshot, policy: &'a Policy, trace: Option<String>) -> Self {
        let now = snapshot.now();
        let changes = Changes { at: now, ..Changes::default() };
        Self { snapshot, policy, now, trace, changes, agenda: VecDeque::new() }
    }

    /// The time of the transaction.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The policy that it decides by.
    pub fn policy(&self) -> &'a Policy {
        self.policy
    }

    /// Lets every run and session that was stirred move as far as it can.
    ///
    /// Transitions stir others rather than call them, so none sees another's half-made change.
    pub(crate) fn settle(&mut self) -> Result<()> {
        while let Some(stirred) = self.agenda.pop_front() {
            match stirred {
                Stirred::Run(id) => self.advance_run(id)?,
                Stirred::Session(key) => self.advance_session(&key)?,
            }
        }
        Ok(())
    }

    pub(crate) fn stir_run(&mut self, id: RunId) {
        self.stir(Stirred::Run(id));
    }

    pub(crate) fn stir_session(&mut self, key: &SessionKey) {
        self.stir(Stirred::Session(key.clone()));
    }

    fn stir(&mut self, stirred: Stirred) {
        if self.agenda.back() != Some(&stirred) {
            self.agenda.push_back(stirred);
        }
    }

    /// A configured agent.
    pub fn agent(&self, id: &AgentId) -> Result<&'a AgentPolicy> {
        let Some(agent) = self.policy.agent(id) else {
            let known: Vec<_> = self.policy.agents.iter().map(|agent| agent.id.as_str()).collect();
            refuse!(NotFound, "there is no agent {:?}; the configured agents are: {}", id.as_str(), known.join(", "));
        };
        Ok(agent)
    }

    fn run_row(&mut self, id: RunId) -> Result<Option<&mut Row<Run>>> {
        Ok(match self.changes.runs.entry(id) {
            btree_map::Entry::Occupied(row) => Some(row.into_mut()),
            btree_map::Entry::Vacant(slot) => self.snapshot.run(id)?.map(|run| slot.insert(Row::read(run))),
        })
    }

    /// A run, unless retention or a deletion has removed it.
    pub fn find_run(&mut self, id: RunId) -> Result<Option<&Run>> {
        Ok(self.run_row(id)?.map(|row| &row.value))
    }

    /// A run that must exist.
    pub fn run(&mut self, id: RunId) -> Result<&Run> {
        self.find_run(id)?.ok_or_else(|| no_run(id).into())
    }

    pub(crate) fn find_run_mut(&mut self, id: RunId) -> Result<Option<&mut Run>> {
        Ok(self.run_row(id)?.map(Row::change))
    }

    pub(crate) fn run_mut(&mut self, id: RunId) -> Result<&mut Run> {
        self.find_run_mut(id)?.ok_or_else(|| no_run(id).into())
    }

    pub(crate) fn insert_run(&mut self, run: Run) {
        self.changes.runs.insert(run.id, Row::new(run));
    }

    /// A run and those above it, nearest first, as far as they are still stored.
    pub(crate) fn lineage(&mut self, id: RunId) -> Result<Vec<RunId>> {
        let (mut lineage, mut next) = (Vec::new(), Some(id));
        while let Some(run) = next.map(|id| self.find_run(id)).transpose()?.flatten() {
            lineage.push(run.id);
            next = run.caller.as_ref().map(|caller| caller.run);
        }
        Ok(lineage)
    }

    fn session_row(&mut self, key: &SessionKey) -> Result<Option<&mut Row<Session>>> {
        Ok(match self.changes.sessions.entry(key.clone()) {
            btree_map::Entry::Occupied(row) => Some(row.into_mut()),
            btree_map::Entry::Vacant(slot) => self.snapshot.session(key)?.map(|found| slot.insert(Row::read(found))),
        })
    }

    /// A session, if there is one.
    pub fn find_session(&mut self, key: &SessionKey) -> Result<Option<&Session>> {
        Ok(self.session_row(key)?.map(|row| &row.value))
    }

    /// A session that must exist.
    pub fn session(&mut self, key: &SessionKey) -> Result<&Session> {
        self.find_session(key)?.ok_or_else(|| no_session(key).into())
    }

    /// A copy of a session, or what it would be if it were opened now.
    pub(crate) fn session_or_new(&mut self, key: &SessionKey) -> Result<Session> {
        let now = self.now;
        Ok(self.find_session(key)?.cloned().unwrap_or_else(|| Session::new(key.clone(), now)))
    }

    pub(crate) fn find_session_mut(&mut self, key: &SessionKey) -> Result<Option<&mut Session>> {
        let now = self.now;
        Ok(self.session_row(key)?.map(|row| {
            row.value.updated = now;
            row.change()
        }))
    }

    pub(crate) fn session_mut(&mut self, key: &SessionKey) -> Result<&mut Session> {
        self.find_session_mut(key)?.ok_or_else(|| no_session(key).into())
    }

    /// Stores `session`, which came from this transaction, unless it is stored already.
    pub(crate) fn open_session(&mut self, session: Session) -> Result<()> {
        // One that a query found is stored, but not yet among the rows that were read.
        if self.find_session(&session.key)?.is_none() {
            self.changes.sessions.insert(session.key.clone(), Row::new(session));
        }
        Ok(())
    }

    /// The sessions that match, most recently changed first.
    pub fn sessions(&mut self, query: &SessionQuery) -> Result<Vec<Session>> {
        let mut found = self.snapshot.sessions(query)?;
        found.retain(|session| !self.changes.sessions.contains_key(&session.key));
        found.extend(self.changes.sessions.values().map(|row| &row.value).filter(|s| query.matches(s)).cloned());
        Ok(query.apply(found))
    }

    /// Adds an entry to a transcript.
    pub(crate) fn append(&mut self, key: &SessionKey, run: RunId, body: EntryBody) -> Result<Seq> {
        let session = self.session_mut(key)?;
        let seq = session.length;
        session.length = seq.next();
        self.changes.entries.push((key.clone(), Entry { seq, run, at: self.now, body }));
        Ok(seq)
    }

    /// At most `limit` entries from `from` on. Fewer if they are large, but at least one if there is any.
    pub fn entries(&mut self, key: &SessionKey, from: Seq, limit: usize) -> Result<Vec<Entry>> {
        let length = self.session(key)?.length;
        let mut fresh = self.changes.entries.iter().filter(|(of, _)| of == key).map(|(_, entry)| entry).peekable();
        let stored = fresh.peek().map_or(length, |entry| entry.seq);
        let mut page = if from < stored { self.snapshot.entries(key, from, limit)? } else { Vec::new() };
        if page.last().is_none_or(|last| last.seq.next() == stored) {
            let room = limit.saturating_sub(page.len());
            page.extend(fresh.filter(|entry| entry.seq >= from).take(room).cloned());
        }
        Ok(page)
    }

    /// One entry, unless retention has removed it.
    pub(crate) fn entry(&mut self, key: &SessionKey, seq: Seq) -> Result<Option<Entry>> {
        Ok(self.entries(key, seq, 1)?.pop().filter(|entry| entry.seq == seq))
    }

    /// Keeps a text until it can join a transcript. One that does so in this transaction is never stored.
    pub(crate) fn write_letter(&mut self, body: EntryBody) -> LetterId {
        let id = LetterId(self.snapshot.new_id());
        self.changes.letters.insert(id, body);
        id
    }

    pub(crate) fn take_letter(&mut self, id: LetterId) -> Result<Option<EntryBody>> {
        if let Some(body) = self.changes.letters.remove(&id) {
            return Ok(Some(body));
        }
        self.changes.taken_letters.push(id);
        self.snapshot.letter(id)
    }
}

impl<T> Row<T> {
    fn read(value: T) -> Self {
        Self { value, stored: true, changed: false }
    }

    fn new(value: T) -> Self {
        Self { value, stored: false, changed: true }
    }

    fn change(&mut self) -> &mut T {
        self.changed = true;
        &mut self.value
    }
}

fn no_run(id: RunId) -> Refusal {
    Refusal::NotFound(format!("there is no run {id}; list the runs to see their ids"))
}

fn no_session(key: &SessionKey) -> Refusal {
    Refusal::NotFound(format!("there is no session {key}; list the sessions to see their keys"))
}
