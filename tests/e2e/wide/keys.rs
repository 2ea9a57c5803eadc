//! API keys, their limits, and TLS.

use baton_proto::v1::{
    CreateKeyRequest, GetRunRequest, GetUsageRequest, ListRunsRequest, RevokeKeyRequest, SendRequest,
    gateway_service_client::GatewayServiceClient,
};
use baton_testkit::{
    model::Gate,
    world::{Bearer, Grpc, World, eventually, http},
};
use prost::Message;
use serde_json::json;
use tonic::{Code, Request, Status, transport::Endpoint};
use tonic_types::StatusExt;

use crate::script::*;

async fn create(world: &World, name: &str, more: CreateKeyRequest) -> &'static str {
    let request = CreateKeyRequest { name: name.into(), ..more };
    world.client.grpc().create_key(request).await.unwrap().into_inner().token.leak()
}

fn client(world: &World, token: &'static str) -> Grpc {
    GatewayServiceClient::with_interceptor(Endpoint::from_shared(world.url()).unwrap().connect_lazy(), Bearer(token))
}

fn reason(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}

/// Calls a method with an empty request, and gives the reason of its refusal.
async fn refusal_of(world: &World, method: &str, token: &str) -> String {
    let mut grpc = tonic::client::Grpc::new(Endpoint::from_shared(world.url()).unwrap().connect().await.unwrap());
    let mut request = Request::new(());
    request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    let path = format!("/baton.v1.GatewayService/{method}").parse().unwrap();
    grpc.ready().await.unwrap();
    let opened = grpc.server_streaming(request, path, tonic_prost::ProstCodec::<(), ()>::default()).await;
    let first = async { opened?.into_inner().message().await };
    first.await.err().as_ref().map(reason).unwrap_or_default()
}

#[tokio::test]
async fn every_call_and_route_refuses_a_key_that_is_wrong_revoked_or_read_only() {
    let world = World::new().await;
    world.up().await;
    let revoked = create(&world, "gone", Default::default()).await;
    world.client.grpc().revoke_key(RevokeKeyRequest { name: "gone".into() }).await.unwrap();
    let reader = create(&world, "reader", CreateKeyRequest { read_only: true, ..Default::default() }).await;
    let wrong = format!("{reader}0");

    let files = prost_types::FileDescriptorSet::decode(baton_proto::DESCRIPTORS).unwrap().file;
    let service = files.iter().flat_map(|file| &file.service).find(|it| it.name() == "GatewayService").unwrap();
    assert!(service.method.len() > 30);
    for method in service.method.iter().map(|method| method.name()) {
        assert_eq!(refusal_of(&world, method, &wrong).await, "KEY_INVALID", "{method}");
        assert_eq!(refusal_of(&world, method, revoked).await, "KEY_REVOKED", "{method}");
        let only_reads = ["Get", "List", "Stream", "Wait", "InvokeTool"].iter().any(|verb| method.starts_with(verb));
        let refusal = refusal_of(&world, method, reader).await;
        assert!(only_reads || ["KEY_READ_ONLY", "OPERATOR_ONLY"].contains(&refusal.as_str()), "{method}: {refusal}");
    }

    let completion = json!({"model": "baton", "messages": [{"role": "user", "content": "Hello."}]});
    let spawn = json!({"tool": "sessions_spawn", "args": {"task": "Work."}});
    for (path, body) in [("/v1/chat/completions", completion), ("/tools/invoke", spawn)] {
        for (token, status) in [(wrong.as_str(), 401), (revoked, 401), (reader, 403)] {
            let answer = http().post(world.url() + path).bearer_auth(token).json(&body).send().await.unwrap();
            assert_eq!(answer.status(), status, "{path}");
        }
    }
    assert_eq!(http().post(world.url() + "/mcp").bearer_auth(revoked).send().await.unwrap().status(), 401);
    assert_eq!(asked(&world), [""; 0]);
    assert!(!world.logs().contains(reader));
}

