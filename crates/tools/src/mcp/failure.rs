//! Puts the errors of the MCP and HTTP libraries into words that people can act on, and that hold no key.

use std::error::Error;
use std::fmt::Display;

use baton_domain::text::excerpt;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::McpError;
use crate::error::causes;

/// A server's error page or log can be of any length.
const MOST_CHARACTERS: usize = 1200;

pub(super) fn unavailable(cause: impl Display) -> McpError {
    McpError::Unavailable(without_address(&cause.to_string()))
}

/// The innermost cause. The outer ones only name the libraries' own types.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    for cause in causes(error) {
        match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(inner)) => return describe(inner),
            Some(StreamableHttpError::AuthRequired(_)) => return "HTTP 401: it wants a valid key in `headers`".into(),
            _ => {}
        }
        if let Some(rmcp::service::ClientInitializeError::TransportError { error, .. }) = cause.downcast_ref() {
            return describe(error.error.as_ref());
        }
    }
    without_address(&causes(error).last().unwrap_or(error).to_string())
}

/// A server's URL may hold its key, and the HTTP client quotes it in errors.
fn without_address(message: &str) -> String {
    let words = message.split_whitespace().map(|word| if word.contains("://") { "(its url)" } else { word });
    excerpt(&words.collect::<Vec<_>>().join(" "), MOST_CHARACTERS)
}
