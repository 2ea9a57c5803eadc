//! Processes die, freeze and are replaced in the middle of work. Nothing is lost, and no command runs twice.

use std::time::Duration;

use baton_proto::{
    registry::v1::{
        ClaimRequest, Hello, RenewRequest, claim_request::Message, runner_service_client::RunnerServiceClient,
    },
    v1::RunStatus,
};
use baton_testkit::{
    model::{Gate, Reply},
    world::{Bearer, RUNNER_TOKEN, World, eventually, until},
};
use futures::{StreamExt, stream};
use serde_json::json;
use tonic::transport::Endpoint;

use crate::script::*;

async fn command_started(world: &World, workspace: &str) {
    until("the command to start", || !world.read(&format!("{workspace}/ran")).is_empty()).await;
}

/// `replies`, with one that never comes before the one at `stall`.
fn stalling(replies: impl IntoIterator<Item = Reply>, stall: Option<usize>) -> Vec<Reply> {
    let mut replies: Vec<_> = replies.into_iter().collect();
    if let Some(stall) = stall {
        replies.insert(stall, hang());
    }
    replies
}

#[tokio::test]
async fn a_crash_at_each_model_call_of_a_delegation_repeats_that_call_alone() {
    for (model, call) in [("main", 0), ("coder", 0), ("coder", 1), ("main", 1)] {
        let world = World::new().await;
        let stall = |name| (name == model).then_some(call);
        world.model.script("main", stalling([send_to_coder("Deploy."), say("Deployed.")], stall("main")));
        world.model.script("coder", stalling([exec("echo once >> ran"), say("done")], stall("coder")));
        let baton = world.up().await;

        let run = begin(&world, "Deploy.").await;
        world.model.asked(model, call + 1).await.unwrap();
        baton.restart().await;

        assert_eq!(ended(&world, &run).await.replies, ["Deployed."], "{model} {call}");
        assert_eq!((world.read("coder/ran").as_str(), asked(&world).len()), ("once\n", 5), "{model} {call}");
        assert_eq!(last_prompt(&world, "main").results()[0]["reply"], "done");
    }
}

#[tokio::test]
async fn a_command_that_was_cut_off_is_reported_and_those_after_it_still_run() {
    let world = World::new().await;
    let calls = exec("echo early >> early")
        .and_call("exec", json!({"command": UNTIL_GO}))
        .and_call("write", json!({"path": "late", "content": "late"}));
    world.model.script("main", [calls, say("Checked.")]);
    let baton = world.up().await;

    let run = begin(&world, "Pay.").await;
    command_started(&world, "main").await;
    baton.restart().await;

    assert_eq!(ended(&world, &run).await.replies, ["Checked."]);
    assert_eq!(last_prompt(&world, "main").results()[1]["status"], "interrupted");
    assert_eq!(["main/early", "main/ran", "main/late"].map(|file| world.read(file)), ["early\n", "once\n", "late"]);
}

#[tokio::test]
async fn a_batch_is_joined_once_across_crashes_before_and_after_the_wake_up() {
    let world = World::new().await;
    world.model.script("a", [say("finding-a")]);
    world.model.script("b", [hang(), say("finding-b")]);
    world.model.script("main", [spawn(&["a", "b"], json!({})), say("Started."), hang(), say("Joined.")]);
    let baton = world.up().await;

    let run = begin(&world, "Go.").await;
    let accepted = world.model.asked("main", 2).await.unwrap()[1].results();
    ended(&world, accepted[0]["runId"].as_str().unwrap()).await;
    world.model.asked("b", 1).await.unwrap();
    reaches(&world, &run, RunStatus::Waiting).await;
    baton.restart().await;
    world.model.asked("main", 3).await.unwrap();
    baton.restart().await;

    assert_eq!(ended(&world, &run).await.replies, ["Started.", "Joined."]);
    let seen = last_prompt(&world, "main").text();
    assert_eq!(["finding-a", "finding-b"].map(|finding| seen.matches(finding).count()), [1, 1]);
    assert_eq!((times_asked(&world, "a"), tree(&world, &run).await.len()), (1, 3));
}

