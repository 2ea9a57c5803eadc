//! What a transition may read.

use std::time::Duration;

use baton_domain::{
    AgentId, BlobId, Entry, JobId, Principal, RequestId, RunId, Seq, SessionKey, SessionKind, Timestamp, text::fold,
};
use uuid::Uuid;

use crate::{Item, Job, JobQuery, MailboxId, PendingMessage, Result, Run, Session, Spending};

/// A consistent, read-only view of the stored state, loaded row by row as a transition asks.
pub trait Snapshot {
    /// The database's time when the view was taken.
    fn now(&self) -> Timestamp;

    /// For how long, between `from` and now, no registry was at work.
    fn downtime_since(&mut self, from: Timestamp) -> Result<Duration>;

    /// A new id that sorts after the earlier ones, and whose last four bytes are random.
    fn new_id(&mut self) -> Uuid;

    /// One run.
    fn run(&mut self, id: RunId) -> Result<Option<Run>>;

    /// The run that was accepted under this request id.
    fn run_of_request(&mut self, request: &RequestId) -> Result<Option<RunId>>;

    /// The [busy](Run::is_busy) runs that were started by a run of `session`, or only by its run `parent`.
    fn busy_children(&mut self, session: &SessionKey, parent: Option<RunId>) -> Result<Vec<RunId>>;

    /// Every run that a run started, oldest first.
    fn children(&mut self, parent: RunId) -> Result<Vec<RunId>>;

    /// One session.
    fn session(&mut self, key: &SessionKey) -> Result<Option<Session>>;

    /// The sessions that match, most recently changed first.
    fn sessions(&mut self, query: &SessionQuery) -> Result<Vec<Session>>;

    /// At most `limit` entries from `from` on. Fewer if they are large, but at least one if there is any.
    fn entries(&mut self, session: &SessionKey, from: Seq, limit: usize) -> Result<Vec<Entry>>;

    /// The messages of a mailbox, in order.
    fn pending(&mut self, mailbox: MailboxId) -> Result<Vec<PendingMessage>>;

    /// The bytes of a blob.
    fn blob(&mut self, id: BlobId) -> Result<Option<Vec<u8>>>;

    /// At most `limit` of a map's items from number `from` on. Fewer if they are large.
    fn items(&mut self, map: RunId, from: u32, limit: u32) -> Result<Vec<(u32, Item)>>;
    /// What was consumed from a day on, by everyone or by one principal.
    fn spending(&mut self, from_day: i64, principal: Option<&Principal>) -> Result<Vec<Spending>>;
    /// One job.
    fn job(&mut self, id: JobId) -> Result<Option<Job>>;

    /// The jobs that match, in the order of their ids.
    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<Job>>;

    /// One small document.
    fn record(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>>;

    /// Every small document of one kind, with its key.
    fn records(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>>;
}

/// Which sessions to find. An absent field matches any.
#[derive(Debug, Clone, Default)]
pub struct SessionQuery {
    /// Their parent.
    pub parent: Option<SessionKey>,
    /// Whose they are.
    pub principal: Option<Principal>,
    /// Their agent.
    pub agent: Option<AgentId>,
    /// Their kind.
    pub kind: Option<SessionKind>,
    /// Their label, folded.
    pub label: Option<String>,
    /// The oldest change that counts.
    pub since: Option<Timestamp>,
    /// The last session of the page before, by time of change and key.
    pub before: Option<(Timestamp, SessionKey)>,
    /// Archived sessions match too.
    pub archived: bool,
    /// The most to return.
    pub limit: usize,
}

impl SessionQuery {
    /// Whether the session is one that the query finds.
    pub fn matches(&self, session: &Session) -> bool {
        self.parent.as_ref().is_none_or(|parent| session.parent.as_ref() == Some(parent))
            && self.principal.as_ref().is_none_or(|principal| session.key.principal() == *principal)
            && self.agent.as_ref().is_none_or(|agent| session.key.agent() == agent)
            && self.kind.is_none_or(|kind| session.key.kind() == kind)
            && self.label.as_ref().is_none_or(|label| session.label.as_deref().map(fold).as_ref() == Some(label))
            && self.since.is_none_or(|since| session.updated >= since)
            && self.before.as_ref().is_none_or(|(at, key)| (session.updated, &session.key) < (*at, key))
            && (self.archived || !session.is_archived())
    }

    /// Filters, orders and limits `sessions` as the query says. Repeats are dropped.
    pub fn apply(&self, mut sessions: Vec<Session>) -> Vec<Session> {
        sessions.retain(|session| self.matches(session));
        sessions.sort_by(|a, b| (b.updated, &b.key).cmp(&(a.updated, &a.key)));
        sessions.dedup_by(|a, b| a.key == b.key);
        sessions.truncate(self.limit);
        sessions
    }
}

/// The output of running commands, which is not stored. It is only ever shown, and nothing is decided by it.
pub trait LiveOutputs {
    /// The end of what a run's present command has printed.
    fn of(&self, run: RunId) -> String;
}
