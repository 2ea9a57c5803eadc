//! The units of work, and the model that plays them.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use anyhow::{Context, ensure};
use baton_proto::v1::SendRequest;
use baton_testkit::{
    model::{Message, Prompt, Reply},
    world::{Client, World},
};
use serde_json::json;

pub const DELEGATE: &str = "Delegate.";
pub const FAN_OUT: &str = "Fan out.";

/// Every model call that [`play`] has answered.
pub static MODEL_CALLS: AtomicU64 = AtomicU64::new(0);

/// A world with default visibility, whose model answers at once and remembers nothing.
pub async fn world() -> World {
    let mut world = World::new().await;
    world.show_logs = false;
    world.model.stop_recording();
    world.configure(json!({"tools": {"sessions": null}}));
    for model in ["main", "coder", "opus"] {
        world.model.on(model, play);
    }
    world
}

pub fn play(prompt: &Prompt) -> Reply {
    MODEL_CALLS.fetch_add(1, Relaxed);
    let last = prompt.messages.last().map(Message::text).unwrap_or_default();
    match prompt.model.as_str() {
        "main" if last.ends_with(DELEGATE) => {
            Reply::call("sessions_send", json!({"agentId": "coder", "message": "Search.", "timeoutSeconds": 600}))
        }
        "main" if last.ends_with(FAN_OUT) => {
            let spawn = |part| ("sessions_spawn", json!({"task": format!("Part {part}."), "model": "mock/opus"}));
            Reply::calls((0..5).map(spawn))
        }
        "main" => Reply::text(format!("{} findings.", prompt.fresh_text().matches("a-finding").count())),
        _ => Reply::text("a-finding"),
    }
}

/// A message for a new session.
pub fn request(message: &str) -> SendRequest {
    static SESSIONS: AtomicU64 = AtomicU64::new(0);
    let session_key = format!("agent:main:{:08x}-{}", fastrand::u32(..), SESSIONS.fetch_add(1, Relaxed));
    SendRequest { session_key, message: message.to_owned(), ..SendRequest::default() }
}

pub async fn expect(client: &Client, request: SendRequest, findings: usize) -> anyhow::Result<()> {
    let response = client.grpc().send(request).await?.into_inner();
    ensure!(response.reply == format!("{findings} findings."), "a wrong answer: {response:?}");
    Ok(())
}

/// A blocking delegation between two new sessions: three model calls.
pub async fn delegation(client: &Client) -> anyhow::Result<()> {
    expect(client, request(DELEGATE), 1).await
}

/// Five children and their join: eight model calls.
pub async fn fan_out(client: &Client) -> anyhow::Result<()> {
    expect(client, request(FAN_OUT), 5).await
}

/// Does one delegation, and returns the body of its first model request.
pub async fn first_request(world: &World, request: SendRequest) -> anyhow::Result<String> {
    let first = Arc::new(OnceLock::new());
    let seen = first.clone();
    world.model.on("main", move |prompt| {
        seen.get_or_init(|| prompt.body.to_string());
        play(prompt)
    });
    expect(&world.client, request, 1).await?;
    first.get().cloned().context("the model was not asked")
}
