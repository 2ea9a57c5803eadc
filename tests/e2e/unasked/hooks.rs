//! Webhooks.

use baton_testkit::world::{TOKEN, World, http, until};
use serde_json::{Value, json};

use super::with_telegram;
use crate::script::{assert_has, last_prompt, say};

const HOOK_TOKEN: &str = "test-hook-token";

async fn post(world: &World, path: &str, token: &str, body: Value) -> u16 {
    let request = http().post(format!("{}{path}", world.url())).header("x-openclaw-token", token).json(&body);
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_webhook_is_a_strangers_text_behind_a_token_of_its_own() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"hooks": {"enabled": true, "token": HOOK_TOKEN, "allowedAgentIds": ["main"]}}));
    world.write("main/MEMORY.md", "The dog is called Pixel.");
    world.model.on("main", |_| say("The build broke."));
    let _baton = world.up().await;
    let body = json!({"message": "/new", "idempotencyKey": "one"});
    assert_eq!(post(&world, "/hooks/agent", TOKEN, body.clone()).await, 401);
    assert_eq!(post(&world, "/tools/invoke", HOOK_TOKEN, json!({"tool": "sessions_list"})).await, 401);
    for (refused, status) in [
        (json!({"message": "x", "agentId": "coder"}), 403),
        (json!({"message": "x", "sessionKey": "main"}), 403),
        (json!({"message": "x", "to": "1", "channel": "signal"}), 400),
        (json!({"message": "x".repeat(300_000)}), 413),
        (json!({}), 400),
    ] {
        assert_eq!(post(&world, "/hooks/agent", HOOK_TOKEN, refused).await, status);
    }
    for _ in 0..2 {
        assert_eq!(post(&world, "/hooks/agent", HOOK_TOKEN, body.clone()).await, 200);
    }
    until("the post", || telegram.texts() == ["The build broke."]).await;
    let prompt = last_prompt(&world, "main");
    assert_has(prompt.text(), &["webhook", "\"\"\"\n/new\n\"\"\""]);
    assert!(!prompt.system.contains("Pixel") && world.model.prompts("main").len() == 1);

    assert_eq!(
        post(&world, "/hooks/wake", HOOK_TOKEN, json!({"text": "New mail.", "mode": "next-heartbeat"})).await,
        200
    );
    world.client.ask("Anything new?").await;
    assert_has(last_prompt(&world, "main").text(), &["New mail."]);
    assert_eq!(world.model.prompts("main").len(), 2);
}
