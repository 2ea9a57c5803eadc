//! `ask_parent`.

use baton_proto::v1::{RunStatus, SteerRunRequest};
use baton_testkit::{model::Reply, world::eventually};
use serde_json::json;

use super::*;

fn ask() -> Reply {
    Reply::call("ask_parent", json!({"question": "CSV or JSON?"}))
}

#[tokio::test]
async fn a_question_ends_a_blocking_wait_and_a_send_answers_it() {
    let world = World::new().await;
    let blocking = Reply::call(
        "sessions_send",
        json!({"agentId": "coder", "message": "Export.", "timeoutSeconds": 300, "onTimeout": "cancel"}),
    );
    world.model.script("main", [blocking, send_to_coder("CSV"), say("Waiting."), say("Done.")]);
    world.model.script("coder", [ask(), say("exported")]);
    world.up().await;
    assert_eq!(world.client.ask("Go.").await, "Done.");
    assert_has(world.model.prompts("main")[1].fresh_text(), &["CSV or JSON?", "agent:coder:main"]);
    assert_eq!(last_prompt(&world, "coder").results()[0], json!({"status": "ok", "answer": "CSV"}));
    assert_has(last_prompt(&world, "main").fresh_text(), &["exported"]);
}

#[tokio::test]
async fn an_open_question_outlasts_a_crash_and_shows_in_the_api() {
    let world = World::new().await;
    world.model.on("main", |prompt| if prompt.replies() == 0 { spawn(&["a"], json!({})) } else { say("Noted.") });
    world.model.script("a", [ask(), say("exported")]);
    let baton = world.up().await;
    let root = begin(&world, "Go.").await;
    let asking = || async { tree(&world, &root).await.into_iter().find(|run| run.question == "CSV or JSON?") };
    let run_id = eventually("the question", asking).await.run_id;
    baton.restart().await;
    let answer = SteerRunRequest { run_id, message: "JSON".into(), ..Default::default() };
    world.client.grpc().steer_run(answer).await.unwrap();
    assert_eq!(ended(&world, &root).await.status(), RunStatus::Ok);
    assert_eq!(last_prompt(&world, "a").results()[0]["answer"], "JSON");
}

#[tokio::test]
async fn a_child_that_nobody_waits_for_decides_itself() {
    let world = World::new().await;
    world.model.script("a", [ask(), say("Chose CSV.")]);
    world.up().await;
    let child = world.client.invoke("sessions_spawn", json!({"task": "Export.", "model": "mock/a"})).await;
    ended(&world, child["runId"].as_str().unwrap()).await;
    assert_eq!(last_prompt(&world, "a").results()[0]["status"], "no_answer");
}

#[tokio::test]
async fn a_caller_who_waits_gets_the_question() {
    let world = World::new().await;
    world.model.script("coder", [ask(), say("exported")]);
    world.up().await;
    let asked = world.client.invoke("sessions_send", json!({"agentId": "coder", "message": "Export."})).await;
    assert_eq!(asked["question"], "CSV or JSON?");
    world.client.send("agent:coder:main", "CSV").await;
    assert_eq!(ended(&world, asked["runId"].as_str().unwrap()).await.replies, ["exported"]);
}
