//! One configured server through its life: started on first use, and again after it has failed.

use std::sync::Arc;
use std::time::Duration;

use baton_config::{Config, McpServer};
use baton_domain::{ToolDefinition, policy::mcp_names};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use rmcp::model::{CallToolResult, JsonObject};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::McpError;
use super::catalog::{Catalog, Tool};
use super::connection::{Connection, Launch};
use super::process::Processes;

/// How long turns wait for a server's first start before they go on without its tools.
const FIRST_WAIT: Duration = Duration::from_secs(10);

/// How long turns wait for a list that has expired before they go on with the old one.
const REFRESH_WAIT: Duration = Duration::from_secs(1);

/// How long a start may take. Package runners such as `npx` download on first use.
const START_LIMIT: Duration = Duration::from_secs(120);

/// The least time between a start or a refresh that failed and the next.
const RETRY_AFTER: Duration = Duration::from_secs(if cfg!(test) { 0 } else { 15 });

/// A start that goes on whether or not anyone waits for it.
type Start = Shared<BoxFuture<'static, Result<Arc<Connection>, McpError>>>;

/// A reading of the tool list, shared by the turns that find it expired.
type Refresh = Shared<BoxFuture<'static, ()>>;

pub(super) struct Server {
    name: String,
    settings: McpServer,
    wait_until: Instant,
    /// Outlives each connection, so that a session's tool list, and its provider's cache, hold through a restart.
    catalog: Catalog,
    processes: Processes,
    latest: Mutex<Option<(Instant, Start)>>,
    refresh: Mutex<Option<(Instant, Refresh)>>,
}

impl Server {
    pub fn new(name: &str, settings: &McpServer, processes: &Processes) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            wait_until: Instant::now() + FIRST_WAIT,
            catalog: Catalog::default(),
            processes: processes.clone(),
            latest: Mutex::default(),
            refresh: Mutex::default(),
        }
    }

    pub fn settings(&self) -> &McpServer {
        &self.settings
    }

    pub async fn definitions(&self, config: &Config) -> Vec<ToolDefinition> {
        let start = self.start(config);
        match start.clone().now_or_never() {
            Some(Ok(connection)) if self.catalog.has_expired() => {
                let (began, refresh) = self.refresh(config, &connection);
                let _ = timeout_at(began + REFRESH_WAIT, refresh).await;
            }
            // A failure has been logged, and leaves the catalog as it was.
            _ => drop(timeout_at(self.wait_until, start).await),
        }
        let tools = self.catalog.tools();
        self.permitted(&tools).map(|(name, tool)| definition(name, tool)).collect()
    }

    /// Waits for it to start, and counts the tools that are offered.
    pub async fn probe(&self, config: &Config) -> Result<usize, McpError> {
        self.start(config).await?;
        Ok(self.permitted(&self.catalog.tools()).count())
    }

    /// Absent if the server has no tool that is offered by this name.
    pub async fn call(
        &self,
        config: &Config,
        name: &str,
        arguments: JsonObject,
    ) -> Result<Option<CallToolResult>, McpError> {
        let connection = self.start(config).await?;
        let tools = self.catalog.tools();
        let Some((_, tool)) = self.permitted(&tools).find(|(offered, _)| offered == name) else { return Ok(None) };
        let limit = self.settings.timeout;
        timeout(limit, connection.call(&tool.name, arguments)).await.map_err(|_| McpError::Timeout(limit))?.map(Some)
    }

    fn permitted<'a>(&'a self, tools: &'a [Tool]) -> impl Iterator<Item = (String, &'a Tool)> {
        let permitted = tools.iter().filter(|tool| self.settings.tools.permits(&tool.name));
        permitted.map(|tool| (mcp_names::offered(&self.name, &tool.name), tool))
    }

    /// The refresh that is under way, or else a new one, and when it began.
    fn refresh(&self, config: &Config, connection: &Connection) -> (Instant, Refresh) {
        let mut latest = self.refresh.lock();
        let under_way = latest.take().filter(|(_, refresh)| refresh.clone().now_or_never().is_none());
        let current = under_way.unwrap_or_else(|| {
            let (listing, catalog) = (connection.refresh(), self.catalog.clone());
            let (server, secrets) = (self.name.clone(), config.secrets.clone());
            let task = AbortOnDropHandle::new(tokio::spawn(async move {
                if let Err(error) = listing.await {
                    tracing::warn!("MCP server `{server}` {}", secrets.redact(&error.to_string()));
                    catalog.keep_for(RETRY_AFTER);
                }
            }));
            (Instant::now(), task.map(drop).boxed().shared())
        });
        latest.insert(current).clone()
    }

    /// The latest start, or a new one if that has come to nothing.
    fn start(&self, config: &Config) -> Start {
        let mut latest = self.latest.lock();
        let stands = |(began, start): &(Instant, Start)| match start.clone().now_or_never() {
            None => true,
            Some(Ok(connection)) => connection.is_open(),
            Some(Err(_)) => began.elapsed() < RETRY_AFTER,
        };
        let current = latest.take().filter(stands).unwrap_or_else(|| (Instant::now(), self.spawn(config)));
        latest.insert(current).1.clone()
    }

    fn spawn(&self, config: &Config) -> Start {
        let launch = Launch::new(config, &self.settings.transport, self.catalog.clone(), self.processes.clone());
        let (server, secrets) = (self.name.clone(), config.secrets.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let late = || McpError::Unavailable(format!("it did not start within {START_LIMIT:?}"));
            let started = timeout(START_LIMIT, launch.connect()).await.unwrap_or_else(|_| Err(late()));
            if let Err(error) = &started {
                tracing::warn!("MCP server `{server}` {}", secrets.redact(&error.to_string()));
            }
            started.map(Arc::new)
        }));
        task.map(|joined| joined.unwrap_or_else(|error| Err(McpError::Unavailable(error.to_string())))).boxed().shared()
    }
}

fn definition(name: String, tool: &Tool) -> ToolDefinition {
    ToolDefinition { name, description: tool.description.clone(), parameters: tool.parameters.clone() }
}
