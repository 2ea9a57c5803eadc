//! Waiting until a model's provider will answer again. The wait is stored, and no deadline runs during it.

use std::time::Duration;

use baton_domain::{RunId, text::span_in_words};

use super::{holds, outbox};
use crate::{PostContent, Result, Transaction, Wait};

/// A person is told of a wait of at least this long.
const NOTICEABLE: Duration = Duration::from_secs(30);

/// Takes a run from its runner for `delay`.
pub(crate) fn begin(tx: &mut Transaction, id: RunId, delay: Duration) -> Result<()> {
    let held = holds::take(tx, id)?;
    let run = tx.run_mut(id)?;
    let root = run.source.root;
    let reason = run.turn().and_then(|turn| turn.setback.clone()).unwrap_or_default();
    if let Some(turn) = run.turn_mut() {
        turn.held = held;
    }
    tx.set_wait(id, Wait::Backoff(tx.now + delay))?;
    if delay < NOTICEABLE || tx.find_run_mut(root)?.is_none_or(|root| std::mem::replace(&mut root.told_of_wait, true)) {
        return Ok(());
    }
    let notice = format!(
        "The model's provider asks for a wait of {}, and the work then goes on by itself. ({reason})\n\
         To go on with another model now: /stop, then /model NAME, then /continue.",
        span_in_words(delay)
    );
    outbox::post_to_origin(tx, id, PostContent::Verbatim(notice))
}

/// Lets the clocks run again that a run's wait has stopped, if it has been in one.
pub(super) fn end(tx: &mut Transaction, id: RunId) -> Result<()> {
    let held = tx.run_mut(id)?.turn_mut().map(|turn| std::mem::take(&mut turn.held));
    holds::release(tx, &held.unwrap_or_default())
}
