//! What work costs, as each surface shows it, and the dollar budget.

use baton_testkit::{
    model::Reply,
    world::{MAIN, World},
};
use serde_json::{Value, json};

use crate::script::*;

/// Gives these models these prices, and the coder the model `a`.
fn price(world: &World, models: Value) {
    world.configure(json!({"models": {"providers": {"mock": {"models": models}}}}));
    world.configure(json!({"agents": {"entries": {"coder": {"model": "mock/a"}}}}));
}

#[tokio::test]
async fn a_cost_includes_what_was_delegated_and_says_what_is_unknown() {
    let world = World::new().await;
    price(&world, json!(["main", {"id": "a", "cost": {"input": 50, "output": 0}}]));
    let send = Reply::call("sessions_send", json!({"agentId": "coder", "message": "Work."}));
    let status = Reply::call("session_status", json!({}));
    world.model.script("main", [say("Hello."), send, spawn(&["a"], json!({})), say("Started."), status, say("Done.")]);
    world.model.on("a", |_| say("Result.").tokens(100_000, 0, 1));
    world.up().await;

    world.client.ask("Hello.").await;
    assert_has(&world.client.ask("/status").await, &["1 model calls", "cost unknown"]);

    let usage = world.client.send(MAIN, "Go.").await.usage.unwrap();
    assert_eq!((usage.usd, usage.unpriced_calls), (10.0, 5));
    assert_has(&world.client.ask("/status").await, &["8 model calls", "$10.0000 + unknown"]);
    assert_has(&world.client.ask("/subagents").await, &["$5.0000"]);
    let told = &world.model.prompts("main").pop().unwrap().results()[0]["usage"];
    assert_eq!((&told["usd"], &told["unpricedCalls"]), (&json!(10.0), &json!(5)));
}

#[tokio::test]
async fn a_dollar_budget_asks_no_model_whose_price_is_unknown() {
    let world = World::new().await;
    price(&world, json!([{"id": "main", "cost": {"input": 0, "output": 0}}, "a"]));
    world.configure(json!({"agents": {"defaults": {"budget": {"usd": 1}}}}));
    let send = Reply::call("sessions_send", json!({"agentId": "coder", "message": "Work."}));
    world.model.script("main", [send, say("It failed.")]);
    world.up().await;

    world.client.ask("Go.").await;
    assert!(world.model.prompts("a").is_empty());
    assert_has(world.model.prompts("main")[1].fresh_text(), &["mock/a", "price is unknown", "budget.usd"]);
    assert_has(&world.client.ask("/status").await, &["$0.0000."]);
}
