//! What the example tests beside the rules run on: the stored state in maps, and short ways to act on it.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{
    AgentId, BlobId, CallId, Entry, ModelReply, Origin, Principal, RequestId, RunId, RunnerId, Seq, SessionKey,
    Timestamp, ToolCall,
    policy::{AgentPolicy, Policy, Requester, Visibility},
};
use serde_json::Value;
use uuid::Uuid;

use crate::{
    Changes, Commit, Engine, Item, MailboxId, PendingMessage, Request, Result, Run, Session, SessionQuery, Snapshot,
    Spending, StepResult,
};

pub struct World {
    pub policy: Policy,
    pub rows: Rows,
}

#[derive(Default)]
pub struct Rows {
    pub now: Timestamp,
    /// How long Baton has been down, all of it just now.
    pub downtime: Duration,
    pub runs: BTreeMap<RunId, Run>,
    pub sessions: BTreeMap<SessionKey, Session>,
    /// The size of every run and session that was written.
    pub bytes_written: usize,
    ids: u128,
    items: BTreeMap<(RunId, u32), Item>,
    transcripts: BTreeMap<SessionKey, Vec<Entry>>,
    pending: BTreeMap<MailboxId, Vec<PendingMessage>>,
    blobs: BTreeMap<BlobId, Vec<u8>>,
    records: BTreeMap<(String, String), Vec<u8>>,
}

pub fn key(name: &str) -> SessionKey {
    SessionKey::named(&AgentId::main(), name).unwrap()
}

impl World {
    /// One agent, which sees every session and may spawn three deep.
    pub fn new() -> Self {
        let mut agent = AgentPolicy::new(AgentId::main(), "mock/main".parse().unwrap());
        agent.subagents.max_depth = 3;
        Self { policy: Policy { visibility: Visibility::All, ..Policy::new(agent) }, rows: Rows::default() }
    }

    pub fn agent(&mut self) -> &mut AgentPolicy {
        &mut self.policy.agents[0]
    }

    pub fn transact<T>(&mut self, transition: impl FnOnce(&mut Engine) -> Result<T>) -> T {
        let mut engine = Engine::new(&mut self.rows, &self.policy, None);
        let value = transition(&mut engine).unwrap();
        let changes = engine.finish().unwrap();
        self.rows.apply(changes);
        value
    }

    pub fn ask(&mut self, session: &str, text: &str) -> RunId {
        let request = Request {
            session: key(session),
            text: text.to_owned(),
            sender: None,
            origin: Origin::Api,
            request_id: None,
            requester: Requester::operator(),
            history: Vec::new(),
            choices: Default::default(),
        };
        self.transact(|engine| engine.accept(request))
    }

    /// Commits a step of a run, which is leased first if it has no runner.
    pub fn step(&mut self, id: RunId, result: StepResult) {
        self.transact(|engine| engine.lease(id, RunnerId(Uuid::nil())));
        let run = self.run(id);
        let commit = Commit {
            lease: run.lease().unwrap().0,
            step: run.attempts.step,
            known: Seq(u32::MAX),
            draining: false,
            result,
            enclosed: Default::default(),
        };
        self.transact(|engine| engine.commit(commit));
    }

    pub fn say(&mut self, id: RunId, text: &str) {
        self.step(id, StepResult::Reply(ModelReply { text: text.to_owned(), ..ModelReply::default() }));
    }

    /// Has a run's model make these calls, whose ids count from "0". Returns the runs that they started.
    pub fn call(&mut self, id: RunId, calls: &[(&str, Value)]) -> Vec<RunId> {
        let calls = calls.iter().enumerate().map(|(number, (name, arguments))| ToolCall {
            id: CallId::new(number.to_string()),
            name: (*name).to_owned(),
            arguments: arguments.to_string(),
        });
        let newest = RunId(Uuid::from_u128(self.rows.ids + 1));
        self.step(id, StepResult::Reply(ModelReply { calls: calls.collect(), ..ModelReply::default() }));
        self.rows.runs.range(newest..).map(|(id, _)| *id).collect()
    }

    /// Lets time pass, and fires the timers that are due.
    pub fn pass(&mut self, seconds: u64) {
        self.rows.now = self.rows.now + Duration::from_secs(seconds);
        for id in self.rows.runs.keys().copied().collect::<Vec<_>>() {
            self.transact(|engine| engine.fire_run_timers(id));
        }
    }

