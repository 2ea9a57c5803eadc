//! One request to a session, from acceptance to its result.
//!
//! A run's document stays small, because each model call below it rewrites it. Its children are rows that name it,
//! and its long texts are blobs.

use std::time::Duration;

use baton_domain::{
    Attachment, Content, Digest, Ending, Epoch, Folders, Origin, Receipt, RequestId, RunId, RunnerId, SessionKey, Step,
    Timestamp, Usage,
    policy::{Budget, Policy, Requester},
    text::excerpt,
};
use serde::{Deserialize, Serialize};

use super::{
    Agent, AgentTask, ApiCall, ApiCallState, Approval, CallState, Clock, Failure, Flow, Join, JoinId, Lease, Map,
    OnEnd, OpenCall, Outcome, Phase, Process, Question, Replies, State, Turn, Unasked, Wait, is_default,
};

/// A run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// Counts its changes.
    pub revision: u32,
    /// The session that does the work.
    pub session: SessionKey,
    /// That session's label, or a flow's pattern.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
    /// The start of its message or task.
    pub request: String,
    /// The request from outside that caused it.
    pub source: Source,
    /// The run that started it. Absent for a request from outside.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Parent>,
    /// The outside caller's name for the request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotency: Option<Idempotency>,

    /// What it does.
    pub work: Work,
    /// How far it has come. Only `Transaction::set_state` changes it.
    state: State,
    /// What tells a runner's current commit from a stale or repeated one.
    pub attempts: Attempts,
    /// Its deadline.
    pub clock: Clock,
    /// How many approvals, questions and providers it waits for, itself or below. While there are any, its clock stands still.
    #[serde(default, rename = "open_approvals", skip_serializing_if = "is_default")]
    pub holds: u32,
    /// What becomes of the runs that it started, as they end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joins: Vec<Join>,
    /// How many of the runs that it started are [busy](Self::is_busy).
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy_children: u32,

    /// What it has said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replies: Replies,
    /// What it did when.
    pub timeline: Timeline,
    /// What its own model calls consumed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// What it and all below it consumed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total_usage: Usage,
    /// What it and all below it may consume. The root has one, and so has a child whose spawn gave it a budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
    /// What it and the children that have ended did, without what earlier attempts did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub receipt: Receipt,
    /// What it had said on its way when a turn was cut short. A later turn clears it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Content,
    /// The patch that its session's worktree held when it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub diff: Content,
    /// The ended run whose work it goes on with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resumes: Option<Predecessor>,
    /// The run that goes on with its work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resumed_by: Option<RunId>,
    /// Its origin has been told that a provider makes it wait. Only the root uses this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub told_of_wait: bool,
    /// Where it is posted once it has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback: Option<String>,
    /// The files that its replies have sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<Attachment>,
}

/// The kinds of work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Turns of a model, on a message.
    Agent(AgentTask, Agent),
    /// Relaying among sessions, which takes no turn of its own.
    Flow(Flow),
    /// One child for each of many items. It takes no turn of its own either.
    Map(Box<Map>),
    /// A session tool that was called through the API.
    ApiCall(ApiCall),
    /// A slash command, which is answered at once.
    Command,
}

/// What a run is, as the API names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    /// A slash command, or the runtime's own tidying.
    Command,
    /// A background command.
    Process,
    /// `sessions_map`.
    Map,
}

/// A request from outside. It is fixed at acceptance, and every run that the request causes has a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its own run, which holds the allowance.
    pub root: RunId,
    /// The session that it was addressed to.
    pub session: SessionKey,
    /// Where it came from, and so where its replies go.
    pub origin: Origin,
    /// Who wrote it.
    #[serde(default = "Requester::operator", skip_serializing_if = "Requester::is_operator")]
    pub requester: Requester,
    /// Where it has its agents work.
    #[serde(default, skip_serializing_if = "Folders::is_empty")]
    pub folders: Folders,
    /// The W3C trace context that its spans belong under.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: Option<String>,
    /// The run works for an item of a map, so it gives way to other work, and outlasts any rate limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_map: bool,
    /// A job or a webhook has made it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unasked: Option<Box<Unasked>>,
}

