//! `tools.web`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// The settings of `web_fetch`. Turning it off is a deny rule in the policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebFetch {
    /// Whether private and loopback addresses may be fetched.
    pub allow_private_network: bool,
    /// The most characters of text that one call returns.
    pub max_chars: usize,
    /// The most bytes that are downloaded.
    pub max_response_bytes: usize,
    /// The most redirects that are followed.
    pub max_redirects: usize,
    /// How long one call may take.
    pub timeout: Duration,
    /// The `User-Agent` header. Absent: Baton's own.
    pub user_agent: Option<String>,
}

impl Default for WebFetch {
    fn default() -> Self {
        WebSection::default().fetch()
    }
}

/// The web tools.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct WebSection {
    #[schemars(extend("x-closed" = {"enabled": false}))]
    fetch: FetchSection,
    #[schemars(extend("x-closed" = {"enabled": false}))]
    pub search: super::search::SearchSection,
}

/// The web_fetch tool.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct FetchSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
    /// Allow private and loopback addresses. Default: false.
    allow_private_network: bool,
    /// The most characters of text that one call returns. Default: 50000.
    #[schemars(range(min = 1))]
    max_chars: Option<usize>,
    /// A ceiling on `maxChars`.
    #[schemars(range(min = 1))]
    max_chars_cap: Option<usize>,
    /// The most bytes that are downloaded. Default: 5 MiB.
    #[schemars(range(min = 1))]
    max_response_bytes: Option<usize>,
    /// Default: 5.
    max_redirects: Option<usize>,
    /// Default: 30.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u32>,
    /// The User-Agent header.
    user_agent: Option<String>,
}

impl WebSection {
    pub fn allows_fetch(&self) -> bool {
        self.fetch.enabled != Some(false)
    }

    pub fn fetch(&self) -> WebFetch {
        let fetch = &self.fetch;
        WebFetch {
            allow_private_network: fetch.allow_private_network,
            max_chars: fetch.max_chars.unwrap_or(50_000).min(fetch.max_chars_cap.unwrap_or(usize::MAX)),
            max_response_bytes: fetch.max_response_bytes.unwrap_or(5 << 20),
            max_redirects: fetch.max_redirects.unwrap_or(5),
            timeout: Duration::from_secs(fetch.timeout_seconds.unwrap_or(30).into()),
            user_agent: fetch.user_agent.clone(),
        }
    }
}
