//! What a run is busy with, for people and models.

use std::time::Duration;

use baton_domain::{Ending, Timestamp, site::own_calls, text::excerpt};
use serde::{Deserialize, Serialize};

use super::{ApiCall, CallState, Join, Run, Wait};

/// What a run is busy with.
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
    Question,
}

impl Run {
    /// What it is busy with, unless it has ended.
    pub fn phase(&self) -> Option<Phase> {
        Some(match self.wait()? {
            Wait::Place(_) | Wait::Turn | Wait::Runner(_) => Phase::Queued,
            Wait::Leased(..) if self.calls().is_empty() => Phase::Model,
            Wait::Leased(..) if self.approvals().next().is_some() => Phase::Approval,
            Wait::Leased(..) => Phase::Tools,
            Wait::Backoff(_) => Phase::Backoff,
            Wait::Calls if self.approvals().next().is_some() => Phase::Approval,
            Wait::Calls if self.question().is_some() => Phase::Question,
            Wait::Calls | Wait::Children => Phase::Agents,
        })
    }

    /// What it is busy with, in words.
    pub fn activity(&self) -> Option<String> {
        let turn = self.turn();
        Some(match (self.phase()?, self.wait()?) {
            (Phase::Queued, Wait::Place(_)) => {
                "waiting for a place under maxConcurrent or maxChildrenPerAgent".to_owned()
            }
            (Phase::Queued, Wait::Turn) => "waiting for its session's turn".to_owned(),
            (Phase::Queued, _) => "waiting for a runner".to_owned(),
            (Phase::Model, _) => match turn.and_then(|turn| turn.model.as_ref()) {
                Some(model) => format!("waiting for model {model}"),
                None => "waiting for a model".to_owned(),
            },
            (Phase::Tools, _) if self.calls().first()?.call.name == own_calls::CHORE => {
                "working on its folder".to_owned()
            }
            (Phase::Tools, _) if self.calls().first()?.call.name == own_calls::OUTSIDE => {
                "running an outside agent".to_owned()
            }
            (Phase::Tools, _) if turn.is_none() && self.process().is_some() => {
                format!("running {:?}", excerpt(&self.request, 60))
            }
            (Phase::Tools, _) if self.is_closed() => "running its finally steps".to_owned(),
            (Phase::Tools, _) if turn.is_none() => "running its checks".to_owned(),
            (Phase::Tools, _) => {
                let started = self.calls().iter().filter(|open| open.state == CallState::Started);
                format!("running {}", started.map(|open| open.call.name.as_str()).collect::<Vec<_>>().join(", "))
            }
            (Phase::Approval, _) => "waiting for approval".to_owned(),
            (Phase::Question, _) => format!("waiting for an answer to {:?}", excerpt(&self.question()?.text, 200)),
            (Phase::Backoff, _) => {
                format!("waiting to retry ({})", turn.and_then(|turn| turn.setback.as_deref()).unwrap_or("a failure"))
            }
            (Phase::Agents, _) if self.map().is_some() => self.map()?.summary(),
            (Phase::Agents, _) if self.api_call().and_then(ApiCall::followed).is_some() => {
                "waiting for the work that it started".to_owned()
            }
            (Phase::Agents, _) => match self.joins.iter().filter(|it| it.on_end.is_awaited()).map(Join::open).sum() {
                0u32 => "waiting for any of its agents".to_owned(),
                1 => "waiting for 1 agent".to_owned(),
                count => format!("waiting for {count} agents"),
            },
        })
    }

    /// Its activity and how long that has lasted, such as "waiting for model X for 80 s".
    pub(crate) fn progress(&self, now: Timestamp) -> Option<String> {
        let current = self.timeline.phases.last().filter(|(phase, _)| Some(*phase) == self.phase());
        let lasted = current.map_or(Duration::ZERO, |(_, since)| now.since(*since));
        Some(format!("{} for {} s", self.activity()?, lasted.as_secs()))
    }

    /// Its state, as tool results spell it.
    pub(crate) fn status(&self) -> &'static str {
        match self.wait() {
            Some(Wait::Place(_) | Wait::Turn | Wait::Runner(_)) => "queued",
            Some(Wait::Leased(..)) => "running",
            Some(Wait::Calls | Wait::Backoff(_) | Wait::Children) => "waiting",
            None => self.ending().map_or("", Ending::as_str),
        }
    }

    /// The time from its acceptance to its end, or to `now`.
    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        self.ended_at().unwrap_or(now).since(self.timeline.created)
    }
}
