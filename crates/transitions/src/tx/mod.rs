//! A transaction: a snapshot, and the changes made on top of it so far. It gives access to rows, and has no rules.

mod changes;
mod items;
mod jobs;
mod records;
mod runs;
mod sessions;
mod snapshot;
mod texts;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use baton_domain::{
    AgentId, Principal, RunId, SessionKey, Timestamp,
    policy::{AgentPolicy, Policy},
};
pub use changes::{Blob, Changes, Row};
pub use jobs::JobQuery;
pub use records::{Record, UnreadableRecord};
pub use snapshot::{LiveOutputs, SessionQuery, Snapshot};
use uuid::Uuid;

use crate::{Deadline, Phase, Result, Run, Spending, error::refuse};

/// Reads through to a snapshot, and writes only to its [`Changes`].
pub struct Transaction<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) now: Timestamp,
    /// The W3C trace context of the runs that this transaction starts.
    pub(crate) trace: Option<String>,
    pub(crate) changes: Changes,
    pub(crate) outputs: Option<&'a dyn LiveOutputs>,
    snapshot: &'a mut dyn Snapshot,
    worklist: VecDeque<Wakeup>,
    /// The runs that this transaction has started, by their parent's session. The snapshot's index lacks them.
    new_children: BTreeMap<SessionKey, Vec<RunId>>,
    /// The sessions in `changes`, by their parent, so that a search for one session's children need not scan them all.
    cached_children: BTreeMap<SessionKey, Vec<SessionKey>>,
    /// The keys that the snapshot was found to lack. Asking it again could cost a round trip to the database.
    unstored_sessions: BTreeSet<SessionKey>,
}

/// Something has changed that may let this move on. Looking at it again when nothing has is harmless.
#[derive(Clone, PartialEq)]
pub(crate) enum Wakeup {
    Run(RunId),
    Session(SessionKey),
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(snapshot: &'a mut dyn Snapshot, policy: &'a Policy, trace: Option<String>) -> Self {
        let now = snapshot.now();
        Self {
            policy,
            now,
            trace,
            changes: Changes { at: now, ..Changes::default() },
            outputs: None,
            snapshot,
            worklist: VecDeque::new(),
            new_children: BTreeMap::new(),
            cached_children: BTreeMap::new(),
            unstored_sessions: BTreeSet::new(),
        }
    }

    /// The time of the transaction.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The policy that it decides by.
    pub fn policy(&self) -> &'a Policy {
        self.policy
    }

    /// A configured agent.
    pub fn agent(&self, id: &AgentId) -> Result<&'a AgentPolicy> {
        let Some(agent) = self.policy.agent(id) else {
            let known: Vec<_> = self.policy.agents.iter().map(|agent| agent.id.as_str()).collect();
            refuse!(NoAgent, "there is no agent {:?}; the configured agents are: {}", id.as_str(), known.join(", "));
        };
        Ok(agent)
    }

    /// Applies a rule that may be refused half way, and then undoes what it has changed.
    pub(crate) fn all_or_nothing<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before =
            (self.changes.clone(), self.worklist.clone(), self.new_children.clone(), self.cached_children.clone());
        rule(self).inspect_err(|_| (self.changes, self.worklist, self.new_children, self.cached_children) = before)
    }

    /// What the commands of a run have printed lately, while it is at its tools.
    pub(crate) fn live_output(&self, run: &Run) -> String {
        self.outputs.filter(|_| run.phase() == Some(Phase::Tools)).map(|outputs| outputs.of(run.id)).unwrap_or_default()
    }

    /// What was consumed from a day on, by everyone or by one principal.
    pub fn spending(&mut self, from_day: i64, principal: Option<&Principal>) -> Result<Vec<Spending>> {
        self.snapshot.spending(from_day, principal)
    }

    pub(crate) fn new_id(&mut self) -> Uuid {
        self.snapshot.new_id()
    }

    /// The time until a deadline, not counting the time since it was set in which Baton was down or asleep.
    pub(crate) fn time_left(&mut self, deadline: Deadline) -> Result<Duration> {
        Ok((deadline.at + self.snapshot.downtime_since(deadline.set)?).since(self.now))
    }

    /// Has the engine look at a run once the present rule is done. Rules wake each other's subjects rather than call
    /// each other, so none sees another's half-made change.
    pub(crate) fn wake_run(&mut self, id: RunId) {
        self.wake(Wakeup::Run(id));
    }

    /// Like [`Self::wake_run`], for a session's inbox.
    pub(crate) fn wake_session(&mut self, key: &SessionKey) {
        self.wake(Wakeup::Session(key.clone()));
    }

    fn wake(&mut self, wakeup: Wakeup) {
        if self.worklist.back() != Some(&wakeup) {
            self.worklist.push_back(wakeup);
        }
    }

    pub(crate) fn next_wakeup(&mut self) -> Option<Wakeup> {
        self.worklist.pop_front()
    }
}
