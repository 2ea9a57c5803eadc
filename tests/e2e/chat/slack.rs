//! Slack.

use baton_testkit::{
    skip,
    slack::{APP_TOKEN, BOT, BOT_TOKEN, CHANNEL, DIRECT, OWNER, Slack},
};
use serde_json::{Value, json};

use super::*;
use crate::script::*;

async fn with_slack() -> (World, Slack) {
    let (world, slack) = (echoing_world().await, Slack::start().await.unwrap());
    world.configure(slack.config());
    (world, slack)
}

#[tokio::test]
async fn slacks_own_sdk_works_against_the_stand_in() {
    let python = in_repository("target/clients/venv/bin/python");
    if !python.exists() {
        return skip("examples/clients/check has not prepared Python");
    }
    let slack = Slack::start().await.unwrap();
    slack.write(&json!({"text": "one"}));
    let mut sdk = tokio::process::Command::new(python);
    sdk.arg(in_repository("tests/e2e/chat/with_slack_sdk.py")).args([&slack.url(), BOT_TOKEN, APP_TOKEN]).env_clear();
    assert!(sdk.status().await.unwrap().success());
    assert_eq!((slack.texts(), slack.uploads()), (vec!["Heard: one".to_owned()], vec![b"bytes".to_vec()]));
    assert!(slack.is_drained());
}

#[tokio::test]
async fn a_mention_is_answered_once_in_its_thread_and_the_thread_then_needs_none() {
    let (world, slack) = with_slack().await;
    world.up().await;
    let text = format!("<@{BOT}> ask <@U0OTHER> &lt;!channel&gt;");
    for kind in ["message", "app_mention"] {
        slack.write(&json!({"type": kind, "channel": CHANNEL, "text": text, "ts": "5.0", "thread_ts": "1.0"}));
    }
    assert_eq!(posted(|| slack.texts(), "Heard").await, "Heard: <\u{200b}!channel>");
    assert_has(last_prompt(&world, "main").fresh_text(), &["ask @A Person (id U0OTHER)"]);

    slack.write(&json!({"channel": "C0UNLISTED", "text": format!("<@{BOT}> elsewhere")}));
    slack.write(&json!({"channel": CHANNEL, "text": "overheard"}));
    slack.write(&json!({"channel": CHANNEL, "text": "more", "thread_ts": "1.0"}));
    posted(|| slack.texts(), "Heard: more").await;
    let threads: Vec<_> =
        slack.calls("chat.postMessage").into_iter().map(|mut post| post["thread_ts"].take()).collect();
    assert_eq!(threads, ["1.0", "1.0"]);
}

#[tokio::test]
async fn a_stranger_is_offered_to_pair_and_a_slash_command_works() {
    let (world, slack) = with_slack().await;
    world.up().await;
    slack.write(&json!({"user": "U0STRANGER", "channel": "D0STRANGER", "text": "hello"}));
    posted(|| slack.texts(), "baton pairing approve").await;
    slack.deliver(
        "slash_commands",
        &json!({"command": "/baton", "text": "think high", "user_id": OWNER, "channel_id": DIRECT}),
    );
    posted(|| slack.texts(), "Thinking: high").await;
    assert_eq!(asked(&world), [""; 0]);
}

#[tokio::test]
async fn files_come_and_go_and_a_button_approves() {
    let (world, slack) = with_slack().await;
    world.configure(json!({"tools": {"exec": {"ask": "always"}}}));
    world.model.script("main", [exec("cat .baton-work/files/*/in.txt > out.txt"), say("MEDIA:out.txt")]);
    world.up().await;
    let own = json!({"name": "in.txt", "url_private_download": format!("{}/files/content", slack.url())});
    let foreign = json!({"name": "far.txt", "url_private": format!("http://{}/far", world.model.address())});
    slack.write(&json!({"subtype": "file_share", "text": "Copy it.", "files": [own, foreign]}));

    posted(|| slack.texts(), "far.txt, which could not be downloaded (it is not stored in Slack)").await;
    posted(|| slack.texts(), "asks to run").await;
    let blocks: Value = serde_json::from_str(slack.calls("chat.postMessage")[1]["blocks"].as_str().unwrap()).unwrap();
    let press = json!({"user": {"id": OWNER}, "channel": {"id": DIRECT}, "actions": [blocks[1]["elements"][0]]});
    slack.deliver("interactive", &press);
    until("the file", || !slack.calls("files.completeUploadExternal").is_empty()).await;
    assert_eq!(slack.uploads(), [b"content"]);
}

#[tokio::test]
async fn a_child_gets_a_thread_of_its_own() {
    let (world, slack) = with_slack().await;
    world.model.script("main", [spawn(&["a"], json!({"thread": true, "deliver": "none"})), say("Started.")]);
    world.model.script("a", [say("first"), say("second")]);
    world.up().await;
    slack.write(&json!({"channel": CHANNEL, "text": format!("<@{BOT}> go")}));
    posted(|| slack.texts(), "first").await;
    let first = slack.calls("chat.postMessage").into_iter().find(|post| post["markdown_text"] == "first").unwrap();
    slack.write(&json!({"channel": CHANNEL, "text": "again", "thread_ts": first["thread_ts"].as_str().unwrap()}));
    posted(|| slack.texts(), "second").await;
}
