//! What the HTTP surfaces share: reading a request, and turning a status into an error response.

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use baton_domain::{AgentId, SessionKey, json::has_more_values};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tonic::{Code, Status};

/// For a body that is not parsed into a tree of values, and so needs no bound on their number.
pub(crate) const ANY_VALUES: usize = usize::MAX;

/// The one mapping from a gRPC code to an HTTP status and an error's `code`.
pub(crate) fn meaning(code: Code) -> (StatusCode, &'static str) {
    match code {
        Code::Ok => (StatusCode::OK, "ok"),
        Code::InvalidArgument => (StatusCode::BAD_REQUEST, "invalid_argument"),
        Code::FailedPrecondition => (StatusCode::BAD_REQUEST, "failed_precondition"),
        Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
        Code::PermissionDenied => (StatusCode::FORBIDDEN, "permission_denied"),
        Code::NotFound => (StatusCode::NOT_FOUND, "not_found"),
        Code::AlreadyExists => (StatusCode::CONFLICT, "already_exists"),
        Code::Aborted => (StatusCode::CONFLICT, "aborted"),
        Code::Cancelled => (StatusCode::CONFLICT, "cancelled"),
        Code::OutOfRange => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
        Code::ResourceExhausted => (StatusCode::TOO_MANY_REQUESTS, "overloaded"),
        Code::Internal | Code::Unknown | Code::DataLoss => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        Code::Unimplemented => (StatusCode::NOT_IMPLEMENTED, "unimplemented"),
        Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        Code::DeadlineExceeded => (StatusCode::GATEWAY_TIMEOUT, "timeout"),
    }
}

/// A failed HTTP request, in the shape that OpenAI's clients read.
#[derive(Debug)]
pub(crate) struct HttpError {
    status: StatusCode,
    code: &'static str,
    message: String,
    reason: Option<String>,
    /// A repeat cannot start a second run.
    repeatable: bool,
}

impl HttpError {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: String) -> Self {
        Self { status, code, message, reason: None, repeatable: false }
    }

    /// For a request that has an id, or only reads: a repeat may get past an outage, and does no harm.
    pub(crate) fn repeatable(mut self, harmless: bool) -> Self {
        self.repeatable |= harmless && self.status == StatusCode::SERVICE_UNAVAILABLE;
        self
    }

    pub(crate) fn body(&self) -> Value {
        baton_service::error_body(self.status, self.code, &self.message, self.reason.clone())
    }
}

impl From<Status> for HttpError {
    fn from(status: Status) -> Self {
        let (http_status, code) = meaning(status.code());
        let reason = baton_service::reason_of(&status);
        // These are the words by which OpenAI's clients know the two cases.
        let code = match (reason.as_deref(), status.code()) {
            (Some("DAILY_LIMIT"), _) => "insufficient_quota",
            (_, Code::Unauthenticated) => "invalid_api_key",
            _ => code,
        };
        // What is refused for overload was not accepted.
        let repeatable = code == "overloaded";
        Self { status: http_status, code, message: status.message().to_owned(), reason, repeatable }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        // Without this header the SDKs repeat every 409 and 5xx, and each repeat would be a new run.
        let should_retry = if self.repeatable { "true" } else { "false" };
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static(should_retry));
        if self.repeatable {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

/// Reads a body that is to be parsed into at most `most_values` JSON values. Admission has bounded its size.
pub(crate) async fn read_body(body: Body, most_values: usize) -> Result<Bytes, Status> {
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(|error| Status::from_error(error.into()))?;
    if has_more_values(&bytes, most_values) {
        return Err(Status::out_of_range(format!(
            "the body has more than {most_values} JSON values; send less at once"
        )));
    }
    Ok(bytes)
}

/// Reads a JSON body, whatever its `Content-Type` says.
pub(crate) async fn read_json<T: DeserializeOwned>(body: Body, most_values: usize) -> Result<T, Status> {
    let bytes = read_body(body, most_values).await?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        return Err(Status::invalid_argument("the body is not UTF-8 text; encode it as UTF-8"));
    }
    serde_json::from_str(&text).map_err(|error| {
        let cause = baton_domain::text::excerpt(&error.to_string(), 300);
        Status::invalid_argument(format!("the body is not the JSON that this route takes: {cause}"))
    })
}

/// A header's text. A blank header counts as absent.
pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Status> {
    let Some(value) = headers.get(name) else { return Ok(None) };
    let text = str::from_utf8(value.as_bytes())
        .map_err(|_| Status::invalid_argument(format!("the header {name} is not UTF-8 text")))?;
    Ok(Some(text.trim()).filter(|text| !text.is_empty()))
}

/// The request id, if the caller gave one.
pub(crate) fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, Status> {
    header_text(headers, "idempotency-key")
}

/// A whole session key or, as in OpenClaw, the bare name of one of `agent`'s sessions.
pub(crate) fn session_key(text: &str, agent: &AgentId) -> Result<SessionKey, Status> {
    let key = if text.starts_with("agent:") { text.parse() } else { SessionKey::named(agent, text) };
    key.map_err(|error| Status::invalid_argument(error.to_string()))
}
