//! A map: one child for each of many items, a few at a time. `sessions_map` starts one.
//!
//! The map's document only counts. Each item is a row of its own, so an item's end costs the same in a map of any size.

use std::ops::Range;

use baton_domain::{Attachment, Content, Ending, RunId, Seq, policy::Budget};
use serde::{Deserialize, Serialize};

use super::{Agent, Session};

/// A map.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Map {
    /// The task, with `{item}` where the item goes.
    pub task: Content,
    /// The session of which each child gets a copy.
    pub session: Session,
    /// What each child's run begins as.
    pub agent: Agent,
    /// The files that each child is given.
    pub files: Vec<Attachment>,
    /// The part of the caller's transcript that each child begins with.
    pub fork: Option<Range<Seq>>,
    /// An allowance for each child, in place of one for the whole request.
    pub item_budget: Option<Budget>,
    /// How many children work at once.
    pub concurrency: u32,
    /// How many successes are enough. Absent: every item is tried.
    pub until: Option<u32>,
    /// How many items there are.
    pub total: u32,
    /// The first item whose turn has not come.
    pub next: u32,
    /// How many have ended well.
    pub ok: u32,
    /// How many have failed or timed out.
    pub failed: u32,
    /// How many were stopped at work.
    pub cancelled: u32,
}

/// One item of a map.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// The item.
    pub text: String,
    /// The latest run for it, which has the result.
    pub run: Option<RunId>,
    /// How that ended, unless it is at work or is to go on.
    pub ending: Option<Ending>,
}

impl Map {
    /// Whether no further item is needed.
    pub fn has_enough(&self) -> bool {
        self.ok >= self.until.unwrap_or(self.total)
    }

    /// The count of the items that ended in this way.
    pub(crate) fn count(&mut self, ending: Ending) -> &mut u32 {
        match ending {
            Ending::Ok => &mut self.ok,
            Ending::Error | Ending::Timeout => &mut self.failed,
            Ending::Cancelled => &mut self.cancelled,
        }
    }

    /// How far it has come, in words.
    pub fn summary(&self) -> String {
        let failures = if self.failed > 0 { format!(", {} failed", self.failed) } else { String::new() };
        format!("{} of {} items done{failures}", self.ok, self.total)
    }
}

impl Item {
    /// Whether it has failed or timed out.
    pub fn has_failed(&self) -> bool {
        matches!(self.ending, Some(Ending::Error | Ending::Timeout))
    }
}
