//! Decide, commit, then act.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};
use std::time::{Duration, Instant};

use baton_config::LiveConfig;
use baton_domain::RunId;
use baton_store::{Error, Hint, Priority, RowId, Store, Subject, Tables};
use baton_transitions::{Assignment, Changes, Engine, Wait};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    conversations::Conversations,
    metrics::Metrics,
    outputs::Outputs,
    overload::Overload,
    runners::{BrokenStream, FreeSlot, Pool},
    signals::{Hub, Peers, Signal, Subscription, Topic},
    status::status,
};

/// How long maps give way after any other work.
const GIVE_WAY: Duration = Duration::from_secs(2);

/// What every call and task of one replica shares. Nothing in it is lost by a restart but connections.
pub(crate) struct Registry {
    pub store: Store,
    pub config: LiveConfig,
    pub hub: Hub,
    pub peers: Peers,
    pub pool: Pool,
    pub overload: Overload,
    pub metrics: Metrics,
    pub outputs: Arc<Outputs>,
    pub shutdown: CancellationToken,
    /// The replica is not ready until the sweep has written something again.
    pub write_has_failed: AtomicBool,
    /// For callbacks.
    pub routes: baton_egress::Routes,
    pub callbacks_due: Notify,
    conversations: Conversations,
    /// When there was last a transaction for anything but a map.
    busy_at: Mutex<Option<Instant>>,
}

/// The receiving ends that the upkeep tasks own.
pub(crate) struct Queues {
    pub hints: mpsc::Receiver<Hint>,
    pub broken: mpsc::Receiver<BrokenStream>,
}

/// What to do once a transaction is committed. Dropping it instead frees the slots.
pub(crate) struct Effects {
    changes: Changes,
    assignments: Vec<(FreeSlot, Assignment)>,
}

impl Registry {
    pub(crate) fn new(
        store: Store,
        config: LiveConfig,
        longest_wait: Option<Duration>,
        metrics: Metrics,
        shutdown: CancellationToken,
    ) -> (Arc<Self>, Queues) {
        let (peers, hints) = Peers::new();
        let (pool, broken) = Pool::new();
        let (write_has_failed, conversations, outputs, routes, callbacks_due, busy_at) = Default::default();
        let registry = Self {
            store,
            config,
            hub: Hub::default(),
            peers,
            pool,
            overload: Overload::new(longest_wait),
            metrics,
            shutdown,
            write_has_failed,
            conversations,
            outputs,
            routes,
            callbacks_due,
            busy_at,
        };
        (Arc::new(registry), Queues { hints, broken })
    }

    /// Runs a transition, which may be repeated after a conflict, and returns once its changes are on disk.
    pub(crate) async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        transition: impl FnMut(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.transact_on(None, false, transition).await
    }

    /// Like [`Self::transact`], for a transition that works for a request.
    pub(crate) async fn transact_for<T: Send + 'static>(
        self: &Arc<Self>,
        subject: Subject,
        transition: impl FnMut(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        *self.busy_at.lock() = Some(Instant::now());
        self.transact_on(Some(subject), false, transition).await
    }

    /// Like [`Self::transact_for`], for an item of a map. While there is other work, a map commits one step at a time, so
    /// that the other work never waits behind many.
    pub(crate) async fn transact_for_map<T: Send + 'static>(
        self: &Arc<Self>,
        subject: Subject,
        transition: impl FnMut(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let gives_way = self.busy_at.lock().is_some_and(|at| at.elapsed() < GIVE_WAY);
        self.transact_on(Some(subject), gives_way, transition).await
    }

    async fn transact_on<T: Send + 'static>(
        self: &Arc<Self>,
        subject: Option<Subject>,
        gives_way: bool,
        mut transition: impl FnMut(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let _entered = match subject.as_ref().filter(|_| gives_way || self.store.has_conflicts()) {
            Some(subject) => Some(self.conversations.enter(&subject.session).await),
            None => None,
        };
        let trace = baton_service::traceparent(&tracing::Span::current());
        let job =
            move |registry: &Self, tables: &mut Tables| registry.decide(tables, trace.clone(), &[], &mut transition);
        self.write_with(Priority::Ordinary, subject, job).await.map_err(status)
    }

