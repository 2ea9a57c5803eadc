//! HTTP connections to providers.

use std::{error::Error, fs::File, io, net::IpAddr, time::Duration};

use reqwest::{Body, Client, ClientBuilder, Response, Url, header::HeaderMap, redirect};
use tokio::{sync::OnceCell, time::timeout};

use crate::{
    events::silence,
    failure::{Failure, FailureKind},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// As much of an error's body as is read.
const ERROR_BYTES: usize = 64 << 10;

/// Connection pools, each made when it is first needed.
#[derive(Default)]
pub(crate) struct Transport {
    /// Loading the system's root certificates is slow, so only this one does.
    secure: OnceCell<Client>,
    plain: OnceCell<Client>,
    /// A proxy named in the environment could not reach this machine's loopback.
    loopback: OnceCell<Client>,
}

impl Transport {
    /// Sends a request, and gives the response if its status is a success.
    pub async fn post(
        &self,
        url: Url,
        headers: HeaderMap,
        body: Vec<u8>,
        silence_limit: Duration,
    ) -> Result<Response, Failure> {
        let origin = url.origin();
        // A wrapped body cannot be replayed, so it is freed once sent, and not held while the model thinks.
        let body = Body::wrap(Body::from(body));
        let request = self.client(&url).await?.post(url).headers(headers).body(body);
        let exchange = async {
            let response = request.send().await.map_err(|error| {
                if is_out_of_files(&error) {
                    return Failure::new(FailureKind::OutOfFiles, root_cause(error));
                }
                let detail = format!("no answer from {}: {}", origin.ascii_serialization(), root_cause(error));
                Failure::new(FailureKind::Unavailable, detail)
            })?;
            if response.status().is_success() { Ok(response) } else { Err(failure(response).await) }
        };
        timeout(silence_limit, exchange).await.unwrap_or_else(|_| Err(silence(silence_limit)))
    }

    async fn client(&self, url: &Url) -> Result<&Client, Failure> {
        let (cell, adapt): (_, fn(ClientBuilder) -> ClientBuilder) = match url.scheme() {
            "https" => (&self.secure, |builder| builder),
            _ if is_loopback(url) => (&self.loopback, |builder| builder.tls_certs_only([]).no_proxy()),
            _ => (&self.plain, |builder| builder.tls_certs_only([])),
        };
        let build = || async move {
            let built = tokio::task::spawn_blocking(move || adapt(builder()).build().map_err(root_cause)).await;
            built.unwrap_or_else(|error| Err(error.to_string()))
        };
        let client = cell.get_or_try_init(build).await;
        client.map_err(|cause| Failure::new(FailureKind::Misconfigured, format!("no HTTP client: {cause}")))
    }
}

fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_nodelay(true)
        // A redirect would carry the key to a host that the config does not name.
        .redirect(redirect::Policy::none())
}

/// Looking up a name needs a handle too, and then fails without saying why. So this also tries to open a file.
fn is_out_of_files(error: &reqwest::Error) -> bool {
    let is_limit = |error: &io::Error| matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE));
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.any(|cause| cause.downcast_ref().is_some_and(is_limit))
        || File::open("/").is_err_and(|error| is_limit(&error))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

async fn failure(mut response: Response) -> Failure {
    let mut body = Vec::new();
    while body.len() < ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    Failure::of_response(response.status().as_u16(), response.headers(), &String::from_utf8_lossy(&body))
}

/// The innermost cause, which says the most. The URL is left out because it may hold a key.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
