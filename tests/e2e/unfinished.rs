//! A request that did not finish is not mixed into the next, and one that is still open is not forgotten.

use baton_testkit::{
    model::Reply,
    world::{MAIN, World, until},
};
use serde_json::json;

use crate::script::*;

#[tokio::test]
async fn a_request_that_was_stopped_or_failed_is_marked_before_the_next() {
    let world = World::new().await;
    world.model.script("main", [hang(), refuse(), say("Four.")]);
    world.up().await;
    begin(&world, "Remove the backups.").await;
    world.model.asked("main", 1).await.unwrap();
    world.client.ask("/stop").await;
    world.client.send(MAIN, "Remove the logs.").await;
    world.client.ask("Two and two?").await;
    let seen = last_prompt(&world, "main").fresh_text();
    let places = ["backups", "was stopped", "logs", "failed", "Two and two"].map(|words| seen.find(words).unwrap());
    assert!(places.is_sorted(), "{seen}");
}

#[tokio::test]
async fn nothing_of_the_old_conversation_arrives_after_a_reset() {
    let world = World::new().await;
    let child = spawn(&["a"], json!({"label": "old-work", "finally": [UNTIL_GO]}));
    world.model.script("main", [child, say("Started."), say("Hello.")]);
    world.model.script("a", [hang()]);
    world.up().await;
    let run = begin(&world, "Go.").await;
    world.model.asked("main", 2).await.unwrap();
    world.client.ask("/new").await;
    until("the finally step", || !world.read("main/ran").is_empty()).await;
    world.write("main/go", "");
    ended(&world, &tree(&world, &run).await[1].run_id).await;
    world.client.ask("Hello.").await;
    let seen = last_prompt(&world, "main").fresh_text();
    assert!(!seen.contains("old-work") && !seen.contains("went-42"), "{seen}");
}

#[tokio::test]
async fn an_open_task_survives_poor_summaries_word_for_word() {
    const TASK: &str = "Audit the logs. Never touch the folder named vault.";
    let world = World::new().await;
    let small = json!({"id": "a", "contextWindow": 8000, "maxTokens": 1000});
    world.configure(json!({"models": {"providers": {"mock": {"models": [{"id": "main"}, {"id": "coder"}, small]}}}}));
    world.write("main/day.log", "an ordinary line of a log\n".repeat(400));
    world.model.script("main", [spawn(&["a"], json!({"task": TASK})), say("Started."), say("Done.")]);
    let reads = std::sync::atomic::AtomicUsize::new(0);
    world.model.on("a", move |prompt| match prompt.tools.is_empty() {
        true => say("Some logs were read."),
        false => match reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            step @ ..10 => Reply::call("read", json!({"path": "day.log", "offset": step + 1})),
            _ => say("Audited."),
        },
    });
    world.up().await;
    world.client.ask("Go.").await;
    let (summaries, steps): (Vec<_>, Vec<_>) = world.model.prompts("a").into_iter().partition(|it| it.tools.is_empty());
    assert!(summaries.len() >= 2);
    assert!(steps.iter().all(|step| step.text().matches(TASK).count() == 1));
}
