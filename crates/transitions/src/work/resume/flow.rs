//! Resuming a flow. The steps that ended well are kept, unless they were built on one that is done again.

use baton_domain::{Content, RunId};

use super::{Place, Resume, obstacles, with_descendants};
use crate::{Flow, FlowStep, Join, OnEnd, Pattern, Result, Transaction, error::refuse, work::flow};

/// Gives a successor its own copy of each long text, because a blob goes with the run that stored it.
pub(super) fn copy_texts(tx: &mut Transaction, id: RunId) -> Result<()> {
    let Some(mut copy) = tx.run(id)?.flow().cloned() else { return Ok(()) };
    for content in copy.steps.iter_mut().map(|step| &mut step.reply).chain([&mut copy.message]) {
        let text = tx.text(content)?;
        *content = tx.keep(id, text);
    }
    flow::change(tx, id, |flow| *flow = Flow { ended: None, ..copy })
}

/// Sets the failed steps of a successor going again.
pub(super) fn go_on(tx: &mut Transaction, id: RunId, how: &Resume) -> Result<()> {
    if how.from_start {
        return flow::change(tx, id, |flow| flow.steps.clear());
    }
    for index in 0.. {
        let Some(step) = tx.run(id)?.flow().and_then(|flow| flow.steps.get(index)).cloned() else { break };
        if !step.has_failed() {
            continue;
        }
        let old = step.run.map(|run| tx.find_run(run)).transpose()?.flatten().filter(|old| old.resumed_by.is_none());
        match old.cloned() {
            Some(old) if obstacles::allow_under(tx, &old, id)? => {
                with_descendants(tx, &old, Place::Under(id, Join::new(OnEnd::Step)), how)?;
            }
            _ => {
                flow::change(tx, id, |flow| drop_what_follows(flow, index))?;
                flow::start_again(tx, id, index)?;
            }
        }
    }
    Ok(())
}

/// Has the step that the run `old` took wait for the run `new`.
pub(super) fn redo_step(flow: &mut Flow, old: RunId, new: RunId) -> Result<()> {
    let Some(index) = flow.steps.iter().position(|step| step.run == Some(old)) else {
        refuse!(NotResumable, "a later attempt at its bridge has gone on without run {old}; resume that one's steps");
    };
    drop_what_follows(flow, index);
    let member = flow.steps[index].member.clone();
    flow.steps[index] =
        FlowStep { member, run: Some(new), ending: None, reply: Content::default(), error: None, skipped: false };
    Ok(())
}

/// Drops the steps that were given the reply of the step at `index`.
fn drop_what_follows(flow: &mut Flow, index: usize) {
    let side_by_side =
        if matches!(flow.pattern, Pattern::Pipeline | Pattern::Debate(_)) { 0 } else { flow.members.len() };
    flow.steps.truncate(side_by_side.max(index + 1));
}
