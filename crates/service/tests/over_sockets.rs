//! The server and the registry client, against each other on real sockets.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::{collections::BTreeSet, net::SocketAddr, time::Duration};

use axum::{Router, routing::any};
use baton_service::{Access, RegistryClient, Role, Server, Token, bind, retry};
use http::{Request, StatusCode};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status, body::Body};
use tower::ServiceExt;

const TIMEOUT: Duration = Duration::from_secs(60);

struct Replica {
    address: SocketAddr,
    ready: watch::Sender<bool>,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

impl Replica {
    /// Answers with its name in a header, except on `/endless`.
    async fn start(name: &'static str, address: &str) -> Self {
        let listener = bind(Role::SessionRegistry, address).await.unwrap();
        let address = listener.local_addr().unwrap();
        let access = Access::new(Token::fixed("cluster"))
            .under("/runner/", Token::fixed("runner"))
            .public(|path| path == "/page");
        let endless = || async { axum::body::Body::from_stream(futures::stream::pending::<Result<String, Status>>()) };
        let routes = ["/control/call", "/runner/call", "/page"]
            .iter()
            .fold(Router::new(), |routes, path| routes.route(path, any([("name", name)])))
            .route("/endless", any(endless));
        let server = Server::new(Role::SessionRegistry, listener, access).unwrap().http(routes);
        let (ready, shutdown) = (watch::Sender::new(true), CancellationToken::new());
        Self { address, task: tokio::spawn(server.run(ready.subscribe(), shutdown.clone())), ready, shutdown }
    }

