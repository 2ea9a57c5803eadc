//! A server's address, and the two transports that reach it over HTTP.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use baton_config::Secret;
use baton_domain::limits;
use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, StatusCode, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpClientTransportConfig};
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::time::timeout;

use super::McpError;
use super::failure::{describe, unavailable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An SSE server names its endpoint at once. A stream that stays silent is a streamable server's.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const MOST_REDIRECTS: usize = 5;

pub(super) struct Address {
    client: Client,
    url: Url,
    headers: HashMap<HeaderName, HeaderValue>,
    /// Where a redirect pointed that could not be followed within its request.
    moved: Arc<Mutex<Option<Url>>>,
}

impl Address {
    pub async fn new(url: &str, headers: &BTreeMap<String, Secret>) -> Result<Self, McpError> {
        let url = Url::parse(url).map_err(|error| unavailable(format!("its url is not an address ({error})")))?;
        let mut sent = HashMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::try_from(value.expose()?).map_err(unavailable)?;
            value.set_sensitive(true);
            sent.insert(HeaderName::try_from(name).map_err(unavailable)?, value);
        }
        let moved = Arc::<Mutex<Option<Url>>>::default();
        let noted = moved.clone();
        let redirects = Policy::custom(move |attempt| redirect(attempt, &noted));
        let builder = Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(redirects);
        // Loading the system's certificates blocks.
        let client =
            tokio::task::spawn_blocking(|| builder.build()).await.map_err(unavailable)?.map_err(unavailable)?;
        Ok(Self { client, url, headers: sent, moved })
    }

    /// Whether the address has the form that SSE servers use by custom.
    pub fn suggests_sse(&self) -> bool {
        self.url.path().trim_end_matches('/').ends_with("/sse")
    }

    /// Takes the address that the server has named since the last call, and says whether there was one.
    pub fn follow_move(&mut self) -> bool {
        let Some(url) = self.moved.lock().take() else { return false };
        self.url = url;
        true
    }

    /// `text` without the address's path and query. They may hold a key, and error pages quote them.
    pub fn hide_in(&self, text: &str) -> String {
        let parts = [self.url.path(), self.url.query().unwrap_or_default()];
        parts.into_iter().filter(|part| part.len() > 8).fold(text.to_owned(), |text, part| text.replace(part, "…"))
    }

    pub fn streamable(&self) -> StreamableHttpClientTransport<Client> {
        let settings = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        StreamableHttpClientTransport::with_client(self.client.clone(), settings.custom_headers(self.headers.clone()))
    }

    /// Opens the event stream, whose first event says where messages are to be posted.
    pub async fn sse(&self) -> Result<SseTransport, McpError> {
        let (url, headers) = (self.url.as_str().into(), self.headers.clone());
        let opening = async {
            let events =
                self.client.get_stream_with_max_sse_event_size(url, None, None, None, headers, limits::MESSAGE_BYTES);
            let mut events = events.await.map_err(|error| unavailable(describe(&error)))?;
            while let Some(Ok(event)) = events.next().await {
                if event.event.as_deref() == Some("endpoint") {
                    return Ok((event.data.unwrap_or_default(), events));
                }
            }
            Err(unavailable("its event stream ended before it named an endpoint"))
        };
        let silent = |_| Err(unavailable("its event stream names no endpoint"));
        let (endpoint, events) = timeout(ENDPOINT_TIMEOUT, opening).await.unwrap_or_else(silent)?;
        let endpoint = self.url.join(endpoint.trim()).ok().filter(|endpoint| is_same_server(&self.url, endpoint));
        let endpoint = endpoint.ok_or_else(|| unavailable("it asks for messages to be posted to another origin"))?;
        // A stream that cannot be read any further ends the connection. Events that hold no message are passed over.
        let messages = events.take_while(|event| std::future::ready(event.is_ok())).filter_map(async |event| {
            let event = event.ok().filter(|event| event.event.as_deref().is_none_or(|name| name == "message"))?;
            serde_json::from_str(&event.data?).ok()
        });
        Ok(SseTransport {
            client: self.client.clone(),
            endpoint,
            headers: self.headers.clone(),
            messages: messages.boxed(),
        })
    }
}

/// The headers hold keys, so they go to no other origin, except from a host's plain port to its encrypted one.
fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade = to.scheme() == "https" && from.host() == to.host() && from.port().or(to.port()).is_none();
    from.origin() == to.origin() || is_upgrade
}

fn redirect(attempt: Attempt<'_>, moved: &Mutex<Option<Url>>) -> Action {
    if !attempt.previous().last().is_some_and(|from| is_same_server(from, attempt.url())) {
        let host = attempt.url().host_str().unwrap_or_default().to_owned();
        return attempt.error(format!("it redirects to another origin, at {host}; if you trust that, put it in `url`"));
    }
    let keeps_request = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let keeps_origin = attempt.previous().iter().all(|from| from.origin() == attempt.url().origin());
    if keeps_request && keeps_origin && attempt.previous().len() <= MOST_REDIRECTS {
        return attempt.follow();
    }
    // The HTTP client would turn a POST into a GET or drop its key, so the connection starts again at the new address.
    *moved.lock() = Some(attempt.url().clone());
    attempt.error("it keeps redirecting")
}

/// The transport of the protocol's first revision: messages are posted, and all answers come on one event stream.
pub(super) struct SseTransport {
    client: Client,
    endpoint: Url,
    headers: HashMap<HeaderName, HeaderValue>,
    messages: BoxStream<'static, ServerJsonRpcMessage>,
}

impl Transport<RoleClient> for SseTransport {
    type Error = reqwest::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = reqwest::Result<()>> + Send + 'static {
        let request = self.client.post(self.endpoint.clone()).headers(self.headers.clone().into_iter().collect());
        let sending = request.json(&message).send();
        async { sending.await?.error_for_status().map(drop) }
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.messages.next()
    }

    async fn close(&mut self) -> reqwest::Result<()> {
        Ok(())
    }
}
