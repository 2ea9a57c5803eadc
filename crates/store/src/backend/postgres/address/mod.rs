//! Where the servers are, and how to connect to the one that takes writes. An address means what it means to `psql`.

mod parameters;
mod server;
mod syntax;
#[cfg(test)]
mod tests;
mod tls;
mod verifier;

use std::{
    env, fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use tokio_postgres::{AsyncMessage, Client, types::Type};

use self::{
    parameters::{Parameters, Variables},
    server::{Server, driver_config},
    tls::Tls,
};
use super::in_time;
use crate::{Error, Result};

/// Finds out whether the server was given this connection's own start-up message. A pooler sends one of its own, and
/// then passes the client's name on with `SET`, if at all.
const IS_DIRECT: &str =
    "SELECT 1 FROM pg_settings WHERE name = 'application_name' AND source = 'client' AND setting = $1";

/// A cheap handle.
#[derive(Clone)]
pub(crate) struct Address(Arc<Servers>);

struct Servers {
    list: Vec<Server>,
    tls: Tls,
    /// The one that last took a connection. It is tried first, so that a dead one costs its time-out only once.
    latest: AtomicUsize,
}

/// A new connection.
pub(super) struct Link {
    pub client: Client,
    /// Does the connection's I/O, and hands on its notifications, until it ends.
    pub driver: BoxFuture<'static, ()>,
    /// A pooler is in between, so nothing may be left on the server beyond a transaction.
    pub is_pooled: bool,
}

impl Address {
    pub(crate) fn parse(address: &str) -> Result<Self> {
        Self::parse_with(address, &|name| env::var(name).ok())
    }

    fn parse_with(address: &str, variables: Variables) -> Result<Self> {
        let mut parameters = Parameters::gather(address, variables)?;
        let tls = Tls::new(&mut parameters)?;
        let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| parameters.take_list(key));
        let passwords = parameters.take_file("passfile", ".pgpass").and_then(|file| fs::read_to_string(file).ok());
        let shared = driver_config(parameters)?;

        let count = hosts.len().max(addresses.len()).max(1);
        if ![0, count].contains(&hosts.len())
            || ![0, count].contains(&addresses.len())
            || ![0, 1, count].contains(&ports.len())
        {
            return Err(invalid("host, hostaddr and port must list as many servers as each other"));
        }
        let server = |index: usize| {
            let at = |list: &[String]| list.get(index).or(list.first()).filter(|value| !value.is_empty()).cloned();
            Server::new(shared.clone(), at(&hosts), at(&addresses), at(&ports), passwords.as_deref())
        };
        let list = (0..count).map(server).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Servers { list, tls, latest: AtomicUsize::new(0) })))
    }

    /// Connects to the first server that takes writes.
    pub(super) async fn connect(&self, mut notified: impl FnMut(&str) + Send + 'static) -> Result<Link> {
        let Servers { list, tls, latest } = &*self.0;
        let connector = tls.connector()?;
        let mut failures = Vec::new();
        let first = latest.load(Ordering::Relaxed);
        for (index, server) in list.iter().enumerate().cycle().skip(first).take(list.len()) {
            let (client, mut connection) = match server.connect(tls, &connector).await {
                Ok(connected) => connected,
                Err(refusal @ Error::Address(_)) => return Err(refusal),
                Err(Error::Unavailable(reason) | Error::Broken(reason)) => {
                    failures.push(format!("{}: {reason}", server.name));
                    continue;
                }
                Err(other) => return Err(other),
            };
            latest.store(index, Ordering::Relaxed);
            let mut messages = stream::poll_fn(move |context| connection.poll_message(context));
            let mut driver = async move {
                while let Some(Ok(message)) = messages.next().await {
                    if let AsyncMessage::Notification(notification) = message {
                        notified(notification.payload());
                    }
                }
            }
            .boxed();
            let name = server.config.get_application_name();
            let name = [(&name as _, Type::TEXT)];
            let is_pooled = tokio::select! {
                rows = in_time(client.query_typed(IS_DIRECT, &name)) => rows?.is_empty(),
                () = &mut driver => return Err(Error::Unavailable(format!("{} closed the connection", server.name))),
            };
            return Ok(Link { client, driver, is_pooled });
        }
        Err(Error::Unavailable(failures.join("; ")))
    }
}

/// No message quotes the address, because it may hold a password.
fn invalid(problem: impl Into<String>) -> Error {
    Error::Address(problem.into())
}