    async fn stop(self) {
        self.shutdown.cancel();
        timeout(TIMEOUT, self.task).await.expect("the server to stop").unwrap();
    }
}

fn client(addresses: &[SocketAddr], token: Option<&str>) -> RegistryClient {
    let urls: Vec<_> = addresses.iter().map(|address| format!("http://{address}")).collect();
    RegistryClient::connect(&urls.join(", "), token).unwrap()
}

async fn get(client: &RegistryClient, path: &str) -> http::Response<Body> {
    retry(TIMEOUT, || client.channel().oneshot(Request::get(path).body(Body::empty()).unwrap())).await.unwrap()
}

/// Waits until a round of calls is answered by exactly these replicas.
async fn served_by(client: &RegistryClient, expected: &[&str]) {
    let settle = async {
        loop {
            let mut names = BTreeSet::new();
            for _ in 0..6 {
                names.insert(get(client, "/control/call").await.headers()["name"].to_str().unwrap().to_owned());
            }
            if names.iter().eq(expected) {
                return;
            }
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(TIMEOUT, settle).await.unwrap_or_else(|_| panic!("calls never went to just {expected:?}"));
}

#[tokio::test]
async fn each_token_opens_only_its_own_paths() {
    let replica = Replica::start("a", "127.0.0.1:0").await;
    let paths = ["/control/call", "/runner/call", "/nowhere", "/page", "/healthz", "/readyz", "/metrics"];
    for (token, expected) in [
        (Some("cluster"), [200, 401, 404, 200, 200, 200, 200]),
        (Some("runner"), [401, 200, 401, 200, 200, 200, 200]),
        (Some("cluste"), [401, 401, 401, 200, 200, 200, 200]),
        (None, [401, 401, 401, 200, 200, 200, 200]),
    ] {
        let client = client(&[replica.address], token);
        for (path, status) in paths.iter().zip(expected) {
            assert_eq!(get(&client, path).await.status(), status, "{path} with {token:?}");
        }
    }
}

#[tokio::test]
async fn a_grpc_caller_is_refused_with_a_grpc_status() {
    let replica = Replica::start("a", "127.0.0.1:0").await;
    for (token, code) in [("wrong", Code::Unauthenticated), ("cluster", Code::Unimplemented)] {
        let client = &client(&[replica.address], Some(token));
        let refusal =
            retry(TIMEOUT, || async { client.control().list_agents(baton_proto::v1::ListAgentsRequest {}).await });
        assert_eq!(refusal.await.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn a_port_in_use_is_named_with_its_remedy() {
    let first = bind(Role::Gateway, "127.0.0.1:0").await.unwrap();
    let address = first.local_addr().unwrap().to_string();
    let refusal = bind(Role::Gateway, &address).await.unwrap_err().to_string();
    assert!([&address, "already in use", "gateway.port"].iter().all(|part| refusal.contains(part)), "{refusal}");
}

#[tokio::test]
async fn malformed_addresses_are_refused() {
    for urls in ["", " , ", "127.0.0.1:1", "https://127.0.0.1:1", "http://127.0.0.1:1/path", "http://127.0.0.1:1,x"] {
        let refusal = RegistryClient::connect(urls, None).err().unwrap();
        assert!(refusal.to_string().contains("BATON_REGISTRY"), "{urls:?}: {refusal}");
    }
}

#[tokio::test]
async fn calls_go_to_every_ready_replica_and_no_other() {
    let (a, b) = (Replica::start("a", "127.0.0.1:0").await, Replica::start("b", "127.0.0.1:0").await);
    let frozen = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client(&[a.address, frozen.local_addr().unwrap(), b.address], Some("cluster"));
    served_by(&client, &["a", "b"]).await;
    a.ready.send_replace(false);
    served_by(&client, &["b"]).await;
    a.ready.send_replace(true);
    b.stop().await;
    served_by(&client, &["a"]).await;
}

#[tokio::test]
async fn a_named_registry_is_found_again_after_a_restart() {
    let first = Replica::start("first", "127.0.0.1:0").await;
    let address = first.address;
    let client = RegistryClient::connect(&format!("http://localhost:{}", address.port()), Some("cluster")).unwrap();
    served_by(&client, &["first"]).await;
    first.stop().await;
    timeout(TIMEOUT, client.ready().wait_for(|ready| !ready)).await.unwrap().unwrap();
    let _second = Replica::start("second", &address.to_string()).await;
    served_by(&client, &["second"]).await;
    assert!(*client.ready().borrow());
}

#[tokio::test]
async fn shutdown_cuts_off_endless_streams_as_unavailable() {
    let replica = Replica::start("a", "127.0.0.1:0").await;
    let _silent = TcpStream::connect(replica.address).await.unwrap();
    let client = client(&[replica.address], Some("cluster"));
    let stream = get(&client, "/endless").await;
    assert_eq!(stream.status(), StatusCode::OK);
    replica.stop().await;
    let broken = http_body_util::BodyExt::collect(stream.into_body()).await.unwrap_err();
    assert_eq!(broken.code(), Code::Unavailable);
}

#[tokio::test]
async fn one_connection_carries_twenty_thousand_open_calls_and_outlives_them() {
    let replica = Replica::start("a", "127.0.0.1:0").await;
    let client = client(&[replica.address], Some("cluster"));
    let mut open = Vec::new();
    for _ in 0..20 {
        open.extend(futures::future::join_all((0..1000).map(|_| get(&client, "/endless"))).await);
    }
    let ready = client.ready();
    drop(open);
    served_by(&client, &["a"]).await;
    assert!(!ready.has_changed().unwrap(), "the connection was lost");
}

#[tokio::test]
async fn only_unavailable_is_repeated_and_not_for_ever() {
    let mut codes = [Code::Unavailable, Code::Unavailable, Code::NotFound].into_iter();
    let outcome = retry(TIMEOUT, || std::future::ready(Err::<(), _>(Status::new(codes.next().unwrap(), "")))).await;
    assert_eq!(outcome.unwrap_err().code(), Code::NotFound);
    let outcome = retry(Duration::from_millis(20), || async { Err::<(), _>(Status::unavailable("")) }).await;
    assert_eq!(outcome.unwrap_err().code(), Code::Unavailable);
}
