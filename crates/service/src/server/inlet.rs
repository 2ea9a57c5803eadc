//! The way into a server from its own process. Calls are the same gRPC as on its port, without a socket between.

use std::sync::Arc;

use axum::{Router, body::Body, response::Response};
use futures::{
    FutureExt,
    future::{BoxFuture, Either},
};
use tokio::sync::watch;
use tower::Service;
use tracing::Instrument;

use super::{Access, probes, refusal};
use crate::{Role, telemetry};

/// A server's routes, behind its tokens.
pub(super) struct Routes {
    pub role: Role,
    pub access: Access,
    pub router: Router,
}

impl Routes {
    pub(super) fn answer(
        &self,
        request: http::Request<Body>,
    ) -> impl Future<Output = Result<Response, std::convert::Infallible>> + use<> {
        let path = request.uri().path();
        if !self.access.admits(path, request.headers()) {
            let refusal: BoxFuture<_> = refusal::unauthenticated(request, self.role).map(Ok).boxed();
            return Either::Left(refusal);
        }
        let span = if probes::serves(path) { tracing::Span::none() } else { telemetry::call_span(self.role, &request) };
        Either::Right(self.router.clone().call(request).instrument(span))
    }
}

/// Leads to a server of this process while that is ready. Clones lead to the same one.
#[derive(Clone, Default)]
pub struct Inlet {
    routes: watch::Sender<Option<Arc<Routes>>>,
    ready: watch::Sender<bool>,
}

/// Closes an inlet when it is dropped, so that the inlet does not keep a stopped server's state alive.
struct Opened<'a>(&'a Inlet);

impl Inlet {
    /// Follows `ready`, until the future is dropped.
    pub(super) async fn open(&self, routes: Arc<Routes>, mut ready: watch::Receiver<bool>) {
        let _opened = Opened(self);
        self.routes.send_replace(Some(routes));
        loop {
            self.ready.send_replace(*ready.borrow_and_update());
            if ready.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    pub(crate) fn ready(&self) -> watch::Receiver<bool> {
        self.ready.subscribe()
    }

    /// The call is served in the caller's own task. Gives nothing if the server has stopped.
    pub(crate) async fn call(&self, request: http::Request<Body>) -> Option<Response> {
        let routes = self.routes.borrow().clone()?;
        routes.answer(request).await.ok()
    }
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        self.0.ready.send_replace(false);
        self.0.routes.send_replace(None);
    }
}
