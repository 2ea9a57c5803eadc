//! Keeps an SDK's automatic retry from starting a second run.
//!
//! OpenAI's SDKs repeat a request after a timeout or a broken connection, and send no idempotency key. They do count
//! their attempts in a header, so a marked request first looks for a run that an earlier attempt began, and whose
//! answer reached nobody. The registry keeps track of both, because that attempt may have gone to another gateway, or
//! to one that has since died.

use std::time::Duration;

use axum::http::HeaderMap;
use baton_domain::Digest;
use baton_proto::{registry::v1::MarkAnsweredRequest, v1::SendRequest, wire};
use uuid::Uuid;

use crate::registry::Registry;

/// How long an answer waits for the registry to note it. The answer matters more than the note.
const NOTE_TIMEOUT: Duration = Duration::from_secs(5);

/// One attempt of an SDK at a request.
pub(super) struct Attempt {
    /// What the request ids of all attempts at the same content begin with.
    stem: String,
    is_retry: bool,
}

impl Attempt {
    /// Absent if the request is not an SDK's.
    pub(super) fn of(send: &SendRequest, headers: &HeaderMap) -> Option<Self> {
        let count = headers.get("x-stainless-retry-count")?;
        let start = Digest::of(&send.agent_id).and(&send.session_key).and(&send.message).and(&send.output_schema);
        let digest = send.history.iter().fold(start, |digest, earlier| {
            digest.and([u8::from(earlier.from_model), u8::from(earlier.instructions)]).and(&earlier.text)
        });
        Some(Self { stem: format!("sdk-{digest}"), is_retry: count != "0" })
    }

    /// A new request id, which sorts after those of the attempts before.
    pub(super) fn request_id(&self) -> String {
        format!("{}-{}", self.stem, Uuid::now_v7())
    }

    /// What the registry looks for first. Empty for a first attempt.
    pub(super) fn retry_of(self) -> String {
        if self.is_retry { self.stem } else { String::new() }
    }
}

/// The digest of an answer's text, as a client will send it back in its history. Absent if there is nothing to send.
pub(super) fn digest_of(text: &str) -> Option<Digest> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Digest::of)
}

/// Notes that the caller is still there for a run's outcome. A caller that has hung up never gets this far, since the
/// work on its request is dropped. The note comes before the last bytes, so that the caller's next request finds it.
pub(super) async fn mark_answered(registry: &Registry, run_id: &str, text: Option<Digest>) {
    let request = &MarkAnsweredRequest { run_id: run_id.to_owned(), text_digest: wire::text(text) };
    let call =
        registry.call("MarkAnswered", |mut registry| async move { registry.mark_answered(request.clone()).await });
    if !matches!(tokio::time::timeout(NOTE_TIMEOUT, call).await, Ok(Ok(_))) {
        tracing::debug!(run_id, "the registry has not noted that this run was answered");
    }
}
