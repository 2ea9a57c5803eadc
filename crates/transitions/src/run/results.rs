//! A run's result, in the forms that its parent's model and people read.

use baton_domain::{Announcement, Ending, FinallyReport, RunId, SessionKind, ToolOutput, text::excerpt};
use serde_json::{Value, json};

use super::{oversize::within_limit, replies};
use crate::{Pattern, Result, Transaction};

/// A run's last reply or, for a flow, its outcome with every step.
pub(crate) fn text(tx: &mut Transaction, id: RunId) -> Result<String> {
    match flow_json(tx, id)? {
        Some(outcome) => Ok(outcome.to_string()),
        None => replies::last(tx, id),
    }
}

/// The result of `sessions_bridge`, if the run is a flow. One that is still at work gives the steps so far.
pub(super) fn flow_json(tx: &mut Transaction, id: RunId) -> Result<Option<Value>> {
    let run = tx.run(id)?;
    let Some(flow) = run.flow().cloned() else { return Ok(None) };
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
    let Some(flow) = run.flow().cloned() else { return Ok(None) };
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
    let mut result = match flow_json(tx, id)? {
        Some(outcome) => outcome,
        None => {
            let reply = replies::last(tx, id)?;
            json!({"status": "", "runId": id, "sessionKey": tx.run(id)?.session, "reply": reply})
        }
    };
    let run = tx.run(id)?;
    // To a sender, `timeout` means that a reply is still to come.
    let ending = run.ending().filter(|ending| *ending != Ending::Timeout).unwrap_or(Ending::Error);
    result["status"] = ending.as_str().into();
    if let Some(error) = run.error() {
        result["error"] = error.into();
    }
    Ok(ToolOutput { text: result.to_string(), failed: ending != Ending::Ok })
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
    let (result, finally, now) = (within_limit(text(tx, id)?), finally_reports(tx, id)?, tx.now);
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
    result.into_iter().chain(failure).chain(steps).collect::<Vec<_>>().join("\n\n")
}
