//! Whose a request id is, and how a request through the API is listed and followed.

use baton_proto::v1::{
    BridgeRequest, CancelRunRequest, DeleteSessionRequest, ListRunsRequest, ListSessionsRequest, Run, RunStatus,
    SendRequest, SpawnRequest, SteerRunRequest, StreamAnnouncementsRequest,
};
use baton_testkit::{
    model::{Gate, Reply},
    world::{MAIN, World, within},
};
use serde_json::json;
use tonic::{Code, Status};

use super::{answer, chat, post, response, running};
use crate::script::{assert_has, begin, ended, hang, refuse, say, send_to_coder, times_asked};

fn message(session: &str, text: &str, id: &str) -> SendRequest {
    SendRequest { session_key: session.into(), message: text.into(), request_id: id.into(), ..Default::default() }
}

fn task(text: &str, id: &str) -> SpawnRequest {
    SpawnRequest { task: text.into(), request_id: id.into(), ..Default::default() }
}

#[track_caller]
fn assert_reused<T: std::fmt::Debug>(outcome: Result<T, Status>) {
    let refusal = outcome.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition, "{refusal}");
    assert_has(refusal.message(), &["an id of its own"]);
}

async fn newest_request(world: &World) -> Run {
    world.client.grpc().list_runs(ListRunsRequest::default()).await.unwrap().into_inner().runs.remove(0)
}