#[tokio::test]
async fn a_bridge_survives_a_crash_at_every_step() {
    let world = World::new().await;
    let baton = crate::teamwork::team(&world).await;
    for model in ["a", "b", "c"] {
        world.model.script(model, [hang(), say(format!("from-{model}"))]);
    }
    let bridge = json!({"pattern": "pipeline", "sessions": ["搜搜", "想想", "Judge"], "message": "Begin."});
    world.model.script("main", [Reply::call("sessions_bridge", bridge), say("Relayed.")]);

    let run = begin(&world, "Go.").await;
    for model in ["a", "b", "c"] {
        world.model.asked(model, 2).await.unwrap();
        baton.restart().await;
    }

    assert_eq!(ended(&world, &run).await.replies, ["Relayed."]);
    assert_eq!(last_prompt(&world, "main").results()[0]["reply"], "from-c");
    assert_eq!(last_prompt(&world, "c").text().matches("from-b").count(), 1);
    assert_eq!(["a", "b", "c"].map(|model| times_asked(&world, model)), [3, 3, 3]);
}

#[tokio::test]
async fn a_crash_in_a_finally_step_repeats_nothing_and_skips_nothing() {
    let world = World::new().await;
    world.model.script("a", [say("draft")]);
    let steps = json!({"finally": [UNTIL_GO, "echo saved >> backups"]});
    world.model.script("main", [spawn(&["a"], steps), say("Started."), say("Saved.")]);
    let baton = world.up().await;

    let run = begin(&world, "Go.").await;
    command_started(&world, "main").await;
    reaches(&world, &run, RunStatus::Waiting).await;
    baton.restart().await;

    assert_eq!(ended(&world, &run).await.replies, ["Started.", "Saved."]);
    assert_eq!([world.read("main/ran"), world.read("main/backups")], ["once\n", "saved\n"]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["did not run to its end", "exit code 0"]);
}

#[tokio::test]
async fn a_deadline_is_kept_across_a_crash() {
    let world = World::new().await;
    world.model.on("a", |_| hang());
    world.model.on("main", |prompt| match prompt.replies() {
        0 => spawn(&["a"], json!({"runTimeoutSeconds": 3})),
        _ => say("Noted."),
    });
    let baton = world.up().await;

    let run = begin(&world, "Go.").await;
    world.model.asked("a", 1).await.unwrap();
    baton.restart().await;

    ended(&world, &run).await;
    assert_has(last_prompt(&world, "main").fresh_text(), &["status timeout"]);
}

#[tokio::test]
async fn a_run_that_keeps_killing_its_runner_fails() {
    let world = World::new().await;
    world.model.on("main", |_| hang());
    let baton = world.up().await;

    let run = begin(&world, "Go.").await;
    for attempt in 1..20 {
        tokio::select! {
            asked = world.model.asked("main", attempt) => asked.unwrap(),
            run = ended(&world, &run) => return assert_eq!(run.status(), RunStatus::Error),
        };
        baton.restart().await;
    }
    panic!("the run is tried for ever");
}

#[tokio::test]
async fn a_command_and_its_result_outlive_a_restart_of_the_registry() {
    let mut world = World::new().await;
    world.model.script("main", [exec(UNTIL_GO), say("Done.")]);
    let cluster = world.cluster(1, 1).await;

    let run = begin(&world, "Go.").await;
    command_started(&world, "main").await;
    cluster.registries[0].kill();
    world.write("main/go", "");
    cluster.registries[0].restart().await;

    assert_eq!(ended(&world, &run).await.replies, ["Done."]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["went-42"]);
    assert_eq!(world.read("main/ran"), "once\n");
}

#[tokio::test]
async fn a_reply_that_comes_while_the_database_is_down_is_not_requested_again() {
    let (mut world, gate) = (World::new().await, Gate::default());
    let Some(postgres) = world.use_postgres().await else { return };
    world.model.script("main", [exec("echo once >> ran").held_by(&gate), say("Done.")]);
    world.cluster(2, 1).await;

    let run = begin(&world, "Go.").await;
    world.model.asked("main", 1).await.unwrap();
    postgres.crash();
    gate.open();
    world.model.idle().await.unwrap();
    tokio::task::spawn_blocking(move || postgres.restart()).await.unwrap();

    assert_eq!(ended(&world, &run).await.replies, ["Done."]);
    assert_eq!((world.read("main/ran").as_str(), asked(&world).len()), ("once\n", 2));
}

