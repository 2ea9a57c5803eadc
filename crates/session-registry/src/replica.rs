//! A registry without a server, tasks or timers. Its owner makes every call and takes every step, as the simulator does.

use std::sync::Arc;

use baton_config::LiveConfig;
use baton_proto::registry::v1::{
    self as pb, channel_service_server::ChannelService, control_service_server::ControlService,
    runner_service_server::RunnerService,
};
use baton_store::Store;
use baton_transitions::Changes;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    channels::{self, Channels},
    control::Control,
    metrics::Metrics,
    registry::Registry,
    runners::{BrokenStream, Connection, Runners},
    upkeep::{self, Round, Sweep},
};

/// One replica. Dropping it is a crash: all that it has not stored is lost.
pub struct Replica {
    registry: Arc<Registry>,
    sweep: Sweep,
    round: Round,
    broken: mpsc::Receiver<BrokenStream>,
}

impl Replica {
    /// A replica on a store that has been migrated. `observer` sees the changes of each transition that is committed.
    pub fn new(store: Store, config: LiveConfig, observer: impl Fn(&Changes) + Send + Sync + 'static) -> Self {
        let metrics = Metrics::new(Some(Box::new(observer)));
        let (registry, queues) = Registry::new(store, config, None, metrics, CancellationToken::new());
        Self { registry, sweep: Sweep::default(), round: Round::default(), broken: queues.broken }
    }

    /// What gateways call.
    pub fn control(&self) -> impl ControlService + use<> {
        Control(self.registry.clone(), None)
    }

    /// What runners call.
    pub fn runners(&self) -> impl RunnerService + use<> {
        Runners(self.registry.clone())
    }

    /// What adapters call.
    pub fn channels(&self) -> impl ChannelService + use<> {
        Channels(self.registry.clone())
    }

    /// Opens a runner's claim stream.
    pub async fn connect(&self, hello: pb::Hello) -> Result<Connection, Status> {
        Connection::open(self.registry.clone(), hello).await
    }

    /// Takes or keeps a bot's lease, and says what its holder is to do. Gives nothing while another adapter holds it.
    pub async fn hold_bot(&self, lease: pb::BotLease) -> Result<Option<pb::Agenda>, Status> {
        channels::hold_once(&self.registry, &lease).await
    }

    /// Cuts the leases of the runners whose stream broke, and sweeps once.
    pub async fn sweep(&mut self) -> baton_store::Result<()> {
        while let Ok(broken) = self.broken.try_recv() {
            upkeep::cut_lease(&self.registry, broken).await;
        }
        self.sweep.step(&self.registry).await.map(drop)
    }

    /// Fills the free slots from the queue once.
    pub async fn dispatch(&mut self) -> baton_store::Result<()> {
        upkeep::dispatch_once(&self.registry, &mut self.round).await
    }
}
