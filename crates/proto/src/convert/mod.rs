//! Wire types become domain types at the edge, and nowhere else.

mod files;
mod policy;
mod receipt;
mod transcript;

use std::{fmt::Display, str::FromStr};

/// A message that does not say what it must.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    /// A required field is unset.
    #[error("{0} is required")]
    Missing(&'static str),
    /// A field has a value that cannot be used.
    #[error("{0}: {1}")]
    Invalid(&'static str, String),
}

impl From<WireError> for tonic::Status {
    fn from(error: WireError) -> Self {
        Self::invalid_argument(error.to_string())
    }
}

/// The value of a required message field.
pub fn required<T>(field: &'static str, value: Option<T>) -> Result<T, WireError> {
    value.ok_or(WireError::Missing(field))
}

/// Parses a required text field.
pub fn parse<T: FromStr<Err: Display>>(field: &'static str, text: &str) -> Result<T, WireError> {
    required(field, parse_optional(field, text)?)
}

/// Parses a text field that is unset when empty.
pub fn parse_optional<T: FromStr<Err: Display>>(field: &'static str, text: &str) -> Result<Option<T>, WireError> {
    let parsed = (!text.is_empty()).then(|| text.parse::<T>()).transpose();
    parsed.map_err(|error| WireError::Invalid(field, error.to_string()))
}

/// A text field that is unset when empty.
pub fn optional(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// Domain values as protobuf's own types carry them.
pub mod wire {
    use std::time::Duration;

    use baton_domain::Timestamp;

    /// The text of a value, or the empty text that means unset.
    pub fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }

    /// A point in time for the wire.
    pub fn time(at: Timestamp) -> pbjson_types::Timestamp {
        pbjson_types::Timestamp { seconds: at.0.div_euclid(1000), nanos: at.0.rem_euclid(1000) as i32 * 1_000_000 }
    }

    /// A point in time from the wire.
    pub fn read_time(at: pbjson_types::Timestamp) -> Timestamp {
        Timestamp(at.seconds.saturating_mul(1000).saturating_add(i64::from(at.nanos / 1_000_000)))
    }

    /// A span of time for the wire.
    pub fn span(span: Duration) -> pbjson_types::Duration {
        span.into()
    }

    /// A span of time from the wire. A negative one is zero.
    pub fn read_span(span: pbjson_types::Duration) -> Duration {
        Duration::new(span.seconds.try_into().unwrap_or(0), span.nanos.clamp(0, 999_999_999).unsigned_abs())
    }
}
