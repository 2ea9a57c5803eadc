//! Everything ends: depth, concurrency, cycles, and one allowance for all that a request causes.

use baton_proto::v1::RunStatus;
use baton_testkit::{
    model::{Gate, Reply},
    world::{MAIN, World, eventually},
};
use serde_json::json;

use super::limit_subagents;
use crate::script::*;

#[tokio::test]
async fn a_nested_tree_reports_level_by_level_on_one_slot_and_its_usage_adds_up() {
    let mut world = World::new().await;
    limit_subagents(&world, json!({"maxSpawnDepth": 2, "maxConcurrent": 1}));
    world.set_env("BATON_RUNNER_SLOTS", "1");
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("All done.")]);
    world.model.script("a", [spawn(&["b", "c"], json!({})), say("interim-note"), say("a-synthesis")]);
    world.model.script("b", [spawn(&["opus"], json!({})), say("b-result")]);
    world.model.script("c", [refuse()]);
    world.up().await;

    let answer = world.client.send(MAIN, "Go.").await;
    assert_eq!(answer.reply, "All done.");
    assert_eq!(last_prompt(&world, "b").results()[0]["status"], "forbidden");
    assert!(last_prompt(&world, "a").offers("sessions_spawn") && !last_prompt(&world, "b").offers("sessions_spawn"));
    assert_has(last_prompt(&world, "a").fresh_text(), &["b-result", "status error"]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["a-synthesis"]);
    assert!(!last_prompt(&world, "main").text().contains("interim-note"));
    assert_eq!(answer.usage.map(|usage| (usage.model_calls, usage.input_tokens)), Some((8, 800)));
}

