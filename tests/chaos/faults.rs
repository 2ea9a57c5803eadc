//! Seeded faults. A killed process is started again, and a frozen one thaws while later faults strike.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use baton_testkit::{
    postgres::Replicated,
    world::{Cluster, Process},
};
use fastrand::Rng;
use tokio::{task::block_in_place, time::sleep};

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill(&'static str),
    Freeze(&'static str),
    Terminate(&'static str),
    CrashDatabase,
    /// The primary is lost for good, and its synchronous replica takes over.
    FailOver,
}

/// Shuffled and dealt out whole, so that even a short run has every kind.
const DECK: [Fault; 16] = [
    Fault::Kill("runner"),
    Fault::Kill("runner"),
    Fault::Kill("runner"),
    Fault::Kill("registry"),
    Fault::Kill("registry"),
    Fault::Kill("gateway"),
    Fault::Kill("adapter"),
    Fault::Freeze("runner"),
    Fault::Freeze("runner"),
    Fault::Freeze("registry"),
    Fault::Freeze("gateway"),
    Fault::Freeze("adapter"),
    Fault::Terminate("runner"),
    Fault::Terminate("registry"),
    Fault::CrashDatabase,
    Fault::FailOver,
];

pub struct Faults {
    rng: Rng,
    deck: Vec<Fault>,
    processes: BTreeMap<&'static str, Vec<Process>>,
    database: Replicated,
    frozen: Vec<(Process, Instant)>,
    struck: BTreeMap<&'static str, usize>,
}

impl Faults {
    pub fn new(seed: u64, cluster: Cluster, adapters: Vec<Process>, database: Replicated) -> Self {
        let Cluster { gateway, registries, runners } = cluster;
        let processes =
            [("gateway", vec![gateway]), ("registry", registries), ("runner", runners), ("adapter", adapters)];
        let (rng, processes) = (Rng::with_seed(seed), processes.into());
        Self { rng, deck: Vec::new(), processes, database, frozen: Vec::new(), struck: BTreeMap::new() }
    }

    pub async fn strike(&mut self) {
        sleep(Duration::from_millis(self.rng.u64(20..700))).await;
        self.thaw(|until| until <= Instant::now());
        if self.deck.is_empty() {
            self.deck = DECK.to_vec();
            self.rng.shuffle(&mut self.deck);
        }
        let Some(fault) = self.deck.pop() else { return };
        let name = match fault {
            Fault::Kill(role) => {
                let victim = self.victim(role);
                victim.kill();
                self.revive(&victim).await;
                "kills"
            }
            Fault::Terminate(role) => {
                let victim = self.victim(role);
                // A runner cannot drain without a registry.
                self.keep_one_registry(&victim);
                victim.stop().await;
                self.revive(&victim).await;
                "graceful restarts"
            }
            Fault::Freeze(role) => {
                let victim = self.victim(role);
                victim.freeze();
                // Some freezes outlast a lease, and some do not.
                let seconds = if role != "gateway" && self.rng.bool() { 18 } else { 2 };
                self.frozen.push((victim, Instant::now() + Duration::from_secs(seconds)));
                "freezes"
            }
            Fault::CrashDatabase => {
                block_in_place(|| {
                    self.database.primary().crash();
                    self.database.primary().restart();
                });
                "database crashes"
            }
            Fault::FailOver => {
                block_in_place(|| self.database.fail_over());
                "database failovers"
            }
        };
        *self.struck.entry(name).or_default() += 1;
        sleep(Duration::from_millis(500)).await;
    }

    /// Thaws everything, and says what has struck.
    pub async fn heal(&mut self) -> String {
        sleep(Duration::from_secs(1)).await;
        self.thaw(|_| true);
        self.struck.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
    }

    fn victim(&mut self, role: &str) -> Process {
        let pool = &self.processes[role];
        let victim = pool[self.rng.usize(..pool.len())].clone();
        self.frozen.extract_if(.., |(process, _)| process.id() == victim.id()).for_each(|(process, _)| process.thaw());
        victim
    }

    async fn revive(&mut self, victim: &Process) {
        self.keep_one_registry(victim);
        victim.restart().await;
    }

    /// Nothing becomes ready while every registry is frozen.
    fn keep_one_registry(&mut self, victim: &Process) {
        let is_frozen = |registry: &Process| self.frozen.iter().any(|(process, _)| process.id() == registry.id());
        if self.processes["registry"].iter().all(|registry| is_frozen(registry) && registry.id() != victim.id()) {
            self.victim("registry");
        }
    }

    fn thaw(&mut self, is_due: impl Fn(Instant) -> bool) {
        self.frozen.extract_if(.., |(_, until)| is_due(*until)).for_each(|(process, _)| process.thaw());
    }
}
