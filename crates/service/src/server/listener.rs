//! Opens a port, and serves HTTP/1 and HTTP/2 connections on it.

use std::{convert::Infallible, io, net::SocketAddr, pin::pin, time::Duration};

use axum::response::Response;
use hyper::body::Incoming;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::Tls;
use crate::{Role, http2};

/// Thousands of callers may connect at once. The kernel lowers this to its own limit.
const BACKLOG: u32 = 16_384;
/// The most open files asked for: one for each waiting HTTP/1 caller, with room to spare.
const OPEN_FILES: u64 = 65_536;
/// Longer than clients and proxies keep an idle connection, so that they are the ones to close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// How long calls may take to finish at shutdown. Every call can be repeated, so the rest are cut off.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// Why a service cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    /// Another program has the port.
    #[error(
        "the {role} cannot listen on {address}: the port is already in use; \
         stop the program that has it (perhaps another Baton), or choose another port with {}",
        if *role == Role::Gateway { "gateway.port or BATON_LISTEN" } else { "BATON_LISTEN" }
    )]
    InUse {
        /// The service.
        role: Role,
        /// What it asked for.
        address: String,
    },
    /// The address is malformed, foreign or forbidden.
    #[error("the {role} cannot listen on {address}: {reason}; give host:port, with an address of this machine")]
    Address {
        /// The service.
        role: Role,
        /// What it asked for.
        address: String,
        /// What the system said.
        reason: io::Error,
    },
}

/// Opens `address`, which is `host:port`, and raises the process's limit on open files.
pub async fn bind(role: Role, address: &str) -> Result<TcpListener, ListenError> {
    allow_many_connections();
    listen(address).await.map_err(|reason| match reason.kind() {
        io::ErrorKind::AddrInUse => ListenError::InUse { role, address: address.to_owned() },
        _ => ListenError::Address { role, address: address.to_owned(), reason },
    })
}

async fn listen(address: &str) -> io::Result<TcpListener> {
    let addresses = tokio::net::lookup_host(address).await?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn allow_many_connections() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
}

/// Answers every request on `listener` with `service`, until shortly after `shutdown`.
pub(super) async fn serve<S>(listener: TcpListener, mut tls: Option<Tls>, service: S, shutdown: &CancellationToken)
where
    S: hyper::service::Service<http::Request<Incoming>, Response = Response, Error = Infallible>,
    S: Clone + Send + 'static,
    S::Future: Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    let (service, shutdown) = (service.clone(), shutdown.child_token());
                    match tls.as_mut().map(Tls::acceptor) {
                        None => connections.spawn(converse(stream, service, shutdown)),
                        Some(acceptor) => connections.spawn(async move {
                            if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await {
                                converse(stream, service, shutdown).await;
                            }
                        }),
                    };
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            },
            Some(_) = connections.join_next() => {}
            () = shutdown.cancelled() => break,
        }
    }
    drop(listener);
    let _ = timeout(SHUTDOWN_GRACE, async { while connections.join_next().await.is_some() {} }).await;
    connections.shutdown().await;
}

async fn converse<S>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    service: S,
    shutdown: CancellationToken,
) where
    S: hyper::service::Service<http::Request<Incoming>, Response = Response, Error = Infallible>,
    S::Future: Send + 'static,
{
    let protocols = protocols();
    let mut connection = pin!(protocols.serve_connection(TokioIo::new(stream), service));
    let ended = tokio::select! {
        ended = connection.as_mut() => ended,
        () = shutdown.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a connection broke");
    }
}

fn protocols() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(http2::STREAM_WINDOW)
        .initial_connection_window_size(http2::CONNECTION_WINDOW)
        .max_frame_size(http2::FRAME_BYTES)
        .max_concurrent_streams(http2::STREAMS)
        // Thousands of callers may hang up at once, and that must not end the connection that they share.
        .max_pending_accept_reset_streams(http2::STREAMS as usize)
        .max_local_error_reset_streams(None);
    builder
}
