//! Running the services: `baton up`, `baton serve` and `baton health`.

mod launch;
mod running;

use std::{net::SocketAddr, time::Duration};

use baton_config::{Config, Environment, LiveConfig, Loader};
use baton_service::{Role, Telemetry, Tls, bind};
use tokio::net::TcpListener;
use tracing::Level;

pub use self::running::Running;
use crate::{
    client::Need,
    error::{Error, root_cause},
    signals::Signals,
    view::output::print,
};

/// Asks the system for a free port.
pub const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";
/// Where a registry listens unless it is told otherwise.
const REGISTRY_ADDRESS: &str = "127.0.0.1:18790";
const LISTEN: &str = "BATON_LISTEN";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs all four services until a signal.
pub async fn up(loader: Loader) -> Result<(), Error> {
    run(&Role::ALL, loader, async |config| {
        let listener = listen(Role::Gateway, &config.current()).await?;
        let tls = certificate(Role::Gateway, &config.current())?;
        let url = url(&listener)?.replace("http:", if tls.is_some() { "https:" } else { "http:" });
        tracing::info!("starting at {url}; try `baton chat`, or `baton dashboard` for a link");
        Running::start(Need::Server, config, listener, tls).await
    })
    .await
}

/// Runs one service until a signal.
pub async fn serve(role: Role, loader: Loader) -> Result<(), Error> {
    run(&[role], loader, async |config| {
        let listener = listen(role, &config.current()).await?;
        let tls = certificate(role, &config.current())?;
        Running::member(role, config, listener, tls)
    })
    .await
}

/// The first signal stops the services in good order. A second does not wait, which loses nothing either.
async fn run(
    roles: &[Role],
    loader: Loader,
    start: impl AsyncFnOnce(LiveConfig) -> Result<Running, Error>,
) -> Result<(), Error> {
    let (mut first, mut all) = (Signals::catch()?, Signals::catch()?);
    let telemetry = Telemetry::start(roles, Level::INFO)?;
    let (config, reload) = LiveConfig::load(loader)?;
    let stop = async {
        first.next().await;
        tracing::info!("stopping when the commands in progress have ended; a second signal stops at once");
    };
    let running = start(config).await?.run(reload, stop);
    let result = tokio::select! {
        result = running => result,
        () = async { all.next().await; all.next().await } => Err(Error::Interrupted),
    };
    telemetry.finish().await;
    result
}

fn certificate(role: Role, config: &Config) -> Result<Option<Tls>, Error> {
    let files = config.gateway.tls.as_ref().filter(|_| role == Role::Gateway);
    files
        .map(|files| Tls::load(&files.certificate, &files.key))
        .transpose()
        .map_err(|error| Error::Service(error.into()))
}

fn listen_address(role: Role, config: &Config) -> String {
    match (config.environment.get(LISTEN), role) {
        (Some(address), _) => address.into(),
        (None, Role::Gateway) => config.gateway.address.to_string(),
        (None, Role::SessionRegistry) => REGISTRY_ADDRESS.into(),
        (None, Role::SubagentRunner | Role::ChannelAdapter) => ANY_LOOPBACK_PORT.into(),
    }
}

async fn listen(role: Role, config: &Config) -> Result<TcpListener, Error> {
    Ok(bind(role, &listen_address(role, config)).await?)
}

/// The `host:port` at which this machine reaches its own gateway.
pub fn local_address(config: &Config) -> String {
    reachable(&listen_address(Role::Gateway, config))
}

/// A service that listens on every interface is reached on loopback.
fn reachable(address: &str) -> String {
    match address.parse::<SocketAddr>() {
        Ok(SocketAddr::V4(address)) if address.ip().is_unspecified() => format!("127.0.0.1:{}", address.port()),
        Ok(SocketAddr::V6(address)) if address.ip().is_unspecified() => format!("[::1]:{}", address.port()),
        _ => address.into(),
    }
}

/// The URL at which this machine reaches `listener`.
pub fn url(listener: &TcpListener) -> Result<String, Error> {
    Ok(format!("http://{}", reachable(&listener.local_addr().map_err(Error::System)?.to_string())))
}

/// Asks `/readyz`, for a container that has no other HTTP client.
pub async fn health(loader: &Loader, environment: &Environment) -> Result<(), Error> {
    // The config is read only if it must be: a service stays healthy while its file is broken.
    let address = match environment.get(LISTEN) {
        Some(address) => reachable(address),
        None => local_address(&loader.load_for_client()?),
    };
    // Nothing is sent and nothing secret is read, so any certificate will do. The config, which would name the scheme, may be unread.
    let ask = async |scheme: &str| {
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true)
            .timeout(HEALTH_TIMEOUT)
            .build()?;
        client.get(format!("{scheme}://{address}/readyz")).send().await
    };
    let answer = match ask("http").await {
        Err(error) => ask("https").await.or(Err(error)),
        answer => answer,
    };
    match answer.and_then(reqwest::Response::error_for_status) {
        Ok(_) => print("ready"),
        Err(error) => Err(Error::NotReady { address, reason: root_cause(&error) }),
    }
}
