//! The claim stream, on which the runner offers slots and receives turns.

use std::{sync::Arc, time::Duration};

use baton_proto::{
    WireError,
    registry::v1::{self as pb, claim_response::Message},
    required,
};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{pool::Lease, runner::Runner, turn};

/// The least time between the starts of two streams. One that lasted longer is replaced at once.
const BETWEEN_STREAMS: Duration = Duration::from_millis(100);

/// Keeps a stream open whenever the lease holds. Never returns.
pub async fn keep_open(runner: Arc<Runner>) {
    loop {
        let term = runner.fence.term().await;
        let opened = Instant::now();
        if let Some(Err(status)) = term.run_until_cancelled(listen(&runner, &term)).await {
            tracing::debug!("the claim stream broke: {}", status.message());
        }
        runner.renew_now.notify_one();
        sleep_until(opened + BETWEEN_STREAMS).await;
    }
}

async fn listen(runner: &Arc<Runner>, term: &CancellationToken) -> Result<(), Status> {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned();
    let mut stream = runner.registry.runner().claim(runner.pool.connect(host)).await?.into_inner();
    while let Some(response) = stream.message().await? {
        match response.message {
            Some(Message::Turn(offer)) => start(runner, offer, term)?,
            Some(Message::Revoke(lease)) => runner.pool.revoke(lease),
            Some(Message::Preview(asked)) => _ = runner.turns.spawn(turn::preview(runner.clone(), Box::new(asked))),
            Some(Message::Watch(key)) => runner.pool.watch(key),
            None => {}
        }
    }
    Ok(())
}

fn start(runner: &Arc<Runner>, mut offer: pb::Turn, term: &CancellationToken) -> Result<(), WireError> {
    let lease = Lease::try_from(required("lease", offer.lease.take())?)?;
    if let Some(slot) = runner.pool.admit(lease, &offer, term.child_token()) {
        runner.turns.spawn(turn::take(runner.clone(), slot, Box::new(offer)));
    }
    Ok(())
}
