//! A reply's text, passed on to watchers while it is being written.

use std::time::Duration;

use baton_domain::{control_words::StreamFilter, written_call};
use baton_models::Progress;
use baton_proto::v1::TextDelta;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Setting;

/// How long text gathers before it is sent. A reply that is complete sooner sends nothing but its commit.
const GATHER: Duration = Duration::from_millis(50);

/// Gathers the text of one model call. Its last piece is never sent, because the committed reply says it all.
#[derive(Default)]
pub struct Relay {
    attempt: Mutex<Attempt>,
    more: Notify,
}

#[derive(Default)]
struct Attempt {
    id: Option<Uuid>,
    filter: StreamFilter,
    sent: usize,
    unsent: String,
    calling: bool,
}

impl Relay {
    pub fn hear(&self, progress: Progress<'_>) {
        let mut attempt = self.attempt.lock();
        match progress {
            Progress::Restart => *attempt = Attempt::default(),
            Progress::Calling if attempt.calling => {}
            Progress::Calling => {
                attempt.calling = true;
                self.more.notify_one();
            }
            Progress::Text(piece) => {
                let shown = attempt.filter.push(piece);
                attempt.unsent.push_str(&shown);
                self.more.notify_one();
            }
        }
    }

    /// Sends what has gathered, from the time that it is `watched`. So a watcher who comes late misses nothing.
    pub async fn run(&self, setting: &Setting, watched: &CancellationToken) -> std::convert::Infallible {
        watched.cancelled().await;
        loop {
            self.more.notified().await;
            sleep(GATHER).await;
            if let Some(delta) = self.take(setting) {
                setting.runner.pool.show(delta);
            }
        }
    }

    fn take(&self, setting: &Setting) -> Option<TextDelta> {
        let mut attempt = self.attempt.lock();
        // A call that is written as text is never the answer, and what has been shown cannot be taken back.
        let certain = written_call::certain_length(&attempt.unsent);
        let text: String = attempt.unsent.drain(..certain).collect();
        if text.is_empty() && !attempt.calling {
            return None;
        }
        let offset = attempt.sent.try_into().ok()?;
        attempt.sent += text.len();
        Some(TextDelta {
            run_id: setting.run.to_string(),
            session_key: setting.session.to_string(),
            root_run_id: setting.root_run.to_string(),
            attempt_id: attempt.id.get_or_insert_with(Uuid::new_v4).to_string(),
            offset,
            text,
            progress: attempt.calling,
        })
    }
}
