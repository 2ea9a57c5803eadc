//! Commands that wait for a person's decision.

use baton_domain::{Arguments, CallId, Origin, RunId, ToolCall, ToolOutput, policy::Requester};
use serde::{Deserialize, Serialize};

use super::{calls, holds, outbox, rights, waits};
use crate::{
    Approval, ApprovalId, CallState, Deadline, Error, OpenCall, PostContent, Record, Result, Run, Transaction,
    error::refuse,
};

/// Leads from an approval's id to the run that asks.
#[derive(Serialize, Deserialize)]
struct Asker {
    run: RunId,
    /// The runs whose clocks it has stopped.
    held: Vec<RunId>,
}

impl Record for Asker {
    const KIND: &'static str = "approval";
}

/// Asks the person who started the work, and stops the clocks of all that waits for the answer.
///
/// `reason` says why a command that did not ask to be elevated has to be.
pub(crate) fn ask(tx: &mut Transaction, id: RunId, exec: &Arguments, reason: Option<&str>) -> Result<Approval> {
    let run = tx.run(id)?;
    let agent = run.session.agent().clone();
    let who = run.label.clone().unwrap_or_else(|| agent.to_string());
    let expires = Deadline::after(tx.now, tx.agent(&agent)?.exec.approval_timeout);
    let approval = Approval { id: unused_id(tx)?, command: describe(exec, reason)?, expires };
    let held = holds::take(tx, id)?;
    tx.set_record(&approval.id.0, Some(&Asker { run: id, held }))?;
    let Approval { id: code, command, .. } = &approval;
    let how = how_to_answer(code, &tx.run(id)?.source.requester);
    let question = format!("{} asks to run:\n\n{command}\n\n{how}", visible(&who));
    let requester = &tx.run(id)?.source.requester;
    let may_be_answered_there = requester.may_approve || requester.in_group;
    let post = if may_be_answered_there {
        PostContent::Approval(code.clone(), question)
    } else {
        PostContent::Verbatim(question)
    };
    outbox::post_to_origin(tx, id, post)?;
    let root = tx.run(id)?.source.root;
    if tx.find_run(root)?.and_then(Run::api_call).is_some_and(|call| call.attended) {
        let note = format!(
            "The work waits until an owner answers with `baton approvals approve {code}`, or in the dashboard. Tell your user; sessions_spawn_status has the result later."
        );
        waits::interrupt(tx, root, &serde_json::json!({"approval": {"id": code, "command": command}, "note": note}))?;
    }
    Ok(approval)
}

/// Turns a command that its runner cannot confine into an elevated one, which waits for approval like any other.
///
/// Only the open call changes. The transcript keeps what the model wrote.
pub(crate) fn ask_to_run_unconfined(tx: &mut Transaction, id: RunId, call: &CallId, reason: &str) -> Result<()> {
    let started = |open: &&OpenCall| open.call.id == *call && open.state == CallState::Started;
    let Some(mut exec) = tx.run(id)?.calls().iter().find(started).map(|open| open.call.clone()) else {
        return Ok(());
    };
    if Arguments::parse(&exec.arguments)?.flag("elevated") {
        // The runner has repeated its report, and the command was approved in between.
        return Ok(());
    }
    let arguments = Arguments::parse(&exec.arguments)?.with("elevated", true);
    exec.arguments = arguments.to_json();
    match check_allowed(tx, id, &arguments) {
        Err(Error::Refused(refusal)) => {
            let output = ToolOutput::failure("forbidden", format_args!("{refusal} ({reason})"));
            return calls::close(tx, id, call, output, None);
        }
        verdict => verdict?,
    }
    let approval = ask(tx, id, &arguments, Some(reason))?;
    if let Some(open) = tx.run_mut(id)?.calls_mut().iter_mut().find(|open| open.call.id == *call) {
        open.call = exec;
    }
    calls::set_state(tx, id, call, CallState::Asking(approval))
}

fn unused_id(tx: &mut Transaction) -> Result<ApprovalId> {
    loop {
        let id = format!("{:08x}", tx.new_id().as_u128() as u32);
        if tx.record::<Asker>(&id)?.is_none() {
            return Ok(ApprovalId(id));
        }
    }
}

/// Undoes [`ask`].
pub(super) fn withdraw(tx: &mut Transaction, approval: &Approval) -> Result<()> {
    let held = tx.record::<Asker>(&approval.id.0)?.map(|asker| asker.held).unwrap_or_default();
    holds::release(tx, &held)?;
    tx.set_record::<Asker>(&approval.id.0, None)
}

