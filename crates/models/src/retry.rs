//! How long to wait after every model of a chain has failed, and when to give up.

use std::time::Duration;

use crate::{
    cooldown,
    failure::{Failure, FailureKind, Reaction},
};

/// The waits that are spent holding a slot, before the first stored one.
const BRIEF: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
const LONGEST_BRIEF: Duration = Duration::from_secs(1);

/// The first stored wait. Each is twice the last.
const FIRST_STORED: Duration = Duration::from_secs(2);

/// A provider that asks for more than this is reported, not waited for.
const LONGEST_STORED: Duration = Duration::from_secs(24 * 3600);

const MOST_JITTER: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Brief(Duration),
    Stored(Duration),
}

impl Wait {
    /// This wait, unless another model could be asked sooner and its longest cooldown would be over.
    pub fn cut_short_for(self, other: Self) -> Self {
        match (self, other) {
            (Self::Stored(own), Self::Brief(other) | Self::Stored(other)) => {
                Self::Stored(own.min(other.max(cooldown::LONGEST)))
            }
            (brief, _) => brief,
        }
    }
}

/// The wait before the model that gave `failure` is asked again, if it is to be.
///
/// `retries` counts the brief waits so far in this call, and `backoffs` the stored ones in this step.
pub(crate) fn wait(failure: &Failure, retries: usize, backoffs: u32) -> Option<Wait> {
    let asked = failure.retry_after.unwrap_or_default();
    if failure.reaction != Reaction::Retry || asked > LONGEST_STORED || backoffs >= most_backoffs(failure) {
        return None;
    }
    // A stall has already held the slot for long.
    let may_be_brief = backoffs == 0 && asked <= LONGEST_BRIEF && failure.kind != FailureKind::Stalled;
    Some(match BRIEF.get(retries).filter(|_| may_be_brief) {
        Some(&brief) => Wait::Brief(jittered(brief.max(asked))),
        None if !asked.is_zero() => Wait::Stored(jittered(asked)),
        None => Wait::Stored(jittered(FIRST_STORED * (1 << backoffs))),
    })
}

/// The count of back-offs with which a rate limit never uses up its waits.
pub(crate) fn without_end(failure: &Failure, backoffs: u32) -> u32 {
    if failure.kind == FailureKind::RateLimited { backoffs.min(most_backoffs(failure) - 1) } else { backoffs }
}

/// A rate limit is sure to pass, so it is given longer than an outage.
fn most_backoffs(failure: &Failure) -> u32 {
    if failure.kind == FailureKind::RateLimited || failure.retry_after.is_some() { 4 } else { 2 }
}

/// Never shorter, so that `Retry-After` holds; up to a fifth longer, so that runs that failed together spread out.
fn jittered(wait: Duration) -> Duration {
    wait + (wait / 5).min(MOST_JITTER).mul_f64(fastrand::f64())
}
