//! One request to a session, from acceptance to its result.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{
    Announcement, CallId, Digest, Ending, Epoch, FinallyReport, Folders, ModelRef, Origin, RequestId, RunId, RunnerId,
    SessionKey, Step, Timestamp, ToolOutput, Usage,
    policy::{Budget, Requester, Role},
};
use serde::{Deserialize, Serialize};

use super::{Approval, Bridge, CallState, Job, LetterId, OpenCall, Purpose, Turn};

/// A run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// Counts its changes.
    pub revision: u32,
    /// What started it.
    pub kind: RunKind,
    /// The session that does the work.
    pub session: SessionKey,
    /// That session's label.
    pub label: Option<String>,
    /// Who started it. Absent for a request from outside.
    pub caller: Option<Caller>,
    /// The request from outside that caused it, which holds the allowance.
    pub root: RunId,
    /// The length of the chain of callers above it.
    pub nesting: usize,
    /// Where the root request came from.
    pub origin: Origin,
    /// Who wrote the root request. Absent in format 1, so read it through [`Run::requester`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requester: Option<Requester>,
    /// The outside caller's name for the request.
    pub request_id: Option<RequestId>,
    /// Of all that an API caller asked under that name. Absent in runs of format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_digest: Option<Digest>,
    /// Where the root request has its agents work.
    #[serde(default, skip_serializing_if = "Folders::is_empty")]
    pub folders: Folders,
    /// The start of the message or task.
    pub request: String,
    /// The W3C trace context that its spans belong under.
    pub trace: Option<String>,
    /// When it was accepted.
    pub created: Timestamp,
    /// When it was first leased.
    pub started: Option<Timestamp>,
    /// What it did when; the latest few.
    pub phases: Vec<(Phase, Timestamp)>,

    /// Who or what it waits for.
    pub state: State,
    /// The work in hand.
    pub job: Option<Job>,
    /// Counts its leases.
    pub epoch: Epoch,
    /// Counts its model steps.
    pub step: Step,
    /// Counts its turns.
    pub turns: u32,
    /// Leases lost since its last commit.
    pub losses: u32,
    /// Its deadline.
    pub clock: Clock,
    /// Open approvals in it and in the work that it waits for. While there are any, its clock stands still.
    pub holds: u32,
    /// The runs that it started and has not yet been told of, in the order of starting.
    pub children: Vec<Child>,
    /// Corrections that join the transcript before its next model call.
    pub steers: Vec<LetterId>,
    /// The request ids of its latest corrections.
    pub steer_requests: Vec<RequestId>,
    /// What was said under each of those ids.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub steer_digests: BTreeMap<RequestId, Digest>,
    /// The work that it left running as a call through the API. It ends when and as that work does. Meanwhile it is
    /// not among its session's live runs, since it will never take a turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<RunId>,
    /// The `finally` commands that have not begun.
    pub finally: Vec<String>,
    /// Its place under `maxConcurrent`, or in the queue for one.
    pub ticket: Option<Ticket>,
    /// Its replies also go to its session's own chat thread.
    pub threaded: bool,
    /// The pattern that it runs, if it is a bridge.
    pub bridge: Option<Bridge>,

    /// Its replies, without control words.
    pub replies: Vec<String>,
    /// Its last turn ended with `REPLY_SKIP`.
    pub skipped: bool,
    /// Why its last turn, or the run itself, did not end well.
    pub error: Option<String>,
    /// The tool's result, if it is a call through the API.
    pub answer: Option<ToolOutput>,
    /// The OpenAI-compatible endpoint has handed its outcome to a caller who was still there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub answered: bool,
    /// How its `finally` steps went.
    pub finally_reports: Vec<FinallyReport>,
    /// The model that last answered or, before any has, the one that is asked first.
    pub model: Option<ModelRef>,
    /// What its own model calls consumed.
    pub usage: Usage,
    /// What it and all below it consumed.
    pub total_usage: Usage,
    /// What the whole request may consume. On the root alone.
    pub allowance: Option<Allowance>,
}

/// What started a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// A message from outside.
    Request,
    /// `sessions_spawn`.
    Spawn,
    /// `sessions_send`, or one step of a bridge.
    Send,
    /// `sessions_bridge`, or a ping-pong.
    Bridge,
    /// A session tool called through the API.
    ToolCall,
    /// A slash command, answered at once.
    Command,
}

/// The run that started another, and its session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// The run.
    pub run: RunId,
    /// Its session, which gets the announcement.
    pub session: SessionKey,
}

