//! The one way in which a run waits for other runs.
//!
//! A join only counts its members. Each member's row names its parent and its join, so a parent's document has the
//! same size for one child as for a hundred thousand.

use baton_domain::CallId;
use serde::{Deserialize, Serialize};

use super::{Deadline, Mailbox, is_default};

/// Names a join among those of its run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JoinId(pub u32);

/// A group of runs that one run started, and what happens as they end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    /// Its id, which no other join of the run has while a member lives.
    pub id: JoinId,
    /// What happens when members end.
    pub on_end: OnEnd,
    /// How many runs belong to it.
    pub members: u32,
    /// How many of them have ended.
    pub ended: u32,
    /// How many must end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Until,
    /// When the parent stops waiting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Deadline>,
    /// What becomes of the members that are still at work when the parent stops waiting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rest: Rest,
    /// The announcements that are held back until they can wake the parent together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub announcements: Option<Mailbox>,
}

/// How many members of a join must end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// Every one.
    #[default]
    All,
    /// This many, or all if there are fewer.
    Ended(u32),
}

/// What becomes of the members that a parent no longer waits for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    /// They go on, and are announced when they end.
    #[default]
    Continue,
    /// They are cancelled.
    Cancel,
}

/// How the end of a join's members reaches their parent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnEnd {
    /// The one member's result answers this open call.
    Answer(CallId),
    /// Their announcements start a turn. All that one turn started wakes the parent together, so this is its number.
    Wake(u32),
    /// Each is a step of the parent's flow, which then moves on.
    Step,
    /// Each result is posted to the request's origin as it is, and noted in the transcript.
    Post,
    /// Each announcement joins the transcript, and starts no turn.
    Note,
    /// Each is only added to the stream of announcements, because the conversation has been reset since.
    Stream,
    /// Nothing happens, because the parent has been told that they are cancelled.
    Nothing,
}

impl Join {
    /// A join without members, which waits for all that it gets, for as long as that takes.
    pub fn new(on_end: OnEnd) -> Self {
        Self {
            id: JoinId::default(),
            on_end,
            members: 0,
            ended: 0,
            until: Until::All,
            deadline: None,
            rest: Rest::Continue,
            announcements: None,
        }
    }

    /// How many members are still at work.
    pub fn open(&self) -> u32 {
        self.members.saturating_sub(self.ended)
    }

    /// Whether enough members have ended.
    pub(crate) fn is_met(&self) -> bool {
        self.open() == 0 || matches!(self.until, Until::Ended(enough) if self.ended >= enough)
    }
}

impl OnEnd {
    /// Whether the parent's run lasts until the members have been dealt with.
    pub fn is_awaited(&self) -> bool {
        match self {
            Self::Answer(_) | Self::Wake(_) | Self::Step | Self::Post => true,
            Self::Note | Self::Stream | Self::Nothing => false,
        }
    }
}
