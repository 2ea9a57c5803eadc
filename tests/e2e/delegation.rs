//! Sends and spawns: an agent hands work on, and hears how it ended exactly once.

use baton_proto::v1::{RunStatus, StreamEventsRequest, stream_events_response::Event};
use baton_testkit::{
    model::{Gate, Reply},
    world::{MAIN, World, eventually, http, within},
};
use serde_json::json;

use crate::script::*;

#[tokio::test]
async fn a_send_is_answered_in_the_same_turn_on_one_slot_with_no_extra_model_call() {
    for provider in ["mock", "claude"] {
        let mut world = World::new().await;
        let model = |id| json!({"model": format!("{provider}/{id}")});
        world.configure(json!({"agents": {"entries": {"main": model("main"), "coder": model("coder")}}}));
        world.set_env("BATON_RUNNER_SLOTS", "1");
        world.write("coder/CHANGES", "Fix login race");
        world.model.script("main", [send_to_coder("What changed?").reasoning("Ask."), say("A race was fixed.")]);
        world.model.script("coder", [exec("cat CHANGES"), say("登录: one fix")]);
        world.up().await;

        assert_eq!(world.client.ask("Any news?").await, "A race was fixed.");
        assert_eq!(asked(&world), ["main", "coder", "coder", "main"]);
        assert_has(last_prompt(&world, "coder").text(), &["What changed?", "The agent main", "Fix login race"]);
        let result = &last_prompt(&world, "main").results()[0];
        assert_eq!((&result["status"], &result["reply"]), (&json!("ok"), &json!("登录: one fix")));
    }
}

#[tokio::test]
async fn a_failed_target_is_reported_in_the_tool_result() {
    let world = World::new().await;
    world.model.script("coder", [refuse()]);
    world.up().await;

    let result = results_in(&world, MAIN, send_to_coder("Search.")).await.remove(0);
    assert_eq!(result["status"], "error");
    assert_has(&result["error"], &["retired"]);
}

#[tokio::test]
async fn a_late_reply_wakes_the_sender_once() {
    let (world, gate) = (World::new().await, Gate::default());
    let send = Reply::call("sessions_send", json!({"agentId": "coder", "message": "Refactor.", "timeoutSeconds": 1}));
    world.model.script("main", [send, say("Still working."), say("It is done.")]);
    world.model.script("coder", [say("late-result").held_by(&gate)]);
    world.up().await;

    let run = begin(&world, "Refactor it.").await;
    assert_eq!(world.model.asked("main", 2).await.unwrap()[1].results()[0]["status"], "timeout");
    gate.open();
    assert_eq!(ended(&world, &run).await.replies, ["Still working.", "It is done."]);
    assert_has(last_prompt(&world, "main").fresh_text(), &["late-result"]);
    assert_eq!((times_asked(&world, "main"), times_asked(&world, "coder")), (3, 1));
}

#[tokio::test]
async fn a_batch_runs_in_parallel_and_wakes_the_parent_once_in_spawn_order() {
    let (world, gates) = (World::new().await, [(); 3].map(|()| Gate::default()));
    let children = ["a", "b", "c"];
    for (child, gate) in children.iter().zip(&gates) {
        world.model.script(child, [say(format!("finding-{child}")).held_by(gate)]);
    }
    world.model.script("main", [spawn(&children, json!({})), say("Researching."), say("The synthesis.")]);
    world.up().await;

    let run = begin(&world, "parent-only-secret").await;
    for child in children {
        let prompt = world.model.asked(child, 1).await.unwrap().remove(0);
        assert!(!prompt.text().contains("parent-only-secret"));
        assert!(prompt.offers("exec") && prompt.offers("read_result") && !prompt.offers("sessions_spawn"));
    }
    let accepted = world.model.asked("main", 2).await.unwrap()[1].results();
    for (gate, child) in gates.iter().zip(&accepted).rev() {
        gate.open();
        ended(&world, child["runId"].as_str().unwrap()).await;
    }

    assert_eq!(ended(&world, &run).await.replies, ["Researching.", "The synthesis."]);
    let news = last_prompt(&world, "main").fresh_text();
    assert!(children.map(|child| news.find(&format!("finding-{child}")).unwrap()).is_sorted(), "{news}");
    assert_eq!(times_asked(&world, "main"), 3);
}

