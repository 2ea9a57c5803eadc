//! Each mistake gets one sentence with its remedy, and an exit code for its kind.

use baton_testkit::world::{CONFIG, MODEL_KEY, World};
use serde_json::json;

use super::{assert_fails, json_of, with_input};
use crate::script::{assert_has, refuse};

#[tokio::test]
async fn a_broken_config_names_file_line_and_key() {
    let world = World::new().await;
    world.write(CONFIG, "{\n  gateway: {\n    port: 'high',\n  },\n}\n");
    let parts = ["baton.json", "line 3", "gateway.port"];
    for command in [&["up"][..], &["serve", "gateway"], &["ask", "Hi."], &["runs"]] {
        assert_fails(&world.run(command).await, 3, &parts);
    }
    for command in [&["check"][..], &["check", "--json"]] {
        let outcome = world.run(command).await;
        assert_eq!(outcome.code, Some(1));
        assert_has(outcome.stdout, &parts);
    }
    assert_fails(&world.run(&["up", "--config", "absent.json"]).await, 3, &["absent.json"]);
}

#[tokio::test]
async fn a_missing_key_names_its_variable() {
    let mut world = World::new().await;
    world.unset_env("MOCK_API_KEY");
    assert_fails(&world.run(&["ask", "Hi."]).await, 1, &["MOCK_API_KEY"]);

    std::fs::remove_file(world.path(CONFIG)).unwrap();
    world.set_env("BATON_LISTEN", &world.url().replace("http://", ""));
    for command in [&["up"][..], &["ask", "Hi."]] {
        assert_fails(&world.run(command).await, 3, &["ANTHROPIC_API_KEY", "baton init"]);
    }
    assert_eq!(json_of(&world, &["runs"]).await[0]["status"], "RUN_STATUS_ERROR", "looking needs no key");
}

#[tokio::test]
async fn a_second_baton_is_refused_the_port_and_the_database() {
    let mut world = World::new().await;
    let first = world.up().await;
    assert_fails(&world.run(&["up"]).await, 3, &[&first.address().to_string(), "in use", "gateway.port"]);
    world.set_env("BATON_LISTEN", "127.0.0.1:0");
    world.set_env("BATON_CLUSTER_TOKEN", "one-token");
    world.set_env("BATON_RUNNER_TOKEN", "another-token");
    for command in [&["up"][..], &["serve", "session-registry"]] {
        assert_fails(&world.run(command).await, 3, &[&world.path("state").to_string_lossy(), "another"]);
    }
    first.ready().await;
}

#[tokio::test]
async fn a_bad_variable_is_named() {
    let mut world = World::new().await;
    assert_fails(&world.run(&["serve", "subagent-runner"]).await, 3, &["BATON_REGISTRY"]);
    for (name, value, named) in [
        ("BATON_RUNNER_SLOTS", "0", "BATON_RUNNER_SLOTS"),
        ("BATON_LISTEN", "nonsense", "host:port"),
        ("BATON_DATABASE_URL", "mysql://baton:hunter2@127.0.0.1/baton", "BATON_DATABASE_URL"),
    ] {
        world.set_env(name, value);
        let outcome = world.run(&["up"]).await;
        assert_fails(&outcome, 3, &[named]);
        assert!(!outcome.stderr.contains("hunter2"));
        world.unset_env(name);
    }
}

#[tokio::test]
async fn unknown_names_say_what_exists() {
    let world = World::new().await;
    assert_fails(&world.run(&["ask", "--agent", "nobody", "Hi."]).await, 2, &["nobody", "main, coder"]);
    assert_fails(&world.run(&["ask", "--agent", "main", "--session", "agent:coder:x", "Hi."]).await, 2, &["--agent"]);
    assert_fails(&world.run(&["runs", "show"]).await, 2, &["no runs yet"]);
    assert_fails(&world.run(&["runs", "cancel", "abc"]).await, 2, &["abc", "baton runs"]);
    assert_fails(&world.run(&["sessions", "show", "nobody"]).await, 2, &["nobody", "baton sessions"]);
    assert_fails(&world.run(&["sessions", "delete", "agent:main:absent"]).await, 2, &["agent:main:absent"]);
    assert_fails(&world.run(&["approvals", "approve", "abc"]).await, 2, &["abc"]);
    assert_fails(&world.run(&["runs", "--live", "show"]).await, 2, &["put it after"]);
    let outcome = world.run(&["serve", "registry"]).await;
    assert_eq!(outcome.code, Some(2));
    assert_has(outcome.stderr, &["session-registry"]);
}

#[tokio::test]
async fn a_message_that_is_empty_binary_or_too_long_is_refused() {
    let world = World::new().await;
    assert_fails(&world.run(&["ask", " "]).await, 2, &["no message"]);
    assert_fails(&with_input(&world, &["ask"], b"caf\xe9").await, 2, &["UTF-8"]);
    assert_fails(&with_input(&world, &["ask"], &vec![b'x'; 17 << 20]).await, 2, &["16 MiB"]);
    assert_eq!(json_of(&world, &["runs"]).await, json!([]));
}

#[tokio::test]
async fn a_providers_error_is_passed_on_without_its_key() {
    let world = World::new().await;
    world.model.on("main", |_| refuse());
    let outcome = world.run(&["ask", "Hi."]).await;
    assert_fails(&outcome, 1, &["mock/main", "this model is retired"]);
    assert!(!outcome.stderr.contains(MODEL_KEY));
}

#[tokio::test]
async fn a_named_gateway_is_never_replaced_by_local_services() {
    let mut world = World::new().await;
    let url = world.url();
    assert_fails(&world.run(&["ask", "--gateway", &url, "Hi."]).await, 4, &[&url, "baton up"]);
    assert_fails(&world.run(&["ask", "--detach", "Hi."]).await, 4, &[&url, "baton up"]);
    assert_fails(&world.run(&["runs", "--gateway", "not a url"]).await, 2, &["http://host:port"]);
    world.up().await;
    world.set_env("BATON_GATEWAY_TOKEN", "not-the-token");
    assert_fails(&world.run(&["runs", "--gateway", &url]).await, 4, &["BATON_GATEWAY_TOKEN"]);
}
