//! Discord's REST API and its rate limits.

use std::time::Duration;

use reqwest::{Method, Response, StatusCode, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    pauses::Pauses,
    platform::{Fault, TRANSFER_TIMEOUT},
};

/// Discord blocks clients that do not name themselves in this form.
const USER_AGENT: &str = concat!("DiscordBot (baton, ", env!("CARGO_PKG_VERSION"), ")");
const EVERY_ROUTE: &str = "*";
/// A route's allowance comes back within this time in ordinary use. A longer wait is reported, so that people see it.
const BRIEF_PAUSE: Duration = Duration::from_secs(5);
pub const BAD_TOKEN: &str = "Discord refuses the token. In the Developer Portal, under Bot, choose Reset Token and put the new one in the config";

pub enum Body {
    Empty,
    Json(Value),
    Form(reqwest::multipart::Form),
}

pub struct Rest {
    pub client: reqwest::Client,
    base: String,
    token: String,
    /// By route.
    pub pauses: Pauses,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    message: String,
    retry_after: Option<f64>,
    global: bool,
}

impl Rest {
    pub fn new(client: reqwest::Client, api_root: &str, token: &str) -> Self {
        Self { client, base: format!("{api_root}/api/v10"), token: token.to_owned(), pauses: Pauses::new(token) }
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Fault> {
        read(self.send(Method::GET, route, Body::Empty).await?).await
    }

    pub async fn post(&self, route: &str, body: Option<Value>) -> Result<Response, Fault> {
        self.send(Method::POST, route, body.map_or(Body::Empty, Body::Json)).await
    }

    /// Answers an interaction. No rate limit applies to that, and its token must not become the name of a pause.
    pub async fn call_back(&self, id: &str, token: &str, answer: &Value) -> Result<(), Fault> {
        let request = self.client.post(format!("{}/interactions/{id}/{token}/callback", self.base)).json(answer);
        let request =
            request.header(header::AUTHORIZATION, format!("Bot {}", self.token)).header(header::USER_AGENT, USER_AGENT);
        let sent = request.timeout(Duration::from_secs(3)).send().await.and_then(Response::error_for_status);
        sent.map(drop).map_err(|error| Fault::unreachable("Discord", error))
    }

    pub async fn send(&self, method: Method, route: &str, body: Body) -> Result<Response, Fault> {
        while let Some(left) = self.pauses.left(route).max(self.pauses.left(EVERY_ROUTE)) {
            if left > BRIEF_PAUSE {
                return Err(Fault::FloodWait(left));
            }
            tokio::time::sleep(left).await;
        }
        let request = self.client.request(method, format!("{}/{route}", self.base));
        let request = request.header(header::AUTHORIZATION, format!("Bot {}", self.token));
        let request = match body {
            Body::Json(body) => request.json(&body),
            Body::Form(form) => request.multipart(form).timeout(TRANSFER_TIMEOUT),
            Body::Empty => request.header(header::CONTENT_LENGTH, 0),
        };
        let sent = request.header(header::USER_AGENT, USER_AGENT).send().await;
        let response = sent.map_err(|error| Fault::unreachable("Discord", error))?;
        if number(&response, "x-ratelimit-remaining") == Some(0.0) {
            self.spend(route, number(&response, "x-ratelimit-reset-after"));
        }
        if response.status().is_success() { Ok(response) } else { Err(self.fault(route, response).await) }
    }

    async fn fault(&self, route: &str, response: Response) -> Fault {
        let (status, retry_after) = (response.status(), number(&response, "retry-after"));
        let refusal: Refusal = response.json().await.unwrap_or_default();
        let said = format!("Discord answered {status}: {}", refusal.message.replace(&self.token, "<token>"));
        match status {
            StatusCode::TOO_MANY_REQUESTS => {
                let route = if refusal.global { EVERY_ROUTE } else { route };
                Fault::FloodWait(self.spend(route, refusal.retry_after.or(retry_after)))
            }
            StatusCode::UNAUTHORIZED => Fault::LockedOut(BAD_TOKEN.to_owned()),
            // Without a message, the refusal comes from a proxy on the way.
            _ if status.is_client_error() && !refusal.message.is_empty() => Fault::Refused(said),
            _ => Fault::Outage(said),
        }
    }

    fn spend(&self, route: &str, seconds: Option<f64>) -> Duration {
        let pause =
            Duration::from_secs_f64(seconds.filter(|seconds| seconds.is_finite()).unwrap_or(1.0).clamp(0.0, 86_400.0));
        self.pauses.begin(route, pause);
        pause
    }
}

/// The body of a successful answer.
pub async fn read<T: DeserializeOwned>(response: Response) -> Result<T, Fault> {
    if response.status() == StatusCode::NO_CONTENT {
        return Err(Fault::Refused("Discord's answer is empty".to_owned()));
    }
    response.json().await.map_err(|error| Fault::unreachable("Discord's API", error))
}

fn number(response: &Response, header: &str) -> Option<f64> {
    response.headers().get(header)?.to_str().ok()?.parse().ok()
}
