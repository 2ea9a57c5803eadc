//! Traces, logs and metrics.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use axum::{body::Bytes, extract::State, http::HeaderMap, routing::post};
use baton_testkit::world::{CLUSTER_TOKEN, MODEL_KEY, RUNNER_TOKEN, TOKEN, World, until};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::any_value,
};
use prost::Message;
use serde_json::{Value, json};
use tonic::{Request, Response, Status, service::Routes};

use super::{answer, chat, metric_shows, running};
use crate::script::{assert_has, say, send_to_coder};

const CALLERS_TRACE: [u8; 16] = [0xab; 16];

/// Keeps the service and name of each span in the caller's trace.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<BTreeSet<(String, String)>>>);

impl Collector {
    /// Serves OTLP over gRPC and HTTP, and points the world at itself.
    async fn start(world: &mut World, protocol: &str) -> Self {
        let collector = Self::default();
        let as_json = protocol == "http/json";
        let over_http = post(async move |State(collector): State<Self>, headers: HeaderMap, body: Bytes| {
            assert_eq!(headers["content-type"], if as_json { "application/json" } else { "application/x-protobuf" });
            collector.keep(if as_json {
                serde_json::from_slice(&body).unwrap()
            } else {
                ExportTraceServiceRequest::decode(body).unwrap()
            });
        });
        let routes = Routes::new(TraceServiceServer::new(collector.clone())).into_axum_router();
        let routes = routes.route("/v1/traces", over_http.with_state(collector.clone()));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        world.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", listener.local_addr().unwrap()));
        world.set_env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        tokio::spawn(axum::serve(listener, routes).into_future());
        collector
    }

    fn keep(&self, request: ExportTraceServiceRequest) {
        for source in request.resource_spans {
            let name = source.resource.unwrap().attributes.into_iter().find(|pair| pair.key == "service.name");
            let Some(any_value::Value::StringValue(service)) = name.unwrap().value.unwrap().value else { continue };
            let spans = source.scope_spans.into_iter().flat_map(|scope| scope.spans);
            let ours = spans.filter(|span| span.trace_id == CALLERS_TRACE).map(|span| (service.clone(), span.name));
            self.0.lock().unwrap().extend(ours);
        }
    }

    fn has_whole_delegation(&self) -> bool {
        let expected = [
            ("baton-gateway", "POST /v1/chat/completions"),
            ("baton-session-registry", "agent.wait"),
            ("baton-subagent-runner", "chat main"),
            ("baton-subagent-runner", "chat coder"),
        ];
        let spans = self.0.lock().unwrap();
        expected.iter().all(|&(service, name)| spans.contains(&(service.to_owned(), name.to_owned())))
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.keep(request.into_inner());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

async fn delegate(world: &World) {
    world.model.script("main", [send_to_coder("Search."), say("Done.")]);
    world.model.script("coder", [say("Found.")]);
    let traceparent = format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8));
    assert_eq!(answer(chat(world, "Go.", json!({})).header("traceparent", traceparent)).await.0, 200);
}

#[tokio::test]
async fn the_callers_trace_goes_on_through_every_service() {
    let mut world = World::new().await;
    let collector = Collector::start(&mut world, "http/protobuf").await;
    world.cluster(1, 2).await;
    delegate(&world).await;
    until("the whole trace", || collector.has_whole_delegation()).await;
}

#[tokio::test]
async fn one_process_names_its_roles_apart_and_flushes_as_it_stops() {
    let mut world = World::new().await;
    let collector = Collector::start(&mut world, "grpc").await;
    world.set_env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    let baton = world.up().await;
    delegate(&world).await;
    assert!(baton.stop().await.success());
    assert!(collector.has_whole_delegation(), "{:?}", collector.0);
}

#[tokio::test]
async fn the_standard_variables_choose_the_encoding_and_the_services_name() {
    for (protocol, name, expected) in [("http/json", "", "from-attributes"), ("", "named", "named")] {
        let mut world = World::new().await;
        let collector = Collector::start(&mut world, protocol).await;
        world.set_env("OTEL_RESOURCE_ATTRIBUTES", "team=ops,service.name=from-attributes");
        world.set_env("OTEL_SERVICE_NAME", name);
        world.up().await;
        delegate(&world).await;
        let span = (expected.to_owned(), "chat coder".to_owned());
        until("the coder's span", || collector.0.lock().unwrap().contains(&span)).await;
        assert!(collector.0.lock().unwrap().iter().all(|(service, _)| service == expected));
    }
}

#[tokio::test]
async fn logs_are_json_with_run_and_session_and_hold_no_secret() {
    let mut world = World::new().await;
    world.set_env("RUST_LOG", "trace");
    world.cluster(1, 1).await;
    delegate(&world).await;
    until("the wait to be logged", || world.logs().contains("agent.wait")).await;
    let logs = world.logs();
    for line in logs.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|event| event["level"].is_string()), "{line}");
    }
    assert_has(logs.lines().find(|line| line.contains("agent.wait")).unwrap(), &["\"run", "agent:main:"]);
    for secret in [TOKEN, CLUSTER_TOKEN, RUNNER_TOKEN, MODEL_KEY] {
        assert!(!logs.contains(secret), "{secret} was logged");
    }
}

#[tokio::test]
async fn one_port_has_the_metrics_of_all_the_services_in_its_process() {
    let world = running().await;
    delegate(&world).await;
    metric_shows(&world, r#"baton_gateway_calls_total{method="Send",outcome="ok"} 1"#).await;
    metric_shows(&world, r#"baton_runs_ended_total{status="ok"} 2"#).await;
    metric_shows(&world, r#"baton_model_tokens_total{model="mock/coder",kind="output"} 10"#).await;
}
