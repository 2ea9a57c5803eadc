//! The OpenAI-compatible endpoint, in which an agent stands in for a model.

mod answer;
mod live_text;
mod messages;
mod request;
mod retries;
mod stream;

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::Path,
    http::HeaderMap,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use baton_domain::AgentId;
use baton_proto::registry::v1::CompleteResponse;
use serde_json::{Value, json};

use self::{
    answer::{Answer, Envelope},
    request::{Completion, agent_named},
};
use crate::{
    Gateway,
    http::{self, HttpError},
    registry::Registry,
};

pub(crate) fn routes() -> Router {
    Router::new()
        .route("/v1/chat/completions", post(complete))
        .route("/v1/models", get(list_models))
        .route("/v1/models/{*model}", get(get_model))
}

async fn complete(
    Extension(gateway): Extension<Gateway>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let completion = Completion::new(http::read_json(body, http::ANY_VALUES).await?, &headers, &gateway)?;
    // They keep the connection's read buffer alive, and the wait may be long.
    drop(headers);
    let has_id = completion.has_id;
    respond(&gateway.registry, completion).await.map_err(|error| error.repeatable(has_id))
}

/// The rarer paths are boxed, so that thousands of waiting callers do not each carry their state.
async fn respond(registry: &Registry, completion: Completion) -> Result<Response, HttpError> {
    if let Some(options) = completion.stream {
        return Box::pin(stream::respond(registry.clone(), completion, options)).await;
    }
    let Completion { request, model, is_tracked, is_typed, .. } = completion;
    let CompleteResponse { sent, attention } = registry.complete(request).await?;
    let sent = sent.unwrap_or_default();
    let (headers, run_id) = (answer::run_headers(&sent), sent.run_id.clone());
    let answer = Answer::new(sent, attention, is_typed);
    let usage = answer.usage();
    let content = answer.content();
    if is_tracked {
        let text = content.as_deref().ok().and_then(retries::digest_of);
        Box::pin(retries::mark_answered(registry, &run_id, text)).await;
    }
    Ok((headers, content.map(|content| Envelope::new(&run_id, model).completion(content, usage))).into_response())
}

async fn list_models(Extension(gateway): Extension<Gateway>) -> Json<Value> {
    let config = gateway.config.current();
    let models: Vec<_> = config
        .policy
        .agents
        .iter()
        .filter(|agent| gateway.only_agent().is_none_or(|only| only == agent.id))
        .map(|agent| model(&agent.id))
        .collect();
    Json(json!({"object": "list", "data": models}))
}

async fn get_model(Extension(gateway): Extension<Gateway>, Path(name): Path<String>) -> Result<Json<Value>, HttpError> {
    Ok(Json(model(&agent_named(&name, &gateway)?)))
}

fn model(agent: &AgentId) -> Value {
    json!({"id": format!("baton/{agent}"), "object": "model", "created": 0, "owned_by": "baton"})
}
