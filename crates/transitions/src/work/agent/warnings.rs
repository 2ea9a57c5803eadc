//! Telling a child of its limits in time, so that it hands in what it has before it is cut off.

use std::time::Duration;

use baton_domain::{EntryBody, RunId, text::span_in_words};

use crate::{Clock, Result, RunKind, Transaction, run::budget};

const ADVICE: &str = "Finish now, and reply with what you have and what is left to do.";

/// Tells a spawned child how long it has.
pub(super) fn tell_deadline(tx: &mut Transaction, id: RunId) -> Result<()> {
    let policy = tx.policy;
    let run = tx.run(id)?;
    let Some(limit) = run.time_limit(policy).filter(|_| run.kind() == RunKind::Spawn) else { return Ok(()) };
    notice(tx, id, format!("You have {} for the work below.", span_in_words(limit)))
}

/// Warns a child, once for each, when a fifth of its time or of an allowance is left.
pub(super) fn before_model_call(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    // A child that has made no call yet has nothing to hand in.
    let Some(mut warned) =
        run.agent().filter(|_| run.parent.is_some() && run.usage.model_calls > 0).map(|it| it.warned)
    else {
        return Ok(());
    };
    if !warned.of_time
        && let Some(left) = last_fifth(tx, id)?
    {
        warned.of_time = true;
        notice(tx, id, format!("You have only {} left. {ADVICE}", span_in_words(left)))?;
    } else if !warned.of_budget && budget::is_nearly_spent(tx, id)? {
        warned.of_budget = true;
        notice(tx, id, format!("The budget for this work is nearly spent. {ADVICE}"))?;
    }
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.warned = warned;
    }
    Ok(())
}

/// The time that a run has left, if that is at most a fifth of what it had.
fn last_fifth(tx: &mut Transaction, id: RunId) -> Result<Option<Duration>> {
    let (now, policy) = (tx.now, tx.policy);
    let run = tx.run(id)?;
    let Some(fifth) = run.time_limit(policy).map(|limit| limit / 5) else { return Ok(None) };
    let left = match run.clock {
        Clock::Paused(left) => left,
        // Outages only add time, so they need to be looked up only when little seems to be left.
        Clock::Running(deadline) if deadline.at.since(now) <= fifth => tx.time_left(deadline)?,
        Clock::Running(_) | Clock::Unlimited => return Ok(None),
    };
    Ok(Some(left).filter(|left| *left <= fifth))
}

fn notice(tx: &mut Transaction, id: RunId, text: String) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    tx.append(&key, id, EntryBody::Notice { text }).map(drop)
}
