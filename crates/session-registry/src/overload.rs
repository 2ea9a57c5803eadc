//! When new requests are refused, because they would wait too long for a runner.

use std::time::Duration;

use baton_domain::Principal;
use baton_store::{Queued, Result, Tables};
use baton_transitions::{Reason, Refusal, Snapshot, Wait};
use parking_lot::Mutex;

use crate::upkeep::TAKING_TURNS;

/// Every new request is refused while this many turns wait.
const QUEUE_LIMIT: i64 = 20_000;

/// How many of a principal's waiting requests are looked at. One that has begun waits anew after each of its steps, so a
/// single one can make an old queue seem young.
const SAMPLES: usize = 4;

/// How the queue stood at the last sweep.
#[derive(Default)]
pub(crate) struct Queue {
    pub depth: i64,
    /// Those whose requests have waited too long. Principals take turns, so one's queue does not delay another.
    overdue: Vec<Principal>,
    /// Some principal has more waiting requests than take turns.
    is_crowded: bool,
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
        let mut queue = Queue { depth: tables.queue_depth()?, ..Queue::default() };
        let Some(limit) = self.longest_wait.filter(|_| has_runners && queue.depth > TAKING_TURNS as i64) else {
            return Ok(queue);
        };
        for principal in tables.waiting_principals()? {
            // The oldest requests take turns, so only those behind them wait for others to end.
            let waiting = tables.waiting_requests(&principal, SAMPLES * TAKING_TURNS + 1)?;
            queue.is_crowded |= waiting.len() > TAKING_TURNS;
            let is_overdue = |behind: &Queued| {
                let wait = tables.run(behind.first_run).ok().flatten().and_then(|run| run.wait());
                // While it waited, twice as much work may have come, and more comes until the next sweep.
                matches!(wait, Some(Wait::Runner(since)) if tables.now().since(since) > limit / 8)
            };
            if waiting.iter().skip(TAKING_TURNS).step_by(TAKING_TURNS).any(is_overdue) {
                queue.overdue.push(principal);
            }
        }
        Ok(queue)
    }

    pub(crate) fn note(&self, queue: Queue) {
        *self.queue.lock() = queue;
    }

    /// Whether a refusal is near or in force, so that the queue is worth surveying more often.
    pub(crate) fn is_crowded(&self) -> bool {
        self.queue.lock().is_crowded
    }

    /// Why new work is refused now, if it is. Without a `caller` who can try again, only a full queue counts.
    pub(crate) fn refusal(&self, caller: Option<&Principal>) -> Option<Refusal> {
        let Queue { depth, overdue, .. } = &*self.queue.lock();
        (*depth >= QUEUE_LIMIT || caller.is_some_and(|caller| overdue.contains(caller))).then(|| {
            Reason::QueueFull.refusal(format!(
                "{depth} turns already wait for a runner; try again later, give many tasks to one map, or add runners"
            ))
        })
    }
}
