//! Calls that bring a message for a session, and wait for its run.

use std::{path::PathBuf, time::Duration};

use baton_domain::{Folder, Folders, Origin, RunId};
use baton_proto::{WireError, optional, parse_optional, v1 as pb, wire};
use baton_store::Subject;
use baton_transitions::{Choices, Earlier, OutputSchema, Request, Resumption, Run, Speaker};
use tonic::Status;

use super::{Control, caller::Need, view, work::push_back};
use crate::{signals::Topic, status::status};

/// Every run of a request keeps the request's folders, so their number and length are bounded.
const FOLDERS: usize = 1000;
const PATH_BYTES: usize = 4096;

impl Control {
    pub(super) async fn send_message(&self, request: pb::SendRequest) -> Result<pb::SendResponse, Status> {
        let timeout = request.timeout_seconds;
        let request = self.read_request(request)?;
        if timeout.is_some() {
            return self.outcome(self.accept(request).await?, timeout).await;
        }
        // Whoever subscribes before a new run is committed misses nothing, and so need not read the run first.
        let registry = self.0.clone();
        let accepting = self.accept_and(request, move |run| {
            (run.revision == 0).then(|| registry.hub.subscribe(Topic::Outcome(run.id)))
        });
        let (id, signals) = accepting.await?;
        self.answer_of(&*self.wait_with(id, signals, None, |run| run.ending().is_some()).await?).await
    }

    pub(super) async fn resume(&self, request: pb::ResumeRunRequest) -> Result<pb::ResumeRunResponse, Status> {
        let resumption = Resumption {
            run: self.run_id("run_id", &request.run_id).await?,
            requester: self.requester(),
            model: optional(request.model),
            message: optional(request.message),
            from_start: request.from_start,
            request_id: parse_optional("request_id", &request.request_id)?,
        };
        let overload = self.overload();
        let resuming = self.0.transact(move |engine| {
            let id = engine.resume(resumption.clone())?;
            push_back(engine, id, &overload)
        });
        let pb::SendResponse {
            run_id,
            session_key,
            status,
            reply,
            error,
            earlier_replies,
            usage,
            receipt,
            progress,
            structured,
            files,
        } = self.outcome(resuming.await?, request.timeout_seconds).await?;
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
            structured,
            files,
        })
    }

    pub(super) fn read_request(&self, request: pb::SendRequest) -> Result<Request, Status> {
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
            requester: self.requester(),
            history: history.collect(),
            choices: Choices {
                folders: self.folders(request.workspaces)?,
                output_schema: read_schema(&request.output_schema)?,
                callback: self.callback(&request.callback_url)?,
                model: optional(request.model),
                by_messages: false,
                files: request.attachments.into_iter().map(Into::into).collect(),
                context: None,
            },
        })
    }

    pub(super) async fn accept(&self, request: Request) -> Result<RunId, Status> {
        Ok(self.accept_and(request, |_| ()).await?.0)
    }

    /// Accepts a message, and calls `also` on its run before that is committed.
    async fn accept_and<T: Send + 'static>(
        &self,
        request: Request,
        also: impl Fn(&Run) -> T + Send + 'static,
    ) -> Result<(RunId, T), Status> {
        let overload = self.overload();
        let subject = Subject { session: request.session.clone(), run: None, request: request.request_id.clone() };
        self.0
            .transact_for(subject, move |engine| {
                let id = engine.accept(request.clone())?;
                Ok((push_back(engine, id, &overload)?, also(engine.run(id)?)))
            })
            .await
    }

    pub(super) async fn outcome(&self, id: RunId, timeout_seconds: Option<u32>) -> Result<pb::SendResponse, Status> {
        let timeout = timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let run = self.wait_for(id, timeout, |run| run.ending().is_some()).await?;
        self.answer_of(&run).await
    }

    /// Naming a folder reaches past any workspace, so no key may.
    pub(super) fn folders(&self, workspaces: Vec<pb::Workspace>) -> Result<Folders, Status> {
        if !workspaces.is_empty() {
            self.require(Need::Operator).map_err(status)?;
        }
        Ok(read_folders(workspaces)?)
    }

    pub(super) async fn answer_of(&self, run: &Run) -> Result<pb::SendResponse, Status> {
        let id = run.id;
        let structured = if run.is_typed() { self.0.look(move |engine| engine.structured(id)).await? } else { None };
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
            status: view::run_status(run).into(),
            reply: earlier_replies.pop().unwrap_or_default(),
            error: wire::text(run.error()),
            earlier_replies,
            usage: Some(run.total_usage.into()),
            receipt: pb::Receipt::of(receipt),
            progress,
            structured: structured.unwrap_or_default(),
            files: run.files.iter().cloned().map(Into::into).collect(),
        })
    }
}

pub(super) fn read_schema(json: &str) -> Result<Option<OutputSchema>, Status> {
    (!json.is_empty()).then(|| OutputSchema::parse(json)).transpose().map_err(status)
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
