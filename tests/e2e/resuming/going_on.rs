//! Resuming and redoing.

use baton_proto::v1::RunStatus;
use baton_testkit::{
    model::Reply,
    telegram::{Incoming, Telegram},
    world::{MAIN, until},
};
use serde_json::json;
use tonic::Code;

use super::*;

async fn a_tree_goes_on_where_its_budget_ended(world: World) {
    world.configure(json!({"agents": {"defaults": {"budget": {"modelCalls": 8}, "subagents": {"maxSpawnDepth": 2}}}}));
    world.model.script("main", [spawn(&["a", "b"], json!({})), say("Started."), say("All in.")]);
    world.model.script("a", [say("quick-result")]);
    world.model.script("b", [spawn(&["c"], json!({})), say("Waiting."), say("b-result")]);
    world.model.on("c", |prompt| match prompt.replies() {
        step @ 0..6 => exec(&format!("sleep 0.2; echo {step} >> steps")),
        _ => say("c-result"),
    });
    let baton = world.up().await;
    let stopped = world.client.send(MAIN, "Go.").await;
    assert_has(&stopped.error, &["budget"]);
    baton.restart().await;

    let (first, second) =
        tokio::join!(resume(&world, plainly(&stopped.run_id)), resume(&world, plainly(&stopped.run_id)));
    let (first, second) = (first.unwrap(), second.unwrap());
    assert_eq!((first.reply.as_str(), &first.run_id), ("All in.", &second.run_id));
    assert_eq!(world.read("main/steps"), "0\n1\n2\n3\n4\n5\n");
    assert_eq!(["a", "b", "c"].map(|model| times_asked(&world, model)), [1, 3, 7]);
    assert_has(last_prompt(&world, "main").text(), &["quick-result", "b-result"]);
    assert_eq!(first.receipt.unwrap().command_count, 6);
}

#[tokio::test]
async fn a_tree_goes_on_where_its_budget_ended_in_sqlite() {
    a_tree_goes_on_where_its_budget_ended(World::new().await).await;
}

#[tokio::test]
async fn a_tree_goes_on_where_its_budget_ended_in_postgres() {
    let mut world = World::new().await;
    if world.use_postgres().await.is_some() {
        a_tree_goes_on_where_its_budget_ended(world).await;
    }
}

#[tokio::test]
async fn a_pipeline_goes_on_at_the_step_that_failed() {
    let world = World::new().await;
    let bridge = json!({"pattern": "pipeline", "sessions": ["a", "b", "c"], "message": "Go."});
    world.model.script("main", [spawn(&["a", "b", "c"], json!({})), say("Started."), say("Ready.")]);
    world.model.script("a", [say("Here."), say("from-a")]);
    world.model.script("b", [say("Here."), refuse(), say("from-b")]);
    world.model.script("c", [say("Here."), say("from-c")]);
    world.up().await;
    world.client.ask("Make a team.").await;
    let failed = world.client.invoke("sessions_bridge", bridge).await;
    assert_eq!(failed["status"], "error");

    let resumed = resume(&world, plainly(failed["runId"].as_str().unwrap())).await.unwrap();
    assert_eq!((resumed.reply.as_str(), times_asked(&world, "a")), ("from-c", 2));
    assert_has(last_prompt(&world, "c").fresh_text(), &["from-b"]);
}

#[tokio::test]
async fn a_child_is_redone_from_the_terminal_without_its_first_attempt() {
    let world = World::new().await;
    world.model.script(
        "main",
        [spawn(&["a", "b"], json!({"cleanup": "delete"})), say("Started."), say("First."), say("Second.")],
    );
    for (model, text) in [("a", "sibling"), ("b", "poor-attempt"), ("c", "good-attempt")] {
        world.model.script(model, [say(text)]);
    }
    world.up().await;
    let root = world.client.send(MAIN, "Go.").await.run_id;
    let child = labelled(&world, &root, "b").await.run_id;

    let refused = world.run(&["runs", "resume", &child]).await;
    assert_has(refused.stderr, &["ended well"]);
    let redone = world.run(&["runs", "resume", &child, "--from-start", "--model", "mock/c"]).await;
    assert_eq!(redone.stdout.trim(), "Second.", "{redone:?}");
    assert!(!last_prompt(&world, "c").text().contains("poor-attempt"));
    assert_has(last_prompt(&world, "main").fresh_text(), &["good-attempt"]);
    assert_eq!(times_asked(&world, "a"), 1);
}

