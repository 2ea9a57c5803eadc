//! The gateway's surfaces, as other people's programs use them.

mod clients;
mod conversations;
mod grpc;
mod mcp;
mod openai;
mod requests;
mod streaming;
mod telemetry;

use baton_testkit::world::{World, eventually, http, within};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

/// A world in which `baton up` is running.
async fn running() -> World {
    let world = World::new().await;
    world.up().await;
    world
}

fn post(world: &World, path: &str, body: &Value) -> RequestBuilder {
    world.client.request(Method::POST, path).json(body)
}

/// A chat completion request for the main agent, with `more` fields.
fn chat(world: &World, message: &str, more: Value) -> RequestBuilder {
    let mut body = json!({"model": "baton/main", "messages": [{"role": "user", "content": message}]});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    post(world, "/v1/chat/completions", &body)
}

async fn response(request: RequestBuilder) -> Response {
    within("a response", request.send()).await.unwrap()
}

/// The status and the JSON body.
async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = response(request).await;
    (response.status().as_u16(), within("a body", response.json()).await.unwrap())
}

async fn metrics(world: &World) -> String {
    response(http().get(world.url() + "/metrics")).await.text().await.unwrap()
}

/// Waits until the gateway's metrics have this line.
async fn metric_shows(world: &World, line: &str) {
    eventually(line, || async { metrics(world).await.lines().any(|shown| shown == line).then_some(()) }).await;
}
