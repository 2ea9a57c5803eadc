//! The time and the ids of one history.

use std::time::Duration;

use baton_domain::Timestamp;
use fastrand::Rng;
use parking_lot::Mutex;
use uuid::Uuid;

pub struct Clock(Mutex<State>);

struct State {
    now: Timestamp,
    /// How much of the time so far a registry was at work.
    uptime: Duration,
    ids: u64,
    rng: Rng,
}

impl Clock {
    pub fn new(seed: u64) -> Self {
        let state = State { now: Timestamp(1 << 40), uptime: Duration::ZERO, ids: 0, rng: Rng::with_seed(seed) };
        Self(Mutex::new(state))
    }

    pub fn uptime(&self) -> Duration {
        self.0.lock().uptime
    }

    /// Time passes while Baton works.
    pub fn pass(&self, span: Duration) {
        let mut state = self.0.lock();
        state.now = state.now + span;
        state.uptime += span;
    }

    /// The clock jumps, ahead as after an outage, or back.
    pub fn jump(&self, seconds: i64) {
        self.0.lock().now.0 += seconds * 1000;
    }
}

impl baton_store::Clock for Clock {
    fn now(&self) -> Timestamp {
        self.0.lock().now
    }

    fn new_id(&self) -> Uuid {
        let mut state = self.0.lock();
        state.ids += 1;
        Uuid::from_u64_pair(state.ids, state.rng.u64(..))
    }
}