#[tokio::test]
async fn a_request_that_never_began_keeps_its_words() {
    let world = World::new().await;
    world.model.script("main", [hang(), say("Heard.")]);
    world.up().await;
    begin(&world, "First.").await;
    world.model.asked("main", 1).await.unwrap();
    let queued = begin(&world, &format!("{} the-last-word", "Long. ".repeat(200))).await;
    world.client.ask("/stop").await;
    assert_eq!(resume(&world, plainly(&queued)).await.unwrap().reply, "Heard.");
    assert_has(last_prompt(&world, "main").text(), &["the-last-word"]);
}

#[tokio::test]
async fn what_cannot_be_resumed_is_refused_by_name() {
    let world = World::new().await;
    world.model.script("main", [refuse(), say("Fine."), refuse(), hang()]);
    world.up().await;
    let refusal = async |run: &str| resume(&world, plainly(run)).await.unwrap_err();
    let failed = world.client.send(MAIN, "One.").await.run_id;
    let successor = resume(&world, plainly(&failed)).await.unwrap().run_id;
    assert_has(refusal(&failed).await.message(), &["resumed already", &successor]);

    let before_reset = world.client.send(MAIN, "Two.").await.run_id;
    world.client.ask("/new").await;
    assert_has(refusal(&before_reset).await.message(), &["afresh"]);
    assert_has(world.client.ask("/continue").await, &["nothing here is unfinished"]);

    assert_has(refusal(&begin(&world, "Three.").await).await.message(), &["has not ended"]);
    assert_eq!(refusal("0198c5a0-0000-7000-8000-000000000000").await.code(), Code::NotFound);
}

#[tokio::test]
async fn a_chat_hears_once_what_was_done_and_only_its_owner_goes_on() {
    let (world, telegram) = (World::new().await, Telegram::start().await.unwrap());
    world.configure(telegram.config());
    let open = json!({"groupPolicy": "open", "groups": {"*": {"requireMention": false}}});
    world.configure(json!({"channels": {"telegram": open}}));
    let step = Reply::text("The cause is the cache.").and_call("exec", json!({"command": "echo once >> ran"}));
    world.model.script("main", [step, refuse(), say("Finished.")]);
    world.up().await;
    telegram.write(Incoming::text("Deploy.").in_chat(-5));
    until("the notice", || !telegram.texts().is_empty()).await;
    assert_has(&telegram.texts()[0], &["The cause is the cache.", "echo once", "1 model call", "/continue"]);

    telegram.write(Incoming::text("/continue").by(777).in_chat(-5));
    until("the refusal", || telegram.texts().len() == 2).await;
    assert_has(&telegram.texts()[1], &["someone else"]);
    telegram.write(Incoming::text("/continue and be brief").in_chat(-5));
    until("the answer", || telegram.texts().len() == 3).await;
    assert_eq!((telegram.texts()[2].as_str(), world.read("main/ran").as_str()), ("Finished.", "once\n"));
    assert_has(last_prompt(&world, "main").fresh_text(), &["and be brief"]);
}

#[tokio::test]
async fn a_command_that_was_cut_off_stays_cut_off() {
    let world = World::new().await;
    world.model.script("main", [exec(UNTIL_GO), say("Checked.")]);
    world.up().await;
    begin(&world, "Go.").await;
    until("the command", || !world.read("main/ran").is_empty()).await;
    assert_has(world.client.ask("/stop").await, &["Stopped.", "was cut off during", "/continue"]);
    let resumed = world.client.send(MAIN, "/continue").await;
    assert_eq!((resumed.reply.as_str(), world.read("main/ran").as_str()), ("Checked.", "once\n"));
    assert_eq!(resumed.receipt.unwrap().interrupted.len(), 1);
}

#[tokio::test]
async fn a_providers_long_wait_uses_up_no_deadline() {
    let world = World::new().await;
    let quota = Reply::error(429, "rate_limit_exceeded", "Usage limit reached").header("retry-after", "4");
    world.model.script("main", [spawn(&["a"], json!({"runTimeoutSeconds": 3})), say("Started."), say("Done.")]);
    world.model.script("a", [quota, say("in-time")]);
    world.up().await;
    let root = world.client.send(MAIN, "Go.").await.run_id;
    assert_eq!(labelled(&world, &root, "a").await.status(), RunStatus::Ok);
}
