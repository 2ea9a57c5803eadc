//! What a registry does without being asked. Every replica does all of it, and none is a leader.

mod retention;
mod sweep;

use std::{convert::Infallible, sync::Arc, time::Duration};

use baton_store::Error;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use crate::{
    registry::{Queues, Registry},
    runners::BrokenStream,
};

/// The pause before something that failed is tried again.
const RETRY: Duration = Duration::from_millis(250);

/// What is left of a lease when its holder's stream breaks.
pub(crate) const CUT_LEASE: Duration = Duration::from_millis(1500);

/// The most runs leased in one transaction.
const CLAIM: usize = 64;

/// Prepares the database, then keeps up until it is dropped. Returns only if the database cannot be used.
pub(crate) async fn run(registry: &Arc<Registry>, queues: Queues, sole: bool, ready: &watch::Sender<bool>) -> Error {
    if let Err(error) = prepare(registry, sole).await {
        return error;
    }
    let (never, ..): (Infallible, _, _, _, _) = tokio::join!(
        sweep::run(registry, sole, ready),
        dispatch(registry),
        cut_leases(registry, queues.broken),
        exchange_signals(registry, queues.hints),
        retention::run(registry),
    );
    match never {}
}

async fn prepare(registry: &Registry, sole: bool) -> Result<(), Error> {
    let mut warned = false;
    while let Err(error) = registry.store.migrate().await {
        if !matches!(error, Error::Unavailable(_)) {
            return Err(error);
        }
        if !std::mem::replace(&mut warned, true) {
            tracing::warn!(%error, "waiting for the database");
        }
        sleep(RETRY).await;
    }
    if sole {
        registry.store.write(|tables| tables.expire_runners().and_then(|()| tables.expire_bot_leases())).await?;
    }
    Ok(())
}

/// Leases queued runs, oldest first, as slots come free.
async fn dispatch(registry: &Arc<Registry>) {
    loop {
        let slots = registry.pool.opening().await.min(CLAIM);
        let claim = registry.write(move |registry, tables| {
            registry.pool.clear_backlog();
            let queued = tables.ready_runs(slots + 1)?;
            let ((), effects) = registry.decide(tables, None, &queued[..queued.len().min(slots)], |_| Ok(()))?;
            if effects.assigned() < queued.len() {
                registry.pool.note_backlog();
            }
            Ok(((), effects))
        });
        if let Err(error) = claim.await {
            if !error.is_temporary() {
                lease_singly(registry, slots).await;
            }
            // The sweep reports a failure of the database, and finds the queue again.
            sleep(RETRY).await;
        }
    }
}

/// Finds the run that makes its batch fail, by giving each a transaction of its own.
async fn lease_singly(registry: &Arc<Registry>, slots: usize) {
    for run in registry.store.read(move |tables| tables.ready_runs(slots)).await.unwrap_or_default() {
        if let Err(error) =
            registry.write(move |registry, tables| registry.decide(tables, None, &[run], |_| Ok(()))).await
        {
            registry.give_up_on(run, &error).await;
        }
    }
}

async fn cut_leases(registry: &Registry, mut broken: mpsc::Receiver<BrokenStream>) {
    while let Some((runner, connection)) = broken.recv().await {
        if let Err(error) = registry.store.write(move |tables| tables.cut_runner(runner, connection, CUT_LEASE)).await {
            tracing::warn!(%runner, %error, "the lease of a runner that hung up will run its full time");
        }
    }
}

async fn exchange_signals(registry: &Arc<Registry>, mut hints: mpsc::Receiver<String>) {
    let Some(bus) = registry.store.bus() else { return };
    loop {
        let listener = registry.clone();
        // A newer replica may send signals that this one does not know.
        let heard = move |hint: &str| serde_json::from_str(hint).into_iter().for_each(|signal| listener.hear(signal));
        if let Err(error) = bus.exchange(&mut hints, heard).await {
            tracing::debug!(%error, "signals between registries are interrupted");
        }
        sleep(RETRY).await;
    }
}
