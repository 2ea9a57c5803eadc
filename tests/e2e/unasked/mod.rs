//! Jobs, heartbeats, webhooks, memory, search, and moving in from OpenClaw.

mod hooks;
mod jobs;
mod memory;
mod moving;

use baton_testkit::{telegram::Telegram, world::World};
use serde_json::Value;

async fn with_telegram() -> (World, Telegram) {
    let (world, telegram) = (World::new().await, Telegram::start().await.unwrap());
    world.configure(telegram.config());
    (world, telegram)
}

/// What a command prints with `--json`.
async fn json_of(world: &World, arguments: &[&str]) -> Value {
    let outcome = world.run(&[arguments, &["--json"]].concat()).await;
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"))
}
