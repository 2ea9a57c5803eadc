//! Turning a request away so that its sender learns why.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use http::{HeaderMap, StatusCode, Version, header};
use serde_json::{Value, json};
use tokio::time::timeout;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::Role;

/// The longest that a refusal waits for the rest of a body, in all and for each piece.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);
const PIECE_TIMEOUT: Duration = Duration::from_millis(250);

/// Whether a request with these headers is a gRPC call, and so must be refused with a gRPC status.
pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

/// The stable name of a refusal's cause, if it has one.
pub fn reason_of(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

/// The body of every HTTP error, in the shape that both OpenAI's and OpenClaw's clients read.
pub fn error_body(status: StatusCode, code: &str, message: &str, reason: Option<String>) -> Value {
    let kind = match status {
        StatusCode::UNAUTHORIZED => "authentication_error",
        StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
        status if status.is_client_error() => "invalid_request_error",
        _ => "server_error",
    };
    json!({"ok": false, "error": {"message": message, "type": kind, "param": null, "code": code, "reason": reason}})
}

/// Reads and drops a refused request's body, for a short while. Most HTTP/1 clients read nothing until they have
/// written everything, and would see a broken connection in place of the refusal.
pub async fn discard(request: Request) {
    if request.version() < Version::HTTP_2 && !request.headers().contains_key(header::EXPECT) {
        let mut pieces = Body::into_data_stream(request.into_body());
        let all = async { while let Ok(Some(Ok(_))) = timeout(PIECE_TIMEOUT, pieces.next()).await {} };
        let _ = timeout(DISCARD_TIMEOUT, all).await;
    }
}

pub(super) async fn unauthenticated(request: Request, role: Role) -> Response {
    let message = if request.headers().contains_key(header::AUTHORIZATION) {
        "the token is not the one that this service takes; send it as `Authorization: Bearer <token>`"
    } else {
        "a token is needed; send it as `Authorization: Bearer <token>`"
    };
    // A gateway passes on the refusals that have a reason, and the one of its own token is not its caller's fault.
    let details = match role {
        Role::Gateway => ErrorDetails::with_error_info("KEY_INVALID", "baton", []),
        _ => ErrorDetails::new(),
    };
    let response = refuse(
        request,
        Status::with_error_details(Code::Unauthenticated, message, details),
        StatusCode::UNAUTHORIZED,
        "invalid_api_key",
    )
    .await;
    ([(header::WWW_AUTHENTICATE, "Bearer")], response).into_response()
}

pub(super) async fn unknown_route(request: Request) -> Response {
    let status = Status::unimplemented(format!("there is nothing at {}", request.uri().path()));
    refuse(request, status, StatusCode::NOT_FOUND, "unknown_url").await
}

pub(super) async fn wrong_method(request: Request) -> Response {
    let status = Status::unimplemented(format!("{} does not take {}", request.uri().path(), request.method()));
    refuse(request, status, StatusCode::METHOD_NOT_ALLOWED, "wrong_method").await
}

async fn refuse(request: Request, grpc: Status, http: StatusCode, code: &str) -> Response {
    if is_grpc(request.headers()) {
        return grpc.into_http();
    }
    discard(request).await;
    (http, Json(error_body(http, code, grpc.message(), reason_of(&grpc)))).into_response()
}
