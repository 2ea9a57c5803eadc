//! The waits that a platform has asked for. Asking again too early makes them longer, or gets the bot banned, so the
//! registry keeps them for whoever holds the bot next.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use baton_proto::{
    registry::v1::{BotGranted, StorePausesRequest},
    wire,
};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use uuid::Uuid;

use crate::link::Link;

/// A shorter pause is over before another adapter could have taken the bot.
const WORTH_STORING: Duration = Duration::from_secs(1);

/// Until when each scope, such as a route or a chat, must be left alone.
pub struct Pauses {
    /// Begins each stored scope. It is a digest of the token, so that an account's new bot inherits no waits.
    prefix: String,
    ends: Mutex<HashMap<String, Instant>>,
    /// The scopes whose pauses the registry does not have yet.
    unstored: Mutex<Vec<String>>,
    begun: Notify,
    /// Held during a call to the registry, so that a second caller returns only when its pause is stored too.
    storing: tokio::sync::Mutex<()>,
}

impl Pauses {
    pub fn new(token: &str) -> Self {
        Self {
            prefix: format!("{:08x}/", Uuid::new_v5(&Uuid::NAMESPACE_OID, token.as_bytes()).as_fields().0),
            ends: Mutex::default(),
            unstored: Mutex::default(),
            begun: Notify::new(),
            storing: tokio::sync::Mutex::default(),
        }
    }

    pub fn begin(&self, scope: &str, length: Duration) {
        self.extend(scope, length);
        if length >= WORTH_STORING {
            self.unstored.lock().push(scope.to_owned());
            self.begun.notify_one();
        }
    }

    /// Answers to requests that were under way together come in any order, so none shortens a pause.
    fn extend(&self, scope: &str, length: Duration) {
        let end = Instant::now() + length;
        self.ends.lock().entry(scope.to_owned()).and_modify(|known| *known = end.max(*known)).or_insert(end);
    }

    /// What is left of a pause, if it is not over.
    pub fn left(&self, scope: &str) -> Option<Duration> {
        let (mut ends, now) = (self.ends.lock(), Instant::now());
        ends.retain(|_, end| *end > now);
        ends.get(scope).map(|end| *end - now)
    }

    /// Takes over the pauses of earlier holders.
    pub fn restore(&self, granted: &BotGranted) {
        for (scope, left) in &granted.pauses {
            if let Some(scope) = scope.strip_prefix(&self.prefix) {
                self.extend(scope, wire::read_span(*left));
            }
        }
    }

    /// Returns once every pause that has begun is stored, or the lease is gone.
    pub async fn store(&self, link: &Link) {
        let _storing = self.storing.lock().await;
        let scopes = std::mem::take(&mut *self.unstored.lock());
        let pauses =
            scopes.iter().filter_map(|scope| Some((self.prefix.clone() + scope, wire::span(self.left(scope)?))));
        let request = StorePausesRequest { lease: Some(link.lease.clone()), pauses: pauses.collect() };
        if !request.pauses.is_empty() {
            link.call(request, |mut client, request| async move { client.store_pauses(request).await }).await.ok();
        }
    }

    /// Stores each pause as it begins.
    pub async fn keep_stored(&self, link: &Link) -> Infallible {
        loop {
            self.begun.notified().await;
            self.store(link).await;
        }
    }
}
