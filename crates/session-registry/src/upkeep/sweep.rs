//! The sweep finds in the tables whatever a lost signal or a dead process left behind, and fires stored timers.

use std::{
    collections::HashSet,
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_domain::{RunId, RunnerId, SessionKey};
use baton_store::{Result, Tables};
use baton_transitions::{Lease, Snapshot, Transaction};
use futures::future::join_all;
use tokio::{sync::watch, time::sleep};

use crate::{registry::Registry, runners::LEASE};

const PERIOD: Duration = Duration::from_millis(250);

/// The most of each kind that one sweep takes on. If there are more, the next follows at once.
const BATCH: usize = 256;

/// After this long without a sweep, runners may not have been able to renew either.
const OUTAGE: Duration = Duration::from_secs(2);

/// The time that runners get to renew after an outage.
const GRACE: Duration = Duration::from_secs(5);

/// A runner that has not renewed for this long gets no new work.
const SILENCE: Duration = Duration::from_secs(7);

/// Counting every live run is worth doing only this often.
const CENSUS: Duration = Duration::from_secs(10);

struct Findings {
    expired: Vec<Lease>,
    due_runs: Vec<RunId>,
    due_sessions: Vec<SessionKey>,
    renewing: HashSet<RunnerId>,
    queue_depth: i64,
    live_runs: Option<i64>,
    outbox_lag: Option<Duration>,
}

/// Sweeps for ever. The replica is ready while its sweeps succeed.
pub(super) async fn run(registry: &Arc<Registry>, sole: bool, ready: &watch::Sender<bool>) -> Infallible {
    // To a replica that has just started, the time before looks like an outage, unless all else started with it.
    let mut swept = sole.then(Instant::now);
    let mut counted: Option<Instant> = None;
    loop {
        let census = counted.is_none_or(|at| at.elapsed() > CENSUS);
        let found = find(registry, swept, census).await;
        if ready.send_if_modified(|ready| std::mem::replace(ready, found.is_ok()) != found.is_ok())
            && let Err(error) = &found
        {
            tracing::warn!(%error, "the registry is not ready");
        }
        swept = found.is_ok().then(Instant::now);
        counted = if census { swept } else { counted };
        let has_more = match found {
            Ok(findings) => act(registry, findings).await,
            Err(_) => false,
        };
        if !has_more {
            sleep(PERIOD).await;
        }
    }
}

async fn find(registry: &Registry, swept: Option<Instant>, census: bool) -> Result<Findings> {
    let mut findings = registry.store.read(move |tables| look(tables, census)).await?;
    // Checked after the read, which may itself have waited out the outage.
    if swept.is_none_or(|at| at.elapsed() > OUTAGE) {
        registry.store.write(|tables| tables.reprieve_runners(GRACE)).await?;
        findings.expired.clear();
    }
    Ok(findings)
}

fn look(tables: &mut Tables, census: bool) -> Result<Findings> {
    let renewed_since_silence = tables.now() + (LEASE - SILENCE);
    let runners = tables.live_runners()?.into_iter().filter(|runner| runner.expires > renewed_since_silence);
    Ok(Findings {
        renewing: runners.map(|runner| runner.id).collect(),
        expired: tables.expired_leases(BATCH)?,
        due_runs: tables.due_runs(BATCH)?,
        due_sessions: tables.due_sessions(BATCH)?,
        queue_depth: tables.queue_depth()?,
        live_runs: census.then(|| tables.live_runs()).transpose()?,
        outbox_lag: census.then(|| tables.outbox_lag()).transpose()?,
    })
}

/// Returns whether more is waiting.
async fn act(registry: &Arc<Registry>, findings: Findings) -> bool {
    let Findings { expired, due_runs, due_sessions, renewing, queue_depth, live_runs, outbox_lag } = findings;
    registry.pool.trust(&renewing);
    registry.metrics.queue_depth.set(queue_depth);
    live_runs.into_iter().for_each(|count| _ = registry.metrics.live_runs.set(count));
    outbox_lag.into_iter().for_each(|lag| _ = registry.metrics.outbox_lag.set(lag.as_secs() as i64));
    if queue_depth > 0 {
        registry.pool.note_backlog();
    }
    if !expired.is_empty() {
        tracing::warn!(turns = expired.len(), "taking turns back from runners whose lease has ended");
        registry.metrics.leases_lost.inc_by(expired.len() as u64);
    }
    let (lost, fired, archived) = tokio::join!(
        each(registry, expired, |lease| Some(lease.run), |transaction, lease| transaction.lose(*lease)),
        each(registry, due_runs, |run| Some(*run), |transaction, run| transaction.fire_run_timers(*run)),
        each(registry, due_sessions, |_| None, |transaction, key| transaction.fire_session_timer(key)),
    );
    lost.max(fired).max(archived) == BATCH
}

/// One transaction per item, so that one that fails holds up no other. Returns how many succeeded.
async fn each<T: Send + 'static>(
    registry: &Arc<Registry>,
    items: Vec<T>,
    run_of: fn(&T) -> Option<RunId>,
    transition: fn(&mut Transaction, &T) -> baton_transitions::Result<()>,
) -> usize {
    let outcomes = items.into_iter().map(|item| async move {
        let run = run_of(&item);
        let job = move |registry: &Registry, tables: &mut Tables| {
            registry.decide(tables, None, &[], |transaction| transition(transaction, &item))
        };
        let outcome = registry.write(job).await;
        match (&outcome, run) {
            (Err(error), Some(run)) => registry.give_up_on(run, error).await,
            (Err(error), None) if !error.is_temporary() => tracing::error!(%error, "a session cannot be archived"),
            _ => {}
        }
        outcome.is_ok()
    });
    join_all(outcomes).await.into_iter().filter(|succeeded| *succeeded).count()
}