/// Lets a command run, or refuses it. A chat can answer only what was asked in that chat.
pub(crate) fn resolve(tx: &mut Transaction, approval: &ApprovalId, approve: bool, by: &Origin) -> Result<()> {
    let Some((id, call)) = answerable_call(tx, approval, by)? else {
        refuse!(NoApproval, "no command waits for approval {:?} here; it was answered or has expired", approval.0);
    };
    if approve {
        check_still_allowed(tx, id, &call)?;
        calls::set_state(tx, id, &call.id, CallState::Cleared)?;
    } else {
        let denial = ToolOutput::failure("forbidden", "the person denied this command; do not try it again");
        calls::close(tx, id, &call.id, denial, None)?;
    }
    Ok(())
}

fn check_allowed(tx: &mut Transaction, id: RunId, exec: &Arguments) -> Result<()> {
    let actor = rights::check_call(tx, id, "exec")?;
    rights::needs_approval(tx, &actor, exec).map(drop)
}

/// A request can wait for long, and the config may have changed since it was made.
fn check_still_allowed(tx: &mut Transaction, id: RunId, exec: &ToolCall) -> Result<()> {
    let arguments = Arguments::parse(&exec.arguments)?;
    match check_allowed(tx, id, &arguments) {
        Err(Error::Refused(_)) => refuse!(
            ConfigChanged,
            "the config has since forbidden this command; deny it, or allow it again under `tools` and then approve"
        ),
        verdict => verdict,
    }
}

fn answerable_call(tx: &mut Transaction, approval: &ApprovalId, by: &Origin) -> Result<Option<(RunId, ToolCall)>> {
    let Some(Asker { run, .. }) = tx.record(&approval.0)? else { return Ok(None) };
    let may_answer = match (by, tx.run(run)?.source.origin.clone()) {
        (Origin::Api, _) => true,
        (Origin::Chat(by), Origin::Chat(at)) => outbox::is_same_chat(tx, by, &at)?,
        (Origin::Chat(_), Origin::Api) => false,
    };
    let asks = |state: &CallState| matches!(state, CallState::Asking(asked) if asked.id == *approval);
    let open = tx.run(run)?.calls().iter().find(|open| may_answer && asks(&open.state));
    Ok(open.map(|open| (run, open.call.clone())))
}

/// The runs that wait for an approval.
pub(crate) fn waiting_runs(tx: &mut Transaction) -> Result<Vec<Run>> {
    let mut ids: Vec<_> = tx.records::<Asker>()?.into_iter().map(|(_, asker)| asker.run).collect();
    ids.sort();
    ids.dedup();
    ids.into_iter().map(|id| tx.run(id).cloned()).collect()
}

/// Nobody knows who reads a group, so an owner may or may not be there.
fn how_to_answer(id: &ApprovalId, requester: &Requester) -> String {
    let in_chat = format!("/approve {id}\n/deny {id}");
    let elsewhere = format!("in the dashboard, or with the CLI: baton approvals approve {id}");
    match (requester.may_approve, requester.in_group) {
        (true, _) => in_chat,
        (false, true) => format!("Only an owner can answer:\n{in_chat}\n\nIf none is here, they can do so {elsewhere}"),
        (false, false) => format!("Nobody can answer in this chat. An owner can do so {elsewhere}"),
    }
}

/// All that decides what a command does.
fn describe(exec: &Arguments, reason: Option<&str>) -> Result<String> {
    let mut text = exec.required("command")?;
    for (name, caption) in [("workdir", "in folder"), ("env", "with variables")] {
        if let Some(value) = exec.get(name) {
            text.push_str(&format!("\n({caption} {value})"));
        }
    }
    if exec.flag("elevated") {
        text.push_str("\n(elevated: not confined, so it can reach all that Baton's user can)");
    }
    if let Some(reason) = reason {
        text.push_str(&format!("\n({reason})"));
    }
    Ok(visible(&text))
}

/// Spells out the characters that could hide or reorder a part of what a person approves.
fn visible(text: &str) -> String {
    let hides = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    text.chars().map(|c| if hides(c) { c.escape_unicode().to_string() } else { c.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::examples::World;

    #[test]
    fn no_deadline_runs_while_a_person_decides() {
        let mut world = World::new();
        world.agent().exec.ask = baton_domain::policy::ExecAsk::Always;
        world.agent().timeout = Some(std::time::Duration::from_secs(10));
        let parent = world.ask("main", "Go.");
        let child = world.call(parent, &[("sessions_spawn", json!({"task": "Work.", "runTimeoutSeconds": 10}))])[0];
        world.call(child, &[("exec", json!({"command": "make"}))]);
        world.pass(20);
        assert_eq!(world.status([parent, child]), ["running", "waiting"]);
    }
}