/// Who or what a run waits for. Only `Leased` takes a runner's slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A place in its lane. The letter is its task.
    Throttled(LetterId),
    /// Its session's turn.
    Queued,
    /// A runner, since this time.
    Ready(Timestamp),
    /// The commit of this runner, which got it at this time.
    Leased(RunnerId, Timestamp),
    /// The other runs or approvals that its open calls wait for. It keeps its session's turn.
    Blocked,
    /// The time to try a model again.
    Backoff(Timestamp),
    /// Its children. Its session is free.
    Joining,
    /// Nothing, since this time.
    Ended(Ending, Timestamp),
}

/// What a run is busy with, for people.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "see `Run::activity`")]
pub enum Phase {
    Queued,
    Model,
    Tools,
    Agents,
    Approval,
    Backoff,
}

/// The right to work on a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lease {
    /// The run.
    pub run: RunId,
    /// Which of its leases.
    pub epoch: Epoch,
}

/// The time that a run has left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// No deadline.
    Unlimited,
    /// This much, not counting while it is queued or a person decides.
    Paused(Duration),
    /// Until this time.
    Running(Timestamp),
}

/// A run that this run started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Child {
    /// The run.
    pub run: RunId,
    /// The turn that started it. The children of one turn wake their parent together.
    pub batch: u32,
    /// What happens when it ends.
    pub delivery: Delivery,
    /// Its announcement, held back until its batch is complete.
    pub news: Option<LetterId>,
}

/// How a run's end reaches the run that started it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// As the result of this open call.
    Inline(CallId),
    /// As an announcement that starts a turn.
    Wake,
    /// Posted to the origin, and noted.
    Channel,
    /// As an announcement that starts no turn.
    Note,
    /// As a step of the bridge that started it.
    Step,
    /// Not again: the caller's tool result already says that it was cancelled.
    Told,
    /// Only in the stream of announcements, because the caller's conversation has been reset since.
    Forgotten,
}

/// A number in a `maxConcurrent` lane.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub(crate) lane: String,
    pub(crate) number: u64,
}

/// What a request may consume, and the model calls that it has begun.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    /// The limits, as configured at acceptance.
    pub budget: Budget,
    /// Model calls reserved so far.
    pub reserved: u32,
}

impl Child {
    /// Whether the parent's run lasts until this child has been dealt with.
    pub(crate) fn is_awaited(&self) -> bool {
        !matches!(self.delivery, Delivery::Note | Delivery::Told | Delivery::Forgotten)
    }
}

