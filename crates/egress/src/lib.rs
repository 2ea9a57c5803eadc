//! HTTP requests to addresses that a model or an API caller has chosen. They reach only the public internet, unless
//! the config allows more.

mod address;

use std::{
    error::Error as _,
    net::{IpAddr, SocketAddr},
};

use reqwest::{
    Client, Method, RequestBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use tokio::{sync::OnceCell, task::spawn_blocking};
use url::{Host, Url};

/// Why a request was not made, or got no answer.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The address is malformed.
    #[error("that is not a web address ({0}); give a full one that begins with https:// or http://")]
    Address(String),
    /// The address is not on the public internet.
    #[error(
        "{0} is a private or loopback address, which is reached only if tools.web.fetch.allowPrivateNetwork is set"
    )]
    Private(String),
    /// The connection failed.
    #[error("the request failed: {0}")]
    Failed(String),
}

impl From<reqwest::Error> for Error {
    /// The URL is left out, because its query can hold a secret.
    fn from(error: reqwest::Error) -> Self {
        let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
        let refusal = causes().find_map(|cause| cause.downcast_ref::<Self>()).cloned();
        refusal.unwrap_or_else(|| Self::Failed(causes().map(ToString::to_string).collect::<Vec<_>>().join(": ")))
    }
}

impl From<url::ParseError> for Error {
    fn from(error: url::ParseError) -> Self {
        Self::Address(error.to_string())
    }
}

/// Separate clients, so that a connection made while private addresses were allowed is not used after.
pub struct Routes {
    public: Route,
    anywhere: Route,
}

impl Default for Routes {
    fn default() -> Self {
        Self { public: Route::new(address::is_public), anywhere: Route::new(|_| true) }
    }
}

impl Routes {
    /// The route that a setting asks for.
    pub fn choose(&self, allow_private_network: bool) -> &Route {
        if allow_private_network { &self.anywhere } else { &self.public }
    }
}

/// A client that connects only to the addresses that it admits, and follows no redirect.
pub struct Route {
    guard: Guard,
    client: OnceCell<Client>,
}

impl Route {
    /// A route to these addresses.
    pub fn new(admits: fn(IpAddr) -> bool) -> Self {
        Self { guard: Guard(admits), client: OnceCell::new() }
    }

    /// Refuses what can be refused without a look-up. An address that is written out is never looked up.
    pub fn check(&self, url: &Url) -> Result<(), Error> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::Address(format!("it begins with {}:", url.scheme())));
        }
        let address = match url.host() {
            Some(Host::Ipv4(address)) => IpAddr::V4(address),
            Some(Host::Ipv6(address)) => IpAddr::V6(address),
            _ => return Ok(()),
        };
        if self.guard.0(address) { Ok(()) } else { Err(Error::Private(address.to_string())) }
    }

    /// Begins a request.
    pub async fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, Error> {
        self.check(&url)?;
        Ok(self.client.get_or_try_init(|| self.guard.client()).await?.request(method, url))
    }
}

/// Judges the very addresses that are dialled, so a name cannot give one answer to the check and another to the client.
#[derive(Clone, Copy)]
struct Guard(fn(IpAddr) -> bool);

impl Guard {
    /// Loading the system's certificates blocks. A proxy would look names up itself, out of the guard's sight.
    async fn client(self) -> Result<Client, Error> {
        let builder = Client::builder().no_proxy().redirect(redirect::Policy::none()).dns_resolver(self);
        Ok(spawn_blocking(|| builder.build()).await.map_err(|error| Error::Failed(error.to_string()))??)
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let admits = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let admitted: Vec<SocketAddr> = found.filter(|address| admits(address.ip())).collect();
            if admitted.is_empty() {
                return Err(Error::Private(name.as_str().to_owned()).into());
            }
            Ok(Box::new(admitted.into_iter()) as Addrs)
        })
    }
}
