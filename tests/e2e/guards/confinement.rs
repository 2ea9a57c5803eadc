//! What commands can reach, and how long they live.

#![cfg(target_os = "linux")]

use baton_testkit::{
    Port,
    model::Reply,
    world::{CLUSTER_TOKEN, CONFIG, MAIN, MODEL_KEY, RUNNER_TOKEN, TOKEN, World, until},
};
use serde_json::json;

use super::told;
use crate::script::{HOLD, assert_has, begin, exec, gone, held_process, last_prompt, result_of, say, spawn};

#[tokio::test]
async fn secrets_reach_no_command_model_or_log() {
    let mut world = World::new().await;
    world.set_env("RUST_LOG", "debug");
    // Nothing listens on a port that is only reserved, and the failure must not quote the URL.
    let closed = Port::reserve().unwrap();
    let url = format!("http://{}/mcp?key=${{MOCK_API_KEY}}", closed.address());
    world.configure(json!({"mcp": {"servers": {"down": {"url": url}}}}));
    world.configure(json!({"agents": {"defaults": {"sandbox": {"mode": "off"}}}}));
    let cluster = world.cluster(1, 1).await;
    let processes = [&cluster.runners[0], &cluster.registries[0], &cluster.gateway];
    let environments = processes.map(|process| format!("/proc/{}/environ", process.id())).join(" ");
    let command = format!("(env; cat {environments} /proc/$PPID/environ) > seen 2>&1; cat ../{CONFIG}");

    let output = told(&world, MAIN, exec(&command)).await;
    assert_has(&output, &["[redacted]"]);
    assert_eq!(world.read("main/seen").matches("Permission denied").count(), 4);
    assert_has(world.logs(), &["`down` is unavailable"]);
    let everything = [output, world.read("main/seen"), world.logs()].concat();
    for secret in [MODEL_KEY, TOKEN, CLUSTER_TOKEN, RUNNER_TOKEN] {
        assert!(!everything.contains(secret), "{secret} got out");
    }
}

#[tokio::test]
async fn by_default_a_coder_builds_tests_and_commits_and_the_home_folder_stays_closed() {
    let mut world = World::new().await;
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", std::env::var("HOME").unwrap()));
    world.set_env("RUSTUP_HOME", &rustup);
    world.write("home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n");
    world.write("home/.ssh/key", "canary");
    world.up().await;
    let work = "cargo init -q --lib --name one && cargo test -q --lib && git add -A && git commit -qm First \
                && git log --format='%s by %an'; cat ../home/.ssh/key ../state/baton.json";
    let output = told(&world, MAIN, exec(work)).await;
    assert_has(&output, &["1 passed", "First by Ada", "elevated: true", "sandbox.read"]);
    assert_eq!(output.matches("Permission denied").count(), 2, "{output}");
}

#[tokio::test]
async fn a_write_over_anothers_change_is_refused_after_a_crash() {
    let world = World::new().await;
    world.write("main/list", "start\n");
    let baton = world.up().await;
    told(&world, MAIN, Reply::call("read", json!({"path": "list"}))).await;
    baton.restart().await;
    let write = |line: &str| Reply::call("write", json!({"path": "list", "content": format!("start\n{line}\n")}));
    told(&world, "agent:main:other", write("theirs")).await;
    assert_has(told(&world, MAIN, write("mine")).await, &["has changed since"]);
    assert_eq!(world.read("main/list"), "start\ntheirs\n");
}

#[tokio::test]
async fn a_command_may_clean_up_when_its_runner_is_killed() {
    let world = World::new().await;
    world.model.script("main", [exec(&format!("trap 'sleep 0.2; echo tidy > note' TERM; {HOLD}"))]);
    let baton = world.up().await;
    begin(&world, "Go.").await;
    held_process(&world, "main").await;
    baton.kill();
    until("the command to tidy up", || world.read("main/note") == "tidy\n").await;
}

#[tokio::test]
async fn a_command_dies_with_its_runner_even_if_it_left_its_session() {
    let world = World::new().await;
    world.model.script("main", [exec("setsid sh -c 'echo $$ > pid; exec sleep 280' & wait")]);
    let baton = world.up().await;
    begin(&world, "Go.").await;
    let process = held_process(&world, "main").await;
    baton.kill();
    gone(process).await;
}

#[tokio::test]
async fn a_sandbox_binds_its_sessions_their_children_and_their_finally_steps() {
    let mut world = World::new().await;
    world.configure(
        json!({"agents": {"entries": {"main": {"sandbox": {"mode": "non-main", "workspaceAccess": "rw"}}}}}),
    );
    world.configure(json!({"agents": {"entries": {"coder": {"sandbox": {"mode": "off"}}}}}));
    world.set_env("MY_SETTING", "on");
    world.write("home/notes", "private words");
    let look = "echo inside$MY_SETTING >> made; cat ../home/notes";
    world.up().await;
    let output = told(&world, "agent:main:guest", exec(look)).await;
    if output.contains("cannot be enforced") {
        return baton_testkit::skip(&output);
    }
    assert_has(output, &["Permission denied"]);
    assert_has(told(&world, MAIN, exec(look)).await, &["Permission denied"]);
    assert_eq!(world.read("main/made"), "inside\ninsideon\n");

    world
        .model
        .script("main", [spawn(&["a"], json!({"agentId": "coder", "finally": [look]})), say("Started."), say("Done.")]);
    world.model.script("a", [exec(look), say("Looked.")]);
    assert_eq!(world.client.send("agent:main:guest", "Delegate.").await.reply, "Done.");
    assert_eq!(world.read("coder/made"), "inside\ninside\n");
    for model in ["a", "main"] {
        assert_has(last_prompt(&world, model).fresh_text(), &["Permission denied"]);
    }
}

#[tokio::test]
async fn a_spawn_that_requires_a_sandbox_is_refused_without_one() {
    let world = World::new().await;
    world.up().await;
    let result = result_of(&world, "sessions_spawn", json!({"task": "Look.", "sandbox": "require"})).await;
    assert_has(result, &["forbidden", "sandbox.mode"]);
}
