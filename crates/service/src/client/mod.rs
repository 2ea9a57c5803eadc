//! The way to the registry's replicas.

mod channel;
mod discovery;
mod replica;
mod retry;

use std::sync::Arc;

use baton_domain::limits::WIRE_BYTES;
use baton_proto::registry::v1::{
    control_service_client::ControlServiceClient, runner_service_client::RunnerServiceClient,
};
use http::HeaderValue;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::{channel::Way, replica::Replicas};
pub use self::{
    channel::{Channel, KEY_HEADER},
    discovery::AddressError,
    retry::retry,
};
use crate::Inlet;

/// Calls the registry. Clones share their connections, which are kept up for as long as any clone lives.
///
/// Each call goes to the next replica that says it is ready. A call that finds none, or whose connection breaks,
/// fails with `Unavailable`, and may have been carried out: see [`retry`].
#[derive(Clone)]
pub struct RegistryClient(Channel);

impl RegistryClient {
    /// Starts connecting to `urls`, which are comma-separated `http://host:port`. Needs a Tokio runtime.
    pub fn connect(urls: &str, token: Option<&str>) -> Result<Self, AddressError> {
        let names = discovery::parse(urls)?;
        let authorization = token.map(authorization).transpose()?;
        let replicas = Arc::new(Replicas::default());
        let discovery = AbortOnDropHandle::new(tokio::spawn(discovery::follow(names, replicas.clone())));
        Ok(Self(Channel::new(Way::Network(replicas, discovery), authorization)))
    }

    /// A client of a registry in this process.
    pub fn through(inlet: Inlet, token: &str) -> Result<Self, AddressError> {
        Ok(Self(Channel::new(Way::Memory(inlet), Some(authorization(token)?))))
    }

    /// Whether a ready replica is connected: what a service's `/readyz` follows.
    pub fn ready(&self) -> watch::Receiver<bool> {
        self.0.ready()
    }

    /// The same client, for the holder of an API key. A name that fits no header becomes one that no key has.
    #[must_use]
    pub fn on_behalf_of(&self, key: &str) -> Self {
        Self(self.0.on_behalf_of(key.parse().unwrap_or(HeaderValue::from_static("?"))))
    }

    /// The gateway's calls.
    pub fn control(&self) -> ControlServiceClient<Channel> {
        ControlServiceClient::new(self.channel()).max_decoding_message_size(WIRE_BYTES)
    }

    /// A runner's calls.
    pub fn runner(&self) -> RunnerServiceClient<Channel> {
        RunnerServiceClient::new(self.channel()).max_decoding_message_size(WIRE_BYTES)
    }

    /// The transport for any other generated client.
    pub fn channel(&self) -> Channel {
        self.0.clone()
    }
}

fn authorization(token: &str) -> Result<HeaderValue, AddressError> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| AddressError::Token)?;
    value.set_sensitive(true);
    Ok(value)
}