    pub fn run(&self, id: RunId) -> &Run {
        &self.rows.runs[&id]
    }

    pub fn status<const N: usize>(&self, runs: [RunId; N]) -> [&'static str; N] {
        runs.map(|id| self.run(id).status())
    }

    /// The texts of the last entries of a session.
    pub fn last_entries(&self, session: &str, count: usize) -> Vec<&str> {
        let entries = &self.rows.transcripts[&key(session)];
        entries[entries.len() - count..].iter().map(|entry| entry.body.text()).collect()
    }
}

impl Rows {
    fn apply(&mut self, changes: Changes) {
        for run in changes.runs.into_values().filter(|row| row.changed).map(|row| row.value) {
            self.bytes_written += serde_json::to_vec(&run).unwrap().len();
            self.runs.insert(run.id, run);
        }
        for session in changes.sessions.into_values().filter(|row| row.changed).map(|row| row.value) {
            self.bytes_written += serde_json::to_vec(&session).unwrap().len();
            self.sessions.insert(session.key.clone(), session);
        }
        for ((kind, key), row) in changes.records {
            match row.value {
                Some(value) => self.records.insert((kind.to_owned(), key), value),
                None => self.records.remove(&(kind.to_owned(), key)),
            };
        }
        for (key, entries) in changes.entries {
            self.transcripts.entry(key).or_default().extend(entries);
        }
        for (mailbox, messages) in changes.pending {
            self.pending.entry(mailbox).or_default().extend(messages);
        }
        self.items.extend(changes.items);
        self.blobs.extend(changes.blobs.into_iter().map(|(id, blob)| (id, blob.bytes)));
    }
}

impl Snapshot for Rows {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn downtime_since(&mut self, from: Timestamp) -> Result<Duration> {
        Ok(self.downtime.min(self.now.since(from)))
    }

    fn new_id(&mut self) -> Uuid {
        self.ids += 1;
        Uuid::from_u128(self.ids)
    }

    fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        Ok(self.runs.get(&id).cloned())
    }

    fn run_of_request(&mut self, request: &RequestId) -> Result<Option<RunId>> {
        Ok(self
            .runs
            .values()
            .find(|run| run.idempotency.as_ref().is_some_and(|it| it.id == *request))
            .map(|run| run.id))
    }

    fn busy_children(&mut self, session: &SessionKey, parent: Option<RunId>) -> Result<Vec<RunId>> {
        let is_under = |run: &Run| {
            run.parent.as_ref().is_some_and(|own| own.session == *session && parent.is_none_or(|it| it == own.run))
        };
        Ok(self.runs.values().filter(|run| run.is_busy() && is_under(run)).map(|run| run.id).collect())
    }

    fn children(&mut self, parent: RunId) -> Result<Vec<RunId>> {
        Ok(self
            .runs
            .values()
            .filter(|run| run.parent.as_ref().is_some_and(|own| own.run == parent))
            .map(|run| run.id)
            .collect())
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

    fn pending(&mut self, mailbox: MailboxId) -> Result<Vec<PendingMessage>> {
        Ok(self.pending.get(&mailbox).cloned().unwrap_or_default())
    }

    fn blob(&mut self, id: BlobId) -> Result<Option<Vec<u8>>> {
        Ok(self.blobs.get(&id).cloned())
    }

    fn items(&mut self, map: RunId, from: u32, limit: u32) -> Result<Vec<(u32, Item)>> {
        let found = self.items.range((map, from)..(map, from.saturating_add(limit)));
        Ok(found.map(|((_, number), item)| (*number, item.clone())).collect())
    }

    fn spending(&mut self, _: i64, _: Option<&Principal>) -> Result<Vec<Spending>> {
        Ok(Vec::new())
    }

    fn record(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.records.get(&(kind.to_owned(), key.to_owned())).cloned())
    }

    fn job(&mut self, _: baton_domain::JobId) -> Result<Option<crate::Job>> {
        Ok(None)
    }

    fn jobs(&mut self, _: &crate::JobQuery) -> Result<Vec<crate::Job>> {
        Ok(Vec::new())
    }

    fn records(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let of_kind = self.records.iter().filter(|((of, _), _)| of == kind);
        Ok(of_kind.map(|((_, key), value)| (key.clone(), value.clone())).collect())
    }
}
