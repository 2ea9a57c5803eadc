//! A run's result, in the forms that its parent's model and people read.

use baton_domain::{Announcement, Ending, FinallyReport, Receipt, RunId, SessionKind, ToolOutput, text::excerpt};
use serde_json::{Value, json};

use super::{items, oversize::within_limit, replies, typed, unfinished};
use crate::{Delivery, Pattern, Result, Transaction};

/// A run's last reply or, for a flow, its outcome with every step.
pub(crate) fn text(tx: &mut Transaction, id: RunId) -> Result<String> {
    match composite_json(tx, id)? {
        Some(outcome) => Ok(outcome.to_string()),
        None => replies::last(tx, id),
    }
}

/// The result of `sessions_bridge` or `sessions_map`, if the run is one. One that is still at work gives what it has.
pub(super) fn composite_json(tx: &mut Transaction, id: RunId) -> Result<Option<Value>> {
    let run = tx.run(id)?;
    let Some(flow) = run.flow().cloned() else { return items::to_json(tx, id, 0) };
    let (status, error) = (run.ending().map_or("timeout", Ending::as_str), run.error().map(str::to_owned));
    let mut result = json!({"status": status, "runId": id, "reply": replies::last(tx, id)?});
    if let Some(error) = error {
        result["error"] = error.into();
    }
    if let Some(ended) = flow.ended {
        result["ended"] = ended.as_str().into();
    }
    let mut steps = Vec::new();
    for step in flow.steps {
        let mut row = json!({"session": step.member.name, "status": step.ending.map_or("running", Ending::as_str)});
        row["reply"] = tx.text(&step.reply)?.into();
        if let Some(error) = step.error {
            row["error"] = error.into();
        }
        steps.push(row);
    }
    result["steps"] = steps.into();
    Ok(Some(result))
}

/// A flow's outcome for a person, if the run is one. A ping-pong, in which the caller is a member, is not for people.
pub(super) fn flow_in_words(tx: &mut Transaction, id: RunId) -> Result<Option<String>> {
    let Some(run) = tx.find_run(id)? else { return Ok(None) };
    let Some(flow) = run.flow().cloned() else { return Ok(run.map().map(|map| map.summary())) };
    if flow.members.iter().any(|member| member.session == run.session) {
        return Ok(Some(String::new()));
    }
    if matches!(flow.pattern, Pattern::Pipeline | Pattern::Aggregate(_)) && run.failure().is_none() {
        return replies::last(tx, id).map(Some);
    }
    let mut said = Vec::new();
    for step in flow.steps.iter().filter(|step| !step.reply.is_empty()) {
        said.push(format!("{}: {}", step.member.name, tx.text(&step.reply)?));
    }
    Ok(Some(said.join("\n\n")))
}

/// The result of a send or bridge that ended while its caller waited.
pub(super) fn for_waiting_call(tx: &mut Transaction, id: RunId) -> Result<ToolOutput> {
    let mut result = match composite_json(tx, id)? {
        Some(outcome) => outcome,
        None => {
            let reply = replies::last(tx, id)?;
            json!({"status": "", "runId": id, "sessionKey": tx.run(id)?.session, "reply": reply})
        }
    };
    add_proof(tx, id, &mut result)?;
    let run = tx.run(id)?;
    // To a sender, `timeout` means that a reply is still to come.
    let ending = run.ending().filter(|ending| *ending != Ending::Timeout).unwrap_or(Ending::Error);
    result["status"] = ending.as_str().into();
    if let Some(error) = run.error() {
        result["error"] = error.into();
    }
    Ok(ToolOutput { text: result.to_string(), failed: ending != Ending::Ok })
}

/// A run and the earlier attempts whose work it keeps, newest first.
pub(crate) fn attempts(tx: &mut Transaction, id: RunId) -> Result<Vec<RunId>> {
    let (mut attempts, mut next) = (Vec::new(), Some(id));
    while let Some(run) = next.map(|id| tx.find_run(id)).transpose()?.flatten() {
        attempts.push(run.id);
        next = run.resumes.filter(|earlier| !earlier.from_start).map(|earlier| earlier.run);
    }
    Ok(attempts)
}