#[tokio::test]
async fn a_request_id_is_refused_for_any_other_request() {
    let world = running().await;
    world.model.on("main", |_| say("Done."));
    let mut grpc = world.client.grpc();
    let long = "x".repeat(300);
    let first = grpc.send(message(MAIN, &format!("{long} one"), "sent")).await.unwrap().into_inner();
    let again = SendRequest { timeout_seconds: Some(9), ..message("main", &format!("{long} one"), "sent") };
    assert_eq!(grpc.send(again).await.unwrap().into_inner().run_id, first.run_id);
    assert_reused(grpc.send(message(MAIN, &format!("{long} two"), "sent")).await);
    assert_reused(grpc.send(message("agent:main:other", &format!("{long} one"), "sent")).await);
    assert_reused(grpc.spawn(task(&format!("{long} one"), "sent")).await);

    let child = grpc.spawn(task("Work.", "spawned")).await.unwrap().into_inner();
    assert_eq!(grpc.spawn(task("Work.", "spawned")).await.unwrap().into_inner(), child);
    assert_reused(grpc.spawn(SpawnRequest { model: "mock/opus".into(), ..task("Work.", "spawned") }).await);
    assert_reused(grpc.send(message(MAIN, "Work.", "spawned")).await);

    let listing = post(&world, "/tools/invoke", &json!({"tool": "sessions_list"}));
    for request in [chat(&world, "Go.", json!({})), chat(&world, "Go.", json!({"stream": true})), listing] {
        let (status, body) = answer(request.header("Idempotency-Key", "spawned")).await;
        assert_eq!((status, &body["error"]["code"]), (400, &json!("failed_precondition")), "{body}");
    }
    let params = json!({"name": "sessions_spawn", "arguments": {"task": "Other."}});
    let call = post(&world, "/mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    let call = call.header("accept", "application/json, text/event-stream").header("Idempotency-Key", "spawned");
    assert_has(response(call).await.text().await.unwrap(), &["an id of its own"]);
}

#[tokio::test]
async fn a_corrections_id_is_refused_for_other_words() {
    let world = running().await;
    world.model.on("main", |_| hang());
    let run_id = begin(&world, "Go.").await;
    let steer = async |text: &str| {
        let request = SteerRunRequest { run_id: run_id.clone(), message: text.into(), request_id: "once".into() };
        world.client.grpc().steer_run(request).await
    };
    steer("Left.").await.unwrap();
    steer("Left.").await.unwrap();
    assert_reused(steer("Right.").await);
}

#[tokio::test]
async fn an_unknown_agent_is_not_found_and_leaves_nothing_behind() {
    let world = running().await;
    let mut grpc = world.client.grpc();
    let nobody = || "nobody".to_owned();
    let bridge = BridgeRequest {
        pattern: "pipeline".into(),
        sessions: vec![nobody()],
        message: "Go.".into(),
        ..Default::default()
    };
    for refusal in [
        grpc.send(SendRequest { agent_id: nobody(), ..message("", "Go.", "") }).await.unwrap_err(),
        grpc.spawn(SpawnRequest { agent_id: nobody(), ..task("Go.", "") }).await.unwrap_err(),
        grpc.bridge(bridge).await.unwrap_err(),
        grpc.list_sessions(ListSessionsRequest { agent_id: nobody(), ..Default::default() }).await.unwrap_err(),
    ] {
        assert_eq!(refusal.code(), Code::NotFound, "{refusal}");
    }
    assert_eq!(grpc.list_runs(ListRunsRequest::default()).await.unwrap().into_inner().runs, []);
}

#[tokio::test]
async fn a_call_that_leaves_work_running_ends_as_that_work_does() {
    let world = running().await;
    for (tool, arguments) in [
        ("sessions_spawn", json!({"task": "Work.", "agentId": "coder"})),
        ("sessions_spawn", json!({"task": "Work.", "agentId": "coder", "deliver": "channel"})),
        ("sessions_send", json!({"message": "Work.", "agentId": "coder", "timeoutSeconds": 0})),
    ] {
        let gate = Gate::default();
        world.model.script("coder", [refuse().held_by(&gate)]);
        assert_eq!(world.client.invoke(tool, arguments).await["status"], "accepted");
        let call = newest_request(&world).await;
        assert_eq!(call.status(), RunStatus::Waiting);
        gate.open();
        let call = ended(&world, &call.run_id).await;
        assert_eq!(call.status(), RunStatus::Error);
        assert_has(call.error, &["retired"]);
    }
    world.model.on("main", |_| hang());
    let child = world.client.grpc().spawn(task("Work.", "")).await.unwrap().into_inner();
    world.client.grpc().cancel_run(CancelRunRequest { run_id: newest_request(&world).await.run_id }).await.unwrap();
    assert_eq!(ended(&world, &child.run_id).await.status(), RunStatus::Cancelled);
}

#[tokio::test]
async fn announcements_go_on_when_their_session_is_deleted_and_opened_again() {
    let world = running().await;
    world.model.on("main", |_| say("Done."));
    let spawn = async |label: &str| {
        let child = world.client.grpc().spawn(SpawnRequest { label: label.into(), ..task("Work.", "") }).await;
        ended(&world, &child.unwrap().into_inner().run_id).await;
    };
    let open = async |after: &str| {
        let request = StreamAnnouncementsRequest { session_key: MAIN.into(), after: after.into() };
        world.client.grpc().stream_announcements(request).await.unwrap().into_inner()
    };
    spawn("old").await;
    let mut stayed = open("").await;
    let old = within("an announcement", stayed.message()).await.unwrap().unwrap();
    world.client.grpc().delete_session(DeleteSessionRequest { session_key: MAIN.into() }).await.unwrap();
    spawn("new").await;
    spawn("newer").await;
    for (mut stream, label) in [(stayed, "new"), (open(&old.cursor).await, "new"), (open("1").await, "newer")] {
        assert_eq!(within("an announcement", stream.message()).await.unwrap().unwrap().label, label);
    }
}

#[tokio::test]
async fn the_target_of_a_send_is_listed_steered_and_stopped() {
    for session in [MAIN, "agent:main:job"] {
        let world = running().await;
        let gate = Gate::default();
        world.model.script("main", [send_to_coder("Build."), say("Given up.")]);
        world.model.script("coder", [Reply::call("read", json!({"path": "."})).held_by(&gate), hang()]);
        let request = SendRequest { timeout_seconds: Some(0), ..message(session, "Go.", "") };
        let run_id = world.client.grpc().send(request).await.unwrap().into_inner().run_id;
        world.model.asked("coder", 1).await.unwrap();

        assert_has(world.client.send(session, "/subagents").await.reply, &["- coder: waiting for model"]);
        let (_, listed) =
            answer(post(&world, "/tools/invoke", &json!({"tool": "subagents", "sessionKey": session}))).await;
        assert_eq!(listed["result"]["subagents"].as_array().unwrap().len(), 1, "{listed}");
        assert_eq!(world.client.send(session, "/subagents steer coder Use Rust.").await.reply, "Passed on.");
        gate.open();
        assert_has(world.model.asked("coder", 2).await.unwrap()[1].text(), &["Use Rust."]);
        world.client.send(session, "/subagents kill all").await;
        assert_eq!(ended(&world, &run_id).await.replies, ["Given up."]);
        assert_eq!(times_asked(&world, "coder"), 2);
    }
}
