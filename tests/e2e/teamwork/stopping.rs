//! Cancellation reaches everything below a run and nothing else, and `finally` steps run all the same.

use baton_proto::v1::{CancelRunRequest, RunStatus};
use baton_testkit::{
    model::{Gate, Reply},
    world::{MAIN, World},
};
use serde_json::json;

use super::limit_subagents;
use crate::script::*;

async fn cancel(world: &World, run_id: &str) {
    world.client.grpc().cancel_run(CancelRunRequest { run_id: run_id.into() }).await.unwrap();
}

#[tokio::test]
async fn stop_reaches_grandchildren_their_processes_and_open_model_requests() {
    let world = World::new().await;
    limit_subagents(&world, json!({"maxSpawnDepth": 2}));
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("Hello.")]);
    world.model.script("a", [spawn(&["b", "c"], json!({})), say("Started.")]);
    world.model.script("b", [exec(HOLD)]);
    world.model.script("c", [hang()]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    let process = held_process(&world, "main").await;
    world.model.asked("c", 1).await.unwrap();
    reaches(&world, &run, RunStatus::Waiting).await;
    world.client.send(MAIN, "/stop").await;

    gone(process).await;
    world.model.idle().await.unwrap();
    ended(&world, &run).await;
    assert_eq!(tree(&world, &run).await.iter().map(|run| run.status()).collect::<Vec<_>>(), [RunStatus::Cancelled; 4]);
    assert_eq!(world.client.ask("Hello?").await, "Hello.");
}

#[tokio::test]
async fn a_killed_child_runs_its_finally_steps_and_is_reported() {
    let world = World::new().await;
    world.model.script("a", [exec(HOLD)]);
    let steps = json!({"finally": ["exit 3", "echo saved >> backups; echo backup-$((6*7))"]});
    world.model.script("main", [spawn(&["a"], steps), say("Started."), say("It was stopped.")]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    let process = held_process(&world, "main").await;
    world.client.invoke("subagents", json!({"action": "kill", "target": "a"})).await;

    gone(process).await;
    assert_eq!(ended(&world, &run).await.replies, ["Started.", "It was stopped."]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["status cancelled", "exit code 3", "backup-42"]);
    assert_eq!(world.read("main/backups"), "saved\n");
}

#[tokio::test]
async fn finally_runs_once_after_success_failure_and_timeout() {
    for (reply, seconds, status) in [(say("Fine."), 0, "ok"), (refuse(), 0, "error"), (hang(), 1, "timeout")] {
        let world = World::new().await;
        world.model.script("a", [reply]);
        let child = spawn(&["a"], json!({"finally": ["echo saved >> backups"], "runTimeoutSeconds": seconds}));
        world.model.script("main", [child, say("Started."), say("Seen.")]);
        world.up().await;

        world.client.ask("Go.").await;
        assert_has(last_prompt(&world, "main").fresh_text(), &[&format!("status {status}"), "exit code 0"]);
        assert_eq!(world.read("main/backups"), "saved\n");
    }
}

#[tokio::test]
async fn finally_is_no_way_around_a_denied_exec() {
    let world = World::new().await;
    world.configure(json!({"tools": {"deny": ["exec"]}}));
    world.model.on("a", |_| say("Fine."));
    world.model.on("main", |prompt| match prompt.replies() {
        0 => spawn(&["a"], json!({"finally": ["touch ran"]})),
        _ => say("Seen."),
    });
    world.up().await;

    assert_eq!(world.client.ask("Go.").await, "Seen.");
    assert!(!world.path("main/ran").exists());
}

#[tokio::test]
async fn cancelling_a_sender_spares_the_targets_other_work_and_leaves_its_session_usable() {
    let (world, gate) = (World::new().await, Gate::default());
    world.model.script("coder", [say("Other work.").held_by(&gate)]);
    world.model.script("main", [send_to_coder("Mine."), say("Hello.")]);
    world.up().await;

    let (other, ()) = tokio::join!(world.client.send("agent:coder:main", "Not main's."), async {
        world.model.asked("coder", 1).await.unwrap();
        let run = begin(&world, "Go.").await;
        reaches(&world, &run, RunStatus::Waiting).await;
        cancel(&world, &run).await;
        gate.open();
    });

    assert_eq!(other.reply, "Other work.");
    assert_eq!(world.client.ask("Hello?").await, "Hello.");
    assert_eq!(last_prompt(&world, "main").results()[0]["status"], "cancelled");
    assert_eq!(times_asked(&world, "coder"), 1);
}

#[tokio::test]
async fn a_send_can_cancel_its_target_when_it_times_out() {
    let world = World::new().await;
    world.model.script("coder", [hang()]);
    world.up().await;

    let send = json!({"agentId": "coder", "message": "Hurry.", "timeoutSeconds": 1, "onTimeout": "cancel"});
    let result = results_in(&world, MAIN, Reply::call("sessions_send", send)).await.remove(0);
    assert_eq!(result["status"], "timeout");
    assert_eq!(ended(&world, result["runId"].as_str().unwrap()).await.status(), RunStatus::Cancelled);
    world.model.idle().await.unwrap();
}

#[tokio::test]
async fn stop_reaches_work_that_has_outlived_all_above_it() {
    let world = World::new().await;
    limit_subagents(&world, json!({"maxSpawnDepth": 2}));
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), say("Done.")]);
    world.model.script("a", [spawn(&["b"], json!({"deliver": "none"})), say("Left running.")]);
    world.model.script("b", [exec(HOLD)]);
    world.up().await;

    world.client.ask("Go.").await;
    let process = held_process(&world, "main").await;
    world.client.ask("/stop").await;
    gone(process).await;
}

