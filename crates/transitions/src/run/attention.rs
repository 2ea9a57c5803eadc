//! What some work waits for a person to do, for callers who have no chat in which they could be asked.

use baton_domain::{RunId, text::excerpt};

use crate::{Result, Transaction};

const MOST_TOLD: usize = 10;

/// A paragraph for each approval and question that holds a run up. Nothing if there is none.
pub(crate) fn needed_by(tx: &mut Transaction, id: RunId) -> Result<String> {
    let top = tx.run(id)?;
    // A model that is about to read a question may well answer it itself.
    let is_thinking = top.question().is_none()
        && (top.turn().is_some() || top.agent().is_some_and(|agent| agent.corrections.is_some()));
    let (mut told, mut held) = (Vec::new(), vec![id]);
    while let Some(id) = held.pop().filter(|_| told.len() < MOST_TOLD) {
        let run = tx.run(id)?;
        if run.holds == 0 {
            continue;
        }
        let name = run.label.as_deref().unwrap_or(run.session.agent().as_str());
        for approval in run.approvals() {
            let (code, command) = (&approval.id, excerpt(&approval.command, 2000));
            let here = if run.source.requester.may_approve { format!("/approve {code} or ") } else { String::new() };
            let how = format!("An owner can answer with {here}`baton approvals approve {code}`, or deny it.");
            told.push(format!("{name} waits for approval to run:\n\n    {}\n\n{how}", command.replace('\n', "\n    ")));
        }
        if let Some(question) = run.question().filter(|_| !is_thinking) {
            told.push(format!("{name} ({}) waits for an answer to: {}", run.session, question.text));
        }
        held.extend(tx.busy_children(id)?);
    }
    Ok(told.join("\n\n"))
}
