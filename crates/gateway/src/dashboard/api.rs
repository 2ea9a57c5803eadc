//! The part of `GatewayService` that the page uses, as protobuf JSON, because a browser cannot speak gRPC.

use std::{convert::Infallible, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Body,
    response::{IntoResponse, Response},
    routing::post,
};
use baton_domain::limits::ARGUMENT_VALUES;
use baton_proto::v1::gateway_service_server::GatewayService;
use tokio_stream::StreamExt;
use tonic::Request;

use crate::{
    Gateway,
    grpc::Api,
    http::{HttpError, read_json},
};

/// How long a stream may be silent. An empty line then keeps proxies from closing it, and shows the page that it lives.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The page can make every plain call. Of those that start work, it has only those that a person can make in a chat.
macro_rules! routes {
    (plain { $($name:literal $method:ident($request:ident) -> $response:ident;)* } special $special:tt) => {
        routes!($($name $method,)* "Send" send, "SteerRun" steer_run, "ResumeRun" resume_run,)
    };
    ($($name:literal $method:ident,)*) => {
        Router::new()$(.route(concat!("/", $name), post(|Extension(gateway): Extension<Gateway>, body: Body| async move {
            let mut request = Request::new(read_json(body, ARGUMENT_VALUES).await?);
            request.extensions_mut().insert(gateway);
            Ok::<_, HttpError>(Json(GatewayService::$method(&Api, request).await?.into_inner()))
        })))*
    };
}

pub(super) fn routes() -> Router {
    baton_proto::gateway_calls!(routes)
        .route("/StreamEvents", post(stream_events))
        .route("/Markdown", post(super::markdown::parse))
}

/// One event to a line. Any failure just ends the stream, since the page answers every end by reconnecting.
async fn stream_events(Extension(gateway): Extension<Gateway>, body: Body) -> Result<Response, HttpError> {
    let events = gateway.registry.stream_events(read_json(body, ARGUMENT_VALUES).await?).await?;
    let lines = events
        .map_while(|event| serde_json::to_string(&event.ok()?).ok())
        .timeout_repeating(tokio::time::interval_at(tokio::time::Instant::now() + KEEP_ALIVE, KEEP_ALIVE))
        .map(|event| Ok::<_, Infallible>(event.unwrap_or_default() + "\n"));
    let headers =
        [("content-type", "application/x-ndjson"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(lines)).into_response())
}
