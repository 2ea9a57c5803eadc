//! Logs and traces for one process.

mod context;
mod export;
mod logs;

use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Metadata};
use tracing_subscriber::{Layer, filter::filter_fn, layer::SubscriberExt};

pub(crate) use self::context::{TRACEPARENT, call_span};
pub use self::context::{record_span, set_parent, traceparent};
use crate::Role;

/// Why logs or traces cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    /// `RUST_LOG` is malformed.
    #[error("RUST_LOG is not understood ({0}); use a level such as debug, or a list such as info,baton_gateway=debug")]
    Filter(String),
    /// `BATON_LOG_FORMAT` names no format.
    #[error("BATON_LOG_FORMAT is {0:?}; set it to text or json")]
    Format(String),
    /// The `OTEL_*` variables ask for something that cannot be done.
    #[error("traces cannot be exported ({0}); check the OTEL_EXPORTER_OTLP_* variables")]
    Export(String),
    /// It was started before.
    #[error("telemetry was started twice")]
    Started,
}

/// The process's logging and tracing.
#[must_use = "call `finish` before exiting, or the last spans are lost"]
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Logs to stderr from `level` up, unless `RUST_LOG` says otherwise, and exports the spans of the `roles` that
    /// this process runs if an OTLP endpoint is set. Needs a Tokio runtime.
    pub fn start(roles: &[Role], level: Level) -> Result<Self, TelemetryError> {
        let provider = export::provider(roles)?;
        let spans = provider.as_ref().map(|provider| {
            tracing_opentelemetry::layer()
                .with_tracer(context::install(provider))
                .with_location(false)
                .with_threads(false)
                .with_tracked_inactivity(false)
                .with_filter(filter_fn(|site| is_ours(site) && *site.level() <= Level::INFO))
        });
        // A layer's own filter only hides a span. Without this one, the HTTP/2 library makes several for each frame.
        let worth_making = filter_fn(|site| is_ours(site) || site.is_event() && *site.level() <= Level::WARN);
        let subscriber = tracing_subscriber::registry().with(logs::layer(level)?).with(spans).with(worth_making);
        tracing::subscriber::set_global_default(subscriber).map_err(|_| TelemetryError::Started)?;
        if let (Some(_), Err(name)) = (&provider, export::protocol()) {
            tracing::warn!("the OTLP protocol {name:?} is not http/protobuf, http/json or grpc, so the first is used");
        }
        Ok(Self(provider))
    }

    /// Sends the spans that are still waiting, giving up after two seconds.
    pub async fn finish(self) {
        let Some(provider) = self.0 else { return };
        let flush = move || provider.shutdown_with_timeout(export::FLUSH_TIMEOUT);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(flush).await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn is_ours(site: &Metadata<'_>) -> bool {
    site.target().starts_with("baton")
}

/// An environment variable, unless it is blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
