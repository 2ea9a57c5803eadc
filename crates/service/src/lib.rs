//! What every service has: one port, bearer auth, health, telemetry, shutdown and a registry client.

mod client;
mod http2;
mod role;
mod server;
mod telemetry;

pub use client::{AddressError, Channel, KEY_HEADER, RegistryClient, retry};
pub use prometheus_client::registry::Registry as Metrics;
pub use role::{Role, UnknownRole};
pub use server::{
    Access, Inlet, ListenError, Server, Tls, TlsError, Token, bearer, bind, discard, error_body, is_grpc, reason_of,
};
pub use telemetry::{Telemetry, TelemetryError, record_span, set_parent, traceparent};
