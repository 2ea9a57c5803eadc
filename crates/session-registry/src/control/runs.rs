//! Reading runs.

use std::collections::HashSet;

use baton_domain::RunId;
use baton_proto::{parse, parse_optional, v1 as pb, wire};
use baton_store::{RunQuery, Tables};
use baton_transitions::Run;
use tonic::Status;

use super::{Control, page_size, view};

impl Control {
    pub(super) async fn load_run(&self, id: RunId) -> Result<Run, Status> {
        self.0.look(move |engine| engine.run(id).cloned()).await
    }

    pub(super) async fn whole_run(&self, id: RunId) -> Result<pb::Run, Status> {
        self.0.look(move |engine| view::run(engine, id)).await
    }

    pub(super) async fn run_with_tree(&self, request: pb::GetRunRequest) -> Result<pb::GetRunResponse, Status> {
        let id = parse("run_id", &request.run_id)?;
        let (root, mut run) =
            self.0.look(move |engine| Ok((engine.run(id)?.source.root, view::run(engine, id)?))).await?;
        let mut descendants = match request.tree {
            true => self.0.read(move |tables| descendants(tables, id, root)).await?,
            false => Vec::new(),
        };
        descendants.iter_mut().chain([&mut run]).for_each(|run| self.0.outputs.complete(run));
        Ok(pb::GetRunResponse { run: Some(run), descendants })
    }

    pub(super) async fn page_of_runs(&self, request: pb::ListRunsRequest) -> Result<pb::ListRunsResponse, Status> {
        let size = page_size(request.page_size, 50);
        let query = RunQuery {
            session: parse_optional("session_key", &request.session_key)?,
            live: request.live,
            before: parse_optional("page_token", &request.page_token)?,
            limit: size + 1,
        };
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
                        page.descendants.extend(descendants(tables, id, root)?);
                    }
                }
                page.descendants.sort_by(|a, b| a.run_id.cmp(&b.run_id));
                page.descendants.dedup_by(|a, b| a.run_id == b.run_id);
                page.runs.iter_mut().chain(&mut page.descendants).for_each(|run| outputs.complete(run));
                Ok(page)
            })
            .await
    }

    pub(super) async fn open_approvals(&self) -> Result<pb::ListApprovalsResponse, Status> {
        let runs = self.0.look(|engine| engine.runs_awaiting_approval()).await?;
        Ok(pb::ListApprovalsResponse { approvals: runs.iter().flat_map(view::approvals).collect() })
    }
}

/// All that the run `id` of the request `root` caused.
fn descendants(tables: &mut Tables, id: RunId, root: RunId) -> baton_store::Result<Vec<pb::Run>> {
    let mut tree = tables.runs_under(root, |run| view::run_summary(&run))?;
    if id != root {
        // Oldest first, so each run comes after the one that started it.
        let mut below = HashSet::from([id.to_string()]);
        tree.retain(|run| below.contains(&run.parent_run_id) && below.insert(run.run_id.clone()));
    }
    Ok(tree)
}
