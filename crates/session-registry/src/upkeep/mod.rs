//! What a registry does without being asked. Every replica does all of it, and none is a leader.

pub(crate) mod callbacks;
mod dispatch;
mod retention;
mod sweep;

use std::{convert::Infallible, sync::Arc, time::Duration};

use baton_store::{Error, Hint};
use baton_transitions::Snapshot;
pub(crate) use dispatch::{Round, TAKING_TURNS, step as dispatch_once};
pub(crate) use sweep::Sweep;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use crate::{
    registry::{Queues, Registry},
    runners::BrokenStream,
    signals::PRESENCE,
};

/// The pause before something that failed is tried again.
const RETRY: Duration = Duration::from_millis(250);

/// What is left of a lease when its holder's stream breaks.
pub(crate) const CUT_LEASE: Duration = Duration::from_millis(1500);

/// Prepares the database, then keeps up until it is dropped. Returns only if the database cannot be used.
pub(crate) async fn run(
    registry: &Arc<Registry>,
    queues: Queues,
    sole: bool,
    is_stand_by: bool,
    ready: &watch::Sender<bool>,
) -> Error {
    let sweep = match prepare(registry, sole).await {
        Ok(sweep) if is_stand_by => sweep.without_jobs(),
        Ok(sweep) => sweep,
        Err(error) => return error,
    };
    let (never, ..): (Infallible, _, _, _, _, _) = tokio::join!(
        sweep.run(registry, ready),
        dispatch::run(registry),
        cut_leases(registry, queues.broken),
        exchange_signals(registry, queues.hints),
        retention::run(registry),
        callbacks::run(registry),
    );
    match never {}
}

async fn prepare(registry: &Registry, sole: bool) -> Result<Sweep, Error> {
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
    if !sole {
        return Ok(Sweep::default());
    }
    let ending_leases = registry.store.write(|tables| {
        tables.expire_runners()?;
        tables.expire_bot_leases()?;
        Ok(Sweep::after(tables.now()))
    });
    ending_leases.await
}

async fn cut_leases(registry: &Registry, mut broken: mpsc::Receiver<BrokenStream>) {
    while let Some(stream) = broken.recv().await {
        cut_lease(registry, stream).await;
    }
}

pub(crate) async fn cut_lease(registry: &Registry, (runner, connection): BrokenStream) {
    if let Err(error) = registry.store.write(move |tables| tables.cut_runner(runner, connection, CUT_LEASE)).await {
        tracing::warn!(%runner, %error, "the lease of a runner that hung up will run its full time");
    }
}

async fn exchange_signals(registry: &Arc<Registry>, mut hints: mpsc::Receiver<Hint>) {
    let Some(bus) = registry.store.bus() else { return };
    loop {
        let listener = registry.clone();
        // A newer replica may send signals that this one does not know.
        let heard = move |hint: &str| {
            if let Ok(signal) = serde_json::from_str(hint) {
                listener.receive(signal);
            }
        };
        let greetings = async {
            loop {
                registry.greet();
                sleep(PRESENCE).await;
            }
        };
        tokio::select! {
            Err(error) = bus.exchange(registry.peers.own, &mut hints, heard) => {
                tracing::debug!(%error, "signals between registries are interrupted");
            }
            () = greetings => {}
        }
        sleep(RETRY).await;
    }
}
