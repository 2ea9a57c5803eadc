//! The way to a gateway: the running one, or else services that last as long as the command.

mod embedded;
mod events;
mod link;
mod trust;

use std::time::Duration;

use baton_config::{Config, Loader, Secret};
use baton_proto::v1::StreamEventsRequest;
use baton_service::Role;
use tokio::time::{Instant, sleep};
use tonic::{Response, Status};

pub use self::link::Client;
use self::{embedded::Embedded, events::Events, link::Link};
use crate::{error::Error, services, view::output::note};

/// How long a gateway that was there may be away.
const TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// What a command needs when no gateway is running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// What is stored. No runner starts, so looking sets no unfinished work going.
    Records,
    /// A runner that says what it would send, and takes no work.
    Prompts,
    /// Agents that work while the command lasts.
    Agents,
    /// A gateway that outlives the command.
    Server,
}

impl Need {
    /// The services that meet it.
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Records => &[Role::SessionRegistry, Role::Gateway],
            Self::Prompts | Self::Agents => &[Role::SessionRegistry, Role::Gateway, Role::SubagentRunner],
            Self::Server => &Role::ALL,
        }
    }
}

/// A gateway whose restarts a command survives.
pub struct Gateway {
    link: Link,
    config: Config,
    /// `--gateway` or its variable chose it.
    is_named: bool,
    /// Present if no gateway was running.
    embedded: Option<Embedded>,
}

impl Gateway {
    /// Uses the gateway at `url`. Without one: the configured gateway if it runs, else the stand-by services.
    pub async fn open(loader: Loader, url: Option<&str>, need: Need) -> Result<Self, Error> {
        let config = loader.load_for_client()?;
        let mut link = Link::new(&address(&config, url), &token(&config, url)?, &config)?;
        let is_named = url.is_some();
        match link.probe().await {
            Ok(()) => return Ok(Self { link, config, is_named, embedded: None }),
            Err(error) if url.is_some() || need == Need::Server => return Err(error),
            // A gateway of this state folder would have taken the token that was generated there.
            Err(Error::WrongToken(url)) if config.gateway.configured_token.is_none() => note(format_args!(
                "The gateway at {url} has another token, so it is not used. To use it, set BATON_GATEWAY_TOKEN."
            )),
            Err(Error::Unreachable { .. }) => {}
            Err(error) => return Err(error),
        }
        let mut embedded = Embedded::new(loader, config.clone(), need);
        Ok(Self { link: embedded.connect().await?, config, is_named, embedded: Some(embedded) })
    }

    /// This command's reading of the config, which need not be the gateway's.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Whether `--gateway` or its variable chose it.
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// Whether no gateway was running, so that a command's own services stand in.
    pub fn is_stand_by(&self) -> bool {
        self.embedded.is_some()
    }

    /// Makes a call, and repeats it while the gateway is away. A call that changes things carries a request id.
    pub async fn call<Q: Clone, A>(
        &mut self,
        method: impl AsyncFn(&mut Client, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A, Error> {
        let (mut pause, mut lost) = (FIRST_PAUSE, None);
        loop {
            let status = match method(&mut self.link.client, request.clone()).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            if !link::is_outage(&status) || lost.get_or_insert_with(Instant::now).elapsed() > TIMEOUT {
                return Err(self.link.failure(status));
            }
            sleep(pause).await;
            if let Some(embedded) = &mut self.embedded {
                self.link = embedded.connect().await?;
            } else if pause < LONGEST_PAUSE && pause * 2 >= LONGEST_PAUSE {
                note(format_args!("Waiting for the gateway at {} to come back.", self.link.url));
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Opens a stream of events, and waits until it is live.
    pub async fn subscribe(&mut self, request: StreamEventsRequest) -> Result<Events, Error> {
        let subscribe = async |client: &mut Client, request: StreamEventsRequest| {
            let mut stream = client.stream_events(request).await?.into_inner();
            stream.message().await?.ok_or_else(|| Status::unavailable("the stream of events ended"))?;
            Ok(Response::new(Events::new(stream)))
        };
        self.call(subscribe, request).await
    }

    /// Stops the services that this command started.
    pub async fn close(self) -> Result<(), Error> {
        drop(self.link);
        match self.embedded {
            Some(embedded) => embedded.stop().await,
            None => Ok(()),
        }
    }
}

/// The URL of the gateway that `--gateway` names, else of this machine's.
pub fn address(config: &Config, url: Option<&str>) -> String {
    let address = url.map_or_else(|| services::local_address(config), |url| url.trim_end_matches('/').into());
    let scheme = if url.is_none() && config.gateway.tls.is_some() { "https" } else { "http" };
    if address.contains("://") { address } else { format!("{scheme}://{address}") }
}

/// The token to show. For a gateway that `--gateway` names, the variable comes before this machine's config.
pub fn token(config: &Config, url: Option<&str>) -> Result<Secret, Error> {
    match url.and(config.environment.get("BATON_GATEWAY_TOKEN")) {
        Some(token) => Ok(Secret::new(token)),
        None => Ok(config.gateway.token()?),
    }
}
