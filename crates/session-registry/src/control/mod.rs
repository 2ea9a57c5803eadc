//! `ControlService`: the public API, as the gateway passes it on.

mod messages;
mod runs;
mod sessions;
mod system;
pub(crate) mod view;
mod watch;
mod work;

use std::{sync::Arc, time::Duration};

use baton_domain::Origin;
use baton_proto::{
    parse, parse_optional,
    registry::v1::{self as internal, control_service_server::ControlService},
    v1 as pb,
};
use tonic::{Request, Response, Status};
use watch::Responses;

use crate::{channels::operator, registry::Registry};

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(crate) struct Control(pub Arc<Registry>);

pub(crate) fn page_size(asked: u32, default: usize) -> usize {
    if asked == 0 { default } else { asked.min(500) as usize }
}

#[tonic::async_trait]
impl ControlService for Control {
    type StreamAnnouncementsStream = Responses<pb::StreamAnnouncementsResponse>;
    type StreamEventsStream = Responses<pb::StreamEventsResponse>;

    async fn send(&self, request: Request<pb::SendRequest>) -> Answer<pb::SendResponse> {
        self.send_message(request.into_inner()).await.map(Response::new)
    }

    async fn complete(&self, request: Request<internal::CompleteRequest>) -> Answer<internal::CompleteResponse> {
        let sent = self.complete_chat(request.into_inner()).await?;
        Ok(Response::new(internal::CompleteResponse { sent: Some(sent) }))
    }

    async fn mark_answered(
        &self,
        request: Request<internal::MarkAnsweredRequest>,
    ) -> Answer<internal::MarkAnsweredResponse> {
        let internal::MarkAnsweredRequest { run_id, text_digest } = request.into_inner();
        let (id, text) = (parse("run_id", &run_id)?, parse_optional("text_digest", &text_digest)?);
        self.0.transact(move |engine| engine.mark_answered(id, text)).await?;
        Ok(Response::new(internal::MarkAnsweredResponse {}))
    }

    async fn spawn(&self, request: Request<pb::SpawnRequest>) -> Answer<pb::SpawnResponse> {
        self.spawn_child(request.into_inner()).await.map(Response::new)
    }

    async fn bridge(&self, request: Request<pb::BridgeRequest>) -> Answer<pb::BridgeResponse> {
        self.run_bridge(request.into_inner()).await.map(Response::new)
    }

    async fn invoke_tool(&self, request: Request<pb::InvokeToolRequest>) -> Answer<pb::InvokeToolResponse> {
        self.invoke(request.into_inner()).await.map(Response::new)
    }

    async fn stream_announcements(
        &self,
        request: Request<pb::StreamAnnouncementsRequest>,
    ) -> Answer<Self::StreamAnnouncementsStream> {
        self.announcements(request.into_inner()).map(Response::new)
    }

    async fn stream_events(&self, request: Request<pb::StreamEventsRequest>) -> Answer<Self::StreamEventsStream> {
        self.events(request.get_ref()).map(Response::new)
    }

    async fn get_run(&self, request: Request<pb::GetRunRequest>) -> Answer<pb::GetRunResponse> {
        self.run_with_tree(request.into_inner()).await.map(Response::new)
    }

