//! The generated protobuf and gRPC code, and its conversion to and from the domain's types.

mod convert;

pub use convert::{WireError, optional, parse, parse_optional, required, wire};

include!(concat!(env!("OUT_DIR"), "/gateway_calls.rs"));

/// The descriptors of every Baton proto, comments included, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The public API. Its messages also serialise as protobuf's JSON.
#[allow(missing_docs, clippy::all, clippy::unwrap_used, reason = "generated")]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/baton.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/baton.v1.serde.rs"));
}

/// What the services say to the registry.
pub mod registry {
    /// Version 1.
    #[allow(missing_docs, clippy::all, clippy::unwrap_used, reason = "generated")]
    pub mod v1 {
        include!(concat!(env!("OUT_DIR"), "/baton.registry.v1.rs"));
    }
}

/// The revision of `RunnerService`. Raise it when a runner or a registry of the last release would misread the other.
pub const RUNNER_PROTOCOL: u32 = 3;
