//! The channel adapter: connects bots to Telegram, Discord and Slack.
//!
//! It speaks the platforms' protocols and decides nothing. The registry says which adapter holds a bot, whose messages
//! are heard, and what is to be posted. Another platform is a module that implements `Platform`, and a match arm in `bots`.

mod bot_lease;
mod bots;
mod discord;
mod files;
mod inbox;
mod lenient;
mod link;
mod outbox_sender;
mod pauses;
mod platform;
mod presence;
mod progress;
mod slack;
mod socket;
mod telegram;
mod text;

use baton_config::LiveConfig;
use baton_service::{Access, ListenError, RegistryClient, Role, Server};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use crate::{
    bots::{BotError, probe},
    platform::{Fault, Probe},
};

/// What an adapter needs.
pub struct Options {
    /// Names the bots. A change connects and disconnects them.
    pub config: LiveConfig,
    /// For health and metrics.
    pub listener: TcpListener,
    /// The registry, with the cluster token.
    pub registry: RegistryClient,
    /// Ends the adapter, once the pieces that are on their way have been acknowledged.
    pub shutdown: CancellationToken,
}

/// Why an adapter cannot start. A bot that fails never stops it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its port cannot be used.
    #[error(transparent)]
    Listen(#[from] ListenError),
}

/// Runs an adapter until `shutdown`.
pub async fn serve(options: Options) -> Result<(), Error> {
    let Options { config, listener, registry, shutdown } = options;
    let server = Server::new(Role::ChannelAdapter, listener, Access::closed())?;
    tokio::join!(server.run(registry.ready(), shutdown.clone()), bots::supervise(config, registry, shutdown));
    Ok(())
}
