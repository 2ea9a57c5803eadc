//! The mistakes that weak models make, and what Baton does about each.

use baton_proto::v1::RunStatus;
use baton_testkit::{
    model::Reply,
    world::{MAIN, World},
};
use serde_json::{Value, json};

use crate::script::*;

const WRITTEN: &str = r#"I will ask. {"name": "sessions_send", "arguments": {"agentId": "coder", "message": "Go."}}"#;

#[tokio::test]
async fn a_call_written_as_text_is_asked_for_once_and_never_shown() {
    let world = World::new().await;
    world.model.script("main", [say(WRITTEN), send_to_coder("Go."), say("Found."), say(WRITTEN), say(WRITTEN)]);
    world.model.script("coder", [say("Result.")]);
    world.up().await;
    let answer = world.client.send(MAIN, "Go.").await;
    assert_eq!((answer.reply.as_str(), answer.earlier_replies.len()), ("Found.", 0));
    assert_has(world.model.prompts("main")[1].fresh_text(), &["nothing ran", "sessions_send"]);

    let answer = world.client.send(MAIN, "Again.").await;
    assert_eq!((answer.status(), answer.reply.as_str()), (RunStatus::Error, ""));
    assert_has(answer.error, &["as text"]);
}

#[tokio::test]
async fn an_example_of_a_call_can_be_the_answer() {
    let world = World::new().await;
    let example =
        "Like this:\n```js\nsessions_send({agentId: \"coder\", message: \"Hi.\"})\n```\nIt waits for the reply.";
    world.model.on("main", move |_| say(example));
    world.up().await;
    assert_eq!(world.client.ask("How do I send?").await, example);
}

#[tokio::test]
async fn the_call_that_a_refusal_shows_works() {
    let world = World::new().await;
    world.configure(json!({"agents": {"defaults": {"models": {"mock/opus": {"alias": "opus"}}}}}));
    for model in ["coder", "opus", "a"] {
        world.model.on(model, |_| say("Result."));
    }
    world.up().await;
    let named = json!({"task": "Wait.", "label": "scout", "mode": "session", "model": "mock/a"});
    world.client.invoke("sessions_spawn", named).await;
    let quiet = |mut arguments: Value| {
        arguments["deliver"] = json!("none");
        arguments
    };
    for (tool, arguments, expected) in [
        ("sessions_send", json!({"agentId": "codr", "message": "Hi."}), json!({"agentId": "coder", "message": "Hi."})),
        (
            "sessions_spawn",
            quiet(json!({"task": "Go.", "model": "opuss", "thread": true, "tools": {"deny": ["exec"]}})),
            quiet(json!({"task": "Go.", "model": "opus", "tools": {"deny": ["exec"]}})),
        ),
        (
            "sessions_bridge",
            json!({"pattern": "aggregate", "sessions": ["coder", "scout"], "message": "Hi."}),
            json!({"pattern": "aggregate", "sessions": ["coder"], "message": "Hi.", "into": "scout"}),
        ),
        ("write", json!({"content": "x"}), json!({"path": "<path>", "content": "x"})),
    ] {
        let refusal = result_of(&world, tool, arguments).await;
        assert_eq!(refusal["callInstead"], json!({"name": tool, "arguments": expected}), "{refusal}");
        assert_eq!(result_of(&world, tool, expected).await["error"], Value::Null);
    }
}

#[tokio::test]
async fn a_broadcast_into_a_further_session_is_an_aggregate() {
    let world = World::new().await;
    world.model.on("coder", |_| Reply::text("Use walnuts."));
    world
        .model
        .on("spare", |prompt| Reply::text(format!("Heard walnuts: {}", prompt.fresh_text().contains("walnuts"))));
    world.up().await;
    let spawn = json!({"task": "Stand by.", "label": "quill", "mode": "session", "model": "mock/spare"});
    world.client.invoke("sessions_spawn", spawn).await;
    let call = |into| json!({"pattern": "broadcast", "sessions": ["coder"], "message": "Which?", "into": into});
    assert_eq!(world.client.invoke("sessions_bridge", call("quill")).await["reply"], "Heard walnuts: true");
    for filled_in in ["coder", "main", "nobody"] {
        let result = world.client.invoke("sessions_bridge", call(filled_in)).await;
        assert!(result["status"] == "ok" && !result.to_string().contains("Heard"), "{result}");
    }
}

#[tokio::test]
async fn a_repeated_failure_is_named_and_the_fifth_ends_the_turn() {
    let world = World::new().await;
    world.up().await;
    for call in [Reply::call("sessions_send", json!({"agentId": "nobody", "message": "Hi."})), exec("exit 3")] {
        let before = times_asked(&world, "main");
        world.model.on("main", move |_| call.clone());
        assert_has(world.client.send(MAIN, "Go.").await.error, &["same failing call"]);
        let prompts = &world.model.prompts("main")[before..];
        let warned: Vec<_> = prompts.iter().skip(1).map(|it| it.fresh_text().contains("this same call")).collect();
        assert_eq!(warned, [false, true, true, true]);
    }
}

#[tokio::test]
async fn a_test_that_goes_on_failing_between_edits_is_no_loop() {
    let world = World::new().await;
    let attempt = |number| exec(&format!("echo {number} > attempt")).and_call("exec", json!({"command": "exit 1"}));
    world.model.script("main", (0..7).map(attempt).chain([say("It still fails.")]));
    world.up().await;
    assert_eq!(world.client.ask("Fix it.").await, "It still fails.");
}

#[tokio::test]
async fn no_call_of_a_reply_that_was_cut_off_runs() {
    let world = World::new().await;
    world.write("main/guide.md", "The whole guide.");
    world.up().await;
    let cut = exec("touch ran").and_call("write", json!({"path": "guide.md", "content": "The"})).truncated();
    for result in results_in(&world, MAIN, cut).await {
        assert_has(&result["error"], &["not run", "output limit"]);
    }
    assert_eq!((world.read("main/guide.md").as_str(), world.path("main/ran").exists()), ("The whole guide.", false));
}

#[tokio::test]
async fn an_empty_reply_is_asked_for_once_more() {
    let world = World::new().await;
    world.model.script("main", [exec("echo 12"), say(""), say("Twelve."), say(""), say(" ")]);
    world.up().await;
    assert_eq!(world.client.ask("Count.").await, "Twelve.");
    assert_has(world.client.send(MAIN, "Again.").await.error, &["empty"]);
    assert_eq!(times_asked(&world, "main"), 5);
}

#[tokio::test]
async fn words_beside_calls_are_the_reply_when_there_is_no_other() {
    let world = World::new().await;
    let remark = |text| say(text).and_call("exec", json!({"command": "true"}));
    world.model.script("main", [send_to_coder("Look."), remark("Take the train."), say("NO_REPLY")]);
    world.model.script("coder", [remark("It is cheaper."), say(""), say("")]);
    world.up().await;
    assert_eq!(world.client.ask("Train or plane?").await, "Take the train.");
    assert_eq!(world.model.prompts("main")[1].results()[0]["reply"], "It is cheaper.");

    world.model.script("main", [remark("Noting that."), say("NO_REPLY")]);
    assert_eq!(world.client.send("agent:main:telegram:group:1", "Chatter.").await.reply, "");
}
