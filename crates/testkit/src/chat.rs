//! What the stand-ins of all chat platforms share.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    time::{Duration, Instant},
};

use axum::Router;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// What a stand-in does to a request in place of answering it properly.
pub enum Mishap {
    /// Answers with this status and body, and does nothing.
    Answer(u16, Value),
    /// Does what was asked, and never answers.
    LoseAnswer,
}

impl Mishap {
    /// The outcome of `act` under `mishap`. A failure is a status and a body.
    pub(crate) async fn befall(
        mishap: Option<Self>,
        act: impl FnOnce() -> Result<Value, (u16, Value)>,
    ) -> Result<Value, (u16, Value)> {
        match mishap {
            None => act(),
            Some(Self::Answer(status, body)) => Err((status, body)),
            Some(Self::LoseAnswer) => {
                act()?;
                std::future::pending().await
            }
        }
    }
}

/// Sees the body of each request that would post something.
pub(crate) type Saboteur = Box<dyn FnMut(&Value) -> Option<Mishap> + Send>;

/// The waits that a stand-in has asked for. Like the real service, it refuses a bot that comes back early.
#[derive(Default)]
pub(crate) struct FloodWaits(HashMap<String, Instant>);

impl FloodWaits {
    pub fn begin(&mut self, scope: &str, seconds: &Value) {
        self.0.insert(scope.to_owned(), Instant::now() + Duration::from_secs_f64(seconds.as_f64().unwrap_or(0.0)));
    }

    /// The seconds that are left.
    pub fn left(&self, scope: &str) -> Option<f64> {
        Some(self.0.get(scope)?.checked_duration_since(Instant::now())?.as_secs_f64())
    }
}

/// Serves `routes` on a free loopback port until the handle is dropped.
pub(crate) async fn serve(routes: Router) -> anyhow::Result<(SocketAddr, AbortOnDropHandle<std::io::Result<()>>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    Ok((address, AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()))))
}

/// Seconds since the Unix epoch.
pub(crate) fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The `messages` section under which a test can write as fast as it likes, and each message is a request.
pub(crate) fn one_request_each() -> Value {
    serde_json::json!({"inbound": {"debounceMs": 0}, "queue": {"mode": "followup"}})
}
