//! The programs in `examples/clients`, and grpcurl's use of reflection.

use std::process::Stdio;

use baton_testkit::{
    skip,
    world::{Outcome, TOKEN, World},
};
use tokio::process::Command;

use super::running;
use crate::script::in_repository;
use crate::script::{assert_has, say};

fn address(world: &World) -> String {
    world.url().replace("http://", "")
}

async fn output_of(world: &World, command: &mut Command) -> String {
    let command = command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    let command = command.env("BATON_GATEWAY", address(world)).env("BATON_GATEWAY_TOKEN", TOKEN);
    let command = command.env("PYTHONPATH", in_repository("target/clients/stubs"));
    let outcome = Outcome::of(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).await;
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    outcome.stdout
}

fn python(example: &str) -> Option<Command> {
    if !in_repository("target/clients/stubs").exists() {
        skip("examples/clients/check has not prepared Python");
        return None;
    }
    let mut command = Command::new(in_repository("target/clients/venv/bin/python"));
    command.arg(in_repository("examples/clients").join(example));
    Some(command)
}

fn has(program: &str) -> bool {
    let found = std::process::Command::new(program).arg("--version").output().is_ok();
    if !found {
        skip(&format!("{program} is not installed"));
    }
    found
}

#[tokio::test]
async fn grpcurl_finds_the_documented_api_and_health_without_a_token() {
    if !has("grpcurl") {
        return;
    }
    let world = running().await;
    let grpcurl = async |arguments: &[&str]| {
        output_of(&world, Command::new("grpcurl").args(["-plaintext", &address(&world)]).args(arguments)).await
    };
    assert_eq!(grpcurl(&["list"]).await, "baton.v1.GatewayService\ngrpc.health.v1.Health\n");
    assert_has(grpcurl(&["describe", "baton.v1.SendRequest"]).await, &["// How long to wait.", "timeout_seconds"]);
    assert_has(grpcurl(&["grpc.health.v1.Health/Check"]).await, &["\"SERVING\""]);
}

#[tokio::test]
async fn the_grpcurl_example_sends_and_spawns() {
    if !has("grpcurl") || !has("jq") {
        return;
    }
    let world = running().await;
    world.model.script("main", [say("Hello."), say("Merge, heap, quick.")]);
    let mut example = Command::new(in_repository("examples/clients/with_grpcurl.sh"));
    assert_eq!(output_of(&world, example.arg("Say \"hi\".")).await, "Hello.\nsorter: Merge, heap, quick.\n");
    assert_has(world.model.prompts("main")[0].fresh_text(), &["Say \"hi\"."]);
}

#[tokio::test]
async fn the_python_grpc_example_fans_out() {
    let Some(mut example) = python("with_grpc.py") else { return };
    let world = running().await;
    world.model.on("main", |_| say("Agreement."));
    assert_has(output_of(&world, &mut example).await, &["Raft: Agreement.", "Paxos: Agreement.", "CRDTs: Agreement."]);
}

#[tokio::test]
async fn the_openai_example_streams() {
    let Some(mut example) = python("with_openai.py") else { return };
    let world = running().await;
    world.model.script("main", [say("Hello there.")]);
    assert_eq!(output_of(&world, &mut example).await, "Hello there.\n(110 tokens, children included)\n");
}

#[tokio::test]
async fn the_ticket_example_gives_typed_rows() {
    let Some(mut example) = python("classify_tickets.py") else { return };
    let world = running().await;
    world.model.on("main", |prompt| match prompt.text() {
        text if text.contains("crashes") => say(r#"{"team": "bugs", "urgent": true}"#),
        text if text.contains("seats") => say("Sales, I think."),
        _ => say(r#"{"team": "billing", "urgent": false}"#),
    });
    let rows = output_of(&world, example.arg(in_repository("examples/clients/tickets.txt"))).await;
    assert_has(rows, &["March.,billing,False,\n", "tomorrow.\",bugs,True,\n", "seats?,,,its reply does not fit"]);
}
