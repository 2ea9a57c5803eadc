//! The session registry: the only service that decides, and the only one that stores.
//!
//! Each command is one transaction: load a few rows, run a transition, write its changes. Signals and assignments
//! follow the commit and may be lost without harm, because the sweep finds the same work in the tables.

mod channels;
mod control;
mod conversations;
mod damage;
mod metrics;
mod outputs;
mod overload;
mod registry;
mod replica;
mod runners;
mod signals;
mod status;
mod upkeep;

use std::{path::PathBuf, time::Duration};

use baton_config::LiveConfig;
use baton_domain::limits::WIRE_BYTES;
use baton_proto::registry::v1::{
    channel_service_server::ChannelServiceServer, control_service_server::ControlServiceServer,
    runner_service_server::RunnerServiceServer,
};
use baton_service::{Access, Inlet, ListenError, Role, Server, Token};
use baton_store::{Database, Store};
pub use replica::Replica;
pub use runners::Connection;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::{channels::Channels, control::Control, metrics::Metrics, registry::Registry, runners::Runners};

/// How to run a registry.
pub struct Options {
    /// The config.
    pub config: LiveConfig,
    /// Where it listens.
    pub listener: TcpListener,
    /// How the other services of its process call it.
    pub inlet: Inlet,
    /// Past this wait for a runner, new requests are refused. Absent: only a full queue refuses them.
    pub longest_wait: Option<Duration>,
    /// A `postgres://` or `sqlite:` URL. Absent: SQLite in `state_dir`.
    pub database: Option<String>,
    /// The state folder.
    pub state_dir: PathBuf,
    /// What the gateway and the adapter show.
    pub cluster_token: String,
    /// What runners show.
    pub runner_token: String,
    /// Every other service runs in this process, so whoever holds a stored lease is dead.
    pub sole: bool,
    /// It lasts only as long as one command, so it fires no jobs.
    pub is_stand_by: bool,
    /// Ends the service.
    pub shutdown: CancellationToken,
}

/// Why a registry cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its listener cannot be used.
    #[error(transparent)]
    Listen(#[from] ListenError),
    /// Its database cannot be used.
    #[error(transparent)]
    Store(#[from] baton_store::Error),
    /// Runners run untrusted commands, so their token must open nothing else.
    #[error("BATON_CLUSTER_TOKEN and BATON_RUNNER_TOKEN are the same; give runners a token of their own")]
    SharedToken,
}

/// Serves until `shutdown`. While PostgreSQL is away it keeps trying, and is not ready.
pub async fn serve(options: Options) -> Result<(), Error> {
    let Options {
        config,
        listener,
        inlet,
        longest_wait,
        database,
        state_dir,
        cluster_token,
        runner_token,
        sole,
        is_stand_by,
        shutdown,
    } = options;
    if cluster_token.trim() == runner_token.trim() {
        return Err(Error::SharedToken);
    }
    let access = Access::new(Token::fixed(&cluster_token))
        .under("/baton.registry.v1.RunnerService/", Token::fixed(&runner_token));
    let mut server = Server::new(Role::SessionRegistry, listener, access)?.inlet(inlet);
    let store = Store::open(&Database::named(database, &state_dir))?;
    // Others may share a PostgreSQL database, whatever runs in this process.
    let sole = sole && store.bus().is_none();
    let (registry, queues) =
        Registry::new(store, config, longest_wait, Metrics::register(server.metrics()), shutdown.clone());
    let server = server
        .grpc(ControlServiceServer::new(Control(registry.clone(), None)).max_decoding_message_size(WIRE_BYTES))
        .grpc(ChannelServiceServer::new(Channels(registry.clone())).max_decoding_message_size(WIRE_BYTES))
        .grpc(RunnerServiceServer::new(Runners(registry.clone())).max_decoding_message_size(WIRE_BYTES));

    let (ready, is_ready) = watch::channel(false);
    tokio::select! {
        () = server.run(is_ready, shutdown) => Ok(()),
        failure = upkeep::run(&registry, queues, sole, is_stand_by, &ready) => Err(failure.into()),
    }
}
