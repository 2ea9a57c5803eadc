//! `POST /tools/invoke`: one session tool, called over plain HTTP.

use axum::{
    Extension, Json,
    body::Body,
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use baton_proto::v1::InvokeToolRequest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tonic::Status;

use crate::{
    Gateway,
    http::{self, HttpError},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    tool: String,
    args: Option<Box<RawValue>>,
    session_key: Option<String>,
}

#[derive(Serialize)]
struct Outcome {
    ok: bool,
    result: Box<RawValue>,
}

pub(crate) async fn invoke(
    Extension(gateway): Extension<Gateway>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let Invocation { tool, args, session_key } = http::read_json(body, http::ANY_VALUES).await?;
    gateway.check_invocable(&tool)?;
    let request_id = http::idempotency_key(&headers)?;
    let session_key = match session_key.as_deref().map(str::trim) {
        None | Some("") => String::new(),
        Some(key) => http::session_key(key, &gateway.default_agent())?.into(),
    };
    let request = InvokeToolRequest {
        tool,
        arguments: args.map_or_else(|| "{}".to_owned(), |args| Box::<str>::from(args).into()),
        session_key,
        request_id: request_id.unwrap_or_default().to_owned(),
        attended: false,
    };
    let answer = gateway.registry.invoke_tool(request).await;
    let answer = answer.map_err(|status| HttpError::from(status).repeatable(request_id.is_some()))?;
    let result = RawValue::from_string(answer.result)
        .map_err(|error| Status::internal(format!("the tool's result is not JSON: {error}")))?;
    Ok(Json(Outcome { ok: !answer.failed, result }).into_response())
}
