//! The session tools. They run in the transaction that commits the call, so each happens exactly once.
//!
//! A tool checks everything before it changes anything, so a refusal leaves nothing behind.

mod bridge;
mod corrections;
mod cycles;
mod inspect;
mod reach;
mod relay;
mod send;
mod spawn;
mod subagents;
mod transcripts;

use baton_domain::{
    Arguments, CallId, Origin, RequestId, RunId, SessionKey, ToolCall, ToolOutput, policy::Requester,
    session_tools::SessionTool, text::excerpt,
};
use serde_json::{Value, json};

use crate::{
    Error, Job, Purpose, Refusal, Result, RunKind, State, Transaction,
    error::refuse,
    lifecycle::{Actor, Admitted, Fingerprint},
};

/// A session tool, called through the API.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// The session to act as, which is opened if it is new.
    pub session: SessionKey,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, as JSON text.
    pub arguments: String,
    /// Makes a repeat harmless.
    pub request_id: Option<RequestId>,
}

/// Where the result of an [`Invocation`] is.
#[derive(Debug, Clone)]
pub enum Invoked {
    /// Here, because the tool only reads.
    Answered(ToolOutput),
    /// Nowhere, because the tool refused.
    Refused(Refusal),
    /// In this run's `answer`, now or later.
    Run(RunId),
}

/// One call of a session tool that starts work.
struct Call<'a> {
    id: &'a CallId,
    run: RunId,
    caller: &'a Actor,
    arguments: &'a Arguments,
    /// A model made the call, so there is a turn that a result can wake.
    in_turn: bool,
}

impl Transaction<'_> {
    /// Calls a session tool without a turn, on an allowance of its own.
    pub fn invoke(&mut self, invocation: Invocation) -> Result<Invoked> {
        let parsed = Arguments::parse(&invocation.arguments)?;
        let summary = ["task", "message", "target"].iter().find_map(|name| parsed.text(name)).unwrap_or_default();
        let request = format!("{}: {}", invocation.tool, excerpt(&summary, 200));
        let fingerprint = Fingerprint::of_call(&invocation, &request);
        let Invocation { session, tool: name, arguments, request_id } = invocation;
        if let Some(first) = self.repeated(request_id.as_ref(), &fingerprint)? {
            return Ok(Invoked::Run(first));
        }
        let Some(tool) = SessionTool::named(&name) else {
            let known = SessionTool::ALL.map(SessionTool::name).join(", ");
            refuse!(NotFound, "{:?} is not a session tool; use one of: {known}", excerpt(&name, 60));
        };
        let caller = Actor::new(self.session_or_new(&session)?, Requester::operator());
        self.check_addressable(&caller)?;
        match self.check_tool(&caller, None, &name).and_then(|()| self.look_up(&caller, tool, &parsed)) {
            Ok(None) => {}
            Ok(Some(result)) => return Ok(Invoked::Answered(ToolOutput::ok(result.to_string()))),
            Err(Error::Refused(refusal)) => return Ok(Invoked::Refused(refusal)),
            Err(fault) => return Err(fault),
        }
        let id = self.open_request(RunKind::ToolCall, caller, &request, Origin::Api, request_id)?;
        let call = ToolCall { id: CallId::new("api"), name, arguments };
        let run = self.run_mut(id)?;
        (run.job, run.state) = (Some(Job::new(Purpose::ApiCall, [call])), State::Blocked);
        run.request_digest = Some(fingerprint.digest);
        // First, so that the call has its answer before anything that it starts moves.
        self.stir_run(id);
        let refused = self.admit_calls(id)?;
        self.settle()?;
        Ok(refused.map_or(Invoked::Run(id), Invoked::Refused))
    }

    /// The result of a tool that only reads, or `None` for one that acts.
    fn look_up(&mut self, caller: &Actor, tool: SessionTool, arguments: &Arguments) -> Result<Option<Value>> {
        Ok(Some(match tool {
            SessionTool::List => self.list_sessions(caller, arguments)?,
            SessionTool::History => self.history(caller, arguments)?,
            SessionTool::Status => self.session_status(caller, arguments)?,
            SessionTool::SpawnStatus => self.spawn_status(caller, arguments)?,
            SessionTool::AgentsList => self.list_agents(caller)?,
            SessionTool::ReadResult => self.read_result(caller, arguments)?,
            SessionTool::Subagents if arguments.word("action").is_none_or(|action| action == "list") => {
                self.list_subagents(caller)?
            }
            SessionTool::Send
            | SessionTool::Spawn
            | SessionTool::Bridge
            | SessionTool::Yield
            | SessionTool::Subagents => {
                return Ok(None);
            }
        }))
    }

    pub(crate) fn call_session_tool(
        &mut self,
        run: RunId,
        caller: &Actor,
        tool: SessionTool,
        id: &CallId,
        arguments: &Arguments,
    ) -> Result<Admitted> {
        if let Some(result) = self.look_up(caller, tool, arguments)? {
            return Ok(done(&result));
        }
        let call = Call { id, run, caller, arguments, in_turn: self.run(run)?.turn().is_some() };
        match tool {
            SessionTool::Send => self.send(&call),
            SessionTool::Spawn => self.spawn(&call),
            SessionTool::Bridge => self.bridge(&call),
            SessionTool::Subagents => Ok(done(&self.control_subagents(caller, arguments)?)),
            _ => {
                self.run_mut(run)?.turn_mut().into_iter().for_each(|turn| turn.yielded = true);
                Ok(done(&json!({"status": "yielded"})))
            }
        }
    }
}

fn done(result: &Value) -> Admitted {
    Admitted::Done(ToolOutput::ok(result.to_string()))
}