impl Run {
    /// Whom it works for.
    ///
    /// Format 1 did not record who wrote in a chat. Such a run keeps the workspace in which it began, as a member's
    /// does, and gets nothing that is only for owners or for private conversations.
    pub fn requester(&self) -> Requester {
        match (&self.requester, &self.origin) {
            (Some(requester), _) => requester.clone(),
            (None, Origin::Api) => Requester::operator(),
            (None, Origin::Chat(_)) => {
                Requester { role: Role::Member, in_group: true, may_approve: false, ..Requester::operator() }
            }
        }
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Ended(ending, _) => Some(ending),
            _ => None,
        }
    }

    /// Its current lease and who holds it.
    pub fn lease(&self) -> Option<(Lease, RunnerId)> {
        match self.state {
            State::Leased(runner, _) => Some((Lease { run: self.id, epoch: self.epoch }, runner)),
            _ => None,
        }
    }

    /// Its last reply.
    pub fn reply(&self) -> &str {
        self.replies.last().map_or("", String::as_str)
    }

    /// What its announcement carries: its last reply or, for a bridge, the outcome with every step.
    pub fn result(&self) -> String {
        match &self.bridge {
            Some(bridge) => bridge.to_json(self).to_string(),
            None => self.reply().to_owned(),
        }
    }

    /// The calls that have no result yet.
    pub fn calls(&self) -> &[OpenCall] {
        self.job.as_ref().map_or(&[], |job| &job.calls)
    }

    /// The commands that wait for a person.
    pub fn approvals(&self) -> impl Iterator<Item = &Approval> {
        self.calls().iter().filter_map(|open| match &open.state {
            CallState::Asking(approval) => Some(approval),
            _ => None,
        })
    }

    /// Its turn, while it has one.
    pub fn turn(&self) -> Option<&Turn> {
        match &self.job {
            Some(Job { purpose: Purpose::Turn(turn), .. }) => Some(turn),
            _ => None,
        }
    }

    pub(crate) fn turn_mut(&mut self) -> Option<&mut Turn> {
        match &mut self.job {
            Some(Job { purpose: Purpose::Turn(turn), .. }) => Some(turn),
            _ => None,
        }
    }

    /// Whether it lasts until a run that it started has been dealt with.
    pub(crate) fn awaits_children(&self) -> bool {
        self.children.iter().any(Child::is_awaited)
    }

    /// Whether its ending is decided, so that at most its `finally` steps are left.
    pub fn is_closed(&self) -> bool {
        self.ending().is_some() || matches!(self.job, Some(Job { purpose: Purpose::Finally(_), .. }))
    }

    /// When its next timer fires.
    pub fn due(&self) -> Option<Timestamp> {
        let deadline = if let Clock::Running(deadline) = self.clock { Some(deadline) } else { None };
        let retry = if let State::Backoff(until) = self.state { Some(until) } else { None };
        self.calls().iter().filter_map(OpenCall::due).chain(deadline).chain(retry).min()
    }

    /// What it is busy with, unless it has ended.
    pub fn phase(&self) -> Option<Phase> {
        Some(match self.state {
            State::Ended(..) => return None,
            State::Throttled(_) | State::Queued | State::Ready(_) => Phase::Queued,
            State::Leased(..) if self.calls().is_empty() => Phase::Model,
            State::Leased(..) => Phase::Tools,
            State::Backoff(_) => Phase::Backoff,
            State::Blocked if self.approvals().next().is_some() => Phase::Approval,
            State::Blocked | State::Joining => Phase::Agents,
        })
    }

    /// What it is busy with, in words.
    pub fn activity(&self) -> Option<String> {
        let turn = self.turn();
        Some(match (self.phase()?, self.state) {
            (Phase::Queued, State::Throttled(_)) => "waiting for a place under maxConcurrent".to_owned(),
            (Phase::Queued, State::Queued) => "waiting for its session's turn".to_owned(),
            (Phase::Queued, _) => "waiting for a runner".to_owned(),
            (Phase::Model, _) => match turn.and_then(|turn| turn.model.as_ref()) {
                Some(model) => format!("waiting for model {model}"),
                None => "waiting for a model".to_owned(),
            },
            (Phase::Tools, _) if turn.is_none() => "running its finally steps".to_owned(),
            (Phase::Tools, _) => {
                let started = self.calls().iter().filter(|open| open.state == CallState::Started);
                format!("running {}", started.map(|open| open.call.name.as_str()).collect::<Vec<_>>().join(", "))
            }
            (Phase::Approval, _) => "waiting for approval".to_owned(),
            (Phase::Backoff, _) => {
                format!("waiting to retry ({})", turn.and_then(|turn| turn.setback.as_deref()).unwrap_or("a failure"))
            }
            (Phase::Agents, _) if self.follows.is_some() => "waiting for the work that it started".to_owned(),
            (Phase::Agents, _) => match self.children.iter().filter(|c| c.is_awaited() && c.news.is_none()).count() {
                1 => "waiting for 1 agent".to_owned(),
                count => format!("waiting for {count} agents"),
            },
        })
    }

    /// Its activity and how long that has lasted, such as "waiting for model X for 80 s".
    pub(crate) fn progress(&self, now: Timestamp) -> Option<String> {
        let current = self.phases.last().filter(|(phase, _)| Some(*phase) == self.phase());
        let lasted = current.map_or(Duration::ZERO, |(_, since)| now.since(*since));
        Some(format!("{} for {} s", self.activity()?, lasted.as_secs()))
    }

    /// Its state, as tool results spell it.
    pub(crate) fn status(&self) -> &'static str {
        match self.state {
            State::Throttled(_) | State::Queued | State::Ready(_) => "queued",
            State::Leased(..) => "running",
            State::Blocked | State::Backoff(_) | State::Joining => "waiting",
            State::Ended(ending, _) => ending.as_str(),
        }
    }

    /// The time from its acceptance to its end, or to `now`.
    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        (if let State::Ended(_, at) = self.state { at } else { now }).since(self.created)
    }

    /// The record of its end.
    pub(crate) fn announcement(&self, ending: Ending, at: Timestamp) -> Announcement {
        Announcement {
            run: self.id,
            session: self.session.clone(),
            label: self.label.clone(),
            ending,
            result: self.result(),
            error: self.error.clone(),
            model: self.model.clone(),
            duration: at.since(self.created),
            usage: self.total_usage,
            finally: self.finally_reports.clone(),
            posted: false,
        }
    }
}