    /// Like [`Self::transact`], for a job that uses the tables as well as [`Self::decide`].
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnMut(&Self, &mut Tables) -> baton_store::Result<(T, Effects)> + Send + 'static,
    ) -> baton_store::Result<T> {
        self.write_with(Priority::Ordinary, None, job).await
    }

    pub(crate) async fn write_with<T: Send + 'static>(
        self: &Arc<Self>,
        priority: Priority,
        subject: Option<Subject>,
        job: impl FnMut(&Self, &mut Tables) -> baton_store::Result<(T, Effects)> + Send + 'static,
    ) -> baton_store::Result<T> {
        let job = Arc::new(Mutex::new(job));
        let written = self.despite_damage(|| {
            let (job, before, after) = (job.clone(), self.clone(), self.clone());
            let committed = move |(value, effects)| {
                after.act(effects);
                value
            };
            self.store.write_then(priority, subject.clone(), move |tables| job.lock()(&before, tables), committed)
        });
        let written = written.await;
        if matches!(written, Err(Error::Unavailable(_))) {
            self.write_has_failed.store(true, SeqCst);
        }
        written
    }

    /// Asks a question that changes nothing.
    pub(crate) async fn look<T: Send + 'static>(
        &self,
        mut question: impl FnMut(&mut Engine) -> baton_transitions::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let policy = self.config.current().policy.clone();
        self.read(move |tables| Ok(question(&mut Engine::new(tables, &policy, None))?)).await
    }

    /// Reads the tables.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        job: impl FnMut(&mut Tables) -> baton_store::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let job = Arc::new(Mutex::new(job));
        let attempt = || {
            let job = job.clone();
            self.store.read(move |tables| job.lock()(tables))
        };
        self.despite_damage(attempt).await.map_err(status)
    }

    /// Runs a transition and writes its changes. The runs in `queued`, and then those that the transition made ready,
    /// are leased in the same transaction while there are free slots, which saves each turn a commit.
    pub(crate) fn decide<T>(
        &self,
        tables: &mut Tables,
        trace: Option<String>,
        queued: &[RunId],
        transition: impl FnOnce(&mut Engine) -> baton_transitions::Result<T>,
    ) -> baton_store::Result<(T, Effects)> {
        let policy = self.config.current().policy.clone();
        let mut engine = Engine::new(tables, &policy, trace).showing(&*self.outputs);
        let value = transition(&mut engine)?;
        // New work must not overtake what waits in the queue.
        let fresh = if self.pool.has_backlog() { Vec::new() } else { engine.ready_runs() };
        let mut assignments = Vec::new();
        for run in queued.iter().copied().chain(fresh) {
            let Some(slot) = self.pool.take_slot(engine.long_session_of(run)?.as_ref()) else { break };
            match engine.lease(run, slot.runner()).map_err(Error::from) {
                Ok(assignment) => assignments.extend(assignment.map(|assignment| (slot, assignment))),
                // The transition may be another session's, such as a child's end, and must not fail with this run.
                Err(Error::Damaged(damage)) if matches!(damage.row, RowId::Entry(..)) => {
                    tracing::error!(%run, "a run is failed, because {damage}");
                    engine.fail_damaged(run)?;
                }
                Err(error) => return Err(error),
            }
        }
        let changes = engine.finish()?;
        tables.apply(&changes)?;
        Ok((value, Effects { changes, assignments }))
    }

    pub(crate) fn act(&self, Effects { changes, assignments }: Effects) {
        // First, so that a runner has stopped a command before it is given the `finally` steps.
        changes.revoked.iter().for_each(|lease| self.signal(Signal::Revoked(*lease)));
        for (slot, assignment) in assignments {
            self.metrics.wake_latency.observe(assignment.waited.as_secs_f64());
            slot.assign(assignment);
        }
        if changes.changed_runs().any(|run| matches!(run.wait(), Some(Wait::Runner(_)))) {
            self.signal(Signal::Ready);
        }
        self.metrics.observe(&changes);
        Signal::of(changes).for_each(|signal| self.signal(signal));
    }

    /// Tells this replica and all others.
    pub(crate) fn signal(&self, signal: Signal) {
        self.peers.forward(&signal);
        self.receive(signal);
    }

    /// Subscribes to events, and returns once the runners have been asked for them and the other replicas send them.
    pub(crate) async fn watch(&self, topic: Topic) -> Subscription {
        let (key, subscription) = (topic.watch_key(), self.hub.subscribe(topic));
        if let Some(key) = key {
            self.pool.watch(key);
            self.peers.announce(key).await;
        }
        subscription
    }

    pub(crate) fn greet(&self) {
        self.peers.greet(|| self.hub.watch_keys());
    }

    /// Acts on a signal of this replica or another.
    pub(crate) fn receive(&self, signal: Signal) {
        match &signal {
            Signal::Output(_, piece) => self.outputs.add(piece),
            Signal::Run { id, settled: true, .. } => self.outputs.forget(*id),
            _ => {}
        }
        match signal {
            Signal::Ready => self.pool.note_backlog(),
            Signal::Revoked(lease) => self.pool.revoke(lease),
            Signal::Peer(from, gossip) => {
                let (is_new, added) = self.peers.hear(from, gossip);
                added.into_iter().for_each(|key| self.pool.watch(key));
                if is_new {
                    self.greet();
                }
            }
            other => self.hub.deliver(other),
        }
    }
}

impl From<Changes> for Effects {
    fn from(changes: Changes) -> Self {
        Self { changes, assignments: Vec::new() }
    }
}

impl Effects {
    /// How many runs were leased.
    pub(crate) fn assigned(&self) -> usize {
        self.assignments.len()
    }
}
