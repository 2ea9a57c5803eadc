//! Outside agents, played by one that is written on the protocol's official Python package.

use baton_proto::v1::{ListApprovalsRequest, ResolveApprovalRequest, RunStatus};
use baton_testkit::{skip, world::until};

use super::*;

fn configure(world: &World, entry: Value) {
    world.write("main/app.txt", "");
    let anyone = json!({"entries": {"main": {"subagents": {"allowAgents": ["*"]}}}});
    world.configure(json!({"acp": {"agents": {"outside": entry}}, "agents": anyone}));
}

async fn world_with_agent(flag: &str) -> Option<World> {
    let (environment, script) =
        (in_repository("target/clients/venv"), in_repository("tests/e2e/coders/outside_agent.py"));
    if !environment.exists() {
        skip("examples/clients/check has not prepared Python");
        return None;
    }
    let (world, python) = (World::new().await, environment.join("bin/python"));
    let installation = python.canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned();
    configure(&world, json!({"command": python, "args": [&script, flag], "read": [environment, script, installation]}));
    Some(world)
}

async fn begin_task(world: &World, task: &str, more: Value) -> String {
    let mut arguments = json!({"task": task, "agentId": "outside", "runtime": "acp", "label": "o"});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    world.client.invoke("sessions_spawn", arguments).await["runId"].as_str().unwrap().to_owned()
}

async fn decide(world: &World, approve: bool) {
    let open = || async {
        world.client.grpc().list_approvals(ListApprovalsRequest {}).await.unwrap().into_inner().approvals.pop()
    };
    let approval = eventually("the request", open).await;
    assert_eq!(approval.command, "Write the patch");
    world
        .client
        .grpc()
        .resolve_approval(ResolveApprovalRequest { approval_id: approval.approval_id, approve })
        .await
        .unwrap();
}

#[tokio::test]
async fn it_is_a_child_with_approvals_a_worktree_checks_and_later_sends() {
    let Some(world) = world_with_agent("--loads").await else { return };
    begin_repository(&world);
    world.up().await;
    let run = begin_task(&world, "Patch.", json!({"worktree": true, "verify": ["test $(wc -l < prompts) = 2"]})).await;
    decide(&world, true).await;
    let child = ended(&world, &run).await;
    assert_eq!(
        (child.status(), child.model.as_str(), child.replies.last().unwrap().as_str()),
        (RunStatus::Ok, "acp/outside", "outside-result")
    );
    let branch = child.receipt.unwrap().branch;
    assert_eq!(git(&world, &format!("show {branch}:patch")), "allow_once");

    let later = world
        .client
        .invoke("sessions_send", json!({"label": "o", "message": "Patch. Again.", "timeoutSeconds": 0}))
        .await;
    decide(&world, false).await;
    ended(&world, later["runId"].as_str().unwrap()).await;
    assert_eq!(git(&world, &format!("show {branch}:patch")), "reject_once");
    let prompts = git(&world, &format!("show {branch}:prompts"));
    assert_eq!(
        (prompts.matches("Your task").count(), prompts.matches("You are not done").count()),
        (1, 1),
        "{prompts}"
    );
}

#[tokio::test]
async fn after_a_crash_it_is_reloaded_or_reported_and_never_given_its_task_twice() {
    for (flag, status) in [("--loads", RunStatus::Ok), ("--forgets", RunStatus::Error)] {
        let Some(world) = world_with_agent(flag).await else { return };
        let baton = world.up().await;
        let run = begin_task(&world, "Hang.", json!({})).await;
        until("the prompt", || world.read("main/prompts").ends_with('\n')).await;
        baton.restart().await;
        let child = ended(&world, &run).await;
        assert_eq!((child.status(), world.read("main/prompts").matches("Hang.").count()), (status, 1), "{child:?}");
        assert_has(child.error + &world.read("main/prompts"), &["interrupted by a restart"]);
    }
}

#[tokio::test]
async fn one_that_is_missing_crashes_or_prints_junk_gives_one_sentence_and_leaves_no_process() {
    let junk = format!("(sleep 2; echo Welcome!) & {HOLD}");
    let cases = [
        (json!({"command": "no-such-agent --acp"}), "no-such-agent: not found"),
        (
            json!({"command": "sh", "args": ["-c", "cat ../state/baton.json >&2; exit 9"]}),
            "exit code 9: cat: ../state/baton.json: Permission denied",
        ),
        (json!({"command": "sh", "args": ["-c", junk]}), r#"printed "Welcome!""#),
    ];
    for (entry, cause) in cases {
        let world = World::new().await;
        configure(&world, entry);
        world.up().await;
        let run = begin_task(&world, "Work.", json!({})).await;
        let process = if cause.contains("Welcome") { Some(held_process(&world, "main").await) } else { None };
        assert_has(ended(&world, &run).await.error, &["the outside agent outside", cause]);
        if let Some(process) = process {
            gone(process).await;
        }
    }
}
