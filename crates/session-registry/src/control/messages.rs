//! Calls that bring a message for a session, and wait for its run.

use std::{path::PathBuf, time::Duration};

use baton_domain::{Folder, Folders, Origin, RunId, policy::Requester};
use baton_proto::{
    WireError, optional, parse, parse_optional, registry::v1::CompleteRequest, required, v1 as pb, wire,
};
use baton_transitions::{Choices, Earlier, Request, Resumption, Run, Snapshot, Speaker};
use tonic::Status;

use super::{Control, view, work::push_back};

/// A run that ended longer ago is not what a retry is after: the SDKs pause for at most 8 s between two attempts.
const RECENT: Duration = Duration::from_secs(30);

/// How many of the newest requests with the same content a retry looks at.
const ATTEMPTS: usize = 256;

/// Every run of a request keeps the request's folders, so their number and length are bounded.
const FOLDERS: usize = 1000;
const PATH_BYTES: usize = 4096;

impl Control {
    pub(super) async fn send_message(&self, request: pb::SendRequest) -> Result<pb::SendResponse, Status> {
        let timeout = request.timeout_seconds;
        let id = self.accept(self.read_request(request)?).await?;
        self.outcome(id, timeout).await
    }

    pub(super) async fn complete_chat(&self, request: CompleteRequest) -> Result<pb::SendResponse, Status> {
        let send = required("send", request.send)?;
        let timeout = send.timeout_seconds;
        let mut message = self.read_request(send)?;
        message.choices.by_messages = request.by_messages;
        let id = match self.unanswered_attempt(request.retry_of).await? {
            Some(id) => {
                // The wait may be long, and the message large.
                drop(message);
                id
            }
            None => self.accept(message).await?,
        };
        self.outcome(id, timeout).await
    }

    pub(super) async fn resume(&self, request: pb::ResumeRunRequest) -> Result<pb::ResumeRunResponse, Status> {
        let resumption = Resumption {
            run: parse("run_id", &request.run_id)?,
            requester: Requester::operator(),
            model: optional(request.model),
            message: optional(request.message),
            from_start: request.from_start,
            request_id: parse_optional("request_id", &request.request_id)?,
        };
        let is_full = self.queue_is_full();
        let resuming = self.0.transact(move |engine| {
            let id = engine.resume(resumption.clone())?;
            push_back(engine, id, is_full)
        });
        let pb::SendResponse { run_id, session_key, status, reply, error, earlier_replies, usage, receipt, progress } =
            self.outcome(resuming.await?, request.timeout_seconds).await?;
        Ok(pb::ResumeRunResponse {
            run_id,
            session_key,
            status,
            reply,
            error,
            earlier_replies,
            usage,
            receipt,
            progress,
        })
    }

    /// The newest run that an earlier attempt may have begun, unless someone has had its answer.
    async fn unanswered_attempt(&self, stem: String) -> Result<Option<RunId>, Status> {
        if stem.is_empty() {
            return Ok(None);
        }
        self.0
            .read(move |tables| {
                let now = tables.now();
                let is_stale = |run: &Run| run.ended_at().is_some_and(|at| now.since(at) > RECENT);
                let is_answered = |run: &Run| run.idempotency.as_ref().is_some_and(|idempotency| idempotency.answered);
                let open = |run: Run| (!is_answered(&run) && !is_stale(&run)).then_some(run.id);
                Ok(tables.runs_of_requests(&stem, ATTEMPTS, open)?.into_iter().flatten().next())
            })
            .await
    }

    fn read_request(&self, request: pb::SendRequest) -> Result<Request, Status> {
        let history = request.history.into_iter().map(|pb::HistoryMessage { text, from_model, instructions }| {
            let speaker = match (instructions, from_model) {
                (true, _) => Speaker::Client,
                (false, true) => Speaker::Model,
                (false, false) => Speaker::User,
            };
            Earlier { speaker, text }
        });
        Ok(Request {
            session: self.addressed("session_key", &request.session_key, &request.agent_id)?,
            text: request.message,
            sender: None,
            origin: Origin::Api,
            request_id: parse_optional("request_id", &request.request_id)?,
            requester: Requester::operator(),
            history: history.collect(),
            choices: Choices {
                folders: read_folders(request.workspaces)?,
                model: optional(request.model),
                by_messages: false,
            },
        })
    }

    async fn accept(&self, request: Request) -> Result<RunId, Status> {
        let is_full = self.queue_is_full();
        self.0
            .transact_for(&request.session.clone(), move |engine| {
                let id = engine.accept(request.clone())?;
                push_back(engine, id, is_full)
            })
            .await
    }

    async fn outcome(&self, id: RunId, timeout_seconds: Option<u32>) -> Result<pb::SendResponse, Status> {
        let timeout = timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let run = self.wait_for(id, timeout, |run| run.ending().is_some()).await?;
        let (mut earlier_replies, receipt, progress) = match run.replies.inline() {
            // The usual short answer needs no further read.
            Some(replies) if run.resumes.is_none() && run.findings.is_empty() => {
                (replies.to_vec(), run.receipt.clone(), String::new())
            }
            _ => {
                self.0.look(move |engine| Ok((engine.replies(id)?, engine.receipt(id)?, engine.progress(id)?))).await?
            }
        };
        Ok(pb::SendResponse {
            run_id: run.id.to_string(),
            session_key: run.session.to_string(),
            status: view::run_status(&run).into(),
            reply: earlier_replies.pop().unwrap_or_default(),
            error: wire::text(run.error()),
            earlier_replies,
            usage: Some(run.total_usage.into()),
            receipt: pb::Receipt::of(receipt),
            progress,
        })
    }
}

fn read_folders(workspaces: Vec<pb::Workspace>) -> Result<Folders, WireError> {
    let invalid = |reason: String| Err(WireError::Invalid("workspaces", reason));
    if workspaces.len() > FOLDERS {
        return invalid(format!("name at most {FOLDERS}; one without an agent_id stands for all other agents"));
    }
    let mut folders = Folders::default();
    for pb::Workspace { agent_id, path, create } in workspaces {
        if !path.starts_with('/') || path.len() > PATH_BYTES {
            return invalid(format!("a path must be absolute, and have at most {PATH_BYTES} bytes"));
        }
        let folder = Folder { path: PathBuf::from(path), create };
        let earlier = match parse_optional("agent_id", &agent_id)? {
            Some(agent) => folders.by_agent.insert(agent, folder),
            None => folders.others.replace(folder),
        };
        if earlier.is_some() {
            return invalid(format!("the agent_id {agent_id:?} has two; give each agent one"));
        }
    }
    Ok(folders)
}