#[tokio::test]
async fn children_beyond_max_concurrent_queue() {
    let (world, gate) = (World::new().await, Gate::default());
    limit_subagents(&world, json!({"maxConcurrent": 2}));
    let held = gate.clone();
    world.model.on("a", move |_| say("Fine.").held_by(&held));
    world.model.script("main", [spawn(&["a"; 4], json!({"label": ""})), say("Started."), say("Joined.")]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    world.model.asked("a", 2).await.unwrap();
    reaches(&world, &run, RunStatus::Waiting).await;
    assert_eq!(tree(&world, &run).await.iter().filter(|run| run.status() == RunStatus::Queued).count(), 2);
    assert_eq!(times_asked(&world, "a"), 2);
    gate.open();

    assert_eq!(ended(&world, &run).await.replies, ["Started.", "Joined."]);
    assert_eq!(times_asked(&world, "a"), 4);
}

#[tokio::test]
async fn a_raised_max_concurrent_applies_to_the_children_that_queue() {
    let (world, gate) = (World::new().await, Gate::default());
    limit_subagents(&world, json!({"maxConcurrent": 1}));
    world.model.script("main", [spawn(&["a", "b", "c"], json!({})), say("Started.")]);
    world.model.script("a", [say("Fine.").held_by(&gate)]);
    world.model.script("b", [hang()]);
    world.model.script("c", [hang()]);
    world.up().await;

    begin(&world, "Go.").await;
    world.model.asked("a", 1).await.unwrap();
    reconfigure(&world, json!({"agents": {"defaults": {"subagents": {"maxConcurrent": 2}}}})).await;
    gate.open();
    world.model.asked("b", 1).await.unwrap();
    world.model.asked("c", 1).await.unwrap();
}

#[tokio::test]
async fn each_kind_of_allowance_stops_a_looping_tree_and_the_next_request_has_a_new_one() {
    let priced = ["main", "a"].map(|id| json!({"id": id, "cost": {"input": 1000, "output": 0}}));
    for (key, amount, most_calls) in [("modelCalls", 12, 12), ("tokens", 1100, 14), ("usd", 1, 14)] {
        let world = World::new().await;
        world.configure(json!({"agents": {"defaults": {"budget": {key: amount}}}}));
        world.configure(json!({"models": {"providers": {"mock": {"models": priced}}}}));
        world.configure(json!({"agents": {"entries": {"coder": {"model": "mock/a"}}}}));
        world.model.on("a", |_| exec("true"));
        world.model.script("main", [spawn(&["a"; 3], json!({"label": ""})), say("Started.")]);
        world.up().await;

        let answer = world.client.send(MAIN, "Go.").await;
        assert_has(&answer.error, &["budget", key]);
        assert!(asked(&world).len() <= most_calls, "{key}: {:?}", asked(&world));
        world.model.script("main", [say("Hello.")]);
        assert_eq!(world.client.ask("Hello?").await, "Hello.");
    }
}

#[tokio::test]
async fn agents_that_forward_in_a_ring_come_to_an_end() {
    let world = World::new().await;
    world.configure(json!({"agents": {"defaults": {"budget": {"modelCalls": 10}}}}));
    for (model, other) in [("main", "coder"), ("coder", "main")] {
        world.model.on(model, move |prompt| match prompt.results().len() {
            0 => Reply::call("sessions_send", json!({"agentId": other, "message": "Yours.", "timeoutSeconds": 0})),
            _ => say("Passed on."),
        });
    }
    world.up().await;

    let run = begin(&world, "Go.").await;
    let spent = || async {
        let runs = tree(&world, &run).await;
        runs.iter().all(|run| run.end_time.is_some()).then_some(runs)
    };
    let runs = eventually("the ring to end", spent).await;
    assert!(runs.iter().any(|run| run.error.contains("budget")) && asked(&world).len() <= 10, "{runs:?}");
}

#[tokio::test]
async fn a_wait_that_would_close_a_cycle_is_refused_at_once() {
    let world = World::new().await;
    let to = |agent| ("sessions_send", json!({"agentId": agent, "message": "Which branch?", "timeoutSeconds": 600}));
    world.model.script("coder", [Reply::calls([to("main"), to("coder")]), say("I chose myself.")]);
    world.up().await;

    assert_eq!(results_in(&world, MAIN, send_to_coder("Fix it.")).await[0]["reply"], "I chose myself.");
    let refusals = last_prompt(&world, "coder").results();
    assert_eq!([&refusals[0]["status"], &refusals[1]["status"]], ["error", "error"]);
    assert_has(&refusals[0]["error"], &[MAIN, "agent:coder:main"]);
}

#[tokio::test]
async fn a_message_waits_behind_the_task_of_a_child_that_has_no_place_yet() {
    let world = World::new().await;
    limit_subagents(&world, json!({"maxConcurrent": 1}));
    let send = json!({"label": "b", "message": "And?", "timeoutSeconds": 600});
    world
        .model
        .script("main", [spawn(&["a", "b"], json!({})).and_call("sessions_send", send), say("Sent."), say("Done.")]);
    world.model.script("a", [say("First.")]);
    world.model.script("b", [say("Second."), say("That is all.")]);
    world.up().await;

    world.client.ask("Go.").await;
    assert_eq!(asked(&world)[..4], ["main", "a", "b", "b"]);
    assert_has(world.model.prompts("b")[0].text(), &["Job of b."]);
}

#[tokio::test]
async fn a_lowered_depth_binds_a_child_that_is_already_at_work() {
    let (world, gate) = (World::new().await, Gate::default());
    limit_subagents(&world, json!({"maxSpawnDepth": 2}));
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("Done.")]);
    world.model.script("a", [spawn(&["b"], json!({})).held_by(&gate), say("Alone, then.")]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    world.model.asked("a", 1).await.unwrap();
    world.configure(json!({"agents": {"defaults": {"subagents": {"maxSpawnDepth": 1}}, "entries": {"late": {}}}}));
    eventually("the reload", async || world.client.ask("/agents").await.contains("late").then_some(())).await;
    gate.open();
    ended(&world, &run).await;
    assert_has(&last_prompt(&world, "a").results()[0]["error"], &["maxSpawnDepth"]);
}
