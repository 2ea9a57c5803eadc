//! Receipts, `verify`, and a child's own limits.

use baton_proto::v1::RunStatus;
use baton_testkit::{
    model::Reply,
    world::{MAIN, until},
};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_receipt_shows_what_a_child_and_its_checks_did() {
    let world = World::new().await;
    let verify =
        json!({"verify": ["test -e fixed || { echo missing-$((6*7)); exit 3; }"], "tools": {"allow": ["write"]}});
    world.model.script("main", [spawn(&["a"], verify), say("Started."), say("Done.")]);
    let fix = Reply::call("write", json!({"path": "fixed", "content": ""}));
    world.model.script("a", [say("first-claim"), fix, say("second-claim")]);
    world.up().await;
    let root = world.client.send(MAIN, "Go.").await.run_id;

    assert_has(world.model.prompts("a")[1].fresh_text(), &["You are not done", "missing-42"]);
    let told = last_prompt(&world, "main").fresh_text();
    assert_has(&told, &["second-claim", r#"wrote "fixed""#, "(exit 3)", "(exit 0)", "verify passed"]);
    assert!(!told.contains("first-claim"));
    let child = labelled(&world, &root, "a").await.run_id;
    assert_has(world.run(&["runs", "show", &child]).await.stdout, &["Receipt:", "verify passed"]);
}

#[tokio::test]
async fn a_check_that_may_not_run_costs_no_further_attempt() {
    let world = World::new().await;
    world.configure(json!({"tools": {"exec": {"security": "deny"}}}));
    world.model.script("main", [spawn(&["a"], json!({"verify": ["true"]})), say("Started."), say("Done.")]);
    world.model.script("a", [say("the-claim")]);
    world.up().await;
    let root = world.client.send(MAIN, "Go.").await.run_id;
    assert_eq!(labelled(&world, &root, "a").await.status(), RunStatus::Error);
    assert_has(last_prompt(&world, "main").fresh_text(), &["the-claim", "could not run"]);
}

#[tokio::test]
async fn a_check_that_a_crash_cuts_off_is_no_pass() {
    let world = World::new().await;
    let verify = json!({"verify": [UNTIL_GO], "verifyAttempts": 1});
    world.model.script("main", [spawn(&["a"], verify), say("Started."), say("Done.")]);
    world.model.script("a", [say("the-claim")]);
    let baton = world.up().await;
    let root = begin(&world, "Go.").await;
    until("the check", || !world.read("main/ran").is_empty()).await;
    world.model.asked("main", 2).await.unwrap();
    baton.restart().await;
    ended(&world, &root).await;
    let child = labelled(&world, &root, "a").await;
    assert_eq!((child.status(), child.receipt.unwrap().verified), (RunStatus::Error, Some(false)));
}

#[tokio::test]
async fn a_child_knows_its_limits_and_its_parent_can_give_it_more() {
    let world = World::new().await;
    let limits = json!({"budget": {"modelCalls": 6}, "runTimeoutSeconds": 600});
    let more = Reply::call("subagents", json!({"action": "resume", "target": "a"}));
    world.model.script("main", [spawn(&["a"], limits), say("Started."), more, say("Resumed."), say("Done.")]);
    world.model.on("a", |prompt| match prompt.replies() {
        step @ 0..7 => Reply::text(format!("finding-{step}")).and_call("read", json!({"path": "."})),
        _ => say("whole-result"),
    });
    world.up().await;
    assert_eq!(world.client.ask("Go.").await, "Done.");

    let prompts = world.model.prompts("a");
    assert_has(prompts[0].text(), &["You have 10 minutes"]);
    assert_eq!(prompts[..6].iter().position(|prompt| prompt.text().contains("nearly spent")), Some(4));
    assert_has(world.model.prompts("main")[2].fresh_text(), &["finding-5", "modelCalls: 6", "action resume"]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["whole-result"]);
}

#[tokio::test]
async fn an_agents_description_is_shown_to_those_who_can_delegate_to_it() {
    let world = World::new().await;
    world.configure(json!({"agents": {"entries": {"coder": {"description": "Knows the\nbuild system."}}}}));
    world.model.script("main", [say("Hello.")]);
    world.up().await;
    world.client.ask("Hello.").await;
    assert_has(&last_prompt(&world, "main").system, &["Knows the build system."]);
}
