//! Sends spans to an OTLP collector, each under the `service.name` of the role that made it.

use std::time::Duration;

use opentelemetry::{Context, Key, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::{EnvResourceDetector, ResourceDetector},
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, Span, SpanData, SpanProcessor},
};

use super::{TelemetryError, variable};
use crate::Role;

pub(super) const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const EXPORT_INTERVAL: Duration = Duration::from_secs(1);

/// None unless the standard variables ask for traces.
pub(super) fn provider(roles: &[Role]) -> Result<Option<SdkTracerProvider>, TelemetryError> {
    let is = |name, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let endpoint = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let asked_for = endpoint.is_some() || is("OTEL_TRACES_EXPORTER", "otlp");
    if !asked_for || roles.is_empty() || is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
        return Ok(None);
    }
    let exporters = roles.iter().map(|role| Ok((*role, exporter(*role)?))).collect::<Result<_, _>>()?;
    Ok(Some(SdkTracerProvider::builder().with_span_processor(ByRole(exporters)).build()))
}

fn exporter(role: Role) -> Result<BatchSpanProcessor, TelemetryError> {
    let otlp = match protocol().unwrap_or(Protocol::HttpBinary) {
        Protocol::Grpc => SpanExporter::builder().with_tonic().build(),
        over_http => SpanExporter::builder().with_http().with_protocol(over_http).build(),
    };
    let otlp = otlp.map_err(|error| TelemetryError::Export(error.to_string()))?;
    let mut batches = BatchConfigBuilder::default();
    if variable("OTEL_BSP_SCHEDULE_DELAY").is_none() {
        batches = batches.with_scheduled_delay(EXPORT_INTERVAL);
    }
    let mut processor = BatchSpanProcessor::builder(otlp).with_batch_config(batches.build()).build();
    processor.set_resource(&resource(role));
    Ok(processor)
}

/// The protocol that the variables ask for, or the name that they give if it is unknown. The library is not left to
/// choose, because its default is JSON and the standard's is protobuf.
pub(super) fn protocol() -> Result<Protocol, String> {
    let name = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or_else(|| variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    match name.map(|name| name.to_lowercase()).as_deref() {
        None | Some("http/protobuf") => Ok(Protocol::HttpBinary),
        Some("http/json") => Ok(Protocol::HttpJson),
        Some("grpc") => Ok(Protocol::Grpc),
        Some(unknown) => Err(unknown.to_owned()),
    }
}

/// Baton's own name and version give way to `OTEL_RESOURCE_ATTRIBUTES`, and that to `OTEL_SERVICE_NAME`.
fn resource(role: Role) -> Resource {
    let given = EnvResourceDetector::new().detect();
    let defaults = [("service.name", format!("baton-{role}")), ("service.version", env!("CARGO_PKG_VERSION").into())];
    let is_unset = |key: &'static str| given.get(&Key::new(key)).is_none_or(|value| value.as_str().is_empty());
    let defaults = defaults.into_iter().filter(|(key, _)| is_unset(key));
    let name = variable("OTEL_SERVICE_NAME").map(|name| ("service.name", name));
    Resource::builder().with_attributes(defaults.chain(name).map(|(key, value)| KeyValue::new(key, value))).build()
}

/// One exporter for each role in the process, so that a trace looks the same from `baton up` as from a cluster.
#[derive(Debug)]
struct ByRole(Vec<(Role, BatchSpanProcessor)>);

impl SpanProcessor for ByRole {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        let maker = role_of(&span);
        if let Some((_, exporter)) = self.0.iter().find(|(role, _)| *role == maker).or(self.0.first()) {
            exporter.on_end(span);
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.iter().try_for_each(|(_, exporter)| exporter.force_flush())
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        std::thread::scope(|threads| {
            let flushes =
                self.0.iter().map(|(_, exporter)| threads.spawn(move || exporter.shutdown_with_timeout(timeout)));
            flushes.collect::<Vec<_>>().into_iter().filter_map(|flush| flush.join().ok()).collect()
        })
    }
}

/// The role that a span names, else that of the crate in which it was made.
fn role_of(span: &SpanData) -> Role {
    let attribute = |key| span.attributes.iter().find(|pair| pair.key.as_str() == key).map(|pair| pair.value.as_str());
    if let Some(Ok(role)) = attribute("baton.role").map(|name| name.parse()) {
        return role;
    }
    match attribute("target").unwrap_or_default().split("::").next() {
        Some("baton_gateway") => Role::Gateway,
        Some("baton_channel_adapter") => Role::ChannelAdapter,
        Some("baton_subagent_runner" | "baton_models" | "baton_tools" | "baton_skills") => Role::SubagentRunner,
        _ => Role::SessionRegistry,
    }
}
