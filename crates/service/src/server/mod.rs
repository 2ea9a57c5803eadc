//! One port for a service's gRPC, its HTTP and its probes.

mod access;
mod inlet;
mod listener;
mod metrics;
mod probes;
mod refusal;
mod tls;

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use axum::{Router, body::Body, extract::Request, response::IntoResponse};

use hyper::body::Incoming;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tower::Service;

use self::inlet::Routes;
pub use self::{
    access::{Access, Token, bearer},
    inlet::Inlet,
    listener::{ListenError, bind},
    refusal::{discard, error_body, is_grpc, reason_of},
    tls::{Tls, TlsError},
};
use crate::{Metrics, Role};

/// A service's server. Tokens are checked before routing, so a caller without one learns nothing about the routes.
pub struct Server {
    role: Role,
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    tls: Option<Tls>,
    routes: Router,
    inlet: Inlet,
    services: Vec<&'static str>,
    metrics: Metrics,
}

impl Server {
    /// A server with health, reflection and metrics.
    pub fn new(role: Role, listener: TcpListener, access: Access) -> Result<Self, ListenError> {
        let address = listener.local_addr();
        let address = address.map_err(|reason| ListenError::Address { role, address: "its port".into(), reason })?;
        Ok(Self {
            role,
            listener,
            address,
            access,
            tls: None,
            inlet: Inlet::default(),
            routes: Router::new(),
            services: Vec::new(),
            metrics: metrics::empty(),
        })
    }

    /// What `/metrics` shows. Every name registered here gets the prefix `baton_`.
    pub fn metrics(&mut self) -> &mut Metrics {
        &mut self.metrics
    }

    /// Adds a gRPC service. Give it `max_decoding_message_size(baton_domain::limits::WIRE_BYTES)` first.
    pub fn grpc<S>(mut self, service: S) -> Self
    where
        S: Service<Request, Error = Infallible> + NamedService + Clone + Send + Sync + 'static,
        S::Response: IntoResponse,
        S::Future: Send + 'static,
    {
        self.services.push(S::NAME);
        self.routes = self.routes.route_service(&methods_of(S::NAME), service);
        self
    }

    /// Has it speak only TLS, if there is a certificate.
    pub fn tls(mut self, tls: Option<Tls>) -> Self {
        self.tls = tls;
        self
    }

    /// Lets its own process call it through `inlet`.
    pub fn inlet(mut self, inlet: Inlet) -> Self {
        self.inlet = inlet;
        self
    }

    /// Adds HTTP routes.
    pub fn http(mut self, routes: Router) -> Self {
        self.routes = self.routes.merge(routes);
        self
    }

    /// Changes the routes added so far, such as by wrapping them in a layer. The probes are not among them.
    pub fn map_routes(mut self, change: impl FnOnce(Router) -> Router) -> Self {
        self.routes = change(self.routes);
        self
    }

    /// Serves until `shutdown`, and gives calls in progress a second more. `/readyz` and gRPC health follow `ready`.
    pub async fn run(self, ready: watch::Receiver<bool>, shutdown: CancellationToken) {
        let Self { role, listener, address, access, tls, inlet, routes, services, metrics } = self;
        let probes = probes::Probes { services, ready: ready.clone(), shutdown: shutdown.clone() }.routes();
        let probes = probes.route("/metrics", metrics::route(role, metrics));
        let routes: Router = routes
            .merge(probes)
            .fallback(refusal::unknown_route)
            .method_not_allowed_fallback(refusal::wrong_method)
            .with_state(());
        let routes = Arc::new(Routes { role, access, router: routes });
        let from_inside = shutdown.run_until_cancelled(inlet.open(routes.clone(), ready));
        let service =
            hyper::service::service_fn(move |request: http::Request<Incoming>| routes.answer(request.map(Body::new)));
        tracing::info!(%address, "the {role} is listening");
        tokio::join!(from_inside, listener::serve(listener, tls, service, &shutdown));
    }
}

fn methods_of(service: &str) -> String {
    format!("/{service}/{{method}}")
}
