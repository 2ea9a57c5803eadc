//! Posts ended runs to their callers' addresses, signed as in Standard Webhooks.
//!
//! A try begins by moving the callback's time past its own end. So only one replica makes it, and after a crash
//! another makes it again.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use baton_domain::Principal;
use baton_store::{OutboxItem, Tables};
use baton_transitions::{Engine, PostContent, SigningSecret, Snapshot};
use futures::{StreamExt, stream::FuturesUnordered};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, StatusCode};
use sha2::Sha256;
use uuid::Uuid;

use crate::{control::view, registry::Registry};

const AT_ONCE: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(15);
/// The seconds between tries, which add up to about a day. After the last, the operator can retry it.
const PAUSES: [u64; 10] = [1, 5, 30, 120, 600, 1800, 3600, 10_800, 21_600, 43_200];
const SECRET_PREFIX: &str = "whsec_";

/// A principal's secret, which is drawn when it is first needed.
pub(crate) fn secret_of(engine: &mut Engine, principal: &Principal) -> baton_transitions::Result<String> {
    if let Some(SigningSecret(secret)) = engine.record(principal.name())? {
        return Ok(secret);
    }
    let random = [Uuid::new_v4().into_bytes(), Uuid::new_v4().into_bytes()].concat();
    let secret = format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(random));
    engine.set_record(principal.name(), Some(&SigningSecret(secret.clone())))?;
    Ok(secret)
}

pub(super) async fn run(registry: &Arc<Registry>) {
    let mut tries = FuturesUnordered::new();
    loop {
        tokio::select! {
            () = registry.callbacks_due.notified(), if tries.len() < AT_ONCE => {}
            Some(()) = tries.next() => {}
        }
        let room = AT_ONCE - tries.len();
        let claim = registry.despite_damage(|| registry.store.write(move |tables| claim(tables, room)));
        // After a failure, the sweep finds them again.
        tries.extend(claim.await.unwrap_or_default().into_iter().map(|callback| try_once(registry, callback)));
    }
}

fn claim(tables: &mut Tables, most: usize) -> baton_store::Result<Vec<OutboxItem>> {
    let due = tables.due_callbacks(most)?;
    due.iter().try_for_each(|callback| tables.postpone_callback(callback.id, callback.tries + 1, 2 * TIMEOUT))?;
    Ok(due)
}

async fn try_once(registry: &Arc<Registry>, callback: OutboxItem) {
    let outcome = post(registry, callback.clone()).await;
    if let Err(Miss { cause, .. }) = &outcome {
        tracing::warn!(to = %callback.destination.chat, delivery = callback.id, "a callback was not taken: {cause}");
    }
    let noting = registry.store.write(move |tables| {
        let Err(Miss { cause, is_final }) = &outcome else { return tables.remove_delivery(&callback) };
        let pause = PAUSES.get(callback.tries as usize).filter(|_| !is_final).copied().map(Duration::from_secs);
        tables.postpone_callback(callback.id, callback.tries + 1, pause.unwrap_or_default())?;
        tables.update_delivery(&OutboxItem { failed: pause.is_none(), error: cause.clone(), ..callback.clone() })
    });
    // If this is not stored, the callback is tried again.
    noting.await.ok();
}

/// Why a try failed.
struct Miss {
    cause: String,
    is_final: bool,
}

impl From<baton_egress::Error> for Miss {
    fn from(error: baton_egress::Error) -> Self {
        Self { is_final: !matches!(error, baton_egress::Error::Failed(_)), cause: error.to_string() }
    }
}

async fn post(registry: &Arc<Registry>, callback: OutboxItem) -> Result<(), Miss> {
    let (id, principal) =
        (format!("msg_{}", callback.key.simple()), Principal::named(&callback.destination.chat.account));
    let reading = registry.write(move |registry, tables| {
        let (content, now) = (tables.content_of(&callback)?, tables.now());
        registry.decide(tables, None, &[], |engine| {
            let run = callback.run.map(|run| view::run(engine, run)).transpose()?;
            Ok((content, run, secret_of(engine, &principal)?, now.0 / 1000))
        })
    });
    let unread = |error: baton_store::Error| Miss { is_final: !error.is_temporary(), cause: error.to_string() };
    let (content, run, secret, time) = reading.await.map_err(unread)?;
    let PostContent::Callback(url) = content else { return Ok(()) };
    let ended = run.as_ref().and_then(|run| run.end_time);
    let body = serde_json::json!({"type": "run.ended", "timestamp": ended, "data": run}).to_string();
    let route = registry.routes.choose(registry.config.current().web_fetch.allow_private_network);
    let request = route.request(Method::POST, url.parse().map_err(baton_egress::Error::from)?).await?;
    let request = request
        .header("webhook-signature", signature(&secret, &format!("{id}.{time}.{body}")))
        .header("webhook-id", id)
        .header("webhook-timestamp", time)
        .header("content-type", "application/json");
    match request.body(body).timeout(TIMEOUT).send().await.map_err(baton_egress::Error::from)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Miss { cause: format!("the server answered {status}"), is_final: status == StatusCode::GONE }),
    }
}

fn signature(secret: &str, content: &str) -> String {
    let key = BASE64_STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX)).unwrap_or_default();
    // HMAC takes a key of any length.
    let signed =
        Hmac::<Sha256>::new_from_slice(&key).map(|mac| mac.chain_update(content).finalize().into_bytes().to_vec());
    format!("v1,{}", BASE64_STANDARD.encode(signed.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    /// The example in the tests of the specification's own libraries.
    #[test]
    fn the_signature_is_that_of_standard_webhooks() {
        let content = r#"msg_p5jXN8AQM9LWM0D4loKWxJek.1614265330.{"test": 2432232314}"#;
        let signature = super::signature("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", content);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
