//! Waiting for conditions, with a limit that holds on a loaded machine.

use std::time::Duration;

use tokio::time::{sleep, timeout};

/// How long any wait may take before it fails the test.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Awaits `future`, and fails the test if that takes longer than [`TIMEOUT`].
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(TIMEOUT, future).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// Tries `attempt` until it gives something.
pub async fn eventually<T, F: Future<Output = Option<T>>>(what: &str, mut attempt: impl FnMut() -> F) -> T {
    within(what, async {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(found) = attempt().await {
                return found;
            }
            sleep(pause).await;
            pause = (pause + pause / 4).min(Duration::from_millis(50));
        }
    })
    .await
}

/// Waits until `condition` holds.
pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || std::future::ready(condition().then_some(()))).await;
}
