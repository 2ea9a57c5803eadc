//! The public gRPC, HTTP and MCP surfaces, and the dashboard.
//!
//! The gateway stores nothing. It checks the token, bounds what is in flight, and turns each request into calls of
//! the registry that are safe to repeat.

mod admission;
mod dashboard;
mod grpc;
mod hooks;
mod http;
mod invoke;
mod keys;
mod mcp;
mod metrics;
mod openai;
mod registry;
mod switches;
mod token;

use std::sync::Arc;

use axum::{Router, middleware, routing::post};
use baton_config::{LiveConfig, TokenError};
use baton_domain::{AgentId, limits::WIRE_BYTES, text::excerpt};
use baton_proto::v1::gateway_service_server::GatewayServiceServer;
use baton_service::{Access, ListenError, RegistryClient, Role, Server, Tls};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{admission::Load, keys::Doorman, metrics::CallMetrics, registry::Registry};

/// What the gateway needs.
pub struct Options {
    /// Gives the token that callers show, and the agents' names.
    pub config: LiveConfig,
    /// The one port.
    pub listener: TcpListener,
    /// With this, it speaks only TLS.
    pub tls: Option<Tls>,
    /// Carries the cluster token.
    pub registry: RegistryClient,
    /// Stops the gateway. Accepted work goes on without it.
    pub shutdown: CancellationToken,
}

/// Why the gateway cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its token cannot be read or made.
    #[error(transparent)]
    Token(#[from] TokenError),
    /// Its listener cannot be used.
    #[error(transparent)]
    Listen(#[from] ListenError),
}

/// Serves until shutdown.
pub async fn serve(options: Options) -> Result<(), Error> {
    let Options { config, listener, tls, registry, shutdown } = options;
    let (token, token_reloads) = token::follow(config.clone())?;
    let access = Access::new(token.clone()).public(dashboard::is_public).deferring(keys::is_key);
    let mut server = Server::new(Role::Gateway, listener, hooks::guard(access, &config))?.tls(tls);
    let ready = registry.ready();
    let registry = Registry::new(registry, CallMetrics::register(server.metrics()), shutdown.clone());
    let admission = middleware::from_fn_with_state(Load::register(server.metrics()), admission::admit);
    let operator = Gateway { config: config.clone(), registry };
    let doorman = Arc::new(Doorman { operator, token, known: Default::default() });
    let server = server
        .grpc(GatewayServiceServer::new(grpc::Api).max_decoding_message_size(WIRE_BYTES))
        .http(switches::behind(dashboard::routes(), &config, "gateway.controlUi.enabled", |it| it.serves_dashboard))
        .http(routes(&config))
        .map_routes(|routes| {
            routes.route_layer(admission).route_layer(middleware::from_fn_with_state(doorman, keys::identify))
        });
    tokio::select! {
        () = server.run(ready, shutdown) => {}
        () = token_reloads => {}
    }
    Ok(())
}

fn routes(config: &LiveConfig) -> Router {
    let key = "gateway.http.endpoints.chatCompletions.enabled";
    Router::new()
        .merge(switches::behind(openai::routes(), config, key, |it| it.serves_chat_completions))
        .route("/tools/invoke", post(invoke::invoke))
        .route("/mcp", mcp::route())
        .merge(hooks::routes(config))
}

/// The gateway as one caller may use it. Each request has one among its extensions.
#[derive(Clone)]
struct Gateway {
    config: LiveConfig,
    registry: Registry,
}

impl Gateway {
    /// The only agent that the caller's key may address.
    fn only_agent(&self) -> Option<AgentId> {
        self.registry.key()?.agent_id.parse().ok()
    }

    /// The agent that answers the caller when none is named.
    fn default_agent(&self) -> AgentId {
        self.only_agent().unwrap_or_else(|| self.config.current().policy.default_agent.clone())
    }

    /// Whether `/tools/invoke` and `/mcp` may call `tool`.
    fn check_invocable(&self, tool: &str) -> Result<(), Status> {
        if self.config.current().gateway.tools.permits(tool.trim()) {
            return Ok(());
        }
        Err(Status::permission_denied(format!("gateway.tools.deny forbids {:?}", excerpt(tool, 80))))
    }
}
