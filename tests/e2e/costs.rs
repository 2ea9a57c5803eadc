//! What work costs, as each surface shows it, and the dollar budget.

use baton_testkit::{
    model::{Format, Reply},
    world::{CONFIG, MAIN, World},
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

/// The figures are the list prices of 100,000 plain, 50,000 cached and 10,000 output tokens, in the catalogue's source.
#[tokio::test]
async fn status_shows_the_price_of_each_hosted_provider_s_default_model() {
    let cases: [(&str, Format, &[&str]); _] = [
        ("anthropic", Format::Anthropic, &["$0.4650"]),
        ("openai", Format::Responses, &["$0.1525"]),
        ("minimax", Format::Anthropic, &["$0.0435"]),
        ("openrouter", Format::Chat, &["$0.7500"]),
        ("google", Format::Chat, &["$0.1162", "$0.1163"]),
        // DeepSeek charges half in its quiet hours.
        ("deepseek", Format::Chat, &["$0.0423", "$0.0211", "$0.0212"]),
        ("xai", Format::Responses, &["$0.2850"]),
        ("moonshot", Format::Chat, &["$0.3100"]),
        ("zai", Format::Chat, &["$0.1970"]),
        ("qwen", Format::Chat, &["$0.0600"]),
        ("groq", Format::Chat, &["$0.0483", "$0.0484"]),
        ("mistral", Format::Chat, &["$0.0945"]),
        ("together", Format::Chat, &["$0.1773"]),
        ("nvidia", Format::Chat, &["$0.0000"]),
        // A subscription has no price for a call.
        ("kimi", Format::Anthropic, &["cost unknown"]),
    ];
    for (name, format, prices) in cases {
        let mut world = World::new().await;
        let variable = if name == "google" { "GEMINI".to_owned() } else { name.to_uppercase() };
        world.set_env(&format!("{variable}_API_KEY"), "a-stand-in-key");
        let provider = json!({"baseUrl": world.model.base_url(format), "api": format.api()});
        world.write(CONFIG, json!({"models": {"providers": {name: provider}}}).to_string());
        let report: Value = serde_json::from_str(&world.run(&["check", "--json"]).await.stdout).unwrap();
        let id = report["agents"][0]["model"].as_str().unwrap().strip_prefix(&format!("{name}/")).unwrap();
        let reply = say("Hi.").tokens(150_000, 50_000, 10_000);
        world.model.script(id, [if name == "openrouter" { reply.billed(0.75) } else { reply }]);

        assert_eq!(world.run(&["ask", "--session", MAIN, "Hi."]).await.stdout, "Hi.\n", "{name}");
        let status = world.run(&["ask", "--session", MAIN, "/status"]).await.stdout;
        assert!(prices.iter().any(|price| status.contains(price)), "{name}: {status}");
    }
}

#[tokio::test]
async fn check_warns_of_a_model_that_has_ended() {
    let world = World::new().await;
    world.write(CONFIG, "{agents: {defaults: {model: 'openai/gpt-5-mini'}}}");
    assert_has(world.run(&["check"]).await.stdout, &["openai/gpt-5-mini ended on 2026-12-11"]);
}
