//! `baton check --live`.

use baton_testkit::{
    discord::{self, Discord},
    mcp::{KEY, McpServer, Revision},
    model::Reply,
    telegram::{self, Telegram},
    world::{MODEL_KEY, World},
};
use serde_json::{Value, json};

use super::{json_of, output};
use crate::script::{assert_has, hang, say};

/// A line for each call, with its name, its status and what was found.
fn findings(report: &Value) -> String {
    let line = |it: &Value| ["name", "status", "detail"].map(|field| it[field].as_str().unwrap()).join(" ");
    report["live"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join("\n")
}

#[tokio::test]
async fn a_working_setup_is_confirmed_and_no_bot_is_disturbed() {
    let world = World::new().await;
    let (telegram, discord) = (Telegram::start().await.unwrap(), Discord::start().await.unwrap());
    let server = McpServer::start(Revision::Sse).await.unwrap();
    world.configure(telegram.config());
    world.configure(discord.config());
    world.configure(json!({"mcp": {"servers": {"kit": server.entry()}}}));
    world.configure(json!({"agents": {"defaults": {"model": {"fallbacks": ["claude/spare", "mock/coder"]}}}}));
    for model in ["main", "coder", "spare"] {
        world.model.on(model, |_| say("OK"));
    }
    telegram.say("This waits for the bot.");
    output(&world, &["check"]).await;
    assert_eq!(world.model.all_prompts().len() + server.heard("initialize"), 0);

    let report = json_of(&world, &["check", "--live"]).await;
    let expected =
        ["mock/main ok", "mock/coder ok", "claude/spare ok", "ok is @test_bot", "ok is @user101", "kit ok offers 1"];
    assert_has(findings(&report), &expected);
    assert_eq!((world.model.all_prompts().len(), report["agents"].as_array().unwrap().len()), (3, 2));

    discord.withhold_intent();
    assert_has(output(&world, &["check", "--live"]).await, &["@test_bot", "warning", "Message Content Intent"]);
    assert_eq!((telegram.seen().polls, telegram.seen().webhook_removals), (0, 0));
    assert_eq!(discord.seen().identifies + discord.seen().resumes, 0);
}

#[tokio::test]
async fn each_failure_is_named_without_a_secret() {
    let world = World::new().await;
    let (telegram, discord) = (Telegram::start().await.unwrap(), Discord::start().await.unwrap());
    let server = McpServer::start(Revision::Streamable).await.unwrap();
    let tokens = [telegram::TOKEN, discord::TOKEN, KEY].map(|token| format!("{token}-mistyped"));
    world.configure(telegram.config());
    world.configure(discord.config());
    world.configure(json!({
        "channels": {"telegram": {"botToken": tokens[0]}, "discord": {"token": tokens[1]}},
        "mcp": {"servers": {
            "kit": {"url": server.url() + "?key=in-the-address", "headers": {"Authorization": tokens[2]}},
            "leaky": {"command": "sh", "args": ["-c", "echo bad key $API_KEY >&2"], "env": {"API_KEY": "${MOCK_API_KEY}"}},
        }},
    }));
    world.model.script("main", [Reply::error(401, "invalid_api_key", &format!("{MODEL_KEY} is wrong"))]);
    world.model.script("coder", [hang()]);
    let outcome = world.run(&["check", "--live", "--json"]).await;
    assert_eq!((outcome.code, outcome.stderr.trim()), (Some(1), "error: 6 of 6 calls failed"));
    let expected = [
        "mock/main failed refused the credentials",
        "mock/coder failed did not answer within 10s",
        "@BotFather",
        "Reset Token",
        "401",
        "bad key [redacted]",
    ];
    assert_has(findings(&serde_json::from_str(&outcome.stdout).unwrap()), &expected);
    for secret in [MODEL_KEY, "mistyped", "in-the-address"] {
        assert!(!outcome.stdout.contains(secret), "{}", outcome.stdout);
    }
}
