//! `tools.web.search`, and the two plugins that hold its services' settings.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Impact, Secret, resolver::Resolver};

/// The service behind `web_search`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebSearch {
    /// The address that takes the query.
    pub url: String,
    /// Brave's key. Absent: the service is SearXNG.
    pub brave_key: Option<Secret>,
    /// The parameters that go with every query.
    pub parameters: Vec<(&'static str, String)>,
    /// How many results a call gives, unless it says.
    pub results: usize,
    /// How long a call may take.
    pub timeout: Duration,
}

/// The web_search tool, which is offered once a service is set up.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SearchSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
    /// "brave" or "searxng". Default: the first that is set up.
    provider: Option<String>,
    /// Brave's key. Default: BRAVE_API_KEY.
    api_key: Option<Secret>,
    /// Up to 10. Default: 5.
    #[schemars(range(min = 1))]
    max_results: Option<usize>,
    /// Default: 30.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u32>,
}

/// A service for web_search.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct SearchPlugin {
    /// False leaves it out.
    enabled: Option<bool>,
    config: PluginConfig,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PluginConfig {
    web_search: ServiceSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSection {
    /// Brave's key.
    api_key: Option<Secret>,
    /// The service's address. SearXNG's default: SEARXNG_BASE_URL.
    base_url: Option<String>,
    /// SearXNG's categories.
    categories: Option<String>,
    /// SearXNG's language.
    language: Option<String>,
}

impl SearchSection {
    pub fn resolve(&self, [brave, searxng]: [&SearchPlugin; 2], resolver: &mut Resolver) -> Option<WebSearch> {
        let from_variable = Some(resolver.secret_from(&["BRAVE_API_KEY"])).filter(|key| key.expose().is_ok());
        let service = |base: &str, path: &str, brave_key, parameters| WebSearch {
            url: format!("{}{path}", base.trim().trim_end_matches('/').trim_end_matches(path)),
            brave_key,
            parameters,
            results: self.max_results.unwrap_or(5),
            timeout: Duration::from_secs(self.timeout_seconds.unwrap_or(30).into()),
        };
        let own = &brave.config.web_search;
        let key =
            own.api_key.clone().or(self.api_key.clone()).or(from_variable).filter(|_| brave.enabled != Some(false));
        let base = own.base_url.as_deref().unwrap_or("https://api.search.brave.com");
        let on_brave = key.map(|key| service(base, "/res/v1/web/search", Some(key), Vec::new()));
        let own = &searxng.config.web_search;
        let base = own.base_url.as_deref().or(resolver.environment.get("SEARXNG_BASE_URL"));
        let parameters = [
            ("format", Some("json".to_owned())),
            ("categories", own.categories.clone()),
            ("language", own.language.clone()),
        ];
        let parameters = parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let on_searxng =
            base.filter(|_| searxng.enabled != Some(false)).map(|base| service(base, "/search", None, parameters));
        let (found, remedy) = match self.provider.as_deref().map(|name| name.trim().to_lowercase()).as_deref() {
            _ if self.enabled == Some(false) => return None,
            None if self.enabled.is_none() => return on_brave.or(on_searxng),
            None => (on_brave.or(on_searxng), "set BRAVE_API_KEY or SEARXNG_BASE_URL"),
            Some("brave") => (on_brave, "set BRAVE_API_KEY"),
            Some("searxng") => (on_searxng, "set SEARXNG_BASE_URL"),
            Some(_) => (None, "set its provider to \"brave\" or \"searxng\""),
        };
        if found.is_none() {
            resolver.note(
                Impact::Lost,
                "tools.web.search",
                format!("has no service, so there is no web_search; {remedy}"),
            );
        }
        found
    }
}
