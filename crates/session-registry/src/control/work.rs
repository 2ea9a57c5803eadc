//! Calls of session tools, and what all calls that start work share.

use std::{sync::Arc, time::Duration};

use baton_domain::{Part, RunId, SessionKey, ToolOutput, policy::Budget};
use baton_proto::{optional, parse_optional, v1 as pb, wire};
use baton_transitions::{
    ApiCall, ApiCallState, ApiRequest, Attached, BridgeArguments, Cause, Deliver, Engine, Invocation, Invoked, Reason,
    Refusal, Run, RunKind, SpawnArguments, Started, Stay,
};
use tonic::Status;

use super::{Control, caller::Need, messages::read_schema, view};
use crate::status::status;

impl Control {
    pub(super) async fn spawn_child(&self, request: pb::SpawnRequest) -> Result<pb::SpawnResponse, Status> {
        let session = self.addressed("parent_session_key", &request.parent_session_key, "")?;
        let request_id = request.request_id.clone();
        let call = self.invocation(session, ApiRequest::Spawn(self.spawn_arguments(request)?), &request_id)?;
        let Started { run, session } = self.start_work(call).await?.0;
        Ok(pb::SpawnResponse { run_id: run.to_string(), child_session_key: wire::text(session) })
    }

    pub(super) async fn run_bridge(&self, request: pb::BridgeRequest) -> Result<pb::BridgeResponse, Status> {
        let session = self.addressed("session_key", &request.session_key, "")?;
        let arguments = BridgeArguments {
            pattern: request.pattern.parse().map_err(status)?,
            sessions: request.sessions,
            message: request.message,
            into: optional(request.into),
            max_rounds: request.max_rounds.map(|rounds| rounds as usize),
            wait: request.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
        };
        let call = self.invocation(session, ApiRequest::Bridge(arguments), &request.request_id)?;
        let (Started { run: flow, .. }, call) = self.start_work(call).await?;
        let has_waited = call.api_call().is_some_and(|call| !call.follows);
        if has_waited
            && call.failure().is_some_and(|failure| matches!(failure.cause, Cause::Cancelled | Cause::Deadline))
        {
            return Err(status(Reason::NotAtWork.refusal(call.error().unwrap_or_default())));
        }
        self.0.look(move |engine| view::bridge(engine, flow)).await
    }

    pub(super) async fn invoke(&self, request: pb::InvokeToolRequest) -> Result<pb::InvokeToolResponse, Status> {
        let session = self.addressed("session_key", &request.session_key, "")?;
        let tool = ApiRequest::parse(&request.tool, &request.arguments).map_err(status)?;
        let call = Invocation { attended: request.attended, ..self.invocation(session, tool, &request.request_id)? };
        let output = match self.call_tool(call, |refusal| Ok(Invoked::Refused(refusal))).await? {
            Invoked::Answered(output) => output,
            Invoked::Refused(refusal) => refusal.into(),
            Invoked::Run(id) => self.result_of(id).await?,
        };
        Ok(pb::InvokeToolResponse { result: output.text, failed: output.failed })
    }

    /// What a call started, and the call's own run once it has its result. A refusal is an error, and stores nothing.
    pub(super) async fn start_work(&self, call: Invocation) -> Result<(Started, Arc<Run>), Status> {
        let Invoked::Run(id) = self.call_tool(call, |refusal| Err(refusal.into())).await? else {
            return Err(Status::internal("the call has no run"));
        };
        let run = self.answered(id).await?;
        match run.api_call().and_then(|call| call.started.clone()) {
            Some(started) => Ok((started, run)),
            None => Err(status(Reason::NotAtWork.refusal(run.error().unwrap_or_default()))),
        }
    }

    async fn call_tool(
        &self,
        call: Invocation,
        on_refusal: fn(Refusal) -> baton_transitions::Result<Invoked>,
    ) -> Result<Invoked, Status> {
        let (session, overload) = (call.session.clone(), self.overload());
        let may_write = self.require(Need::Write);
        let invoking = self.0.transact_for(session.clone().into(), move |engine| {
            match (engine.invoke(call.clone())?, &may_write) {
                (answered @ Invoked::Answered(_), _) => Ok(answered),
                (_, Err(refusal)) => Err(refusal.clone().into()),
                (Invoked::Run(id), Ok(())) => push_back(engine, id, &overload).map(Invoked::Run),
                (Invoked::Refused(refusal), Ok(())) => on_refusal(refusal),
            }
        });
        invoking.await
    }