/// The run that started another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    /// The run.
    pub run: RunId,
    /// Its session, which gets any announcement.
    pub session: SessionKey,
    /// Which of its joins the child belongs to.
    pub join: JoinId,
    /// How many runs lie above the child.
    pub nesting: usize,
    /// How the child's result was meant to arrive. The join is gone by the time that the child is resumed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivery: Delivery,
    /// The number of its item, if that run is a map.
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<u32>,
}

/// How a child's result reaches its parent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// The parent's model reads it and answers.
    #[default]
    Wake,
    /// It is posted as it is.
    Post,
    /// It is only noted.
    Note,
}

/// The attempt before a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Predecessor {
    /// Its run.
    pub run: RunId,
    /// Nothing of it is kept, because the task is done again.
    pub from_start: bool,
}

/// What makes a repeat of a request harmless.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Idempotency {
    /// The request id, within its principal's scope.
    pub id: RequestId,
    /// A digest of all that was asked under that id. Format 1 kept none.
    pub digest: Option<Digest>,
    /// The OpenAI-compatible endpoint has handed the outcome to a caller who was still there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answered: bool,
}

/// The counters of a run's time with runners.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    /// Counts its leases.
    pub epoch: Epoch,
    /// Counts its model steps.
    pub step: Step,
    /// The leases lost since its last commit.
    pub losses: u32,
}

/// A run's history, for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// When it was accepted.
    pub created: Timestamp,
    /// When it was first leased.
    pub started: Option<Timestamp>,
    /// Its latest phases, each with its start.
    pub phases: Vec<(Phase, Timestamp)>,
}

/// What a request may consume, and the model calls that it has begun.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    /// The limits, as configured at acceptance.
    pub budget: Budget,
    /// The model calls reserved so far.
    pub reserved: u32,
}

impl Run {
    /// A live run that has done nothing yet, with no deadline.
    pub fn new(id: RunId, session: SessionKey, source: Source, work: Work, request: &str, now: Timestamp) -> Self {
        Self {
            id,
            revision: 0,
            session,
            label: None,
            request: excerpt(request, 200),
            source,
            parent: None,
            idempotency: None,
            work,
            state: State::Live(Wait::Children),
            attempts: Attempts::default(),
            clock: Clock::Unlimited,
            holds: 0,
            receipt: Receipt::default(),
            findings: Content::default(),
            diff: Content::default(),
            resumes: None,
            resumed_by: None,
            told_of_wait: false,
            callback: None,
            files: Vec::new(),
            joins: Vec::new(),
            busy_children: 0,
            replies: Replies::default(),
            timeline: Timeline { created: now, started: None, phases: Vec::new() },
            usage: Usage::default(),
            total_usage: Usage::default(),
            allowance: None,
        }
    }

    /// The same run in another state. The store builds the stand-in for a damaged row with this.
    #[must_use]
    pub fn in_state(self, state: State) -> Self {
        Self { state, ..self }
    }

    /// How far it has come.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Returns the lease that the change ends.
    pub(crate) fn replace_state(&mut self, state: State) -> Option<Lease> {
        let lease = self.lease().map(|(lease, _)| lease);
        self.state = state;
        lease
    }

    /// What it is, as the API names it.
    pub fn kind(&self) -> RunKind {
        match self.work {
            Work::Agent(AgentTask::Request, _) => RunKind::Request,
            Work::Agent(AgentTask::Spawn, _) => RunKind::Spawn,
            Work::Agent(AgentTask::Send, _) => RunKind::Send,
            Work::Flow(_) => RunKind::Bridge,
            Work::Map(_) => RunKind::Map,
            Work::ApiCall(_) => RunKind::ToolCall,
            Work::Command | Work::Agent(AgentTask::Tidy, _) => RunKind::Command,
            Work::Agent(AgentTask::Process, _) => RunKind::Process,
        }
    }

