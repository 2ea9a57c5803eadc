//! One history: the registry, those around it, and the order in which they act and fail.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use baton_config::LiveConfig;
use baton_session_registry::Replica;
use baton_store::Store;
use fastrand::Rng;
use futures::FutureExt;
use parking_lot::Mutex;

use crate::{
    adapters::Adapters,
    clock::Clock,
    ledger::Ledger,
    model::{self, pick},
    people::People,
    promises,
    runners::Runners,
};

/// The random steps of a history, before it is left to run out.
const STEPS: usize = 600;

/// The faults that histories are put through.
#[cfg(test)]
pub const FAULTS: [&str; 11] = [
    "resumes",
    "registry crashes",
    "runner crashes",
    "frozen runners",
    "lost calls",
    "lost answers",
    "lost assignments",
    "late or repeated calls",
    "stale commits",
    "outages",
    "clocks set back",
];

/// How often each thing has happened.
#[derive(Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<&'static str, u64>);

/// What every actor can reach.
pub struct Stage {
    pub rng: Rng,
    pub replica: Replica,
    pub clock: Arc<Clock>,
    pub ledger: Arc<Mutex<Ledger>>,
    pub tally: Tally,
    /// False once the history is left to run out.
    pub has_faults: bool,
}

pub struct History {
    stage: Stage,
    store: Store,
    config: LiveConfig,
    people: People,
    runners: Runners,
    adapters: Adapters,
}

/// Runs a call to its end. The store works on this thread, so only a call that waits for other work can be pending.
pub fn now<T>(call: impl Future<Output = T>) -> T {
    call.now_or_never().expect("a call waited")
}

impl History {
    pub fn new(seed: u64, verbose: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (clock, config) = (Arc::new(Clock::new(seed)), model::config(&mut rng));
        let store = Store::in_memory(clock.clone()).unwrap();
        now(store.migrate()).unwrap();
        let ledger = Arc::new(Mutex::new(Ledger::new(clock.clone(), verbose)));
        let replica = start_replica(&store, &config, &ledger);
        let runners = Runners::new(&mut rng);
        let stage = Stage { rng, replica, clock, ledger, tally: Tally::default(), has_faults: true };
        Self { stage, store, config, people: People::default(), runners, adapters: Adapters::default() }
    }

    pub fn run(mut self) -> Tally {
        for _ in 0..STEPS {
            self.step();
            self.stage.ledger.lock().raise_broken_promise();
        }
        self.run_out();
        let ledger = self.stage.ledger.lock();
        promises::hold_at_the_end(&ledger);
        promises::tables_agree(&self.store, &self.config, &ledger);
        self.people.check_requests(&ledger);
        self.adapters.check_posts(&ledger);
        ledger.add_to(&mut self.stage.tally);
        self.stage.tally
    }

    fn step(&mut self) {
        let stage = &mut self.stage;
        match stage.rng.u16(..1000) {
            0..110 => self.people.write(stage),
            110..135 => self.people.call_a_tool(stage),
            135..155 => self.people.interfere(stage),
            155..195 => _ = self.people.answer_an_approval(stage),
            195..215 => self.people.repeat_a_request(stage),
            215..240 => self.people.resume(stage),
            240..800 => _ = self.runners.work(stage),
            800..870 => now(stage.replica.dispatch()).unwrap(),
            870..900 => self.runners.deliver_a_stray_call(stage),
            900..945 => _ = self.adapters.deliver(stage),
            945..982 => self.tick(),
            982..992 => self.runners.fail_one(stage),
            992..995 => self.crash_the_registry(),
            995..999 => {
                stage.tally.note("outages");
                stage.clock.jump(pick(&mut stage.rng, &[5, 60, 100_000]));
                if stage.rng.bool() {
                    self.crash_the_registry();
                }
            }
            _ => {
                stage.tally.note("clocks set back");
                stage.clock.jump(-10);
                now(stage.replica.sweep()).unwrap();
            }
        }
    }

    /// A moment passes, with what each process does on its timers.
    fn tick(&mut self) {
        // A registry sweeps more often than this, so a sweep comes both before and after.
        now(self.stage.replica.sweep()).unwrap();
        self.stage.clock.pass(Duration::from_millis(self.stage.rng.u64(1000..2000)));
        self.runners.keep_in_touch(&mut self.stage);
        now(self.stage.replica.sweep()).unwrap();
        now(self.stage.replica.dispatch()).unwrap();
    }

    fn crash_the_registry(&mut self) {
        self.stage.tally.note("registry crashes");
        self.stage.replica = start_replica(&self.store, &self.config, &self.stage.ledger);
        self.runners.lose_their_streams();
    }

    /// Lets all work end with no new request or fault. Time passes only when nothing else can happen.
    fn run_out(&mut self) {
        self.stage.has_faults = false;
        for _ in 0..20_000 {
            let stage = &mut self.stage;
            now(stage.replica.dispatch()).unwrap();
            let has_acted =
                self.runners.work(stage) || self.people.answer_an_approval(stage) || self.adapters.deliver(stage);
            stage.ledger.lock().raise_broken_promise();
            if has_acted {
                continue;
            }
            if stage.ledger.lock().live.is_empty() && self.adapters.is_done(stage) {
                return;
            }
            self.tick();
        }
        let ledger = self.stage.ledger.lock();
        panic!("the work does not end: {:#?}", ledger.live.iter().map(|id| &ledger.runs[id]).collect::<Vec<_>>());
    }
}

fn start_replica(store: &Store, config: &LiveConfig, ledger: &Arc<Mutex<Ledger>>) -> Replica {
    let ledger = ledger.clone();
    Replica::new(store.clone(), config.clone(), move |changes| ledger.lock().observe(changes))
}

impl Stage {
    /// Whether a fault strikes now, as it does about once in `times`.
    pub fn strikes(&mut self, fault: &'static str, times: u8) -> bool {
        let strikes = self.has_faults && self.rng.u8(..times) == 0;
        if strikes {
            self.tally.note(fault);
        }
        strikes
    }
}

impl Tally {
    pub fn note(&mut self, what: &'static str) {
        self.note_many(what, 1);
    }

    pub fn note_many(&mut self, what: &'static str, times: usize) {
        *self.0.entry(what).or_default() += times as u64;
    }

    pub fn count(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Self) {
        for (what, times) in &other.0 {
            *self.0.entry(what).or_default() += times;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, times)| writeln!(f, "{times:>12} {what}"))
    }
}