async fn keys_share_nothing_and_each_has_its_day(world: World) {
    let model = json!({"id": "main", "cost": {"input": 10_000, "output": 0}});
    world.configure(json!({"models": {"providers": {"mock": {"models": [model, {"id": "coder"}]}}}}));
    world.model.on("main", |prompt| say(format!("Reply {}.", prompt.replies())));
    world.up().await;
    let limited = CreateKeyRequest { usd_per_day: Some(1.5), ..Default::default() };
    let mut red = client(&world, create(&world, "red", limited).await);
    let mut blue = client(&world, create(&world, "blue", Default::default()).await);
    let hello = |id: &str| SendRequest { message: "Hello.".into(), request_id: id.into(), ..Default::default() };

    let (first, other) = (red.send(hello("1")).await.unwrap(), blue.send(hello("1")).await.unwrap());
    assert_eq!([&first.get_ref().reply, &other.get_ref().reply], ["Reply 0."; 2]);
    let peek = GetRunRequest { run_id: first.into_inner().run_id, tree: false };
    assert_eq!(blue.get_run(peek).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(blue.list_runs(ListRunsRequest::default()).await.unwrap().into_inner().runs.len(), 1);

    red.send(hello("2")).await.unwrap();
    let refusal = red.send(hello("3")).await.unwrap_err();
    assert_eq!((refusal.code(), reason(&refusal).as_str()), (Code::ResourceExhausted, "DAILY_LIMIT"));
    let spent = async |mut grpc: Grpc| grpc.get_usage(GetUsageRequest::default()).await.unwrap().into_inner().total;
    assert_eq!([spent(red).await, spent(world.client.grpc()).await].map(|it| it.unwrap().usd), [2.0, 3.0]);
}

#[tokio::test]
async fn keys_share_nothing_in_sqlite() {
    keys_share_nothing_and_each_has_its_day(World::new().await).await;
}

#[tokio::test]
async fn keys_share_nothing_in_postgres() {
    let mut world = World::new().await;
    if world.use_postgres().await.is_some() {
        keys_share_nothing_and_each_has_its_day(world).await;
    }
}

#[tokio::test]
async fn the_cli_reaches_a_gateway_over_tls() {
    let world = World::new().await;
    let arguments = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=baton";
    let mut openssl = std::process::Command::new("openssl");
    assert!(openssl.args(arguments.split(' ')).current_dir(world.path("state")).output().unwrap().status.success());
    let tls = json!({"certPath": world.path("state/cert.pem"), "keyPath": world.path("state/key.pem")});
    world.configure(json!({"gateway": {"tls": tls}}));
    world.model.script("main", [say("Over TLS.")]);
    let _baton = world.command(&["up"]).spawn().unwrap();
    let is_up = || async { (world.run(&["health"]).await.code == Some(0)).then_some(()) };
    baton_testkit::world::eventually("the gateway", is_up).await;

    let address = world.url().replace("http:", "https:");
    assert_eq!(world.run(&["ask", "--gateway", &address, "Hello."]).await.stdout, "Over TLS.\n");
    assert!(http().get(world.url() + "/readyz").send().await.is_err());
}

#[tokio::test]
async fn a_key_whose_queue_grows_old_is_refused_alone_and_loses_nothing_that_was_accepted() {
    let mut world = World::new().await;
    world.set_env("BATON_RUNNER_SLOTS", "1");
    let answers = Gate::default();
    let gate = answers.clone();
    world.model.on("main", move |_| say("Done.").held_by(&gate));
    world.up().await;
    let busy = create(&world, "busy", Default::default()).await;
    let calm = create(&world, "calm", Default::default()).await;
    let (busy, calm) = (client(&world, busy), client(&world, calm));
    let send = async |client: &Grpc, session: usize| {
        let (session_key, message) = (format!("agent:main:s{session}"), "Work.".to_owned());
        let request = SendRequest { session_key, message, timeout_seconds: Some(0), ..Default::default() };
        client.clone().send(request).await.map(|response| response.into_inner().run_id)
    };

    let mut accepted = Vec::new();
    let refusal = loop {
        match send(&busy, accepted.len()).await {
            Ok(run) => accepted.push(run),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!((refusal.code(), reason(&refusal).as_str()), (Code::ResourceExhausted, "QUEUE_FULL"));
    assert!((66..20_000).contains(&accepted.len()), "refused after {}, and so not by age", accepted.len());
    accepted.push(send(&calm, 0).await.unwrap());

    answers.open();
    accepted.push(eventually("the queue to shrink", async || send(&busy, 0).await.ok()).await);
    for run in &accepted {
        assert_eq!(ended(&world, run).await.replies, ["Done."]);
    }
    assert_eq!(times_asked(&world, "main"), accepted.len());
}
