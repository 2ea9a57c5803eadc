//! Finding a child by name, talking to it, and its archiving.

use baton_testkit::{
    model::{Gate, Reply},
    world::{MAIN, World, eventually},
};
use serde_json::{Value, json};

use super::{limit_subagents, team};
use crate::script::*;

async fn send(world: &World, label: &str) -> Value {
    world.client.invoke("sessions_send", json!({"label": label, "message": "Hello.", "timeoutSeconds": 120})).await
}

async fn labels(world: &World) -> Vec<Value> {
    let listed = world.client.invoke("sessions_list", json!({"kinds": ["subagent"]})).await;
    listed["sessions"].as_array().unwrap().iter().map(|session| session["label"].clone()).collect()
}

#[tokio::test]
async fn a_finished_child_is_reached_by_its_label_and_remembers_its_task() {
    let world = World::new().await;
    team(&world).await;
    world.model.script("a", [say("found")]);
    world.model.script("c", [say("guilty")]);

    assert_eq!(send(&world, "搜搜").await["reply"], "found");
    assert_eq!(
        result_of(&world, "sessions_send", json!({"label": " jUDGE ", "message": "?"})).await["reply"],
        "guilty"
    );
    assert_has(last_prompt(&world, "a").text(), &["Stand by.", "Hello."]);
    assert_has(&send(&world, "nobody").await["error"], &["搜搜", "想想", "Judge"]);
}

#[tokio::test]
async fn the_reading_tools_show_a_child() {
    let world = World::new().await;
    team(&world).await;
    let listed = result_of(&world, "sessions_list", json!({"label": "想想"})).await;
    let (row, key) = (&listed["sessions"][0], &listed["sessions"][0]["key"]);
    assert_eq!((&row["kind"], &row["model"]), (&json!("subagent"), &json!("mock/b")), "{listed}");

    let reads = Reply::calls([
        ("sessions_history", json!({"sessionKey": key})),
        ("sessions_spawn_status", json!({"childSessionKey": key})),
        ("session_status", json!({"sessionKey": key})),
        ("subagents", json!({"action": "list"})),
        ("agents_list", json!({})),
    ]);
    let expected = ["Stand by.", "ready", "mock/b", "Judge", "mock/coder"];
    for (result, part) in results_in(&world, MAIN, reads).await.iter().zip(expected) {
        assert_has(result, &[part]);
    }
}

#[tokio::test]
async fn fire_and_forget_and_quiet_children_are_noted_and_wake_nobody() {
    let world = World::new().await;
    world.model.script("coder", [say("noted-reply")]);
    world.model.script("a", [say("quiet-result")]);
    world.up().await;

    let message = json!({"agentId": "coder", "message": "For your information.", "timeoutSeconds": 0});
    let calls = spawn(&["a"], json!({"deliver": "none"})).and_call("sessions_send", message);
    for accepted in results_in(&world, MAIN, calls).await {
        ended(&world, accepted["runId"].as_str().unwrap()).await;
    }
    world.model.script("main", [say("Yes.")]);
    world.client.ask("Any news?").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["noted-reply", "quiet-result", "Any news?"]);
    assert_eq!(times_asked(&world, "main"), 3);
}

#[tokio::test]
async fn a_result_for_the_channel_reaches_the_person_without_a_turn_of_the_parent() {
    let (world, gate) = (World::new().await, Gate::default());
    world.model.script("a", [say("the-draft").held_by(&gate)]);
    let child = spawn(&["a"], json!({"deliver": "channel", "finally": ["exit 7"]}));
    world.model.script("main", [child, say("Drafting."), say("Yes.")]);
    world.up().await;

    let run = begin(&world, "Draft.").await;
    world.model.asked("main", 2).await.unwrap();
    gate.open();
    assert_has(ended(&world, &run).await.replies.join("\n"), &["Drafting.", "the-draft", "exit 7"]);
    assert_eq!(world.client.ask("Done?").await, "Yes.");
    assert_has(last_prompt(&world, "main").fresh_text(), &["the-draft", "already seen"]);
}

#[tokio::test]
async fn an_idle_child_is_archived_on_a_stored_timer_unless_it_is_a_session() {
    let world = World::new().await;
    limit_subagents(&world, json!({"archiveAfterMinutes": 0.03}));
    world.model.on("a", |_| say("Here."));
    let baton = world.up().await;
    for (label, mode) in [("kept", "session"), ("brief", "run")] {
        let child = json!({"task": "Wait.", "model": "mock/a", "label": label, "mode": mode});
        ended(&world, world.client.invoke("sessions_spawn", child).await["runId"].as_str().unwrap()).await;
    }
    baton.restart().await;

    eventually("the archiving", || async { (labels(&world).await == ["kept"]).then_some(()) }).await;
    assert_eq!(send(&world, "brief").await["status"], "error");
    assert_eq!(send(&world, "kept").await["reply"], "Here.");
}

#[tokio::test]
async fn cleanup_archives_a_child_once_it_has_reported() {
    let world = World::new().await;
    world.model.script("a", [say("last-words")]);
    world.model.script("main", [spawn(&["a"], json!({"cleanup": "delete"})), say("Started."), say("Done.")]);
    world.up().await;

    world.client.ask("Go.").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["last-words"]);
    assert_eq!(labels(&world).await, [""; 0]);
}

#[tokio::test]
async fn a_steer_reaches_a_working_child_before_its_next_model_call() {
    let (world, gate) = (World::new().await, Gate::default());
    world.model.script("a", [exec("true").held_by(&gate), say("Changed course.")]);
    world.up().await;

    let child = world.client.invoke("sessions_spawn", json!({"task": "Go.", "model": "mock/a", "label": "a"})).await;
    world.model.asked("a", 1).await.unwrap();
    world.client.invoke("subagents", json!({"action": "steer", "target": "a", "message": "Use tabs."})).await;
    gate.open();

    assert_eq!(ended(&world, child["runId"].as_str().unwrap()).await.replies, ["Changed course."]);
    assert_has(last_prompt(&world, "a").fresh_text(), &["corrects", "Use tabs."]);
}

#[tokio::test]
async fn history_gives_long_messages_whole_and_pages_backwards() {
    let world = World::new().await;
    let long = "word ".repeat(20_000) + "end";
    world.model.script("main", [exec("true"), say(&long), say("NO_REPLY")]);
    world.up().await;
    world.client.ask("First.").await;
    world.client.ask("Second.").await;

    let page = world.client.invoke("sessions_history", json!({"limit": 1, "offset": 1})).await;
    assert!(page["messages"][0]["content"] == long && page["hasMore"] == true);
    for (with_tools, count) in [(false, 3), (true, 5)] {
        let all = world.client.invoke("sessions_history", json!({"includeTools": with_tools})).await;
        assert_eq!(all["messages"].as_array().unwrap().len(), count);
    }
}
