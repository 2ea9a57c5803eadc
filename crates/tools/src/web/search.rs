//! `web_search`, on Brave or SearXNG. The operator has chosen the address, so it may be a private one.

use baton_config::WebSearch;
use baton_domain::{Arguments, text::excerpt};
use baton_egress::Route;
use reqwest::{Method, StatusCode, header};
use serde_json::{Value, json};
use url::Url;

use crate::error::Error;

const MOST_RESULTS: usize = 10;
const RESPONSE_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SearchError {
    #[error("no search service is set up; the operator can set BRAVE_API_KEY or SEARXNG_BASE_URL")]
    NoService,
    #[error("the search service cannot be reached: {0}")]
    Request(#[from] baton_egress::Error),
    #[error("the search service has no key: {0}")]
    Key(#[from] baton_config::MissingSecret),
    #[error("the search service answered {0}; {1}")]
    Status(StatusCode, &'static str),
    #[error("the search service did not answer with results; the operator should check its address")]
    Unreadable,
    #[error("the search took too long (tools.web.search.timeoutSeconds)")]
    Timeout,
}

pub(crate) async fn search(route: &Route, service: Option<&WebSearch>, arguments: &Arguments) -> Result<String, Error> {
    let (query, service) = (arguments.required("query")?, service.ok_or(SearchError::NoService)?);
    let count = arguments.count("count").filter(|count| *count > 0).unwrap_or(service.results).min(MOST_RESULTS);
    let asking = tokio::time::timeout(service.timeout, ask(route, service, &query, count, arguments));
    let answer = asking.await.map_err(|_| SearchError::Timeout)??;
    // Brave leaves `web` out when it has found nothing.
    let listed = if service.brave_key.is_some() { &answer["web"]["results"] } else { &answer["results"] };
    let row = |result: &Value| {
        let text = |name: &str| excerpt(result[name].as_str().unwrap_or_default(), 600);
        json!({"title": text("title"), "url": result["url"], "snippet": text("description") + &text("content")})
    };
    let results: Vec<_> = listed.as_array().into_iter().flatten().take(count).map(row).collect();
    Ok(json!({"status": "ok", "results": results}).to_string())
}

async fn ask(
    route: &Route,
    service: &WebSearch,
    query: &str,
    count: usize,
    arguments: &Arguments,
) -> Result<Value, SearchError> {
    let freshness =
        arguments.word("freshness").filter(|word| matches!(word.as_str(), "day" | "week" | "month" | "year"));
    let language = arguments.text("search_lang").or(arguments.text("language"));
    let own = match service.brave_key {
        Some(_) => vec![
            ("count", Some(count.to_string())),
            ("text_decorations", Some("false".to_owned())),
            ("freshness", freshness.map(|word| format!("p{}", &word[..1]))),
            ("country", arguments.text("country")),
            ("search_lang", language),
        ],
        None => vec![("time_range", freshness), ("language", language), ("categories", arguments.text("categories"))],
    };
    let mut parameters: std::collections::BTreeMap<_, _> = service.parameters.iter().cloned().collect();
    parameters.extend(own.into_iter().filter_map(|(name, value)| Some((name, value?))));
    parameters.insert("q", query.to_owned());
    let url = Url::parse_with_params(&service.url, parameters).map_err(baton_egress::Error::from)?;
    let mut request = route.request(Method::GET, url).await?.header(header::ACCEPT, "application/json");
    if let Some(key) = &service.brave_key {
        request = request.header("x-subscription-token", key.expose()?);
    }
    let mut response = request.send().await.map_err(baton_egress::Error::from)?;
    let remedy = match response.status().as_u16() {
        200 => None,
        429 => Some("search less often"),
        403 if service.brave_key.is_none() => {
            Some("the operator must add json to search.formats in SearXNG's settings")
        }
        _ => Some("try plainer arguments, or have the operator check its address and key"),
    };
    if let Some(remedy) = remedy {
        return Err(SearchError::Status(response.status(), remedy));
    }
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(baton_egress::Error::from)?.filter(|_| body.len() < RESPONSE_BYTES)
    {
        body.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&body).ok().filter(Value::is_object).ok_or(SearchError::Unreadable)
}
