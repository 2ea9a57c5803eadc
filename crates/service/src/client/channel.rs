//! Sends one call to one replica, with the token and the trace context.

use std::{
    error::Error,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, header};
use http_body_util::BodyExt;
use tokio::{sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, body::Body};

use super::replica::{READY_WAIT, Replicas};
use crate::{
    Inlet,
    telemetry::{self, TRACEPARENT},
};

/// Names the API key on whose behalf the gateway calls.
pub const KEY_HEADER: &str = "x-baton-key";

/// The transport under a generated gRPC client of the registry.
#[derive(Clone)]
pub struct Channel(Arc<Shared>, Option<HeaderValue>);

struct Shared {
    way: Way,
    authorization: Option<HeaderValue>,
}

/// Where the registry is.
pub(super) enum Way {
    /// In other processes, which this task keeps track of.
    Network(Arc<Replicas>, #[expect(dead_code, reason = "it is only owned")] AbortOnDropHandle<()>),
    /// In this process.
    Memory(Inlet),
}

impl Channel {
    pub(super) fn new(way: Way, authorization: Option<HeaderValue>) -> Self {
        Self(Arc::new(Shared { way, authorization }), None)
    }

    pub(super) fn on_behalf_of(&self, key: HeaderValue) -> Self {
        Self(self.0.clone(), Some(key))
    }

    pub(super) fn ready(&self) -> watch::Receiver<bool> {
        match &self.0.way {
            Way::Network(replicas, _) => replicas.ready(),
            Way::Memory(inlet) => inlet.ready(),
        }
    }
}

impl tower::Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let shared = self.0.clone();
        if let Some(authorization) = &shared.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        if let Some(key) = &self.1 {
            request.headers_mut().insert(KEY_HEADER, key.clone());
        }
        if let Some(Ok(context)) = telemetry::traceparent(&tracing::Span::current()).map(HeaderValue::try_from) {
            request.headers_mut().insert(TRACEPARENT, context);
        }
        Box::pin(async move {
            match &shared.way {
                Way::Network(replicas, _) => {
                    let sent = replicas.next().await?.send(request);
                    Ok(sent.await.map_err(broken)?.map(|body| Body::new(body.map_err(broken))))
                }
                Way::Memory(inlet) => {
                    let absent = || Status::unavailable("the session-registry is not ready");
                    let _ = timeout(READY_WAIT, inlet.ready().wait_for(|ready| *ready)).await.map_err(|_| absent())?;
                    Ok(inlet.call(request.map(axum::body::Body::new)).await.ok_or_else(absent)?.map(Body::new))
                }
            }
        })
    }
}

/// tonic reports a broken connection under several codes. Callers need one, to know that a repeat may succeed.
fn broken(error: hyper::Error) -> Status {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    Status::unavailable(format!("the connection to the session-registry broke: {cause}"))
}