#[tokio::test]
async fn a_terminated_runner_finishes_its_command_and_hands_the_rest_over() {
    let mut world = World::new().await;
    let calls = exec(UNTIL_GO).and_call("exec", json!({"command": "echo next >> next"}));
    world.model.script("main", [calls, say("Done.")]);
    world.model.script("coder", [hang(), say("Taken over.")]);
    let old = world.cluster(1, 1).await.runners.remove(0);

    let run = begin(&world, "Go.").await;
    let (thinking, ()) = tokio::join!(world.client.send("agent:coder:main", "Think."), async {
        command_started(&world, "main").await;
        world.model.asked("coder", 1).await.unwrap();
        world.serve("subagent-runner").await;
        old.terminate();
    });
    assert_eq!((thinking.reply.as_str(), old.status()), ("Taken over.", None));
    world.write("main/go", "");

    assert!(old.ended().await.success());
    assert_eq!(ended(&world, &run).await.replies, ["Done."]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["went-42"]);
    assert_eq!([world.read("main/ran"), world.read("main/next")], ["once\n", "next\n"]);
}

#[tokio::test]
async fn a_frozen_runner_acts_on_nothing_when_it_wakes_and_then_works_again() {
    let (mut world, gate) = (World::new().await, Gate::default());
    world.model.script("main", [exec("echo zombie >> ran").held_by(&gate), say("Taken over."), say("Back.")]);
    let frozen = world.cluster(1, 1).await.runners.remove(0);

    let run = begin(&world, "Go.").await;
    world.model.asked("main", 1).await.unwrap();
    frozen.freeze();
    gate.open();
    let other = world.serve("subagent-runner").await;
    assert_eq!(ended(&world, &run).await.replies, ["Taken over."]);
    other.stop().await;
    frozen.thaw();

    assert_eq!(world.client.ask("Again.").await, "Back.");
    assert!(!world.path("main/ran").exists());
}

#[tokio::test]
async fn a_runner_that_cannot_renew_kills_its_commands() {
    let mut world = World::new().await;
    world.model.script("main", [exec(HOLD), say("Checked.")]);
    let cluster = world.cluster(1, 1).await;

    let run = begin(&world, "Go.").await;
    let process = held_process(&world, "main").await;
    cluster.registries[0].freeze();
    gone(process).await;
    cluster.registries[0].thaw();

    assert_eq!(ended(&world, &run).await.replies, ["Checked."]);
    assert_eq!(last_prompt(&world, "main").results()[0]["status"], "interrupted");
}

#[tokio::test]
async fn a_turn_is_taken_back_only_when_its_runner_leaves_it_out_knowingly() {
    let mut world = World::new().await;
    let channel = Endpoint::from_shared(world.cluster(1, 0).await.registries[0].url()).unwrap().connect_lazy();
    let runner = RunnerServiceClient::with_interceptor(channel, Bearer(RUNNER_TOKEN));
    let runner_id = "00000000-0000-4000-8000-000000000001".to_owned();
    let hello = Hello {
        runner_id: runner_id.clone(),
        connection: 1,
        slots: 1,
        credit: 1,
        protocol: baton_proto::RUNNER_PROTOCOL,
        ..Hello::default()
    };
    let requests = stream::iter([ClaimRequest { message: Some(Message::Hello(hello)) }]).chain(stream::pending());
    let _claim = runner.clone().claim(requests).await.unwrap();
    let renew = async |unlisted| {
        let request = RenewRequest { runner_id: runner_id.clone(), unlisted, ..RenewRequest::default() };
        runner.clone().renew(request).await.unwrap().into_inner().unlisted
    };
    let run = begin(&world, "Go.").await;
    let held = eventually("the lease", async || Some(renew(Vec::new()).await).filter(|held| !held.is_empty())).await;

    // Longer than a turn takes to reach its runner: a list that was made before the lease can arrive this late.
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!([renew(Vec::new()).await, renew(held.clone()).await], [held.clone(), held]);
    assert_eq!(tree(&world, &run).await[0].status(), RunStatus::Queued);
}
