//! Open tool calls: their order, the policy that they pass, and the one result that each gets.

use baton_domain::{
    Arguments, CallId, EntryBody, FinallyReport, RunId, ToolCall, ToolOutput,
    policy::{ExecPolicy, ExecVerdict},
    session_tools::SessionTool,
};
use serde_json::json;

use super::{Actor, loops::error_of, oversize::within_limit};
use crate::{CallState, Error, OpenCall, Purpose, Refusal, Result, Transaction, error::refuse};

/// What became of a call when its time came.
pub(crate) enum Admitted {
    /// It has its result.
    Done(ToolOutput),
    /// It stays open.
    Open(CallState),
}

impl Transaction<'_> {
    /// Admits every pending call that nothing listed before it holds back. Returns the last refusal, if there was any.
    pub(crate) fn admit_calls(&mut self, id: RunId) -> Result<Option<Refusal>> {
        let mut refused = None;
        while let Some(call) = next_pending(self.run(id)?.calls()).cloned() {
            match self.admit(id, &call) {
                Ok(Admitted::Open(state)) => self.set_call_state(id, &call.id, state)?,
                Ok(Admitted::Done(output)) => self.close_call(id, &call.id, output, None)?,
                Err(Error::Refused(refusal)) => {
                    refused = Some(refusal.clone());
                    let output = self.explain_refusal(id, &call, refusal)?;
                    self.close_call(id, &call.id, output, None)?;
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(refused)
    }

    fn admit(&mut self, id: RunId, call: &ToolCall) -> Result<Admitted> {
        let session = self.check_call(id, call)?;
        if let Some(tool) = SessionTool::named(&call.name) {
            return self.call_session_tool(id, &session, tool, &call.id, &Arguments::parse(&call.arguments)?);
        }
        if call.name == "exec" {
            let arguments = Arguments::parse(&call.arguments)?;
            if self.needs_approval(&session, &arguments)? {
                return Ok(Admitted::Open(CallState::Asking(self.ask_approval(id, &arguments, None)?)));
            }
        }
        Ok(Admitted::Open(CallState::Cleared))
    }

    /// Refuses a tool that the run may not call. Returns the session with the rights that the call has.
    pub(super) fn check_call(&mut self, id: RunId, call: &ToolCall) -> Result<Actor> {
        let run = self.run(id)?;
        let by_skill = run.turn().and_then(|turn| turn.allowed_tools.clone());
        let is_finally = run.is_closed();
        let mut actor = self.actor_of(id)?;
        if is_finally {
            // The last layer is the spawn's own `tools`, which are for the model. The same spawn ordered these steps.
            actor.session.tools.0.pop();
        }
        self.check_tool(&actor, by_skill, &call.name)?;
        Ok(actor)
    }

    /// Refuses a command that no approval could let run.
    pub(super) fn needs_approval(&self, session: &Actor, exec: &Arguments) -> Result<bool> {
        let lists = &self.agent(session.key.agent())?.exec.elevated_for;
        if let Some(sender) = session.requester.sender.as_ref().filter(|_| exec.flag("elevated"))
            && !lists.iter().all(|list| list.iter().any(|key| key.matches(Some(sender))))
        {
            refuse!(Forbidden, "tools.elevated.allowFrom does not name this person, so no command runs unconfined");
        }
        let sets_env = exec.structure("env").is_some_and(|env| env != json!({}) && env != json!([]));
        let judge = if exec.flag("elevated") { ExecPolicy::judge_elevated } else { ExecPolicy::judge };
        match judge(&self.agent(session.key.agent())?.exec, &exec.required("command")?, sets_env) {
            ExecVerdict::Run => Ok(false),
            ExecVerdict::Ask => Ok(true),
            ExecVerdict::Refuse(reason) => refuse!(Forbidden, "{reason}"),
        }
    }

    pub(super) fn set_call_state(&mut self, id: RunId, call: &CallId, state: CallState) -> Result<()> {
        let calls = self.run_mut(id)?.job.iter_mut().flat_map(|job| &mut job.calls);
        let Some(open) = calls.into_iter().find(|open| open.call.id == *call) else { return Ok(()) };
        let before = std::mem::replace(&mut open.state, state);
        self.stir_run(id);
        self.withdraw_approval(&before)
    }

    /// Gives an open call its result. A call that is not open has had one, and gets no other.
    pub(super) fn close_call(&mut self, id: RunId, call: &CallId, output: ToolOutput, exit: Option<i32>) -> Result<()> {
        let run = self.run_mut(id)?;
        let Some(job) = &mut run.job else { return Ok(()) };
        let Some(index) = job.calls.iter().position(|open| open.call.id == *call) else { return Ok(()) };
        let OpenCall { call, state } = job.calls.remove(index);
        let output = ToolOutput { text: within_limit(output.text), ..output };
        match &mut job.purpose {
            Purpose::Turn(turn) => {
                let output = turn.count_repeat(&call, output);
                let key = run.session.clone();
                self.append(&key, id, EntryBody::ToolResult { call: call.id, tool: call.name, output })?;
            }
            Purpose::ApiCall => {
                run.error = output.failed.then(|| error_of(&output));
                run.answer = Some(output);
            }
            Purpose::Finally(_) => {
                let command = Arguments::parse(&call.arguments)?.required("command")?;
                run.finally_reports.push(FinallyReport { command, exit_code: exit, output: output.text });
            }
        }
        self.stir_run(id);
        self.withdraw_approval(&state)
    }

    pub(super) fn close_all_calls(&mut self, id: RunId, output: &ToolOutput) -> Result<()> {
        let calls: Vec<_> = self.run(id)?.calls().iter().map(|open| open.call.id.clone()).collect();
        calls.iter().try_for_each(|call| self.close_call(id, call, output.clone(), None))
    }
}

fn next_pending(calls: &[OpenCall]) -> Option<&ToolCall> {
    let first_change = calls.iter().position(OpenCall::changes_things).unwrap_or(calls.len());
    let may_begin = |(index, open): &(usize, &OpenCall)| {
        open.state == CallState::Pending && (*index <= first_change || !open.follows_changes())
    };
    calls.iter().enumerate().find(may_begin).map(|(_, open)| &open.call)
}

impl From<Refusal> for ToolOutput {
    fn from(refusal: Refusal) -> Self {
        Self::failure(if matches!(refusal, Refusal::Forbidden(_)) { "forbidden" } else { "error" }, refusal)
    }
}
