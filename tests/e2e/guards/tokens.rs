//! Every RPC and route needs its own token, and no other will do.

use std::{error::Error, fs, os::unix::fs::PermissionsExt, path::Path};

use baton_proto::registry::v1::{
    CommitRequest, Directive, Lease, ReadTranscriptRequest, commit_request::Outcome,
    runner_service_client::RunnerServiceClient,
};
use baton_testkit::{
    model::Gate,
    world::{Bearer, CLUSTER_TOKEN, RUNNER_TOKEN, TOKEN, World, http, within},
};
use reqwest::{Method, StatusCode};
use serde_json::json;
use tonic::{
    Code, Request,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use crate::script::{assert_has, begin, ended, say};

const TOKENS: [&str; 5] = [TOKEN, CLUSTER_TOKEN, RUNNER_TOKEN, "wrong", ""];

/// The path of every RPC in a proto file, so that a new one is checked without a change here.
fn methods(file: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../proto/baton").join(file)).unwrap();
    let named = |keyword: &'static str| {
        text.lines().filter_map(move |line| line.trim().strip_prefix(keyword)?.split([';', '(', ' ']).next())
    };
    let service = format!("{}.{}", named("package ").next().unwrap(), named("service ").next().unwrap());
    let paths: Vec<_> = named("rpc ").map(|method| format!("/{service}/{method}")).collect();
    assert!(!paths.is_empty(), "{file}");
    paths
}

fn connect(url: String) -> Channel {
    Endpoint::from_shared(url).unwrap().connect_lazy()
}

/// Whether an empty request gets as far as its handler.
async fn admitted(channel: &Channel, path: &str, token: &str) -> bool {
    let mut request = Request::new(());
    if !token.is_empty() {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    let mut client = Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let call = client.server_streaming(request, path.parse().unwrap(), ProstCodec::<(), ()>::default());
    let Err(status) = within(path, call).await else { return true };
    // A status with a source comes from the connection, not from the server.
    assert!(status.code() != Code::Unimplemented && status.source().is_none(), "{path}: {status}");
    // The handler of `Authenticate` refuses the empty API key in the request.
    !matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied)
        || path.ends_with("/Authenticate") && status.message().contains("not a key")
}

#[tokio::test]
async fn each_rpc_takes_one_token_and_no_other() {
    let mut world = World::new().await;
    let cluster = world.cluster(1, 0).await;
    let (gateway, registry) = (connect(cluster.gateway.url()), connect(cluster.registries[0].url()));
    for (channel, file, right) in [
        (&gateway, "v1/gateway.proto", TOKEN),
        (&registry, "registry/v1/control.proto", CLUSTER_TOKEN),
        (&registry, "registry/v1/channel.proto", CLUSTER_TOKEN),
        (&registry, "registry/v1/runner.proto", RUNNER_TOKEN),
    ] {
        for path in methods(file) {
            for token in TOKENS {
                assert_eq!(admitted(channel, &path, token).await, token == right, "{path} with {token:?}");
            }
        }
    }
}

#[tokio::test]
async fn each_route_needs_the_gateways_token_before_it_is_even_found() {
    let mut world = World::new().await;
    world.cluster(1, 0).await;
    let paths = "/v1/chat/completions /v1/models /v1/models/baton/main /tools/invoke /mcp /dashboard/api/ListRuns \
                 /dashboard/api/StreamEvents /dashboard/api/ResolveApproval /absent /healthz/more //v1/models /V1/models";
    let near_misses = [TOKEN[..TOKEN.len() - 1].to_owned(), format!("{TOKEN}x"), TOKEN.to_uppercase()];
    for path in paths.split_whitespace() {
        for token in TOKENS[1..].iter().copied().chain(near_misses.iter().map(String::as_str)) {
            for method in [Method::GET, Method::POST, Method::OPTIONS] {
                let request = http().request(method, format!("{}{path}?token={TOKEN}", world.url())).bearer_auth(token);
                assert_eq!(request.send().await.unwrap().status(), StatusCode::UNAUTHORIZED, "{path} with {token:?}");
            }
        }
    }
    assert!(world.client.request(Method::GET, "/v1/models").send().await.unwrap().status().is_success());
}

#[tokio::test]
async fn the_runner_token_reaches_no_run_that_is_not_leased() {
    let mut world = World::new().await;
    let gate = Gate::default();
    world.model.script("main", [say("The real reply.").held_by(&gate)]);
    let cluster = world.cluster(1, 0).await;
    let runner = RunnerServiceClient::with_interceptor(connect(cluster.registries[0].url()), Bearer(RUNNER_TOKEN));
    let run_id = begin(&world, "A private question.").await;
    let assert_out_of_reach = async || {
        for epoch in 0..4 {
            let lease = Some(Lease { run_id: run_id.clone(), epoch });
            let read = runner.clone().read_transcript(ReadTranscriptRequest { lease: lease.clone(), from: 0 }).await;
            assert!(read.is_err(), "{read:?}");
            let outcome = Some(Outcome::Failure("Forged.".into()));
            let commit = runner.clone().commit(CommitRequest { lease, outcome, ..CommitRequest::default() }).await;
            let directive = commit.ok().and_then(|answer| answer.into_inner().directive);
            assert_eq!(directive.unwrap_or_default(), Directive::default());
        }
    };

    assert_out_of_reach().await;
    world.serve("subagent-runner").await;
    gate.open();
    assert_eq!(ended(&world, &run_id).await.replies.pop().unwrap(), "The real reply.");
    assert_out_of_reach().await;
}

#[tokio::test]
async fn no_service_starts_without_its_tokens_even_on_loopback() {
    let mut world = World::new().await;
    world.set_env("BATON_LISTEN", "127.0.0.1:0");
    world.set_env("BATON_REGISTRY", &world.url());
    for (role, given, missing) in [
        ("session-registry", "BATON_RUNNER_TOKEN", "BATON_CLUSTER_TOKEN"),
        ("session-registry", "BATON_CLUSTER_TOKEN", "BATON_RUNNER_TOKEN"),
        ("gateway", "BATON_RUNNER_TOKEN", "BATON_CLUSTER_TOKEN"),
        ("channel-adapter", "BATON_RUNNER_TOKEN", "BATON_CLUSTER_TOKEN"),
        ("subagent-runner", "BATON_CLUSTER_TOKEN", "BATON_RUNNER_TOKEN"),
    ] {
        world.set_env(given, "a-token");
        world.set_env(missing, " ");
        let outcome = world.run(&["serve", role]).await;
        assert_eq!(outcome.code, Some(3), "{role}");
        assert_has(outcome.stderr, &[missing, "is not set"]);
    }
}

#[tokio::test]
async fn the_token_and_the_database_are_their_owners_alone() {
    let world = World::new().await;
    world.configure(json!({"gateway": {"auth": null}}));
    world.up().await;
    let files = fs::read_dir(world.path("state")).unwrap().map(|entry| entry.unwrap().path());
    let made: Vec<_> = files.filter(|path| path.is_file() && !path.ends_with("baton.json")).collect();
    assert_has(format!("{made:?}"), &["token", ".db"]);
    for path in made.iter().filter(|path| path.metadata().unwrap().len() > 0) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
