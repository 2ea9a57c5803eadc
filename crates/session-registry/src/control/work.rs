//! Calls of session tools, and what all calls that start work share.

use baton_domain::{Arguments, RunId, SessionKey, ToolOutput};
use baton_proto::{parse, parse_optional, v1 as pb};
use baton_transitions::{Invocation, Invoked, Refusal, Run, Transaction};
use serde_json::json;
use tonic::Status;

use super::{Control, view};
use crate::status::status;

/// New requests are refused while this many turns wait for a runner.
const QUEUE_LIMIT: i64 = 20_000;

impl Control {
    pub(super) async fn spawn_child(&self, request: pb::SpawnRequest) -> Result<pb::SpawnResponse, Status> {
        let session = self.addressed("parent_session_key", &request.parent_session_key, "")?;
        // A model's junk is ignored, but a program should hear of its mistake.
        parse_optional::<baton_domain::Thinking>("thinking", &request.thinking)?;
        one_of("mode", &request.mode, &["run", "session"])?;
        one_of("cleanup", &request.cleanup, &["keep", "delete"])?;
        one_of("sandbox", &request.sandbox, &["inherit", "require"])?;
        one_of("deliver", &request.deliver, &["none", "parent", "channel"])?;
        // The message's JSON names are the tool's.
        let arguments = json!(request).to_string();
        let result = self.start_work(invocation(session, "sessions_spawn", arguments, &request.request_id)?).await?;
        Ok(pb::SpawnResponse {
            run_id: result.text("runId").unwrap_or_default(),
            child_session_key: result.text("childSessionKey").unwrap_or_default(),
        })
    }

    pub(super) async fn run_bridge(&self, request: pb::BridgeRequest) -> Result<pb::BridgeResponse, Status> {
        let session = self.addressed("session_key", &request.session_key, "")?;
        let call = invocation(session, "sessions_bridge", json!(request).to_string(), &request.request_id)?;
        let id = parse("runId", &self.start_work(call).await?.text("runId").unwrap_or_default())?;
        Ok(view::bridge(self.load_run(id).await?))
    }

    pub(super) async fn invoke(&self, request: pb::InvokeToolRequest) -> Result<pb::InvokeToolResponse, Status> {
        let session = self.addressed("session_key", &request.session_key, "")?;
        let call = invocation(session, &request.tool, request.arguments, &request.request_id)?;
        let output = self.call_tool(call, |refusal| Ok(Invoked::Refused(refusal))).await?;
        Ok(pb::InvokeToolResponse { result: output.text, failed: output.failed })
    }

    /// The result of a tool that started a run. A refusal is an error, and leaves nothing stored.
    async fn start_work(&self, call: Invocation) -> Result<Arguments, Status> {
        let output = self.call_tool(call, |refusal| Err(refusal.into())).await?;
        let result = Arguments::parse(&output.text).unwrap_or_default();
        match result.text("runId") {
            Some(_) => Ok(result),
            // The call was cancelled while it waited.
            None => Err(status(Refusal::Conflict(result.text("error").unwrap_or_default()))),
        }
    }

    async fn call_tool(
        &self,
        call: Invocation,
        on_refusal: fn(Refusal) -> baton_transitions::Result<Invoked>,
    ) -> Result<ToolOutput, Status> {
        let is_full = self.queue_is_full();
        let invoked = self.0.transact(move |transaction| match transaction.invoke(call.clone())? {
            Invoked::Run(id) => push_back(transaction, id, is_full).map(Invoked::Run),
            Invoked::Refused(refusal) => on_refusal(refusal),
            answered @ Invoked::Answered(_) => Ok(answered),
        });
        let id = match invoked.await? {
            Invoked::Answered(output) => return Ok(output),
            Invoked::Refused(refusal) => return Ok(refusal.into()),
            Invoked::Run(id) => id,
        };
        let run = self.wait_for(id, None, |run| run.answer.is_some()).await?;
        run.answer.clone().ok_or_else(|| Status::internal("the call has no answer"))
    }

    /// The session that a key names, else an agent's main session, else the default agent's.
    pub(super) fn addressed(&self, field: &'static str, key: &str, agent: &str) -> Result<SessionKey, Status> {
        let agent = parse_optional("agent_id", agent)?;
        let main = || SessionKey::main(&agent.unwrap_or_else(|| self.0.config.current().policy.default_agent.clone()));
        // OpenClaw's clients call the main session just that.
        Ok(parse_optional(field, if key == "main" { "" } else { key })?.unwrap_or_else(main))
    }

    pub(super) fn queue_is_full(&self) -> bool {
        self.0.metrics.queue_depth.get() >= QUEUE_LIMIT
    }
}

/// Refuses new work while the queue is full. Repeats, and requests that are answered at once, pass.
pub(super) fn push_back(transaction: &mut Transaction, id: RunId, is_full: bool) -> baton_transitions::Result<RunId> {
    let adds_work = |run: &Run| run.revision == 0 && (run.ending().is_none() || !run.children.is_empty());
    if is_full && adds_work(transaction.run(id)?) {
        let text = format!("{QUEUE_LIMIT} turns already wait for a runner; try again later, or add runners");
        return Err(Refusal::Busy(text).into());
    }
    Ok(id)
}

fn invocation(session: SessionKey, tool: &str, arguments: String, request_id: &str) -> Result<Invocation, Status> {
    Ok(Invocation { session, tool: tool.to_owned(), arguments, request_id: parse_optional("request_id", request_id)? })
}

fn one_of(field: &'static str, value: &str, allowed: &[&str]) -> Result<(), Status> {
    if value.is_empty() || allowed.contains(&value) {
        return Ok(());
    }
    Err(baton_proto::WireError::Invalid(field, format!("use one of: {}", allowed.join(", "))).into())
}
