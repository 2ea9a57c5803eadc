//! A run that stops short hands over what it has: its words so far, its receipt, and the way to go on.

use baton_domain::{
    RunId,
    text::{excerpt, without_middle},
};

use super::{outbox, replies, results};
use crate::{Cause, Result, RunKind, Transaction};

/// The most bytes of progress that a run keeps. Its transcript has the rest.
const PROGRESS_BYTES: usize = 16 << 10;

/// The last line of each message that tells a person of unfinished work.
pub(crate) const HOW_TO_GO_ON: &str = "/continue goes on from there.";

/// Keeps what a run's turn has said beside its calls, since no reply will now sum that up.
pub(super) fn keep_remarks(tx: &mut Transaction, id: RunId) -> Result<()> {
    let remarks = replies::remarks(tx, id)?;
    add_progress(tx, id, remarks)
}

/// Keeps the progress of a child that was stopped together with its parent, whose model will not read it.
pub(super) fn keep_progress_of(tx: &mut Transaction, id: RunId, child: RunId) -> Result<()> {
    let found = progress(tx, child)?;
    if found.is_empty() || progress(tx, id)?.len() >= PROGRESS_BYTES {
        return Ok(());
    }
    let run = tx.run(child)?;
    let named = format!("{}: {found}", run.label.as_deref().unwrap_or(run.session.agent().as_str()));
    add_progress(tx, id, named)
}

pub(super) fn add_progress(tx: &mut Transaction, id: RunId, more: String) -> Result<()> {
    if more.is_empty() {
        return Ok(());
    }
    let whole = format!("{}\n\n{more}", progress(tx, id)?);
    tx.run_mut(id)?.findings = tx.keep(id, without_middle(whole.trim_start(), PROGRESS_BYTES));
    Ok(())
}

/// What a run that stopped short had said on its way.
pub(crate) fn progress(tx: &mut Transaction, id: RunId) -> Result<String> {
    let findings = tx.run(id)?.findings.clone();
    tx.text(&findings)
}

/// Has `/continue` lead to a run that has just stopped short, if it is a request or a request's own child.
pub(super) fn remember(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    if !run.has_stopped_short()
        || run.process().is_some()
        || run.failure().is_some_and(|failure| failure.cause == Cause::Dismissed)
    {
        return Ok(());
    }
    let (root, own, is_threaded) = (run.source.root, run.session.clone(), run.is_threaded());
    let is_near_the_top = run.parent.as_ref().is_none_or(|parent| parent.run == root);
    if is_threaded {
        tx.session_mut(&own)?.unfinished = Some(id);
    }
    match is_near_the_top && tx.find_run(root)?.is_some_and(|root| root.kind() == RunKind::Request) {
        true => offer(tx, root),
        false => Ok(()),
    }
}

/// Has `/continue` in the conversation that a run works for lead to that run.
pub(super) fn offer(tx: &mut Transaction, id: RunId) -> Result<()> {
    let conversation = tx.run(id)?.source.session.clone();
    if let Some(session) = tx.find_session_mut(&conversation)? {
        session.unfinished = Some(id);
    }
    Ok(())
}

/// Tells a run's chat, in one message, why it stopped and where it stands.
pub(crate) fn tell(tx: &mut Transaction, id: RunId, headline: &str) -> Result<()> {
    if tx.run(id)?.audience().is_none() {
        return Ok(());
    }
    let name = super::unasked::of(tx.run(id)?).map(|unasked| format!("{}: ", unasked.name)).unwrap_or_default();
    let notice = format!("{name}{headline}{}\n{HOW_TO_GO_ON}", account(tx, id)?);
    outbox::tell_audience(tx, id, notice)
}

/// What a run has done and cost, as lines that each begin with a line break.
pub(crate) fn account(tx: &mut Transaction, id: RunId) -> Result<String> {
    let (found, receipt, usage) = (progress(tx, id)?, results::receipt(tx, id)?, tx.run(id)?.total_usage);
    let mut lines = String::new();
    if let Some(latest) = found.rsplit("\n\n").next().filter(|latest| !latest.is_empty()) {
        lines.extend(["\nIts last note: ", &excerpt(latest, 300)]);
    }
    if !receipt.is_empty() {
        lines.extend(["\nIt ", &receipt.in_words(), "."]);
    }
    if usage.model_calls > 0 {
        lines.extend(["\nUsed so far: ", &usage.in_words(), "."]);
    }
    Ok(lines)
}