/// What a run has done, together with the attempts that it goes on from.
pub(crate) fn receipt(tx: &mut Transaction, id: RunId) -> Result<Receipt> {
    let mut whole = Receipt::default();
    for attempt in attempts(tx, id)?.into_iter().rev() {
        let own = &tx.run(attempt)?.receipt;
        whole.add(own);
        whole.verified = own.verified;
        whole.branch = own.branch.clone().or(whole.branch);
    }
    Ok(whole)
}

/// Adds a run's receipt to a tool's result and, if the run stopped short, its progress and the way to go on.
pub(crate) fn add_proof(tx: &mut Transaction, id: RunId, result: &mut Value) -> Result<()> {
    typed::add_value(tx, id, result)?;
    let (receipt, progress) = (receipt(tx, id)?, unfinished::progress(tx, id)?);
    let run = tx.run(id)?;
    if !receipt.is_empty() {
        result["receipt"] = receipt.to_json(run.total_usage);
    }
    if !progress.is_empty() {
        result["progress"] = progress.into();
    }
    if run.has_stopped_short() {
        result["note"] =
            "To have it go on from there, use the tool subagents with action resume and this runId as target.".into();
    }
    Ok(())
}

/// How a run's `finally` steps have gone so far.
pub(crate) fn finally_reports(tx: &mut Transaction, id: RunId) -> Result<Vec<FinallyReport>> {
    let steps = tx.run(id)?.agent().map(|agent| agent.finally.done.clone()).unwrap_or_default();
    let mut reports = Vec::new();
    for step in steps {
        let output = tx.text(&step.output)?;
        reports.push(FinallyReport { command: step.command, exit_code: step.exit_code, output });
    }
    Ok(reports)
}

/// The record of the end of a run that has just ended.
pub(super) fn announcement(tx: &mut Transaction, id: RunId) -> Result<Announcement> {
    let run = tx.run(id)?;
    // No model waits for the results of such a map, and each later call in its session would pay for them.
    let is_unread = run.map().is_some() && run.parent.as_ref().is_some_and(|it| it.delivery != Delivery::Wake);
    let result = if is_unread { replies::last(tx, id)? } else { within_limit(text(tx, id)?) };
    let (finally, now) = (finally_reports(tx, id)?, tx.now);
    let (receipt, progress) = (receipt(tx, id)?, unfinished::progress(tx, id)?);
    let run = tx.run(id)?;
    Ok(Announcement {
        run: id,
        session: run.session.clone(),
        label: run.label.clone(),
        ending: run.ending().unwrap_or(Ending::Error),
        result,
        error: run.error().map(str::to_owned),
        model: run.agent().and_then(|agent| agent.model.clone()),
        duration: run.age(now),
        usage: run.total_usage,
        finally,
        posted: false,
        typed: run.is_typed() && run.ending() == Some(Ending::Ok),
        progress,
        receipt,
    })
}

pub(super) fn name_of(announcement: &Announcement) -> &str {
    let Announcement { session, label, .. } = announcement;
    let is_child = session.kind() == SessionKind::Subagent;
    label.as_deref().unwrap_or(if is_child { "a subagent" } else { session.agent().as_str() })
}

pub(super) fn failure_line(announcement: &Announcement) -> String {
    let error = announcement.error.as_deref().unwrap_or("it failed");
    format!("The work of {} did not finish: {error}", name_of(announcement))
}

/// A result as it is, with a line for each thing that failed.
pub(super) fn for_people(announcement: &Announcement) -> String {
    let result = Some(announcement.result.clone()).filter(|result| !result.is_empty());
    let failure = (announcement.ending != Ending::Ok).then(|| failure_line(announcement));
    let steps = announcement.finally.iter().filter(|step| step.exit_code != Some(0)).map(|step| {
        let why = step.exit_code.map_or_else(|| excerpt(&step.output, 200), |code| format!("exit code {code}"));
        format!("The final step `{}` failed: {why}", excerpt(&step.command, 200))
    });
    let progress = Some(announcement.progress.clone()).filter(|progress| !progress.is_empty());
    let receipt = (!announcement.receipt.is_empty()).then(|| format!("Receipt: {}.", announcement.receipt.in_words()));
    result.into_iter().chain(progress).chain(failure).chain(receipt).chain(steps).collect::<Vec<_>>().join("\n\n")
}