#[tokio::test]
async fn a_child_that_ends_in_the_middle_of_the_parents_turn_is_announced_after_it() {
    let (world, gate) = (World::new().await, Gate::default());
    world.model.script("a", [say("quick-result")]);
    world
        .model
        .script("main", [spawn(&["a"], json!({})), exec("true").held_by(&gate), say("Started."), say("Got it.")]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    let accepted = world.model.asked("main", 2).await.unwrap()[1].results();
    ended(&world, accepted[0]["runId"].as_str().unwrap()).await;
    gate.open();

    assert_eq!(ended(&world, &run).await.replies, ["Started.", "Got it."]);
    let seen: Vec<_> = world.model.prompts("main").iter().map(|p| p.text().matches("quick-result").count()).collect();
    assert_eq!(seen, [0, 0, 0, 1]);
}

#[tokio::test]
async fn every_kind_of_ending_is_announced_with_its_true_status() {
    let world = World::new().await;
    world.model.script("a", [say("all-good")]);
    world.model.script("b", [refuse()]);
    world.model.script("c", [hang()]);
    let slow = json!({"task": "Think.", "model": "mock/c", "label": "c", "runTimeoutSeconds": 1});
    let batch = spawn(&["a", "b"], json!({})).and_call("sessions_spawn", slow);
    world.model.script("main", [batch, say("Started."), say("Mixed news.")]);
    world.up().await;

    assert_eq!(world.client.ask("Go.").await, "Mixed news.");
    let statuses = [
        r#""a" on "mock/a" has ended, with status ok"#,
        r#""b" on "mock/b" has ended, with status error"#,
        r#""c" on "mock/c" has ended, with status timeout"#,
    ];
    assert_has(last_prompt(&world, "main").fresh_text(), &statuses);
    assert_has(last_prompt(&world, "main").fresh_text(), &["all-good", "retired", "mock/a"]);
    world.model.idle().await.unwrap();
}

#[tokio::test]
async fn the_results_reach_the_person_when_the_woken_parent_fails() {
    let world = World::new().await;
    world.model.script("a", [say("precious-result")]);
    world.model.script("main", [spawn(&["a"], json!({})), say("Started."), refuse()]);
    world.up().await;

    let answer = world.client.send(MAIN, "Go.").await;
    assert_eq!(answer.status(), RunStatus::Error);
    assert_has(format!("{answer:?}"), &["precious-result", "retired"]);
}

#[tokio::test]
async fn a_parent_that_waits_for_children_answers_other_messages() {
    let (world, gate) = (World::new().await, Gate::default());
    world.model.script("a", [say("result").held_by(&gate)]);
    let yielding = spawn(&["a"], json!({})).and_call("sessions_yield", "{}");
    world.model.script("main", [yielding, say("Hello to you."), say("The result is in.")]);
    world.up().await;

    let run = begin(&world, "Go.").await;
    assert_eq!(world.client.ask("Hello?").await, "Hello to you.");
    gate.open();
    assert_eq!(ended(&world, &run).await.replies, ["The result is in."]);
}

#[tokio::test]
async fn a_yield_hides_no_refusal_and_no_answer() {
    let world = World::new().await;
    world.model.script("coder", [say("forty-two")]);
    world.up().await;

    for (calls, part) in [(spawn(&["nothing"], json!({})), "error"), (send_to_coder("Count."), "forty-two")] {
        assert_has(&results_in(&world, MAIN, calls.and_call("sessions_yield", "{}")).await[0], &[part]);
    }
    world.model.script("main", [Reply::call("sessions_yield", "{}")]);
    assert_eq!((world.client.ask("Thanks.").await.as_str(), times_asked(&world, "main")), ("", 5));
}

#[tokio::test]
async fn refused_spawns_leave_no_child_and_do_not_end_the_turn() {
    let world = World::new().await;
    world.configure(json!({"agents": {"entries": {"main": {"subagents": {"allowAgents": []}}}}}));
    world.up().await;
    let calls = [
        (json!({"task": "Write.", "model": "nobody/nothing"}), "mock/opus"),
        (json!({"task": "Write.", "agentId": "coder"}), "allowAgents"),
        (json!({"task": "Write.", "runtime": "acp"}), "outside agent"),
        (json!({"task": "Write.", "thread": true}), "session"),
        (json!({"task": " "}), "task"),
    ];

    let reply = Reply::calls(calls.iter().map(|(arguments, _)| ("sessions_spawn", arguments.clone())));
    for (result, (_, hint)) in results_in(&world, MAIN, reply).await.iter().zip(&calls) {
        assert_has(&result["error"], &[hint]);
    }
    assert_eq!(world.client.invoke("sessions_list", json!({"kinds": ["subagent"]})).await["sessions"], json!([]));
    assert_eq!(asked(&world), ["main", "main"]);
}

#[tokio::test]
async fn the_sixth_live_child_is_forbidden() {
    let world = World::new().await;
    world.model.on("opus", |_| hang());
    let junk = json!({"label": "", "agentId": null, "runTimeoutSeconds": "600", "mode": "", "colour": "red"});
    world.model.script("main", [spawn(&["opus"; 6], junk), say("Started.")]);
    world.up().await;

    begin(&world, "Go.").await;
    let results = world.model.asked("main", 2).await.unwrap()[1].results();
    let statuses: Vec<_> = results.iter().map(|result| result["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["accepted", "accepted", "accepted", "accepted", "accepted", "forbidden"]);
    assert_has(&results[5]["error"], &["maxChildrenPerAgent"]);
}

#[tokio::test]
async fn a_child_works_in_its_own_agents_workspace_with_a_lean_prompt_and_narrowed_tools() {
    let world = World::new().await;
    for (file, text) in [("main/SOUL.md", "main-soul"), ("coder/SOUL.md", "coder-soul"), ("coder/AGENTS.md", "rules")] {
        world.write(file, text);
    }
    let child = json!({"task": "Note it.", "agentId": "coder", "tools": {"deny": ["exec"]}});
    world.model.script("main", [Reply::call("sessions_spawn", child), say("Started."), say("Noted.")]);
    let calls = exec("touch ran").and_call("write", json!({"path": "note", "content": "mine"}));
    world.model.script("coder", [calls, say("ok")]);
    world.up().await;

    world.client.ask("Go.").await;
    let prompt = last_prompt(&world, "coder");
    assert_has(&prompt.system, &["rules", "subagent"]);
    assert!(!prompt.system.contains("-soul") && !prompt.offers("exec"));
    assert_has(&last_prompt(&world, "main").system, &["main-soul", "- coder: "]);
    assert_eq!((world.read("coder/note"), world.path("coder/ran").exists()), ("mine".into(), false));
}

#[tokio::test]
async fn changes_to_the_workspace_run_in_order_and_before_the_child_that_follows_them() {
    let world = World::new().await;
    let reply = exec("sleep 0.2; echo first >> log")
        .and_call("exec", json!({"command": "echo second >> log"}))
        .and_call("sessions_spawn", json!({"task": "Read the log.", "model": "mock/a"}));
    world.model.script("main", [reply, say("Started."), say("Done.")]);
    world.model.script("a", [exec("echo child >> log"), say("ok")]);
    world.up().await;

    world.client.ask("Go.").await;
    assert_eq!(world.read("main/log"), "first\nsecond\nchild\n");
}

#[tokio::test]
async fn another_agents_words_are_never_a_command() {
    let world = World::new().await;
    world.write("coder/skills/wipe/SKILL.md", "---\ndescription: Wipes.\n---\nskill-body");
    world.model.on("coder", |_| say("/stop"));
    world.up().await;

    for message in ["/wipe all", "/new"] {
        assert_eq!(results_in(&world, MAIN, send_to_coder(message)).await[0]["reply"], "/stop");
    }
    let seen = last_prompt(&world, "coder").text();
    assert_has(&seen, &["/wipe all", "/new"]);
    assert!(!seen.contains("skill-body"));
}

#[tokio::test]
async fn text_is_relayed_to_watchers_while_it_is_written_without_control_words() {
    let world = World::new().await;
    world.model.script("main", [Reply::pieces(["Half ", "done.\nNO_", "REPLY"]).stalled()]);
    world.up().await;
    let request = StreamEventsRequest { session_key: MAIN.into(), ..StreamEventsRequest::default() };
    let mut events = world.client.grpc().stream_events(request).await.unwrap().into_inner();
    events.message().await.unwrap();

    begin(&world, "Go.").await;
    let mut text = String::new();
    while !text.contains("done") {
        let event = within("text", events.message()).await.unwrap().unwrap().event;
        if let Some(Event::Text(delta)) = event {
            assert_eq!(delta.offset as usize, text.len());
            text.push_str(&delta.text);
        }
    }
    assert!("Half done.".starts_with(&text), "{text:?}");
}

#[tokio::test]
async fn a_runner_counts_its_work() {
    let mut world = World::new().await;
    world.model.script("main", [exec("true").tokens(70, 0, 5), say("Done.").tokens(30, 0, 5)]);
    let runner = world.cluster(1, 1).await.runners.remove(0);
    world.client.ask("Go.").await;

    let metrics = eventually("the slot to be free", || async {
        let page = http().get(runner.url() + "/metrics").send().await.ok()?.text().await.ok()?;
        page.contains("baton_runner_busy_slots 0").then_some(page)
    });
    let counted = [r#"tokens_total{model="mock/main",kind="input"} 100"#, r#"count{tool="exec",outcome="ok"} 1"#];
    assert_has(metrics.await, &counted);
}

#[tokio::test]
async fn an_empty_reply_hides_no_result_and_is_an_error_if_nothing_else_is_said() {
    let world = World::new().await;
    // Each empty reply is asked for once more, unless the turn has only started children.
    let blanks = [say(""), say("<think>Hm.</think>"), say(""), say(" "), say("")];
    world.model.script("main", [spawn(&["a"], json!({}))].into_iter().chain(blanks).chain([say("NO_REPLY")]));
    world.model.script("a", [say("The draft.")]);
    world.up().await;

    assert_eq!(world.client.ask("Draft it.").await, "Result of a:\n\nThe draft.");
    assert_has(world.client.send(MAIN, "Well?").await.error, &["reply was empty"]);
    assert_eq!(world.client.send(MAIN, "Be quiet.").await.status(), RunStatus::Ok);
}
