//! Removes what has expired, and says so in the log.

use std::{sync::Arc, time::Duration};

use baton_domain::{Timestamp, policy::Expiring};
use baton_store::Tables;
use baton_transitions::{Lifetime, Snapshot};
use tokio::time::sleep;
use tonic::Status;

use crate::{registry::Registry, status::status};

/// The first pass waits, so that it does not slow the start.
const FIRST: Duration = Duration::from_secs(5);
const PERIOD: Duration = Duration::from_secs(600);

/// Small enough that live work does not notice the transaction.
const BATCH: usize = 100;

pub(super) async fn run(registry: &Arc<Registry>) {
    sleep(FIRST).await;
    loop {
        if let Err(error) = pass(registry).await {
            tracing::warn!(error = error.message(), "old records could not be removed");
        }
        sleep(PERIOD).await;
    }
}

async fn pass(registry: &Arc<Registry>) -> Result<(), Status> {
    registry
        .store
        .write(|tables| tables.remove_dead_runners().and_then(|()| tables.remove_old_outages()))
        .await
        .map_err(status)?;
    registry.transact(|engine| engine.tidy_chats()).await?;
    let Some((what, age)) = registry.config.current().policy.retention else { return Ok(()) };
    let cutoff = registry.read(move |tables| Ok(tables.now().before(age))).await?;
    if what == Expiring::Everything {
        let deliveries = remove(registry, move |tables| tables.remove_old_deliveries(cutoff)).await?;
        if deliveries > 0 {
            tracing::info!(deliveries, "retention removed old replies that never reached their chat");
        }
    }
    while remove_sessions(registry, what, cutoff).await? > 0 {}
    let mut runs = 0;
    while let removed @ 1.. = remove(registry, move |tables| tables.remove_old_runs(what, cutoff, BATCH)).await? {
        runs += removed;
    }
    match what {
        _ if runs == 0 => {}
        Expiring::Leftovers => tracing::info!(runs, "retention removed the records of old runs"),
        Expiring::Everything => tracing::info!(runs, "retention removed old runs, and old messages that no model sees"),
    }
    Ok(())
}

/// Looks at one batch of stale sessions, and returns how many it removed.
async fn remove_sessions(registry: &Arc<Registry>, what: Expiring, cutoff: Timestamp) -> Result<usize, Status> {
    let mut removed = 0;
    for session in registry.read(move |tables| tables.stale_sessions(what, cutoff, BATCH)).await? {
        let key = session.clone();
        let expiry = registry.transact(move |engine| {
            engine.expire_session(&key, cutoff)?;
            Ok(engine.find_session(&key)?.is_some_and(|session| session.lifetime == Lifetime::Deleted))
        });
        match expiry.await {
            Ok(true) => {
                tracing::info!(%session, "retention removed an idle session, with any children");
                removed += 1;
            }
            Ok(false) => {}
            Err(error) => tracing::warn!(%session, error = error.message(), "an idle session could not be removed"),
        }
    }
    Ok(removed)
}

async fn remove<T: Send + 'static>(
    registry: &Registry,
    job: impl Fn(&mut Tables) -> baton_store::Result<T> + Copy + Send + Sync + 'static,
) -> Result<T, Status> {
    registry.despite_damage(|| registry.store.write(job)).await.map_err(status)
}
