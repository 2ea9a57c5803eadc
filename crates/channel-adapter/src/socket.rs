//! A WebSocket that carries JSON. It is opened through the bot's HTTP client, and so through its proxy.

use futures::{SinkExt, StreamExt};
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::Value;

use crate::platform::Fault;

/// Dropping it sends no close frame.
pub struct Socket(WebSocket);

/// What a socket gives.
pub enum Frame {
    Json(Value),
    /// Anything else that shows that the other side lives.
    Sign,
    /// The connection has ended, with this code if it was closed in good order.
    End(Option<u16>),
}

impl Socket {
    /// The error leaves the address out, because that can hold a secret.
    pub async fn open(client: &reqwest::Client, address: &str, platform: &str) -> Result<Self, Fault> {
        let opening = async { client.get(address).upgrade().send().await?.into_websocket().await };
        opening.await.map(Self).map_err(|error| match error {
            reqwest_websocket::Error::Reqwest(error) => Fault::unreachable(platform, error),
            _ => Fault::Outage(format!("{platform} did not accept a WebSocket")),
        })
    }

    /// A failure shows at the next read.
    pub async fn send(&mut self, value: Value) {
        self.0.send(Message::Text(value.to_string())).await.ok();
    }

    pub async fn ping(&mut self) {
        self.0.send(Message::Ping(Default::default())).await.ok();
    }

    pub async fn next(&mut self) -> Frame {
        match self.0.next().await {
            Some(Ok(Message::Text(text))) => serde_json::from_str(&text).map_or(Frame::Sign, Frame::Json),
            Some(Ok(Message::Close { code, .. })) => Frame::End(Some(code.into())),
            Some(Ok(_)) => Frame::Sign,
            Some(Err(_)) | None => Frame::End(None),
        }
    }
}
