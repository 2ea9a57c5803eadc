//! Starting a map, and reading its results.

use std::time::Duration;

use baton_domain::{RunId, limits::PAGE_BYTES};
use baton_proto::{parse_optional, v1 as pb, wire};
use baton_transitions::{ApiRequest, Engine, Invocation, ItemResult, MapArguments, Reason};
use tonic::Status;

use super::{Control, page_size, view};

impl Control {
    pub(super) async fn run_map(&self, request: pb::MapRequest) -> Result<pb::MapResponse, Status> {
        let session = self.addressed("session_key", &request.session_key, "")?;
        let each = pb::SpawnRequest {
            task: request.task,
            label: request.label,
            agent_id: request.agent_id,
            model: request.model,
            thinking: request.thinking,
            run_timeout_seconds: request.run_timeout_seconds,
            output_schema: request.output_schema,
            tools: request.tools,
            verify: request.verify,
            finally: request.finally,
            cwd: request.cwd,
            worktree: request.worktree,
            attachments: request.attachments,
            budget: request.budget,
            callback_url: request.callback_url,
            ..Default::default()
        };
        let arguments = MapArguments {
            each: self.spawn_arguments(each)?,
            items: request.items,
            until: Some(request.until).filter(|it| *it > 0),
            concurrency: Some(request.concurrency).filter(|it| *it > 0),
            wait: Some(Duration::ZERO),
        };
        let call = self.invocation(session, ApiRequest::Map(arguments), &request.request_id)?;
        let id = self.start_work(Invocation { folders: self.folders(request.workspaces)?, ..call }).await?.0.run;
        let timeout = request.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        self.wait_for(id, timeout, |run| run.ending().is_some()).await?;
        let pb::ListMapResultsResponse { run, results, next_page_token } =
            self.results(id, 0, page_size(0, 500), false).await?;
        let run = run.unwrap_or_default();
        Ok(pb::MapResponse {
            run_id: run.run_id,
            status: run.status,
            error: run.error,
            counts: run.counts,
            usage: run.total_usage,
            results,
            next_page_token,
        })
    }

    pub(super) async fn page_of_results(
        &self,
        request: pb::ListMapResultsRequest,
    ) -> Result<pb::ListMapResultsResponse, Status> {
        let (id, from) =
            (self.run_id("run_id", &request.run_id).await?, parse_optional("page_token", &request.page_token)?);
        self.results(id, from.unwrap_or(0), page_size(request.page_size, 100), request.failed).await
    }

    async fn results(
        &self,
        id: RunId,
        from: u32,
        size: usize,
        only_failed: bool,
    ) -> Result<pb::ListMapResultsResponse, Status> {
        let policy = self.0.config.current().policy.clone();
        let reading = self.0.read(move |tables| {
            let items = tables.find_items(id, from, size as u32, only_failed)?;
            let end = items.last().map_or(from, |(index, _)| index + 1);
            let has_more = !tables.find_items(id, end, 1, only_failed)?.is_empty();
            let mut engine = Engine::new(tables, &policy, None);
            let run = engine.run(id)?;
            if run.map().is_none() {
                return Err(Reason::Invalid
                    .refusal(format!("run {id} is no map; give the id that Map returned"))
                    .into());
            }
            let mut page = pb::ListMapResultsResponse { run: Some(view::run_summary(run)), ..Default::default() };
            let mut bytes = 0;
            for (index, item) in items {
                let result = engine.item_result(id, &item)?;
                bytes += item.text.len() + 2 * result.reply.len();
                page.results.push(row(index, item.text, result));
                page.next_page_token = wire::text(Some(index + 1).filter(|next| *next < end || has_more));
                if bytes > PAGE_BYTES {
                    break;
                }
            }
            Ok(page)
        });
        reading.await
    }
}

fn row(index: u32, item: String, ItemResult { ending, run, reply, structured, error }: ItemResult) -> pb::MapResult {
    let waiting = if run.is_some() { pb::RunStatus::Running } else { pb::RunStatus::Queued };
    pb::MapResult {
        index,
        item,
        status: ending.map_or(waiting, Into::into).into(),
        run_id: wire::text(run),
        reply,
        structured: structured.unwrap_or_default(),
        error: error.unwrap_or_default(),
    }
}
