//! A flow: a pattern of relaying among sessions, and how far it has come. `sessions_bridge` starts one.

use baton_domain::{Content, Ending, RunId, SessionKey};
use serde::{Deserialize, Serialize};

/// A flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// What it does.
    pub pattern: Pattern,
    /// The sessions, in the order given.
    pub members: Vec<Member>,
    /// What the first session, or all of them, get.
    pub message: Content,
    /// The runs that it has started, in order.
    pub steps: Vec<FlowStep>,
    /// Why a debate ended.
    pub ended: Option<DebateEnd>,
}

/// The patterns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// Each reply goes to the next member.
    Pipeline,
    /// Two members alternate for at most this many rounds.
    Debate(u32),
    /// All members get the message at once.
    Broadcast,
    /// A broadcast whose replies go to this session.
    Aggregate(Member),
}

/// A session in a flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// What the caller called it.
    pub name: String,
    /// Its key.
    pub session: SessionKey,
}

/// One member's part.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlowStep {
    /// The member.
    pub member: Member,
    /// Its run, unless it could not be started.
    pub run: Option<RunId>,
    /// How it ended, if it has.
    pub ending: Option<Ending>,
    /// Its reply. This is a copy, because the member's session can be deleted before the flow is read.
    pub reply: Content,
    /// Why it did not end well.
    pub error: Option<String>,
    /// It said `REPLY_SKIP`.
    pub skipped: bool,
}

/// Why a debate ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DebateEnd {
    /// One side said `REPLY_SKIP`.
    ReplySkip,
    /// The round limit.
    MaxRounds,
}

impl DebateEnd {
    /// The reason as results spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReplySkip => "reply_skip",
            Self::MaxRounds => "max_rounds",
        }
    }
}

impl Pattern {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Pipeline => "pipeline",
            Self::Debate(_) => "debate",
            Self::Broadcast => "broadcast",
            Self::Aggregate(_) => "aggregate",
        }
    }
}

impl FlowStep {
    pub(crate) fn has_failed(&self) -> bool {
        self.ending.is_some_and(|ending| ending != Ending::Ok)
    }
}
