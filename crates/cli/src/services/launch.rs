//! What each service is given: the one place where variables become options.

use std::time::Duration;

use baton_config::LiveConfig;
use baton_service::{Inlet, RegistryClient, Role, Tls};
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::REGISTRY_ADDRESS;
use crate::{client::Need, error::Error};

const DEFAULT_WAIT: Duration = Duration::from_secs(2);
const DEFAULT_SLOTS: u32 = 256;
const MOST_SLOTS: u32 = 1_000_000;

/// A service that runs when it is polled.
type Service = BoxFuture<'static, Result<(), Error>>;

const CLUSTER_TOKEN: &str = "BATON_CLUSTER_TOKEN";
const RUNNER_TOKEN: &str = "BATON_RUNNER_TOKEN";

/// A token, or the name of the variable that should have held it.
type Token = Result<String, &'static str>;

/// How the services of a process find and trust the registry.
pub(super) struct Wiring {
    config: LiveConfig,
    /// The way to a registry in this process.
    inlet: Inlet,
    cluster_token: Token,
    runner_token: Token,
    /// The registry's runners are all in this process.
    self_contained: bool,
    /// What the services are for. Only a server outlasts its command.
    need: Need,
}

impl Wiring {
    /// For a registry in this process, with tokens that exist only in its memory.
    pub fn private(config: LiveConfig, need: Need) -> Self {
        let token = || Ok(Uuid::new_v4().simple().to_string());
        Self {
            config,
            inlet: Inlet::default(),
            cluster_token: token(),
            runner_token: token(),
            self_contained: true,
            need,
        }
    }

    /// For one member of a cluster.
    pub fn from_environment(config: LiveConfig) -> Self {
        let token = |name| variable(&config, name).filter(|token| !token.trim().is_empty()).ok_or(name);
        Self {
            inlet: Inlet::default(),
            cluster_token: token(CLUSTER_TOKEN),
            runner_token: token(RUNNER_TOKEN),
            self_contained: false,
            need: Need::Server,
            config,
        }
    }

    pub fn service(
        &self,
        role: Role,
        listener: TcpListener,
        tls: Option<Tls>,
        shutdown: CancellationToken,
    ) -> Result<Service, Error> {
        let config = self.config.clone();
        Ok(match role {
            Role::Gateway => {
                let registry = self.client(&self.cluster_token)?;
                boxed(baton_gateway::serve(baton_gateway::Options { config, listener, tls, registry, shutdown }))
            }
            Role::SessionRegistry => boxed(baton_session_registry::serve(baton_session_registry::Options {
                database: variable(&config, "BATON_DATABASE_URL"),
                state_dir: config.current().state_dir.clone(),
                cluster_token: required(&self.cluster_token)?,
                runner_token: required(&self.runner_token)?,
                inlet: self.inlet.clone(),
                longest_wait: self.longest_wait()?,
                sole: self.self_contained,
                is_stand_by: self.need != Need::Server,
                config,
                listener,
                shutdown,
            })),
            Role::SubagentRunner => {
                let (registry, slots) = (self.client(&self.runner_token)?, self.slots()?);
                let options = baton_subagent_runner::Options { config, listener, registry, slots, shutdown };
                boxed(baton_subagent_runner::serve(options))
            }
            Role::ChannelAdapter => {
                let registry = self.client(&self.cluster_token)?;
                let options = baton_channel_adapter::Options { config, listener, registry, shutdown };
                boxed(baton_channel_adapter::serve(options))
            }
        })
    }

    fn client(&self, token: &Token) -> Result<RegistryClient, Error> {
        if self.self_contained {
            return Ok(RegistryClient::through(self.inlet.clone(), &required(token)?)?);
        }
        let urls = variable(&self.config, "BATON_REGISTRY").ok_or_else(|| Error::Variable {
            name: "BATON_REGISTRY",
            problem: format!("is not set; set it to the session-registry's address, such as http://{REGISTRY_ADDRESS}"),
        })?;
        Ok(RegistryClient::connect(&urls, Some(&required(token)?))?)
    }

    fn longest_wait(&self) -> Result<Option<Duration>, Error> {
        let name = "BATON_QUEUE_SECONDS";
        let Some(value) = variable(&self.config, name) else { return Ok(Some(DEFAULT_WAIT)) };
        let problem = |_| Error::Variable {
            name,
            problem: format!("is {value:?}; set it to a number of seconds, or to 0 for no limit"),
        };
        Ok(Some(Duration::from_secs(value.parse().map_err(problem)?)).filter(|wait| !wait.is_zero()))
    }

    fn slots(&self) -> Result<u32, Error> {
        if self.need == Need::Prompts {
            return Ok(0);
        }
        let name = "BATON_RUNNER_SLOTS";
        let Some(value) = variable(&self.config, name) else { return Ok(DEFAULT_SLOTS) };
        let slots = value.parse().ok().filter(|slots| (1..=MOST_SLOTS).contains(slots));
        slots.ok_or_else(|| Error::Variable {
            name,
            problem: format!("is {value:?}; set it to a number from 1 to {MOST_SLOTS}"),
        })
    }
}

/// Even on loopback, for an agent's commands and the machine's other users can reach that too.
fn required(token: &Token) -> Result<String, Error> {
    token.clone().map_err(|name| Error::Variable {
        name,
        problem: "is not set; draw one with `openssl rand -hex 32`, and give it to the registry and its callers".into(),
    })
}

fn variable(config: &LiveConfig, name: &str) -> Option<String> {
    config.current().environment.get(name).map(Into::into)
}

fn boxed<E>(service: impl Future<Output = Result<(), E>> + Send + 'static) -> Service
where
    E: std::error::Error + Send + Sync + 'static,
{
    service.map_err(|error| Error::Service(error.into())).boxed()
}
