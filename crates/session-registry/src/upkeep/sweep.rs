//! The sweep finds in the tables whatever a lost signal or a dead process left behind, and fires stored timers.

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use baton_domain::{JobId, RunId, RunnerId, SessionKey, Timestamp, policy::Policy};
use baton_store::{Result, Tables};
use baton_transitions::{Engine, Lease, Snapshot};
use futures::future::join_all;
use tokio::{sync::watch, time::sleep};

use crate::{
    overload::{Overload, Queue},
    registry::Registry,
    runners::LEASE,
};

const PERIOD: Duration = Duration::from_millis(250);

/// All that arrives between two sweeps is accepted, so under overload they come sooner.
const CROWDED_PERIOD: Duration = Duration::from_millis(100);

/// The most of each kind that one sweep takes on. If there are more, the next follows at once.
const BATCH: usize = 256;

/// After this long without a sweep, runners may not have been able to renew either.
const OUTAGE: Duration = Duration::from_secs(2);

/// The time that runners get to renew after an outage.
const GRACE: Duration = Duration::from_secs(5);

/// A runner that has not renewed for this long gets no new work.
const SILENCE: Duration = Duration::from_secs(7);

/// Counting every live run is worth doing only this often, and as much more rarely for each so many that there are.
const CENSUS: Duration = Duration::from_secs(10);
const RUNS_PER_CENSUS: f64 = 200_000.0;

/// One replica's sweep. Its times are the database's, which also pass while the machine sleeps.
#[derive(Default)]
pub(crate) struct Sweep {
    swept: Option<Timestamp>,
    /// When the live runs were last counted, and how many there were.
    counted: Option<(Timestamp, i64)>,
    leaves_jobs: bool,
    /// The policy whose heartbeats have been stored.
    followed: Option<Arc<Policy>>,
}

struct Findings {
    now: Timestamp,
    /// Each with the request that it belongs to.
    expired: Vec<(RunId, Lease)>,
    due_runs: Vec<(RunId, RunId)>,
    due_sessions: Vec<SessionKey>,
    due_jobs: Vec<JobId>,
    renewing: HashSet<RunnerId>,
    queue: Queue,
    needs_pulse: bool,
    has_due_callbacks: bool,
    has_charges: bool,
    /// The number of live runs, and the age of the oldest pending delivery.
    census: Option<(i64, Duration)>,
}

impl Sweep {
    /// For a replica that has started together with every runner, so that the time before is no outage of theirs.
    pub(super) fn after(start: Timestamp) -> Self {
        Self { swept: Some(start), ..Self::default() }
    }

    pub(super) fn without_jobs(self) -> Self {
        Self { leaves_jobs: true, ..self }
    }

    /// Sweeps for ever. The replica is ready while its sweeps succeed.
    pub(super) async fn run(mut self, registry: &Arc<Registry>, ready: &watch::Sender<bool>) -> Infallible {
        loop {
            let found = self.find(registry).await;
            if ready.send_if_modified(|ready| std::mem::replace(ready, found.is_ok()) != found.is_ok())
                && let Err(error) = &found
            {
                tracing::warn!(%error, "the registry is not ready");
            }
            let has_more = match found {
                Ok(findings) => act(registry, findings).await,
                Err(_) => false,
            };
            if !has_more {
                sleep(if registry.overload.is_crowded() { CROWDED_PERIOD } else { PERIOD }).await;
            }
        }
    }

    /// Sweeps once, and returns whether more is waiting.
    pub(crate) async fn step(&mut self, registry: &Arc<Registry>) -> Result<bool> {
        let findings = self.find(registry).await?;
        Ok(act(registry, findings).await)
    }

    async fn find(&mut self, registry: &Arc<Registry>) -> Result<Findings> {
        let policy = registry.config.current().policy.clone();
        if !self.leaves_jobs && self.followed.as_ref().is_none_or(|followed| !Arc::ptr_eq(followed, &policy)) {
            registry
                .write(|registry, tables| registry.decide(tables, None, &[], |engine| engine.follow_heartbeats()))
                .await?;
            self.followed = Some(policy.clone());
        }
        let fires_jobs = !self.leaves_jobs && !policy.jobs.is_off;
        let (swept, counted) = (self.swept.take(), self.counted);
        let shared = registry.clone();
        let mut findings =
            registry.store.read(move |tables| look(tables, &shared.overload, counted, fires_jobs)).await?;
        let after_outage = swept.is_none_or(|at| findings.now.since(at) > OUTAGE);
        // A full disk can still be read, so after a write has failed, only a write shows that all is well again.
        if after_outage || findings.needs_pulse || registry.write_has_failed.load(SeqCst) {
            let written = registry.store.write_first(move |tables| {
                tables.write_pulse()?;
                if after_outage { tables.extend_leases(GRACE) } else { Ok(()) }
            });
            let written = written.await;
            registry.write_has_failed.store(written.is_err(), SeqCst);
            written?;
        }
        if after_outage {
            findings.expired.clear();
        }
        self.swept = Some(findings.now);
        if let Some((live_runs, _)) = findings.census {
            self.counted = Some((findings.now, live_runs));
        }
        Ok(findings)
    }
}

