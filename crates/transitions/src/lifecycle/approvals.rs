//! Commands that wait for a person's decision.

use baton_domain::{Arguments, CallId, Origin, RunId, ToolCall, ToolOutput, policy::Requester};
use serde::{Deserialize, Serialize};

use crate::{
    Approval, ApprovalId, CallState, Error, OpenCall, PostContent, Record, Result, Run, Transaction, error::refuse,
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

impl Transaction<'_> {
    /// Asks the person who started the work, and stops the clocks of all that waits for the answer.
    ///
    /// `reason` says why a command that did not ask to be elevated has to be.
    pub(super) fn ask_approval(&mut self, id: RunId, exec: &Arguments, reason: Option<&str>) -> Result<Approval> {
        let run = self.run(id)?;
        let agent = run.session.agent().clone();
        let who = run.label.clone().unwrap_or_else(|| agent.to_string());
        let expires = self.now + self.agent(&agent)?.exec.approval_timeout;
        let approval = Approval { id: self.unused_approval_id()?, command: describe(exec, reason)?, expires };
        let held = self.hold_clocks(id)?;
        self.set_record(&approval.id.0, Some(&Asker { run: id, held }))?;
        let Approval { id: code, command, .. } = &approval;
        let how = how_to_answer(code, &self.run(id)?.requester());
        let question = format!("{} asks to run:\n\n{command}\n\n{how}", visible(&who));
        self.post(id, PostContent::Verbatim(question))?;
        Ok(approval)
    }

    /// Turns a command that its runner cannot confine into an elevated one, which waits for approval like any other.
    ///
    /// Only the open call changes. The transcript keeps what the model wrote.
    pub(super) fn ask_to_run_unconfined(&mut self, id: RunId, call: &CallId, reason: &str) -> Result<()> {
        let started = |open: &&OpenCall| open.call.id == *call && open.state == CallState::Started;
        let Some(mut exec) = self.run(id)?.calls().iter().find(started).map(|open| open.call.clone()) else {
            return Ok(());
        };
        if Arguments::parse(&exec.arguments)?.flag("elevated") {
            // The runner has repeated its report, and the command was approved in between.
            return Ok(());
        }
        let arguments = Arguments::parse(&exec.arguments)?.with("elevated", true);
        exec.arguments = arguments.to_json();
        match self.check_call(id, &exec).and_then(|session| self.needs_approval(&session, &arguments)) {
            Err(Error::Refused(refusal)) => {
                let output = ToolOutput::failure("forbidden", format_args!("{refusal} ({reason})"));
                return self.close_call(id, call, output, None);
            }
            verdict => verdict?,
        };
        let approval = self.ask_approval(id, &arguments, Some(reason))?;
        let mut calls = self.run_mut(id)?.job.iter_mut().flat_map(|job| &mut job.calls);
        if let Some(open) = calls.find(|open| open.call.id == *call) {
            open.call = exec;
        }
        self.set_call_state(id, call, CallState::Asking(approval))
    }

    /// Holds a run and those above it, up to the first that does not wait for the one below.
    fn hold_clocks(&mut self, id: RunId) -> Result<Vec<RunId>> {
        let mut held = Vec::new();
        for above in self.lineage(id)? {
            let children = &self.run(above)?.children;
            if held.last().is_some_and(|below| !children.iter().any(|it| it.run == *below && it.is_awaited())) {
                break;
            }
            self.run_mut(above)?.holds += 1;
            held.push(above);
        }
        Ok(held)
    }

    fn unused_approval_id(&mut self) -> Result<ApprovalId> {
        loop {
            let id = format!("{:08x}", self.snapshot.new_id().as_u128() as u32);
            if self.record::<Asker>(&id)?.is_none() {
                return Ok(ApprovalId(id));
            }
        }
    }

    /// Undoes [`Self::ask_approval`] for a call that has left the state `before`.
    pub(super) fn withdraw_approval(&mut self, before: &CallState) -> Result<()> {
        let CallState::Asking(approval) = before else { return Ok(()) };
        for id in self.record::<Asker>(&approval.id.0)?.map(|asker| asker.held).unwrap_or_default() {
            self.find_run_mut(id)?.into_iter().for_each(|run| run.holds = run.holds.saturating_sub(1));
        }
        self.set_record::<Asker>(&approval.id.0, None)
    }

    /// Lets a command run, or refuses it. A chat can answer only what was asked in that chat.
    pub fn resolve_approval(&mut self, approval: &ApprovalId, approve: bool, by: &Origin) -> Result<()> {
        let Some((id, call)) = self.answerable_call(approval, by)? else {
            refuse!(NotFound, "no command waits for approval {:?} here; it was answered or has expired", approval.0);
        };
        if approve {
            self.check_still_allowed(id, &call)?;
            self.set_call_state(id, &call.id, CallState::Cleared)?;
        } else {
            let denial = ToolOutput::failure("forbidden", "the person denied this command; do not try it again");
            self.close_call(id, &call.id, denial, None)?;
        }
        self.settle()
    }

    /// A request can wait for long, and the config may have changed since it was made.
    fn check_still_allowed(&mut self, id: RunId, exec: &ToolCall) -> Result<()> {
        let arguments = Arguments::parse(&exec.arguments)?;
        match self.check_call(id, exec).and_then(|session| self.needs_approval(&session, &arguments)) {
            Err(Error::Refused(_)) => refuse!(
                Conflict,
                "the config has since forbidden this command; deny it, or allow it again under `tools` and then approve"
            ),
            verdict => verdict.map(drop),
        }
    }

    fn answerable_call(&mut self, approval: &ApprovalId, by: &Origin) -> Result<Option<(RunId, ToolCall)>> {
        let Some(Asker { run, .. }) = self.record(&approval.0)? else { return Ok(None) };
        let may_answer = match (by, self.run(run)?.origin.clone()) {
            (Origin::Api, _) => true,
            (Origin::Chat(by), Origin::Chat(at)) => self.is_same_chat(by, &at)?,
            (Origin::Chat(_), Origin::Api) => false,
        };
        let asks = |state: &CallState| matches!(state, CallState::Asking(asked) if asked.id == *approval);
        let open = self.run(run)?.calls().iter().find(|open| may_answer && asks(&open.state));
        Ok(open.map(|open| (run, open.call.clone())))
    }

    /// The runs that wait for an approval.
    pub fn runs_awaiting_approval(&mut self) -> Result<Vec<Run>> {
        let mut ids: Vec<_> = self.records::<Asker>()?.into_iter().map(|(_, asker)| asker.run).collect();
        ids.sort();
        ids.dedup();
        ids.into_iter().map(|id| self.run(id).cloned()).collect()
    }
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