    /// A call's run, once it has its result. The stand-in for a damaged run ends without one.
    async fn answered(&self, id: RunId) -> Result<Arc<Run>, Status> {
        self.wait_for(id, None, |run| run.api_call().is_some_and(ApiCall::is_answered) || run.ending().is_some()).await
    }

    async fn result_of(&self, id: RunId) -> Result<ToolOutput, Status> {
        let run = self.answered(id).await?;
        let Some(ApiCallState::Answered { result, failed }) = run.api_call().map(|call| call.state.clone()) else {
            return Ok(ToolOutput::failure("error", run.error().unwrap_or_default()));
        };
        let text = match result.parts() {
            [Part::Text(text)] => text.clone(),
            _ => self.0.look(move |engine| engine.text(&result)).await?,
        };
        Ok(ToolOutput { text, failed })
    }

    pub(super) fn invocation(
        &self,
        session: SessionKey,
        request: ApiRequest,
        request_id: &str,
    ) -> Result<Invocation, Status> {
        let request_id = parse_optional("request_id", request_id)?;
        Ok(Invocation {
            session,
            requester: self.requester(),
            request,
            request_id,
            folders: Default::default(),
            attended: false,
        })
    }

    pub(super) fn overload(&self) -> Option<Refusal> {
        self.0.overload.refusal(Some(&self.scope().unwrap_or_default()))
    }
}

/// Refuses new work under overload, or its key is over its limit. Repeats, and requests that are answered at once, pass.
pub(super) fn push_back(
    engine: &mut Engine,
    id: RunId,
    overload: &Option<Refusal>,
) -> baton_transitions::Result<RunId> {
    let run = engine.run(id)?;
    // A key's limit can end the work before this look at it.
    let adds_work = run.revision == 0
        && (run.is_busy()
            || run.kind() != RunKind::Command && run.api_call().is_none_or(|call| call.started.is_some()));
    if !adds_work {
        return Ok(id);
    }
    let principal = run.source.requester.principal.clone();
    engine.check_account(&principal)?;
    overload.clone().map_or(Ok(id), |refusal| Err(refusal.into()))
}

impl Control {
    /// A model's junk is ignored, but a program hears of its mistake.
    pub(super) fn spawn_arguments(&self, request: pb::SpawnRequest) -> Result<SpawnArguments, Status> {
        one_of("mode", &request.mode, &["run", "session"])?;
        one_of("cleanup", &request.cleanup, &["keep", "delete"])?;
        one_of("sandbox", &request.sandbox, &["inherit", "require"])?;
        one_of("context", &request.context, &["isolated", "fork"])?;
        one_of("runtime", &request.runtime, &["subagent", "acp"])?;
        one_of("deliver", &request.deliver, &["none", "parent", "channel"])?;
        let given = |text: String| Some(text).filter(|text| !text.trim().is_empty());
        let tools = request.tools.unwrap_or_default();
        Ok(SpawnArguments {
            task: request.task,
            label: given(request.label),
            agent: given(request.agent_id),
            model: given(request.model),
            thinking: parse_optional("thinking", &request.thinking)?,
            timeout: request.run_timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            stay: Stay::of(given(request.mode).as_deref(), given(request.cleanup).as_deref(), request.thread),
            thread: request.thread,
            requires_sandbox: request.sandbox == "require",
            deliver: Deliver::named(&request.deliver),
            finally: request.finally.into_iter().filter_map(given).collect(),
            allow: tools.allow,
            deny: tools.deny,
            output_schema: read_schema(&request.output_schema)?,
            collect: false,
            callback: self.callback(&request.callback_url)?,
            cwd: given(request.cwd),
            worktree: request.worktree,
            fork: request.context == "fork",
            outside: request.runtime == "acp",
            attachments: request
                .attachments
                .into_iter()
                .map(|file| Attached::Content(file.name, file.content))
                .collect(),
            verify: request.verify.into_iter().filter_map(given).collect(),
            verify_attempts: Some(request.verify_attempts).filter(|attempts| *attempts > 0),
            budget: request.budget.and_then(|it| Budget::of(Some(it.model_calls), Some(it.tokens), Some(it.usd))),
        })
    }
}

fn one_of(field: &'static str, value: &str, allowed: &[&str]) -> Result<(), Status> {
    if value.is_empty() || allowed.contains(&value) {
        return Ok(());
    }
    Err(baton_proto::WireError::Invalid(field, format!("use one of: {}", allowed.join(", "))).into())
}
