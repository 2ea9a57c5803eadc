//! Keeping the runner's lease, on a task that waits for nothing but the registry.

use std::{sync::Arc, time::Duration};

use baton_proto::registry::v1::{Lease, RenewRequest};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tonic::Status;

use crate::runner::Runner;

const EVERY: Duration = Duration::from_secs(3);

/// Leaves time for a second try, on another replica, before the fence closes.
const TIMEOUT: Duration = Duration::from_secs(4);

/// Well within the 1.5 s that are left of a lease whose claim stream has broken.
const AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Renews on time, and at once when the claim stream breaks. `ready` says whether that works. Never returns.
pub async fn keep(runner: Arc<Runner>, ready: watch::Sender<bool>) {
    let (mut failing, mut unlisted) = (false, Vec::new());
    loop {
        let renewed = renew(&runner, unlisted.clone(), false).await.map(|latest| unlisted = latest);
        match &renewed {
            Ok(()) if failing => tracing::info!("the registry answers again"),
            Err(status) if !failing => tracing::warn!(
                "cannot renew the lease, and will keep trying: {}; if this lasts, check BATON_REGISTRY and \
                 BATON_RUNNER_TOKEN",
                status.message()
            ),
            _ => {}
        }
        failing = renewed.is_err();
        ready.send_if_modified(|ready| std::mem::replace(ready, !failing) == failing);
        let _ = timeout(if failing { AFTER_FAILURE } else { EVERY }, runner.renew_now.notified()).await;
    }
}

/// Ends the lease. If the registry does not hear of it, the lease runs out a moment later.
pub async fn leave(runner: &Runner) {
    let _ = timeout(Duration::from_secs(1), renew(runner, Vec::new(), true)).await;
}

/// Returns the leases that the registry missed in the list, for the next renewal to confirm or deny.
async fn renew(runner: &Runner, unlisted: Vec<Lease>, leaving: bool) -> Result<Vec<Lease>, Status> {
    let sent = Instant::now();
    let request =
        RenewRequest { runner_id: runner.pool.runner.to_string(), leases: runner.pool.leases(), leaving, unlisted };
    let answer = timeout(TIMEOUT, runner.registry.runner().renew(request)).await;
    let answer = answer.map_err(|_| Status::deadline_exceeded("the registry does not answer"))??.into_inner();
    answer.revoked.into_iter().for_each(|lease| runner.pool.revoke(lease));
    runner.fence.renewed(sent);
    Ok(answer.unlisted)
}
