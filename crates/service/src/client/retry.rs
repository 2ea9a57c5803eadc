//! Repeats a call through an outage of the registry.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::{Code, Status};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// An attempt that lasted this long was being served, so its failure starts a new outage.
const SERVED: Duration = Duration::from_secs(10);

/// Repeats `call` while it fails with `Unavailable`, for up to `timeout` in one outage (`Duration::MAX`: for ever).
///
/// A failed attempt may have been carried out, so `call` must be safe to repeat.
pub async fn retry<T, F>(timeout: Duration, mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<T, Status>>,
{
    let mut outage_began = None;
    let mut pause = FIRST_PAUSE;
    loop {
        let attempt_began = Instant::now();
        let status = match call().await {
            Err(status) if status.code() == Code::Unavailable => status,
            outcome => return outcome,
        };
        if attempt_began.elapsed() >= SERVED {
            outage_began = None;
            pause = FIRST_PAUSE;
        }
        if outage_began.get_or_insert_with(Instant::now).elapsed() >= timeout {
            return Err(status);
        }
        sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
