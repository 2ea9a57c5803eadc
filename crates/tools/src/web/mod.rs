//! `web_fetch`: one page as text, from the public internet unless the config allows more.

mod page;
pub(crate) mod search;

use std::time::{Duration, Instant};

use baton_config::WebFetch;
use baton_egress::Route;
use reqwest::{Method, Response, StatusCode, header};
use tokio::task::spawn_blocking;
use url::Url;

use self::page::Page;
use crate::error::Error;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Request(#[from] baton_egress::Error),
    #[error("the page redirected more than {0} times (tools.web.fetch.maxRedirects)")]
    Redirects(usize),
    #[error("the page was not read within {0:?} (tools.web.fetch.timeoutSeconds)")]
    Timeout(Duration),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the page is {0}, not text; download it with exec if you need it")]
    NotText(String),
    #[error("the page could not be fetched: {0}")]
    Failed(String),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error.into())
    }
}

pub(crate) async fn fetch(route: &Route, settings: &WebFetch, url: &str) -> Result<String, Error> {
    let url = Url::parse(url.trim()).map_err(|error| FetchError::Request(error.into()))?;
    let (deadline, max_chars) = (Instant::now() + settings.timeout, settings.max_chars);
    let work = async {
        let page = Page::download(follow(route, settings, url).await?, settings.max_response_bytes).await?;
        Ok(spawn_blocking(move || page.into_text(max_chars, deadline)).await??)
    };
    tokio::time::timeout_at(deadline.into(), work).await.map_err(|_| FetchError::Timeout(settings.timeout))?
}

async fn follow(route: &Route, settings: &WebFetch, mut url: Url) -> Result<Response, FetchError> {
    let agent = settings.user_agent.as_deref().unwrap_or(concat!("Baton/", env!("CARGO_PKG_VERSION")));
    for _ in 0..=settings.max_redirects {
        let request = route.request(Method::GET, url.clone()).await?.header(header::USER_AGENT, agent);
        let response = request.header(header::ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.5").send().await?;
        let location = response.headers().get(header::LOCATION).map(|to| String::from_utf8_lossy(to.as_bytes()));
        match (response.status(), location) {
            (status, Some(location)) if status.is_redirection() => {
                url = url.join(&location).map_err(baton_egress::Error::from)?;
            }
            (status, _) if status.is_success() => return Ok(response),
            (status, _) => return Err(FetchError::Status(status)),
        }
    }
    Err(FetchError::Redirects(settings.max_redirects))
}
