//! What a model is shown: how much, which tools and arguments, the time, and the names of its subagents.

use baton_testkit::{
    model::{Prompt, Reply},
    world::{MAIN, World},
};
use serde_json::{Value, json};

use crate::script::*;

fn with_main_model(world: &World, entry: Value) {
    let models = json!([entry, {"id": "coder"}, {"id": "opus", "contextWindow": 200_000}]);
    world.configure(json!({"models": {"providers": {"mock": {"models": models}}}}));
}

fn arguments_of(prompt: &Prompt, tool: &str) -> Vec<String> {
    let tools = prompt.body["tools"].as_array().unwrap();
    let tool = tools.iter().find(|it| it["function"]["name"] == tool).unwrap();
    tool["function"]["parameters"]["properties"].as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn a_small_model_is_shown_little_and_may_still_use_the_rest() {
    let world = World::new().await;
    with_main_model(&world, json!({"id": "main", "contextWindow": 32_768}));
    world.write("main/skills/mine/SKILL.md", "---\ndescription: My own skill.\n---\nDo it.");
    let hidden = spawn(&["opus"], json!({"finally": ["echo done > ran"]}));
    world.model.script("main", [hidden, say("Started."), Reply::call("subagents", "{}"), say("Done.")]);
    world.model.script("opus", [say("Result.")]);
    world.up().await;
    assert_eq!(world.client.ask("Go.").await, "Done.");

    let first = &world.model.prompts("main")[0];
    let tools = ["read", "write", "edit", "exec", "web_fetch", "sessions_send", "sessions_spawn", "sessions_bridge"];
    let mut shown = first.tools.clone();
    shown.sort_by_key(|name| tools.iter().position(|tool| tool == name));
    assert_eq!(shown, tools);
    assert!(first.bytes <= 4000, "{}", first.bytes);
    assert!(first.system.contains("My own skill.") && !first.system.contains("subagent-bridge"));
    assert_eq!(arguments_of(first, "sessions_spawn"), ["task", "label"]);
    assert_eq!(world.read("main/ran"), "done\n");
    assert_eq!(last_prompt(&world, "main").results()[0]["subagents"][0]["label"], "opus");
}

#[tokio::test]
async fn the_full_prompt_is_bounded_and_offers_only_what_can_work() {
    let world = World::new().await;
    with_main_model(&world, json!({"id": "main", "contextWindow": 8192, "prompt": "full"}));
    world.model.script("main", [spawn(&["opus"], json!({})), say("Started."), say("Done."), say("Alone.")]);
    world.model.script("opus", [say("Result.")]);
    world.up().await;
    world.client.ask("Go.").await;
    let (parent, child) = (&world.model.prompts("main")[0], last_prompt(&world, "opus"));
    assert!(parent.offers("subagents") && parent.bytes <= 14_000 && child.bytes <= 6000);
    assert!(!arguments_of(parent, "sessions_spawn").contains(&"thread".to_owned()));
    assert!(parent.system.contains("subagent-bridge") && !child.system.contains("subagent-bridge"));

    let alone = json!({"subagents": {"maxSpawnDepth": 0}});
    reconfigure(&world, json!({"agents": {"defaults": alone}, "tools": {"agentToAgent": {"enabled": false}}})).await;
    world.client.ask("Go.").await;
    let prompt = last_prompt(&world, "main");
    assert!(["sessions_send", "sessions_spawn", "sessions_bridge"].iter().all(|tool| !prompt.offers(tool)));
}

#[tokio::test]
async fn every_request_and_task_has_its_time_and_the_prefix_stays() {
    let world = World::new().await;
    world.configure(json!({"agents": {"defaults": {"userTimezone": "Asia/Tokyo"}}}));
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("Done."), say("Again.")]);
    world.model.script("a", [say("Result.")]);
    world.up().await;
    let day = || {
        let date = std::process::Command::new("date").env("TZ", "JST-9").arg("+%F").output().unwrap();
        String::from_utf8(date.stdout).unwrap().trim().to_owned()
    };
    let before = day();
    world.client.ask("Go.").await;
    world.client.ask("Once more.").await;
    let prompts = world.model.prompts("main");
    for fresh in [prompts[0].fresh_text(), prompts[3].fresh_text(), last_prompt(&world, "a").fresh_text()] {
        assert!(fresh.contains("Asia/Tokyo") && (fresh.contains(&before) || fresh.contains(&day())), "{fresh}");
    }
    assert_eq!(prompts[0].system, prompts[3].system);
    assert!(prompts[3].messages.starts_with(&prompts[2].messages));
}

#[tokio::test]
async fn subagents_are_named_once_and_not_after_a_reset() {
    let world = World::new().await;
    world.model.on("a", |_| say("Ready."));
    world.model.on("main", |_| say("Noted."));
    world.up().await;
    world.client.ask("Hello.").await;
    let child = json!({"task": "Wait.", "label": "搜搜", "mode": "session", "model": "mock/a"});
    ended(&world, world.client.invoke("sessions_spawn", child).await["runId"].as_str().unwrap()).await;
    world.client.ask("One.").await;
    world.client.ask("Two.").await;
    let prompts = world.model.prompts("main");
    assert_eq!(prompts[2].text().matches("Your subagents").count(), 1);
    assert_has(prompts[1].fresh_text(), &["Your subagents", "搜搜"]);
    assert_eq!((&prompts[0].system, &prompts[0].body["tools"]), (&prompts[2].system, &prompts[2].body["tools"]));

    world.client.ask("/new").await;
    let listings = ["subagents", "sessions_list", "session_status"].map(|tool| (tool, json!({})));
    results_in(&world, MAIN, Reply::calls(listings).and_call("sessions_send", r#"{"label": "x", "message": "Hi."}"#))
        .await;
    assert!(!last_prompt(&world, "main").text().contains("搜搜"));
    let by_name = result_of(&world, "sessions_send", json!({"agentId": "搜搜", "message": "Hi."})).await;
    assert_eq!(by_name["reply"], "Ready.");
}

#[tokio::test]
async fn a_copied_date_line_reaches_nobody() {
    let world = World::new().await;
    world.model.script("main", [say("\n(Now: Thu 2026-12-31 11:21 Etc/UTC)\nDone.")]);
    world.up().await;
    assert_eq!(world.client.ask("Go.").await, "Done.");
}
