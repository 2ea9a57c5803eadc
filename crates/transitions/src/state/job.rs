//! A job: a request that is made by the clock.

use std::collections::VecDeque;

use baton_domain::{
    ChatAddress, Ending, Folders, JobId, Plan, RunId, SessionKey, Timestamp,
    policy::{Requester, ToolRights},
};
use serde::{Deserialize, Serialize};

/// How many firings a job remembers. Their runs are kept like any others.
const HISTORY: usize = 20;

/// A job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Its id.
    pub id: JobId,
    /// The conversation that it was made in, and that it is listed in.
    pub conversation: SessionKey,
    /// Who wrote its message.
    pub maker: Maker,
    /// What it does, and when.
    pub plan: Plan,
    /// The config's `heartbeat` describes it.
    pub is_configured: bool,
    /// It is not paused.
    pub enabled: bool,
    /// The next time of its schedule.
    pub next: Option<Timestamp>,
    /// When a firing beside its schedule was asked for.
    pub asked: Option<Timestamp>,
    /// How many firings in a row have failed.
    pub failures: u32,
    /// Its latest firings, oldest first.
    pub history: VecDeque<Firing>,
    /// Its latest run, until that has ended.
    pub running: Option<RunId>,
}

/// Whose rights a job has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Maker {
    /// The person or key as they were then. Their rights are looked up again at each firing.
    pub requester: Requester,
    /// Where they wrote.
    pub chat: Option<ChatAddress>,
    /// The limits on the tools of that turn, beyond the person's own.
    pub limits: ToolRights,
    /// Where they had their agents work.
    pub folders: Folders,
}

/// One time at which a job was due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Firing {
    /// That time.
    pub due: Timestamp,
    /// The run that it started.
    pub run: Option<RunId>,
    /// What has come of it.
    pub status: FiringStatus,
    /// Why it failed or was skipped.
    pub note: String,
}

/// What has come of a firing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FiringStatus {
    /// Its run is at work.
    Running,
    /// Its run has ended, or could not begin.
    Ended(Ending),
    /// It started nothing, this many times in a row.
    Skipped(u32),
}

/// Marks a request that a job or a webhook has made. No person is waiting for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unasked {
    /// The job. Absent for a webhook.
    pub job: Option<JobId>,
    /// The name of the job or webhook.
    pub name: String,
    /// It is a heartbeat.
    pub is_heartbeat: bool,
    /// The conversation in which its reply is noted.
    pub conversation: Option<SessionKey>,
}

impl Job {
    /// A job that has not fired yet. Without a `next` time it is paused.
    pub(crate) fn new(id: JobId, conversation: SessionKey, maker: Maker, plan: Plan, next: Option<Timestamp>) -> Self {
        Self {
            id,
            conversation,
            maker,
            plan,
            is_configured: false,
            enabled: next.is_some(),
            next,
            asked: None,
            failures: 0,
            history: VecDeque::new(),
            running: None,
        }
    }

    /// When it fires next.
    pub fn due(&self) -> Option<Timestamp> {
        self.next.into_iter().chain(self.asked).min()
    }

    /// Its next few times.
    pub fn next_times(&self) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next, |time| self.plan.schedule.after(*time)).take(3)
    }

    /// Adds to its history. Skips in a row share an entry, so that they do not push out all else.
    pub(crate) fn remember(&mut self, mut firing: Firing) {
        if let (Some(Firing { status: FiringStatus::Skipped(before), note, .. }), FiringStatus::Skipped(times)) =
            (self.history.back(), &mut firing.status)
            && *note == firing.note
        {
            *times = times.saturating_add(*before);
            self.history.pop_back();
        }
        self.history.push_back(firing);
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }
}

impl Maker {
    /// Whoever holds the gateway's token, or writes the config.
    pub(crate) fn operator() -> Self {
        Self {
            requester: Requester::operator(),
            chat: None,
            limits: ToolRights::default(),
            folders: Folders::default(),
        }
    }
}

impl FiringStatus {
    /// As tool results and the API spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ended(ending) => ending.as_str(),
            Self::Skipped(_) => "skipped",
        }
    }
}

impl Firing {
    /// Its note, with how often it was skipped.
    pub fn remark(&self) -> String {
        match self.status {
            FiringStatus::Skipped(times @ 2..) => format!("{} ({times} times)", self.note),
            _ => self.note.clone(),
        }
    }
}
