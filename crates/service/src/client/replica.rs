//! Keeps a connection to each replica, and knows which of them are ready.

use std::{collections::VecDeque, error::Error, net::SocketAddr, sync::Arc, time::Duration};

use http::{Request, Response, Uri};
use hyper::{
    body::Incoming,
    client::conn::http2::{Builder, SendRequest},
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use tonic::{Status, body::Body};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::http2;

/// A frozen or cut-off replica is given up after the sum of these two, well within a runner's lease.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// How long a call waits for some replica to become ready.
pub(super) const READY_WAIT: Duration = Duration::from_secs(1);
/// A shorter absence is an ordinary start or restart, and not worth a warning.
const QUIET_ABSENCE: Duration = Duration::from_secs(3);

type Failure = Box<dyn Error + Send + Sync>;

/// The replicas that are ready, in the order in which they get the next calls.
#[derive(Default)]
pub(super) struct Replicas {
    rotation: Mutex<VecDeque<Connection>>,
    any_ready: watch::Sender<bool>,
}

impl Replicas {
    pub(super) fn ready(&self) -> watch::Receiver<bool> {
        self.any_ready.subscribe()
    }

    pub(super) async fn next(&self) -> Result<Connection, Status> {
        let deadline = Instant::now() + READY_WAIT;
        loop {
            if let Some(connection) = self.rotate() {
                return Ok(connection);
            }
            if timeout_at(deadline, self.ready().wait_for(|ready| *ready)).await.is_err() {
                return Err(Status::unavailable("no session-registry is reachable and ready"));
            }
        }
    }

    fn rotate(&self) -> Option<Connection> {
        let mut rotation = self.rotation.lock();
        let connection = rotation.front()?.clone();
        rotation.rotate_left(1);
        Some(connection)
    }

    fn change(&self, change: impl FnOnce(&mut VecDeque<Connection>)) {
        let mut rotation = self.rotation.lock();
        change(&mut rotation);
        let ready = !rotation.is_empty();
        self.any_ready.send_if_modified(|was| std::mem::replace(was, ready) != ready);
    }
}

/// A connection's place in the rotation, which it leaves when this is dropped.
struct Enlisted<'a>(&'a Replicas, SocketAddr);

impl<'a> Enlisted<'a> {
    fn new(replicas: &'a Replicas, connection: &Connection) -> Self {
        // A random place, or the first call of every client, which may be a lasting stream, would go to one replica.
        replicas.change(|rotation| rotation.insert(fastrand::usize(..=rotation.len()), connection.clone()));
        Self(replicas, connection.address)
    }
}

impl Drop for Enlisted<'_> {
    fn drop(&mut self) {
        self.0.change(|rotation| rotation.retain(|connection| connection.address != self.1));
    }
}

/// An HTTP/2 connection to one replica.
#[derive(Clone)]
pub(super) struct Connection {
    address: SocketAddr,
    origin: Uri,
    sender: SendRequest<Body>,
}

impl Connection {
    pub(super) fn send(
        mut self,
        mut request: Request<Body>,
    ) -> impl Future<Output = hyper::Result<Response<Incoming>>> {
        let mut uri = self.origin.into_parts();
        uri.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(uri).unwrap_or_default();
        self.sender.send_request(request)
    }
}

/// Connects to the replica at `address` again and again. Dropping this future lets calls in progress finish.
pub(super) async fn keep_connected(address: SocketAddr, replicas: Arc<Replicas>) {
    let mut pause = FIRST_PAUSE;
    let mut warn_at = Some(Instant::now() + QUIET_ABSENCE);
    loop {
        let mut was_ready = false;
        let outcome = attend(address, &replicas, &mut was_ready).await;
        if was_ready {
            pause = FIRST_PAUSE;
            warn_at = Some(Instant::now() + QUIET_ABSENCE);
        } else if let Err(error) = outcome
            && warn_at.take_if(|at| *at <= Instant::now()).is_some()
        {
            tracing::warn!(%address, %error, "cannot reach the session-registry; still trying");
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Follows one connection from its start to its end.
async fn attend(address: SocketAddr, replicas: &Replicas, was_ready: &mut bool) -> Result<(), Failure> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    let (sender, driver) = protocol().handshake(TokioIo::new(stream)).await?;
    let connection = Connection { address, origin: format!("http://{address}").parse()?, sender };
    tokio::select! {
        ended = driver => Ok(ended?),
        ended = follow_health(connection, replicas, was_ready) => Ok(ended?),
    }
}

async fn follow_health(connection: Connection, replicas: &Replicas, was_ready: &mut bool) -> Result<(), Status> {
    let probe = connection.clone();
    let mut client = HealthClient::new(tower::service_fn(move |request| probe.clone().send(request)));
    let mut reports = client.watch(HealthCheckRequest::default()).await?.into_inner();
    let mut enlisted = None;
    while let Some(report) = reports.message().await? {
        if report.status() == ServingStatus::Serving {
            enlisted.get_or_insert_with(|| Enlisted::new(replicas, &connection));
            *was_ready = true;
        } else {
            enlisted = None;
        }
    }
    Ok(())
}

fn protocol() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(true)
        .initial_stream_window_size(http2::STREAM_WINDOW)
        .initial_connection_window_size(http2::CONNECTION_WINDOW)
        .max_frame_size(http2::FRAME_BYTES)
        .max_local_error_reset_streams(None);
    builder
}
