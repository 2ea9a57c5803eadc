//! The agent loop: model calls and workspace tools for leased turns.
//!
//! A runner decides nothing. `claim` receives turns into the slots of the `pool`, and each `turn` follows the
//! registry's directives, asking the model with a `prompt` and as much `context` as fits. `renewal` keeps the lease on
//! all turns, and the `fence` stops them when it cannot.

mod claim;
mod context;
mod fence;
mod metrics;
mod pictures;
mod places;
mod pool;
mod prompt;
mod readiness;
mod renewal;
mod runner;
mod skill_report;
mod turn;

use std::{sync::Arc, time::Duration};

use baton_config::LiveConfig;
use baton_service::{Access, ListenError, RegistryClient, Role, Server};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{metrics::Metrics, runner::Runner};

/// A turn that was sent before the registry heard of the drain arrives within this time, and is handed back in order.
const TURNS_IN_TRANSIT: Duration = Duration::from_millis(25);

/// What a runner needs.
pub struct Options {
    /// The config. Each turn uses the version that it starts with.
    pub config: LiveConfig,
    /// For health, reflection and metrics.
    pub listener: TcpListener,
    /// The registry, with the runner token.
    pub registry: RegistryClient,
    /// How many turns to work on at once.
    pub slots: u32,
    /// Lets running commands finish, and hands all other work back. The registry must outlive that.
    pub shutdown: CancellationToken,
}

/// Why a runner cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its port cannot be served.
    #[error(transparent)]
    Listen(#[from] ListenError),
}

/// Works on turns until `shutdown`, and returns when it holds none.
pub async fn serve(options: Options) -> Result<(), Error> {
    let Options { config, listener, registry, slots, shutdown } = options;
    let mut server = Server::new(Role::SubagentRunner, listener, Access::closed())?;
    let runner = Arc::new(Runner::new(config, registry, slots, Metrics::register(server.metrics(), slots)));
    let (ready, is_ready) = watch::channel(false);
    let stopped = CancellationToken::new();
    let work = async {
        let mut duties = start_duties(&runner, ready);
        shutdown.cancelled().await;
        drain(&runner).await;
        // A renewal after the last word would take the lease again.
        duties.shutdown().await;
        renewal::leave(&runner).await;
        runner.toolbox.stop_servers().await;
        stopped.cancel();
    };
    // Probes are answered while the runner drains, so that it is not taken for dead.
    tokio::join!(work, server.run(is_ready, stopped.clone()));
    Ok(())
}

fn start_duties(runner: &Arc<Runner>, ready: watch::Sender<bool>) -> JoinSet<()> {
    let mut duties = JoinSet::new();
    let (renewed, is_renewed) = watch::channel(false);
    duties.spawn(renewal::keep(runner.clone(), renewed));
    duties.spawn(readiness::keep(runner.config.clone(), is_renewed, ready));
    duties.spawn(claim::keep_open(runner.clone()));
    duties.spawn(skill_report::keep_current(runner.clone()));
    let runner = runner.clone();
    duties.spawn(async move { runner.fence.enforce().await });
    duties
}

async fn drain(runner: &Runner) {
    runner.pool.drain();
    runner.draining.cancel();
    tokio::time::sleep(TURNS_IN_TRANSIT).await;
    if !runner.turns.is_empty() {
        tracing::info!(turns = runner.turns.len(), "waiting for running commands to end");
    }
    runner.turns.close();
    runner.turns.wait().await;
}