    /// What it waits for, unless it has ended.
    pub fn wait(&self) -> Option<Wait> {
        match self.state {
            State::Live(wait) | State::Closing(_, wait) => Some(wait),
            State::Ended(..) => None,
        }
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<Ending> {
        match &self.state {
            State::Ended(outcome, _) => Some(outcome.ending()),
            State::Live(_) | State::Closing(..) => None,
        }
    }

    /// When it ended, if it has.
    pub fn ended_at(&self) -> Option<Timestamp> {
        match self.state {
            State::Ended(_, at) => Some(at),
            State::Live(_) | State::Closing(..) => None,
        }
    }

    /// Whether its outcome is decided, so that at most its `finally` steps are left.
    pub fn is_closed(&self) -> bool {
        !matches!(self.state, State::Live(_))
    }

    /// Whether it, or any run below it, has not ended.
    pub fn is_busy(&self) -> bool {
        self.ending().is_none() || self.busy_children > 0
    }

    /// Why it did not end well or, while it is live, why its last turn did not.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.state {
            State::Live(_) => self.agent()?.failure.as_ref(),
            State::Closing(outcome, _) | State::Ended(outcome, _) => match outcome {
                Outcome::Done => None,
                Outcome::Failed(failure) => Some(failure),
            },
        }
    }

    /// The text of its [failure](Self::failure).
    pub fn error(&self) -> Option<&str> {
        self.failure().map(|failure| failure.text.as_str())
    }

    /// Its current lease and who holds it.
    pub fn lease(&self) -> Option<(Lease, RunnerId)> {
        let Wait::Leased(runner, _) = self.wait()? else { return None };
        Some((Lease { run: self.id, epoch: self.attempts.epoch }, runner))
    }

    /// Its turns, if it is of a kind that can take any.
    pub fn agent(&self) -> Option<&Agent> {
        match &self.work {
            Work::Agent(_, agent) | Work::ApiCall(ApiCall { agent, .. }) => Some(agent),
            Work::Flow(_) | Work::Map(_) | Work::Command => None,
        }
    }

    pub(crate) fn agent_mut(&mut self) -> Option<&mut Agent> {
        match &mut self.work {
            Work::Agent(_, agent) | Work::ApiCall(ApiCall { agent, .. }) => Some(agent),
            Work::Flow(_) | Work::Map(_) | Work::Command => None,
        }
    }

    /// Its turn, while it has one.
    pub fn turn(&self) -> Option<&Turn> {
        self.agent()?.turn.as_deref()
    }

    pub(crate) fn turn_mut(&mut self) -> Option<&mut Turn> {
        self.agent_mut()?.turn.as_deref_mut()
    }

    /// Its command, if it is a background one.
    pub fn process(&self) -> Option<&Process> {
        self.agent()?.process.as_deref()
    }

    /// Its pattern and steps, if it is a flow.
    pub fn flow(&self) -> Option<&Flow> {
        if let Work::Flow(flow) = &self.work { Some(flow) } else { None }
    }

    /// Its counts and the pattern of its children, if it is a map.
    pub fn map(&self) -> Option<&Map> {
        if let Work::Map(map) = &self.work { Some(map) } else { None }
    }

    pub(crate) fn map_mut(&mut self) -> Option<&mut Map> {
        if let Work::Map(map) = &mut self.work { Some(map) } else { None }
    }

    /// Whether it only directs other runs, as a flow and a map do.
    pub fn is_composite(&self) -> bool {
        matches!(self.work, Work::Flow(_) | Work::Map(_))
    }

    /// Whether its last reply must fit a schema.
    pub fn is_typed(&self) -> bool {
        self.agent().is_some_and(|agent| agent.typed.is_some())
    }

    /// Its call, if it was made through the API.
    pub fn api_call(&self) -> Option<&ApiCall> {
        if let Work::ApiCall(call) = &self.work { Some(call) } else { None }
    }

    /// The calls that have no result yet: those of its turn, its checks, its `finally` steps, or its one call through the API.
    pub fn calls(&self) -> &[OpenCall] {
        if let Some(ApiCall { state: ApiCallState::Open(call), .. }) = self.api_call() {
            return std::slice::from_ref(call);
        }
        self.agent().map_or(&[], Agent::calls)
    }

    pub(crate) fn calls_mut(&mut self) -> &mut [OpenCall] {
        match &mut self.work {
            Work::ApiCall(ApiCall { state: ApiCallState::Open(call), .. }) => std::slice::from_mut(call),
            Work::Agent(_, agent) | Work::ApiCall(ApiCall { agent, .. }) => agent.calls_mut(),
            Work::Flow(_) | Work::Map(_) | Work::Command => &mut [],
        }
    }

    /// The commands that wait for a person.
    pub fn approvals(&self) -> impl Iterator<Item = &Approval> {
        self.calls().iter().filter_map(|open| match &open.state {
            CallState::Asking(approval) => Some(approval),
            _ => None,
        })
    }

    /// The question that it waits to have answered.
    pub fn question(&self) -> Option<&Question> {
        self.calls().iter().find_map(|open| match &open.state {
            CallState::Questioning(question) => Some(question),
            _ => None,
        })
    }

    /// Whether its outcome is decided, and is a failure.
    pub fn has_stopped_short(&self) -> bool {
        self.is_closed() && self.failure().is_some()
    }

    /// The time that one attempt at its work has.
    pub(crate) fn time_limit(&self, policy: &Policy) -> Option<Duration> {
        match (self.agent()?.time_limit, &self.parent) {
            (Some(limit), _) => Some(limit).filter(|limit| !limit.is_zero()),
            (None, Some(parent)) if self.kind() == RunKind::Spawn => {
                policy.agent(parent.session.agent())?.subagents.run_timeout
            }
            (None, _) => policy.agent(self.session.agent())?.timeout,
        }
    }

    /// One of its joins.
    pub fn join(&self, id: JoinId) -> Option<&Join> {
        self.joins.iter().find(|join| join.id == id)
    }

    pub(crate) fn join_mut(&mut self, id: JoinId) -> Option<&mut Join> {
        self.joins.iter_mut().find(|join| join.id == id)
    }

    /// Whether it lasts until a run that it started has been dealt with.
    pub(crate) fn awaits_children(&self) -> bool {
        self.joins.iter().any(|join| join.on_end.is_awaited())
    }

    /// Whether the end of a run that it started is to give it another turn.
    pub(crate) fn will_be_woken(&self) -> bool {
        self.joins.iter().any(|join| matches!(join.on_end, OnEnd::Wake(_)))
    }

    /// When its first turn may begin, if it waits for the rest of a burst of messages.
    pub fn gathers_until(&self) -> Option<Timestamp> {
        self.agent()?.gathers_until.filter(|_| self.wait() == Some(Wait::Turn))
    }

    /// When its next timer fires.
    pub fn due(&self) -> Option<Timestamp> {
        let own = if let Clock::Running(deadline) = self.clock { Some(deadline) } else { None };
        let waits = self.joins.iter().filter_map(|join| join.deadline);
        let deadlines = waits.chain(self.approvals().map(|approval| approval.expires)).chain(own);
        let deadlines = deadlines.chain(self.question().map(|question| question.expires));
        let watch =
            |open: &OpenCall| if let CallState::Watching(watch) = &open.state { Some(watch.expires) } else { None };
        let deadlines = deadlines.chain(self.calls().iter().filter_map(watch));
        let retry = if let Some(Wait::Backoff(until)) = self.wait() { Some(until) } else { None };
        deadlines.map(|deadline| deadline.at).chain(retry).chain(self.gathers_until()).min()
    }
}