#[tokio::test]
async fn killing_all_reaches_every_child_of_a_large_batch() {
    let world = World::new().await;
    limit_subagents(&world, json!({"maxChildrenPerAgent": 110, "maxConcurrent": 1}));
    world.model.on("a", |_| hang());
    world.model.script("main", [spawn(&["a"; 110], json!({"label": ""})), say("Started."), say("Stopped.")]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    reaches(&world, &run, RunStatus::Waiting).await;
    let answer = world.client.invoke("subagents", json!({"action": "kill", "target": "all"})).await;
    assert_eq!(answer["killed"].as_array().map(Vec::len), Some(110));
    assert_eq!(ended(&world, &run).await.replies, ["Started.", "Stopped."]);
}

#[tokio::test]
async fn a_misspelt_deny_rule_takes_away_the_tool_that_it_means() {
    let world = World::new().await;
    let child = spawn(&["a"], json!({"tools": {"deny": ["exce"]}}));
    world.model.script("main", [child, say("Started."), say("Done.")]);
    world.model.script("a", [exec("touch ran"), say("Refused.")]);
    world.up().await;

    world.client.ask("Go.").await;
    assert_eq!(last_prompt(&world, "a").results()[0]["status"], "forbidden");
}

#[tokio::test]
async fn finally_runs_for_a_child_whose_model_may_run_no_command() {
    let world = World::new().await;
    let narrow = json!({"tools": {"deny": "write, exec"}, "finally": ["echo saved > backup"]});
    world.model.script("main", [spawn(&["a"], narrow), say("Started."), say("Done.")]);
    world.model.script("a", [exec("touch ran"), say("Refused.")]);
    world.up().await;

    world.client.ask("Go.").await;
    assert_eq!(last_prompt(&world, "a").results()[0]["status"], "forbidden");
    assert_eq!(world.read("main/backup"), "saved\n");
    for (more, named) in [
        (json!({"finally": [{"command": "./backup.sh"}]}), "list of strings"),
        (json!({"tools": {"deny": ["group:runtme"]}}), "not a group"),
    ] {
        assert_has(&results_in(&world, MAIN, spawn(&["a"], more)).await[0]["error"], &[named]);
    }
}