    async fn wait_run(&self, request: Request<pb::WaitRunRequest>) -> Answer<pb::WaitRunResponse> {
        let pb::WaitRunRequest { run_id, timeout_seconds } = request.into_inner();
        let (id, timeout) =
            (parse("run_id", &run_id)?, timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())));
        self.wait_for(id, timeout, |run| run.ending().is_some()).await?;
        Ok(Response::new(pb::WaitRunResponse { run: Some(self.whole_run(id).await?) }))
    }

    async fn list_runs(&self, request: Request<pb::ListRunsRequest>) -> Answer<pb::ListRunsResponse> {
        self.page_of_runs(request.into_inner()).await.map(Response::new)
    }

    async fn cancel_run(&self, request: Request<pb::CancelRunRequest>) -> Answer<pb::CancelRunResponse> {
        let id = parse("run_id", &request.get_ref().run_id)?;
        self.0.transact(move |engine| engine.cancel(id)).await?;
        Ok(Response::new(pb::CancelRunResponse { run: Some(self.whole_run(id).await?) }))
    }

    async fn steer_run(&self, request: Request<pb::SteerRunRequest>) -> Answer<pb::SteerRunResponse> {
        let pb::SteerRunRequest { run_id, message, request_id } = request.into_inner();
        let (id, request_id) = (parse("run_id", &run_id)?, parse_optional("request_id", &request_id)?);
        self.0.transact(move |engine| engine.steer(id, message.clone(), request_id.clone())).await?;
        Ok(Response::new(pb::SteerRunResponse {}))
    }

    async fn resume_run(&self, request: Request<pb::ResumeRunRequest>) -> Answer<pb::ResumeRunResponse> {
        self.resume(request.into_inner()).await.map(Response::new)
    }

    async fn get_session(&self, request: Request<pb::GetSessionRequest>) -> Answer<pb::GetSessionResponse> {
        self.one_session(request.into_inner()).await.map(Response::new)
    }

    async fn list_sessions(&self, request: Request<pb::ListSessionsRequest>) -> Answer<pb::ListSessionsResponse> {
        self.page_of_sessions(request.into_inner()).await.map(Response::new)
    }

    async fn reset_session(&self, request: Request<pb::ResetSessionRequest>) -> Answer<pb::ResetSessionResponse> {
        let key = parse("session_key", &request.get_ref().session_key)?;
        self.0.transact(move |engine| engine.reset_session(&key)).await?;
        Ok(Response::new(pb::ResetSessionResponse {}))
    }

    async fn delete_session(&self, request: Request<pb::DeleteSessionRequest>) -> Answer<pb::DeleteSessionResponse> {
        let key = parse("session_key", &request.get_ref().session_key)?;
        self.0.transact(move |engine| engine.delete_session(&key)).await?;
        Ok(Response::new(pb::DeleteSessionResponse {}))
    }

    async fn list_messages(&self, request: Request<pb::ListMessagesRequest>) -> Answer<pb::ListMessagesResponse> {
        self.page_of_messages(request.into_inner()).await.map(Response::new)
    }

    async fn list_agents(&self, _: Request<pb::ListAgentsRequest>) -> Answer<pb::ListAgentsResponse> {
        self.agents().await.map(Response::new)
    }

    async fn list_runners(&self, _: Request<pb::ListRunnersRequest>) -> Answer<pb::ListRunnersResponse> {
        self.runners().await.map(Response::new)
    }

    async fn list_approvals(&self, _: Request<pb::ListApprovalsRequest>) -> Answer<pb::ListApprovalsResponse> {
        self.open_approvals().await.map(Response::new)
    }

    async fn resolve_approval(
        &self,
        request: Request<pb::ResolveApprovalRequest>,
    ) -> Answer<pb::ResolveApprovalResponse> {
        let (id, approve) = (request.get_ref().approval_id.as_str().into(), request.get_ref().approve);
        self.0.transact(move |engine| engine.resolve_approval(&id, approve, &Origin::Api)).await?;
        Ok(Response::new(pb::ResolveApprovalResponse {}))
    }

    async fn list_channels(&self, _: Request<pb::ListChannelsRequest>) -> Answer<pb::ListChannelsResponse> {
        operator::list_channels(&self.0).await.map(Response::new)
    }

    async fn list_deliveries(&self, request: Request<pb::ListDeliveriesRequest>) -> Answer<pb::ListDeliveriesResponse> {
        operator::list_deliveries(&self.0, request.into_inner()).await.map(Response::new)
    }

    async fn retry_delivery(&self, request: Request<pb::RetryDeliveryRequest>) -> Answer<pb::RetryDeliveryResponse> {
        operator::retry_delivery(&self.0, request.into_inner()).await.map(Response::new)
    }

    async fn list_pairings(&self, _: Request<pb::ListPairingsRequest>) -> Answer<pb::ListPairingsResponse> {
        operator::list_pairings(&self.0).await.map(Response::new)
    }

    async fn approve_pairing(&self, request: Request<pb::ApprovePairingRequest>) -> Answer<pb::ApprovePairingResponse> {
        operator::approve_pairing(&self.0, request.into_inner()).await.map(Response::new)
    }

    async fn revoke_pairing(&self, request: Request<pb::RevokePairingRequest>) -> Answer<pb::RevokePairingResponse> {
        operator::revoke_pairing(&self.0, request.into_inner()).await.map(Response::new)
    }
}
