//! Many children, long outages and requests past a limit.

use std::time::Duration;

use baton_proto::v1::{RunStatus, SendRequest, SpawnRequest};
use baton_testkit::{
    model::{Gate, Reply},
    world::{World, eventually},
};
use serde_json::json;
use tonic::Code;
use tonic_types::StatusExt;

use crate::script::*;

fn fan_out(world: &World, children: usize) {
    world.configure(json!({"agents": {"defaults": {
        "subagents": {"maxChildrenPerAgent": children}, "budget": {"modelCalls": 2 * children},
    }}}));
    let call = ("sessions_spawn", json!({"task": "Work.", "model": "mock/a"}));
    world.model.on("main", move |prompt| match prompt.replies() {
        0 => Reply::calls(vec![call.clone(); children]),
        _ => say("Noted."),
    });
}

#[tokio::test]
async fn a_request_with_many_children_takes_turns_with_another_persons_message() {
    let mut world = World::new().await;
    world.set_env("BATON_RUNNER_SLOTS", "1");
    fan_out(&world, 40);
    let gate = Gate::default();
    let held = gate.clone();
    world.model.on("a", move |_| say("Worked.").held_by(&held));
    world.model.script("coder", [say("Hello.")]);
    world.up().await;

    let wide = begin(&world, "Go.").await;
    world.model.asked("a", 1).await.unwrap();
    let request = baton_proto::v1::SendRequest {
        session_key: "agent:coder:main".into(),
        message: "Hi.".into(),
        timeout_seconds: Some(0),
        ..Default::default()
    };
    world.client.grpc().send(request).await.unwrap();
    gate.open();
    ended(&world, &wide).await;

    let order = asked(&world);
    let children_before = order.iter().take_while(|model| *model != "coder").filter(|model| *model == "a").count();
    assert!(children_before <= 3, "{order:?}");
}

#[tokio::test]
async fn siblings_that_end_together_on_postgres_are_each_asked_once() {
    let mut world = World::new().await;
    let Some(_postgres) = world.use_postgres().await else { return };
    fan_out(&world, 100);
    let gate = Gate::default();
    let held = gate.clone();
    world.model.on("a", move |_| say("Worked.").held_by(&held));
    world.cluster(2, 2).await;

    let run = begin(&world, "Go.").await;
    world.model.asked("a", 100).await.unwrap();
    gate.open();

    assert_eq!(ended(&world, &run).await.status(), RunStatus::Ok);
    assert_eq!(times_asked(&world, "a"), 100);
    assert_eq!(last_prompt(&world, "main").fresh_text().matches("Worked.").count(), 100);
}

#[tokio::test]
async fn a_child_does_not_time_out_for_the_time_that_baton_was_down() {
    let world = World::new().await;
    world.model.script("a", [hang(), say("Finished.")]);
    world.model.script("main", [spawn(&["a"], json!({"runTimeoutSeconds": 8})), say("Started."), say("Noted.")]);
    let baton = world.up().await;
    let run = begin(&world, "Go.").await;
    world.model.asked("a", 1).await.unwrap();
    reaches(&world, &run, RunStatus::Waiting).await;

    baton.kill();
    tokio::time::sleep(Duration::from_secs(9)).await;
    baton.restart().await;

    ended(&world, &run).await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["status ok", "Finished."]);
}

#[tokio::test]
async fn a_refusal_has_a_reason_for_programs() {
    let world = World::new().await;
    world.up().await;
    let spawn = SpawnRequest { task: "Work.".into(), ..Default::default() };
    for (request, code, reason) in [
        (SpawnRequest { agent_id: "nobody".into(), ..spawn.clone() }, Code::NotFound, "AGENT_NOT_FOUND"),
        (SpawnRequest { task: "x".repeat(17 << 20), ..spawn }, Code::InvalidArgument, "TOO_LARGE"),
    ] {
        let status = world.client.grpc().spawn(request).await.unwrap_err();
        assert_eq!((status.code(), status.get_details_error_info().unwrap().reason.as_str()), (code, reason));
    }
}

#[tokio::test]
async fn a_list_of_a_million_items_is_refused_at_the_gateway() {
    let world = World::new().await;
    world.up().await;
    let spawn = SpawnRequest { task: "Work.".into(), finally: vec![String::new(); 1_000_000], ..Default::default() };
    let status = world.client.grpc().spawn(spawn).await.unwrap_err();
    assert_eq!(status.code(), Code::OutOfRange, "{status}");
}

#[tokio::test]
async fn a_request_is_refused_while_the_queue_is_old_and_all_that_was_accepted_is_answered() {
    let (mut world, gate) = (World::new().await, Gate::default());
    world.set_env("BATON_RUNNER_SLOTS", "1");
    let held = gate.clone();
    world.model.on("main", move |_| say("Done.").held_by(&held));
    world.up().await;
    let send = async |number: usize| {
        let request = SendRequest {
            session_key: format!("agent:main:s{number}"),
            message: "Go.".into(),
            request_id: number.to_string(),
            timeout_seconds: Some(0),
            ..Default::default()
        };
        world.client.grpc().send(request).await.map(|answer| answer.into_inner().run_id)
    };
    let mut accepted = Vec::new();
    let refusal = loop {
        match send(accepted.len()).await {
            Ok(run_id) => accepted.push(run_id),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert!((65..5000).contains(&accepted.len()), "{} were accepted", accepted.len());
    assert_eq!(send(0).await.unwrap(), accepted[0], "a repeat is no new work");

    gate.open();
    for run_id in &accepted {
        assert_eq!(ended(&world, run_id).await.replies, ["Done."]);
    }
    eventually("work to be accepted again", async || send(accepted.len()).await.ok()).await;
}
