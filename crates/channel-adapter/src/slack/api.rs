//! Slack's Web API and its rate limits.

use std::time::Duration;

use baton_config::{MissingSecret, channels::Bot};
use reqwest::{Response, StatusCode, Url};
use serde_json::{Value, json};

use crate::{
    pauses::Pauses,
    platform::{Fault, TRANSFER_TIMEOUT},
};

const LOCKED_OUT: [&str; 6] =
    ["invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type"];
const PASSING: [&str; 5] = ["internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited"];

pub struct Api {
    pub client: reqwest::Client,
    root: String,
    bot_token: String,
    app_token: String,
    /// By method and channel.
    pub pauses: Pauses,
}

impl Api {
    pub fn new(client: reqwest::Client, bot: &Bot) -> Result<Self, MissingSecret> {
        let (bot_token, app_token) = (bot.token.expose()?, bot.app_token.as_ref().unwrap_or(&bot.token).expose()?);
        let (root, pauses) = (bot.api_root.trim_end_matches("/api").to_owned(), Pauses::new(bot_token));
        Ok(Self { client, root, bot_token: bot_token.to_owned(), app_token: app_token.to_owned(), pauses })
    }

    pub async fn call(&self, method: &str, arguments: &Value) -> Result<Value, Fault> {
        self.call_as((&self.bot_token, "botToken"), method, arguments).await
    }

    /// The address of a new socket. It can be used once.
    pub async fn socket_address(&self) -> Result<String, Fault> {
        let opened = self.call_as((&self.app_token, "appToken"), "apps.connections.open", &json!({})).await?;
        Ok(opened["url"].as_str().unwrap_or_default().to_owned())
    }

    /// Every method takes a form, and only some take JSON. Empty arguments are left out.
    async fn call_as(&self, (token, key): (&str, &str), method: &str, arguments: &Value) -> Result<Value, Fault> {
        let scope = format!("{method}/{}", arguments["channel"].as_str().unwrap_or_default());
        if let Some(left) = self.pauses.left(&scope) {
            return Err(Fault::FloodWait(left));
        }
        let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| *value != "");
        let form: Vec<_> =
            given.map(|(name, it)| (name, it.as_str().map_or_else(|| it.to_string(), str::to_owned))).collect();
        let request = self.client.post(format!("{}/api/{method}", self.root)).bearer_auth(token).form(&form);
        let response = request.send().await.map_err(|error| Fault::unreachable("Slack", error))?;
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            let seconds = response.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse::<u32>().ok());
            let pause = Duration::from_secs(seconds.unwrap_or(1).into());
            self.pauses.begin(&scope, pause);
            return Err(Fault::FloodWait(pause));
        }
        let answer: Value = response.json().await.unwrap_or_default();
        match answer["error"].as_str() {
            None if answer["ok"] == true => Ok(answer),
            None => Err(Fault::Outage("the answer is not from Slack's API; check apiRoot".to_owned())),
            Some(error) if LOCKED_OUT.contains(&error) => {
                Err(Fault::LockedOut(format!("Slack answered {error}. Copy {key} again from the app's settings")))
            }
            Some(error) if PASSING.contains(&error) => Err(Fault::Outage(format!("Slack answered {error}"))),
            Some("missing_scope") => Err(Fault::Refused(format!("the Slack app lacks the scope {}", answer["needed"]))),
            Some(error) => Err(Fault::Refused(format!("Slack answered {error}"))),
        }
    }

    /// Sends a file's bytes to the address that Slack has given for them.
    pub async fn put(&self, address: &str, bytes: Vec<u8>) -> Result<(), Fault> {
        let sent = self.client.post(address).body(bytes).timeout(TRANSFER_TIMEOUT).send().await;
        sent.and_then(Response::error_for_status).map(drop).map_err(|error| Fault::unreachable("Slack", error))
    }

    /// A shared file can lie anywhere, and the token must reach only Slack.
    pub async fn download(&self, address: &str) -> Result<Response, Fault> {
        let is_slacks = |url: &Url| {
            let is_official =
                url.scheme() == "https" && url.host_str().is_some_and(|host| host.ends_with(".slack.com"));
            is_official || Url::parse(&self.root).is_ok_and(|root| root.origin() == url.origin())
        };
        let url =
            Url::parse(address).ok().filter(is_slacks).ok_or(Fault::Refused("it is not stored in Slack".to_owned()))?;
        let request = self.client.get(url).bearer_auth(&self.bot_token).timeout(TRANSFER_TIMEOUT);
        request.send().await.map_err(|error| Fault::unreachable("Slack", error))
    }
}
