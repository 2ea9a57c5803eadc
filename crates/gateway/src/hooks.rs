//! `POST /hooks/agent` and `POST /hooks/wake`. They have a token of their own, which opens nothing else.

use axum::{
    Extension, Json, Router,
    body::Body,
    http::HeaderMap,
    response::{IntoResponse, Response},
    routing::post,
};
use baton_config::LiveConfig;
use baton_proto::registry::v1::CallHookRequest;
use baton_service::{Access, Token};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;
use uuid::Uuid;

use crate::{Gateway, http};

const BODY_BYTES: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    message: Option<String>,
    text: Option<String>,
    name: Option<String>,
    agent_id: Option<String>,
    session_key: Option<String>,
    idempotency_key: Option<String>,
    mode: Option<String>,
    deliver: Option<bool>,
    channel: Option<String>,
    account_id: Option<String>,
    /// Telegram's ids are also sent as numbers.
    to: Value,
    model: Option<String>,
    thinking: Option<String>,
    timeout_seconds: Option<u32>,
}

/// Has the webhooks' paths take their own token. While they are off, nothing opens them.
pub(crate) fn guard(access: Access, config: &LiveConfig) -> Access {
    let (path, config) = (config.current().hooks.path.clone(), config.clone());
    let token = Token::live(move || Some(config.current().hooks.token.as_ref()?.expose().ok()?.into()));
    let token = token.also_in("x-openclaw-token");
    access.under(format!("{path}/agent"), token.clone()).under(format!("{path}/wake"), token)
}

pub(crate) fn routes(config: &LiveConfig) -> Router {
    let path = &config.current().hooks.path;
    let route = |wakes| {
        post(move |Extension(gateway): Extension<Gateway>, headers: HeaderMap, body: Body| async move {
            answer(call(&gateway, wakes, &headers, body).await)
        })
    };
    Router::new().route(&format!("{path}/agent"), route(false)).route(&format!("{path}/wake"), route(true))
}

fn answer(outcome: Result<String, Status>) -> Response {
    match outcome {
        Ok(run_id) => Json(json!({"ok": true, "runId": run_id})).into_response(),
        Err(status) => {
            (http::meaning(status.code()).0, Json(json!({"ok": false, "error": status.message()}))).into_response()
        }
    }
}

async fn call(gateway: &Gateway, wakes: bool, headers: &HeaderMap, body: Body) -> Result<String, Status> {
    let bytes = http::read_body(body, http::ANY_VALUES).await?;
    if bytes.len() > BODY_BYTES {
        return Err(Status::out_of_range(format!("a webhook's body can have {} kB; send less", BODY_BYTES >> 10)));
    }
    let payload: Payload = http::read_json(bytes.into(), http::ANY_VALUES).await?;
    let field = if wakes { "text" } else { "message" };
    let text = payload.message.or(payload.text).filter(|text| !text.trim().is_empty());
    let given_id = http::idempotency_key(headers)?.map(str::to_owned).or(payload.idempotency_key);
    let request = &CallHookRequest {
        text: text
            .ok_or_else(|| Status::invalid_argument(format!("the body has no `{field}`; say what has happened")))?,
        wakes,
        only_notes: wakes && payload.mode.as_deref() == Some("next-heartbeat"),
        name: payload.name.unwrap_or_default(),
        agent_id: payload.agent_id.unwrap_or_default(),
        session_key: payload.session_key.unwrap_or_default(),
        silent: payload.deliver == Some(false),
        channel: payload.channel.unwrap_or_default(),
        account: payload.account_id.unwrap_or_default(),
        to: match payload.to {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        },
        model: payload.model.unwrap_or_default(),
        thinking: payload.thinking.unwrap_or_default(),
        timeout_seconds: payload.timeout_seconds.unwrap_or_default(),
        request_id: given_id.filter(|id| !id.is_empty()).unwrap_or_else(|| Uuid::now_v7().to_string()),
    };
    let accepted =
        gateway.registry.call("CallHook", |mut registry| async move { registry.call_hook(request.clone()).await });
    Ok(accepted.await?.run_id)
}