fn look(
    tables: &mut Tables,
    overload: &Overload,
    counted: Option<(Timestamp, i64)>,
    fires_jobs: bool,
) -> Result<Findings> {
    let now = tables.now();
    let mut runners = tables.live_runners()?;
    runners.retain(|runner| runner.expires > now + (LEASE - SILENCE));
    let has_runners = !runners.is_empty();
    let counts = counted
        .is_none_or(|(at, runs)| at > now || now.since(at) > CENSUS.mul_f64(1.0 + runs as f64 / RUNS_PER_CENSUS));
    Ok(Findings {
        now,
        renewing: runners.iter().map(|runner| runner.id).collect(),
        expired: tables.expired_leases(BATCH)?,
        due_runs: tables.due_runs(BATCH)?,
        due_sessions: tables.due_sessions(BATCH)?,
        due_jobs: if fires_jobs { tables.due_jobs(BATCH)? } else { Vec::new() },
        queue: overload.survey(tables, has_runners)?,
        needs_pulse: tables.needs_pulse()?,
        has_due_callbacks: tables.has_due_callbacks()?,
        has_charges: counts && tables.has_charges()?,
        census: if counts { Some((tables.live_runs()?, tables.outbox_lag()?)) } else { None },
    })
}

/// Returns whether more is waiting.
async fn act(registry: &Arc<Registry>, findings: Findings) -> bool {
    let queue_depth = findings.queue.depth;
    registry.overload.note(findings.queue);
    if findings.has_due_callbacks {
        registry.callbacks_due.notify_one();
    }
    if findings.has_charges {
        // If this fails, reports still count the charges, and a later sweep folds them.
        registry.store.write(|tables| tables.fold_charges()).await.ok();
    }
    let Findings { now, expired, due_runs, due_sessions, due_jobs, renewing, census, .. } = findings;
    registry.pool.trust(&renewing, now);
    registry.metrics.queue_depth.set(queue_depth);
    if let Some((live_runs, outbox_lag)) = census {
        registry.metrics.live_runs.set(live_runs);
        registry.metrics.outbox_lag.set(outbox_lag.as_secs() as i64);
    }
    if queue_depth > 0 {
        registry.pool.note_backlog();
    }
    if !expired.is_empty() {
        tracing::warn!(turns = expired.len(), "taking turns back from runners whose lease has ended");
        registry.metrics.leases_lost.inc_by(expired.len() as u64);
    }
    let due_sessions = due_sessions.into_iter().map(|key| (key.clone(), key)).collect();
    let (begun, lost, fired, archived) = futures::join!(
        fire_jobs(registry, due_jobs),
        each(registry, expired, |lease| Some(lease.run), |engine, lease| engine.lose(*lease)),
        each(registry, due_runs, |run| Some(*run), |engine, run| engine.fire_run_timers(*run)),
        each(registry, due_sessions, |_| None, |engine, key| engine.fire_session_timer(key)),
    );
    [begun, lost, fired, archived].contains(&BATCH)
}

/// Returns how many were dealt with.
async fn fire_jobs(registry: &Arc<Registry>, due: Vec<JobId>) -> usize {
    let fire = |id: JobId| async move {
        let firing = registry.write(move |registry, tables| {
            tables.park_job_if_damaged(id)?;
            let config = registry.config.current();
            registry.decide(tables, None, &[], |engine| engine.fire_job(id, &config.channels))
        });
        firing.await.inspect_err(|error| tracing::warn!(job = %id, %error, "a job could not fire, and is tried again"))
    };
    join_all(due.into_iter().map(fire)).await.iter().flatten().count()
}

/// Gives each item a transaction of its own, so that one that fails holds up no other, and returns how many succeeded.
///
/// The items of one group write the same rows, so on PostgreSQL they go one after the other.
async fn each<G: Ord, T: Send + 'static>(
    registry: &Arc<Registry>,
    items: Vec<(G, T)>,
    run_of: fn(&T) -> Option<RunId>,
    transition: fn(&mut Engine, &T) -> baton_transitions::Result<()>,
) -> usize {
    let mut groups: BTreeMap<_, Vec<T>> = BTreeMap::new();
    for (index, (group, item)) in items.into_iter().enumerate() {
        groups.entry((group, (!registry.store.has_conflicts()).then_some(index))).or_default().push(item);
    }
    let outcomes = groups.into_values().map(|group| async move {
        let mut succeeded = 0;
        for item in group {
            let run = run_of(&item);
            let job = move |registry: &Registry, tables: &mut Tables| {
                registry.decide(tables, None, &[], |engine| transition(engine, &item))
            };
            match (registry.write(job).await, run) {
                (Ok(()), _) => succeeded += 1,
                (Err(error), Some(run)) => registry.give_up_on(run, &error).await,
                (Err(error), None) if error.is_temporary() => {}
                (Err(error), None) => tracing::error!(%error, "a session cannot be archived"),
            }
        }
        succeeded
    });
    join_all(outcomes).await.into_iter().sum()
}
