//! When new requests are refused, because they would wait too long for a runner.

use std::time::Duration;

use baton_domain::Principal;
use baton_store::{Result, Tables};
use baton_transitions::{Reason, Refusal, Snapshot, Wait};
use parking_lot::Mutex;

use crate::upkeep::TAKING_TURNS;

/// Every new request is refused while this many turns wait.
const QUEUE_LIMIT: i64 = 20_000;

/// How the queue stood at the last sweep.
#[derive(Default)]
pub(crate) struct Queue {
    pub depth: i64,
    /// Those whose requests have waited too long. Principals take turns, so one's queue does not delay another.
    overdue: Vec<Principal>,
}

pub(crate) struct Overload {
    longest_wait: Option<Duration>,
    queue: Mutex<Queue>,
}

impl Overload {
    pub(crate) fn new(longest_wait: Option<Duration>) -> Self {
        Self { longest_wait, queue: Mutex::default() }
    }

    /// Reads how the queue stands. Without any runner it only waits for one, which is an outage and no overload.
    pub(crate) fn survey(&self, tables: &mut Tables, has_runners: bool) -> Result<Queue> {
        let mut queue = Queue { depth: tables.queue_depth()?, overdue: Vec::new() };
        let Some(limit) = self.longest_wait.filter(|_| has_runners && queue.depth > TAKING_TURNS as i64) else {
            return Ok(queue);
        };
        for principal in tables.waiting_principals()? {
            // The oldest requests take turns, so only those behind them wait for others to end.
            let Some(first_behind) = tables.waiting_requests(&principal, TAKING_TURNS + 1)?.get(TAKING_TURNS).copied()
            else {
                continue;
            };
            let wait = tables.run(first_behind.first_run).ok().flatten().and_then(|run| run.wait());
            // While it waited, twice as much work may have come, and more comes until the next sweep.
            if matches!(wait, Some(Wait::Runner(since)) if tables.now().since(since) > limit / 8) {
                queue.overdue.push(principal);
            }
        }
        Ok(queue)
    }

    pub(crate) fn note(&self, queue: Queue) {
        *self.queue.lock() = queue;
    }

    /// Why new work is refused now, if it is. Without a `caller` who can try again, only a full queue counts.
    pub(crate) fn refusal(&self, caller: Option<&Principal>) -> Option<Refusal> {
        let Queue { depth, overdue } = &*self.queue.lock();
        (*depth >= QUEUE_LIMIT || caller.is_some_and(|caller| overdue.contains(caller))).then(|| {
            Reason::QueueFull.refusal(format!(
                "{depth} turns already wait for a runner; try again later, give many tasks to one map, or add runners"
            ))
        })
    }
}
