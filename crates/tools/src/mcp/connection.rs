//! One connection to a server, and the handshakes that open it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use baton_config::{Config, McpTransport, Secret};
use rmcp::model::{CallToolRequestParams, CallToolResult, JsonObject, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{RoleClient, ServiceError};
use tokio::process::Command;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::McpError;
use super::catalog::Catalog;
use super::failure::{describe, unavailable};
use super::http::{Address, MOST_REDIRECTS};
use super::process::{Process, Processes};
use crate::caller::scrubbed_environment;

/// How long a server may take to list its tools again.
const LIST_LIMIT: Duration = Duration::from_secs(60);

type Client = RunningService<RoleClient, Catalog>;

pub(super) struct Connection {
    client: Client,
    /// An HTTP transport stays open when its server has gone, so a failed request is the only sign.
    failed: Arc<AtomicBool>,
    _subscription: Option<AbortOnDropHandle<()>>,
    _process: Option<Process>,
}

impl Connection {
    fn new(client: Client, handshake: Handshake, process: Option<Process>) -> Self {
        let announces_changes = client.peer_info().and_then(|server| server.capabilities.tools.as_ref()?.list_changed);
        let subscription = (handshake == Handshake::Discover && announces_changes == Some(true))
            .then(|| AbortOnDropHandle::new(tokio::spawn(client.service().clone().subscribe(client.peer().clone()))));
        Self { client, failed: Arc::default(), _subscription: subscription, _process: process }
    }

    pub fn is_open(&self) -> bool {
        !self.client.is_transport_closed() && !self.failed.load(Ordering::Relaxed)
    }

    /// Dropping the future tells the server to cancel.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<CallToolResult, McpError> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.client.call_tool(request).await.map_err(|error| match error {
            ServiceError::McpError(refusal) => McpError::Refused(refusal.message.into_owned()),
            error => {
                self.failed.store(true, Ordering::Relaxed);
                McpError::Lost(describe(&error))
            }
        })
    }

    /// Reads the tool list again. The future does not keep the connection open.
    pub fn refresh(&self) -> impl Future<Output = Result<(), McpError>> + use<> {
        let (catalog, peer, failed) = (self.client.service().clone(), self.client.peer().clone(), self.failed.clone());
        async move {
            let listed = timeout(LIST_LIMIT, catalog.refresh(&peer)).await;
            listed.map_err(|_| unavailable(format!("it listed no tools within {LIST_LIMIT:?}")))?.map_err(|error| {
                failed.fetch_or(matches!(error, ServiceError::TransportSend(_)), Ordering::Relaxed);
                unavailable(describe(&error))
            })
        }
    }
}

/// What it takes to connect, apart from the config.
pub(super) struct Launch {
    transport: McpTransport,
    environment: Vec<(String, String)>,
    catalog: Catalog,
    processes: Processes,
}

/// The ways to open a connection. Nothing says beforehand which a server takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handshake {
    /// It comes before `Discover`, on which some older servers crash or fall silent.
    Initialize,
    /// What replaced it in revision 2026-07-28.
    Discover,
    /// `Initialize`, over the SSE transport.
    Sse,
}

impl Handshake {
    fn lifecycle(self) -> ClientLifecycleMode {
        match self {
            Self::Initialize | Self::Sse => ClientLifecycleMode::Initialize,
            Self::Discover => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] },
        }
    }
}

impl Launch {
    pub fn new(config: &Config, transport: &McpTransport, catalog: Catalog, processes: Processes) -> Self {
        let environment =
            scrubbed_environment(config).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { transport: transport.clone(), environment, catalog, processes }
    }

    /// Connects, and fills the catalog. If every handshake fails, the error is that of the first, which is the likeliest.
    pub async fn connect(self) -> Result<Connection, McpError> {
        let connection = match &self.transport {
            McpTransport::Stdio { command, args, env, cwd } => {
                self.over_stdio(command, || self.command(command, args, env, cwd.as_deref())).await?
            }
            McpTransport::Http { url, headers, sse } => self.over_http(Address::new(url, headers).await?, *sse).await?,
        };
        self.catalog.refresh(&connection.client).await.map_err(|error| unavailable(describe(&error)))?;
        Ok(connection)
    }

    async fn over_stdio(
        &self,
        program: &str,
        command: impl Fn() -> Result<Command, McpError>,
    ) -> Result<Connection, McpError> {
        let mut failures = Vec::new();
        for handshake in [Handshake::Initialize, Handshake::Discover] {
            let started = self.processes.start(command()?).await;
            let (process, streams) =
                started.map_err(|error| unavailable(format!("cannot run `{program}`: {error}")))?;
            let error = match self.catalog.clone().serve_with_lifecycle(streams, handshake.lifecycle()).await {
                Ok(client) => return Ok(Connection::new(client, handshake, Some(process))),
                Err(error) => error,
            };
            failures.push(unavailable(format!("{} {}", describe(&error), process.last_words().await)));
            // A server that has exited wants no other handshake.
            if matches!(error, ClientInitializeError::ConnectionClosed(_)) {
                break;
            }
        }
        Err(failures.swap_remove(0))
    }

    async fn over_http(&self, mut address: Address, sse: bool) -> Result<Connection, McpError> {
        let mut handshakes = [Handshake::Initialize, Handshake::Discover, Handshake::Sse];
        if sse || address.suggests_sse() {
            handshakes.rotate_right(1);
        }
        let mut failures = Vec::new();
        for handshake in handshakes {
            match self.follow_moves(&mut address, handshake).await {
                Ok(client) => return Ok(Connection::new(client, handshake, None)),
                Err(error) => failures.push(error),
            }
        }
        // A server that is merely on another transport answers 404 or 405, so a refusal of the key says more.
        let refuses_key = |error: &McpError| ["401", "403"].iter().any(|status| error.to_string().contains(status));
        let telling = failures.iter().position(refuses_key).unwrap_or(0);
        Err(match failures.swap_remove(telling) {
            McpError::Unavailable(cause) => McpError::Unavailable(address.hide_in(&cause)),
            error => error,
        })
    }

    async fn follow_moves(&self, address: &mut Address, handshake: Handshake) -> Result<Client, McpError> {
        let mut moves = 0;
        loop {
            match self.shake_hands(address, handshake).await {
                Err(_) if moves < MOST_REDIRECTS && address.follow_move() => moves += 1,
                opened => return opened,
            }
        }
    }

    async fn shake_hands(&self, address: &Address, handshake: Handshake) -> Result<Client, McpError> {
        let (catalog, lifecycle) = (self.catalog.clone(), handshake.lifecycle());
        let served = match handshake {
            Handshake::Sse => catalog.serve_with_lifecycle(address.sse().await?, lifecycle).await,
            _ => catalog.serve_with_lifecycle(address.streamable(), lifecycle).await,
        };
        served.map_err(|error| unavailable(describe(&error)))
    }

    fn command(
        &self,
        program: &str,
        args: &[String],
        env: &BTreeMap<String, Secret>,
        cwd: Option<&Path>,
    ) -> Result<Command, McpError> {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(cwd.unwrap_or(Path::new(".")))
            .env_clear()
            .envs(self.environment.iter().cloned());
        for (name, value) in env {
            command.env(name, value.expose()?);
        }
        Ok(command)
    }
}
