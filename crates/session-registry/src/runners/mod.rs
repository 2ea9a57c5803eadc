//! `RunnerService`: lends runs to runners, and stores what they report.

mod claim;
mod pool;
mod wire;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use baton_domain::{AgentId, BlobId, RunnerId, Seq, text::excerpt};
use baton_proto::{
    parse,
    registry::v1::{self as pb, runner_service_server::RunnerService},
    required,
};
use baton_store::{Priority, Subject};
use baton_transitions::{Engine, Lease, Reason, SkillMenu, Wait};
pub use claim::Connection;
use futures::stream::BoxStream;
pub(crate) use pool::{BrokenStream, FreeSlot, Pool};
use tonic::{Request, Response, Status, Streaming};

use crate::{registry::Registry, status::status};

/// How long a runner's lease lasts after each renewal.
pub(crate) const LEASE: Duration = Duration::from_secs(15);

/// A turn leased longer ago than this has reached its runner, or never will.
const IN_FLIGHT: Duration = Duration::from_secs(5);

/// The most entries in one page of a transcript.
const PAGE: usize = 2048;

/// The most skills in one agent's menu.
const MENU: usize = 500;

pub(crate) struct Runners(pub Arc<Registry>);

#[tonic::async_trait]
impl RunnerService for Runners {
    type ClaimStream = BoxStream<'static, Result<pb::ClaimResponse, Status>>;

    async fn claim(
        &self,
        request: Request<Streaming<pb::ClaimRequest>>,
    ) -> Result<Response<Self::ClaimStream>, Status> {
        claim::open(self.0.clone(), request.into_inner()).await.map(Response::new)
    }

    async fn commit(&self, request: Request<pb::CommitRequest>) -> Result<Response<pb::CommitResponse>, Status> {
        let session = parse("root_session_key", &request.get_ref().root_session_key)?;
        let in_map = request.get_ref().in_map;
        let commit = wire::read_commit(request.into_inner())?;
        let subject = Subject { session, run: Some(commit.lease.run), request: None };
        let transition = move |engine: &mut Engine| engine.commit(commit.clone());
        let directive = match in_map {
            true => self.0.transact_for_map(subject, transition).await?,
            false => self.0.transact_for(subject, transition).await?,
        };
        Ok(Response::new(pb::CommitResponse { directive: Some(wire::directive(directive)) }))
    }

    async fn renew(&self, request: Request<pb::RenewRequest>) -> Result<Response<pb::RenewResponse>, Status> {
        let pb::RenewRequest { runner_id, leases, leaving, unlisted } = request.into_inner();
        let runner: RunnerId = parse("runner_id", &runner_id)?;
        let read = |leases: &[pb::Lease]| leases.iter().map(wire::read_lease).collect::<Result<BTreeSet<_>, _>>();
        let (listed, unlisted_before) = (read(&leases)?, read(&unlisted)?);
        let renewal = self.0.write_with(Priority::Urgent, None, move |registry, tables| {
            tables.renew_runner(runner, if leaving { Duration::ZERO } else { LEASE })?;
            let held: BTreeSet<_> = tables.leases_of(runner)?.into_iter().collect();
            registry.decide(tables, None, &[], |engine| {
                let unlisted = &held - &listed;
                // A list can wait long behind a slow commit, so it counts only against leases known to be older.
                unlisted.intersection(&unlisted_before).try_for_each(|lease| recall_if_forgotten(engine, *lease))?;
                Ok(pb::RenewResponse {
                    revoked: listed.difference(&held).copied().map(wire::lease).collect(),
                    unlisted: unlisted.into_iter().map(wire::lease).collect(),
                })
            })
        });
        Ok(Response::new(renewal.await.map_err(status)?))
    }

    async fn read_transcript(
        &self,
        request: Request<pb::ReadTranscriptRequest>,
    ) -> Result<Response<pb::ReadTranscriptResponse>, Status> {
        let request = request.into_inner();
        let lease = wire::read_lease(&required("lease", request.lease)?)?;
        let entries = self.0.look(move |engine| {
            check_lease(engine, lease)?;
            let key = engine.run(lease.run)?.session.clone();
            engine.entries(&key, Seq(request.from), PAGE)
        });
        Ok(Response::new(pb::ReadTranscriptResponse { messages: entries.await?.into_iter().map(Into::into).collect() }))
    }

    async fn read_blob(&self, request: Request<pb::ReadBlobRequest>) -> Result<Response<pb::ReadBlobResponse>, Status> {
        let request = request.into_inner();
        let (lease, blob) =
            (wire::read_lease(&required("lease", request.lease)?)?, BlobId(parse("file_id", &request.file_id)?));
        let content = self.0.look(move |engine| check_lease(engine, lease).and_then(|()| engine.blob(blob)));
        Ok(Response::new(pb::ReadBlobResponse { content: content.await?.unwrap_or_default() }))
    }

    async fn report_skills(
        &self,
        request: Request<pb::ReportSkillsRequest>,
    ) -> Result<Response<pb::ReportSkillsResponse>, Status> {
        let request = request.into_inner();
        let agent: AgentId = parse("agent_id", &request.agent_id)?;
        let skills = request.skills.iter().take(MENU).map(|s| (excerpt(&s.name, 128), excerpt(&s.description, 500)));
        let menu = SkillMenu { skills: skills.collect() };
        self.0.transact(move |engine| engine.set_record(agent.as_str(), Some(&menu))).await?;
        Ok(Response::new(pb::ReportSkillsResponse {}))
    }
}

fn check_lease(engine: &mut Engine, lease: Lease) -> baton_transitions::Result<()> {
    match engine.is_current(lease)? {
        true => Ok(()),
        false => Err(Reason::LeaseLost.refusal("the lease has ended; stop the turn").into()),
    }
}

fn recall_if_forgotten(engine: &mut Engine, lease: Lease) -> baton_transitions::Result<()> {
    let now = engine.now();
    match engine.run(lease.run)?.wait() {
        Some(Wait::Leased(_, since)) if now.since(since) > IN_FLIGHT => engine.lose(lease),
        _ => Ok(()),
    }
}
