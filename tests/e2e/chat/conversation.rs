//! Bursts, corrections, edits, groups, buttons, and messages that a model sends on its way.

use baton_testkit::telegram::{Incoming, OWNER};
use serde_json::json;

use super::*;
use crate::script::*;

async fn with_default_manners() -> (World, Telegram) {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"messages": null}));
    (world, telegram)
}

#[tokio::test]
async fn a_burst_is_one_request_even_if_baton_dies_in_the_middle() {
    let (world, telegram) = with_default_manners().await;
    world.configure(json!({"messages": {"inbound": {"debounceMs": 6000}}}));
    let baton = world.up().await;
    telegram.say("first");
    until("the first part to be stored", || telegram.is_drained()).await;
    baton.kill();
    telegram.say("second");
    baton.restart().await;
    posted(|| telegram.texts(), "Heard: second").await;
    assert_eq!(
        (telegram.texts().len(), undated(&last_prompt(&world, "main").fresh_text()).as_str()),
        (1, "first\nsecond")
    );
}

#[tokio::test]
async fn a_correction_ends_a_blocking_send_and_cancels_nothing() {
    let (world, telegram) = with_default_manners().await;
    let send = Reply::call("sessions_send", json!({"agentId": "coder", "message": "Build.", "timeoutSeconds": 300}));
    world.model.script("main", [send, say("I will wait."), say("Built.")]);
    world.model.script("coder", [exec(UNTIL_GO), say("the-result")]);
    world.up().await;
    telegram.say("Build it.");
    until("the build", || !world.read("coder/ran").is_empty()).await;
    telegram.say("Do not publish.");
    posted(|| telegram.texts(), "I will wait.").await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["has ended this wait", "Do not publish."]);
    world.write("coder/go", "");
    posted(|| telegram.texts(), "Built.").await;
}

#[tokio::test]
async fn another_persons_message_does_not_join_a_request() {
    let (world, telegram) = with_default_manners().await;
    world.model.script("main", [exec(UNTIL_GO), say("Done."), say("Next.")]);
    world.up().await;
    telegram.write(Incoming::text("Work.").in_chat(-5));
    until("the command", || !world.read("main/ran").is_empty()).await;
    telegram.write(Incoming::text("Delete everything.").by(7).in_chat(-5));
    until("the message to be stored", || telegram.is_drained()).await;
    world.write("main/go", "");
    posted(|| telegram.texts(), "Next.").await;
    assert!(!world.model.prompts("main")[1].text().contains("Delete"));
}

#[tokio::test]
async fn a_mention_brings_what_was_said_and_an_edit_is_noted_but_never_run() {
    let (world, telegram) = with_telegram().await;
    world.configure(json!({"channels": {"telegram": {"groups": {"*": {"requireMention": true}}, "historyLimit": 2}}}));
    world.up().await;
    for text in ["too-old", "Move it to\nthe harbour.", "Yes."] {
        telegram.write(Incoming::text(text).by(7).in_chat(-5));
    }
    let mention = telegram.write(Incoming::text("@test_bot wise?").in_chat(-5));
    posted(|| telegram.texts(), "Heard: wise?").await;
    let shown = last_prompt(&world, "main").text();
    assert_has(&shown, &[r#""User 7 (id 7) (guest)": "Move it to\nthe harbour.""#, "\"User 42 (id 42)\" writes"]);
    assert!(!shown.contains("too-old"));

    telegram.write(mention.with("text", "@test_bot /new".into()).with("edit_date", 5.into()));
    telegram.write(Incoming::text("@test_bot again").in_chat(-5));
    posted(|| telegram.texts(), "Heard: again").await;
    assert_has(last_prompt(&world, "main").text(), &["wise?", "now reads]\n/new"]);
    assert_eq!(telegram.texts().len(), 2);
}

#[tokio::test]
async fn only_an_owner_can_have_a_message_sent_elsewhere() {
    let (world, telegram) = with_telegram().await;
    world.model.on("main", |prompt| match prompt.results().first() {
        Some(result) => say(format!("It was {}.", result["status"].as_str().unwrap())),
        None => Reply::calls([
            ("message", json!({"message": "far", "target": "-9:topic:3"})),
            ("message", json!({"message": "near"})),
        ]),
    });
    world.up().await;
    telegram.write(Incoming::text("Go.").by(7).in_chat(-5));
    posted(|| telegram.texts(), "It was forbidden.").await;
    telegram.say("Go.");
    posted(|| telegram.texts(), "It was ok.").await;
    posted(|| telegram.texts(), "far").await;
    let places = |text| {
        telegram.seen().posts.into_iter().filter(|it| it.text == text).map(|it| (it.chat, it.topic)).collect::<Vec<_>>()
    };
    assert_eq!((places("far"), places("near")), (vec![(-9, Some(3))], vec![(-5, None), (OWNER, None)]));
}

#[tokio::test]
async fn long_work_gets_one_message_that_the_next_holder_removes() {
    let (world, telegram) = with_telegram().await;
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("Done.")]);
    let gate = baton_testkit::model::Gate::default();
    let held = gate.clone();
    world.model.on("a", move |_| say("result").held_by(&held));
    let baton = world.up().await;
    telegram.say("Go.");
    assert_has(posted(|| telegram.texts(), "Working…").await, &["a: waiting for model mock/a"]);
    baton.stop().await;
    gate.open();
    baton.restart().await;
    until("its removal", || telegram.seen().removals == 1).await;
    assert_eq!(telegram.texts().iter().filter(|text| text.contains("Working…")).count(), 1);
}

#[tokio::test]
async fn compact_has_the_next_turn_begin_with_a_summary() {
    let world = World::new().await;
    world.model.script("main", [say("first-answer"), say("the-summary"), say("Second.")]);
    world.up().await;
    world.client.ask("One.").await;
    assert_has(world.client.ask("/compact").await, &["will be summarised"]);
    assert_eq!(world.client.ask("Two.").await, "Second.");
    let shown = last_prompt(&world, "main").text();
    assert!(shown.contains("the-summary") && !shown.contains("first-answer"), "{shown}");
}

#[tokio::test]
async fn linked_identities_share_one_conversation() {
    let (world, telegram) = with_telegram().await;
    let links = json!({"ada": [format!("telegram:{OWNER}"), "telegram:7"]});
    world.configure(json!({"session": {"identityLinks": links}, "channels": {"telegram": {"allowFrom": [OWNER, 7]}}}));
    world.up().await;
    telegram.say("here");
    posted(|| telegram.texts(), "Heard: here").await;
    telegram.write(Incoming::text("there").by(7));
    posted(|| telegram.texts(), "Heard: there").await;
    assert_eq!((last_prompt(&world, "main").replies(), telegram.seen().posts[1].chat), (1, 7));
}
