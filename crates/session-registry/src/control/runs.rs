//! Reading runs.

use std::time::Duration;

use baton_domain::{Ending, Origin, RunId, text::fold};
use baton_proto::{WireError, parse_optional, v1 as pb, wire};
use baton_store::{RunQuery, Standing, Tables};
use baton_transitions::Run;
use tonic::Status;

use super::{Control, page_size, view};

const ITEMS_SHOWN: usize = 200;

/// The limits of a search.
const SEARCH_WORDS: usize = 10;
const SEARCH_BYTES: usize = 1000;

impl Control {
    pub(super) async fn load_run(&self, id: RunId) -> Result<Run, Status> {
        self.0.look(move |engine| engine.run(id).cloned()).await
    }

    pub(super) async fn whole_run(&self, id: RunId) -> Result<pb::Run, Status> {
        self.0.look(move |engine| view::run(engine, id)).await
    }

    pub(super) async fn run_with_tree(&self, request: pb::GetRunRequest) -> Result<pb::GetRunResponse, Status> {
        let id = self.run_id("run_id", &request.run_id).await?;
        let mut run = self.whole_run(id).await?;
        let is_request = run.parent_run_id.is_empty();
        let mut descendants = match request.tree {
            true => self.0.read(move |tables| descendants(tables, id, is_request, ITEMS_SHOWN)).await?,
            false => Vec::new(),
        };
        descendants.iter_mut().chain([&mut run]).for_each(|run| self.0.outputs.complete(run));
        Ok(pb::GetRunResponse { run: Some(run), descendants })
    }

    pub(super) async fn page_of_runs(&self, request: pb::ListRunsRequest) -> Result<pb::ListRunsResponse, Status> {
        let size = page_size(request.page_size, 50);
        let query = RunQuery { limit: size + 1, ..self.read_query(&request).await? };
        let outputs = self.0.outputs.clone();
        self.0
            .read(move |tables| {
                let mut found = tables.runs(&query, |run| (run.id, run.source.root, view::run_summary(&run)))?;
                let has_more = found.len() > size;
                found.truncate(size);
                let mut page = pb::ListRunsResponse {
                    next_page_token: wire::text(found.last().filter(|_| has_more).map(|(id, ..)| id)),
                    ..Default::default()
                };
                for (id, root, run) in found {
                    page.runs.push(run);
                    if request.tree {
                        page.descendants.extend(descendants(tables, id, id == root, 0)?);
                    }
                }
                page.descendants.sort_by(|a, b| a.run_id.cmp(&b.run_id));
                page.descendants.dedup_by(|a, b| a.run_id == b.run_id);
                page.runs.iter_mut().chain(&mut page.descendants).for_each(|run| outputs.complete(run));
                Ok(page)
            })
            .await
    }

    async fn read_query(&self, request: &pb::ListRunsRequest) -> Result<RunQuery, Status> {
        let words: Vec<_> = request.query.split_whitespace().take(SEARCH_WORDS + 1).collect();
        if words.len() > SEARCH_WORDS || request.query.len() > SEARCH_BYTES {
            let remedy = format!("search for at most {SEARCH_WORDS} words, of {SEARCH_BYTES} bytes together");
            return Err(WireError::Invalid("query", remedy).into());
        }
        Ok(RunQuery {
            session: self.optional_session("session_key", &request.session_key)?,
            parent: match request.parent_run_id.as_str() {
                "" => None,
                id => Some(self.run_id("parent_run_id", id).await?),
            },
            principal: self.account(&request.key)?,
            agent: parse_optional("agent_id", &request.agent_id)?,
            live: request.live,
            standing: standing(request.status()),
            words: words.into_iter().map(fold).collect(),
            since: request.since.map(wire::read_time),
            until: request.until.map(wire::read_time),
            before: parse_optional("page_token", &request.page_token)?,
            limit: 0,
        })
    }

    pub(super) async fn await_run(&self, request: pb::WaitRunRequest) -> Result<pb::WaitRunResponse, Status> {
        let id = self.run_id("run_id", &request.run_id).await?;
        let timeout = request.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        self.wait_for(id, timeout, |run| run.ending().is_some()).await?;
        Ok(pb::WaitRunResponse { run: Some(self.whole_run(id).await?) })
    }

    pub(super) async fn cancel(&self, request: pb::CancelRunRequest) -> Result<pb::CancelRunResponse, Status> {
        let id = self.run_id("run_id", &request.run_id).await?;
        self.0.transact(move |engine| engine.cancel(id)).await?;
        Ok(pb::CancelRunResponse { run: Some(self.whole_run(id).await?) })
    }

    pub(super) async fn steer(&self, request: pb::SteerRunRequest) -> Result<pb::SteerRunResponse, Status> {
        let (id, by) = (self.run_id("run_id", &request.run_id).await?, self.requester());
        let request_id = parse_optional("request_id", &request.request_id)?.map(|id| by.principal.scope(id));
        self.0.transact(move |engine| engine.steer(id, &by, request.message.clone(), request_id.clone())).await?;
        Ok(pb::SteerRunResponse {})
    }

    pub(super) async fn decide(
        &self,
        request: pb::ResolveApprovalRequest,
    ) -> Result<pb::ResolveApprovalResponse, Status> {
        let id = request.approval_id.as_str().into();
        self.0.transact(move |engine| engine.resolve_approval(&id, request.approve, &Origin::Api)).await?;
        Ok(pb::ResolveApprovalResponse {})
    }

    pub(super) async fn open_approvals(&self) -> Result<pb::ListApprovalsResponse, Status> {
        let mut runs = self.0.look(|engine| engine.runs_awaiting_approval()).await?;
        runs.retain(|run| self.scope().is_none_or(|own| own == run.session.principal()));
        Ok(pb::ListApprovalsResponse { approvals: runs.iter().flat_map(view::approvals).collect() })
    }
}

/// All that a run caused. A request's tree has only the first few of the runs in its maps.
fn descendants(tables: &mut Tables, id: RunId, is_request: bool, items: usize) -> baton_store::Result<Vec<pb::Run>> {
    let summary = |run| view::run_summary(&run);
    if is_request { tables.runs_under(id, items, summary) } else { tables.runs_below(id, summary) }
}

fn standing(status: pb::RunStatus) -> Option<Standing> {
    use pb::RunStatus as Asked;
    Some(match status {
        Asked::Unspecified => return None,
        Asked::Queued => Standing::Live(|run| view::run_status(run) == Asked::Queued),
        Asked::Running => Standing::Live(|run| view::run_status(run) == Asked::Running),
        Asked::Waiting => Standing::Live(|run| view::run_status(run) == Asked::Waiting),
        Asked::Ok => Standing::Ended(Ending::Ok),
        Asked::Error => Standing::Ended(Ending::Error),
        Asked::Timeout => Standing::Ended(Ending::Timeout),
        Asked::Cancelled => Standing::Ended(Ending::Cancelled),
    })
}
