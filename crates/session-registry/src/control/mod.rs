//! `ControlService`: the public API, as the gateway passes it on.

mod accounts;
mod caller;
mod completions;
mod jobs;
mod maps;
mod messages;
mod prompts;
mod runs;
mod sessions;
mod system;
pub(crate) mod view;
mod watch;
mod work;

use std::sync::Arc;

use baton_proto::{
    registry::v1::{self as internal, control_service_server::ControlService},
    v1 as pb,
};
use baton_transitions::ApiKey;
use tonic::{Request, Response, Status};

use self::{caller::Need, watch::Responses};
use crate::{channels::operator, registry::Registry};

/// The registry, and the key that a call is made with. Without one, the caller is the operator.
#[derive(Clone)]
pub(crate) struct Control(pub Arc<Registry>, pub Option<ApiKey>);

pub(crate) fn page_size(asked: u32, default: usize) -> usize {
    if asked == 0 { default } else { asked.min(500) as usize }
}

/// Each call must say what it needs of its caller, so none can forget to look.
macro_rules! calls {
    (
        unary { $($need:ident $name:ident($request:ty) -> $response:ty = |$it:pat_param, $asked:pat_param| $body:expr;)* }
        streaming { $($opener:ident($opening:ty) -> $item:ty as $stream:ident = $open:ident;)* }
    ) => {
        #[tonic::async_trait]
        impl ControlService for Control {
            $(async fn $name(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                let control = self.admit(request.metadata(), Need::$need).await?;
                let ($it, $asked) = (&control, request.into_inner());
                control.unless_revoked($body).await.map(Response::new)
            })*

            $(type $stream = Responses<$item>;)*

            $(async fn $opener(&self, request: Request<$opening>) -> Result<Response<Responses<$item>>, Status> {
                let control = self.admit(request.metadata(), Need::Read).await?;
                let items = control.$open(request.into_inner()).await?;
                Ok(Response::new(control.until_revoked(items)))
            })*
        }
    };
}

calls! {
    unary {
        Write send(pb::SendRequest) -> pb::SendResponse = |it, request| it.send_message(request);
        Write complete(internal::CompleteRequest) -> internal::CompleteResponse = |it, request| it.complete_chat(request);
        Write mark_answered(internal::MarkAnsweredRequest) -> internal::MarkAnsweredResponse = |it, request| it.note_answered(request);
        Write spawn(pb::SpawnRequest) -> pb::SpawnResponse = |it, request| it.spawn_child(request);
        Write bridge(pb::BridgeRequest) -> pb::BridgeResponse = |it, request| it.run_bridge(request);
        Write map(pb::MapRequest) -> pb::MapResponse = |it, request| it.run_map(request);
        // A tool that does more than read is refused once that is known.
        Read invoke_tool(pb::InvokeToolRequest) -> pb::InvokeToolResponse = |it, request| it.invoke(request);

        Read get_run(pb::GetRunRequest) -> pb::GetRunResponse = |it, request| it.run_with_tree(request);
        Read wait_run(pb::WaitRunRequest) -> pb::WaitRunResponse = |it, request| it.await_run(request);
        Read list_runs(pb::ListRunsRequest) -> pb::ListRunsResponse = |it, request| it.page_of_runs(request);
        Read list_map_results(pb::ListMapResultsRequest) -> pb::ListMapResultsResponse = |it, request| it.page_of_results(request);
        Write cancel_run(pb::CancelRunRequest) -> pb::CancelRunResponse = |it, request| it.cancel(request);
        Write steer_run(pb::SteerRunRequest) -> pb::SteerRunResponse = |it, request| it.steer(request);
        Write resume_run(pb::ResumeRunRequest) -> pb::ResumeRunResponse = |it, request| it.resume(request);

        Read get_session(pb::GetSessionRequest) -> pb::GetSessionResponse = |it, request| it.one_session(request);
        Read list_sessions(pb::ListSessionsRequest) -> pb::ListSessionsResponse = |it, request| it.page_of_sessions(request);
        Read list_messages(pb::ListMessagesRequest) -> pb::ListMessagesResponse = |it, request| it.page_of_messages(request);
        Read get_file(pb::GetFileRequest) -> pb::GetFileResponse = |it, request| it.file(request);
        Write reset_session(pb::ResetSessionRequest) -> pb::ResetSessionResponse = |it, request| it.reset(request);
        Write delete_session(pb::DeleteSessionRequest) -> pb::DeleteSessionResponse = |it, request| it.delete(request);

        Read list_agents(pb::ListAgentsRequest) -> pb::ListAgentsResponse = |it, _| it.agents();
        Write create_job(pb::CreateJobRequest) -> pb::CreateJobResponse = |it, request| it.add_job(request);
        Write update_job(pb::UpdateJobRequest) -> pb::UpdateJobResponse = |it, request| it.change_job(request);
        Write delete_job(pb::DeleteJobRequest) -> pb::DeleteJobResponse = |it, request| it.remove_job(request);
        Write run_job(pb::RunJobRequest) -> pb::RunJobResponse = |it, request| it.fire_job(request);
        Read get_job(pb::GetJobRequest) -> pb::GetJobResponse = |it, request| it.one_job(request);
        Read list_jobs(pb::ListJobsRequest) -> pb::ListJobsResponse = |it, request| it.page_of_jobs(request);
        Operator get_prompt(pb::GetPromptRequest) -> pb::GetPromptResponse = |it, request| it.prompt(request);
        Operator call_hook(internal::CallHookRequest) -> internal::CallHookResponse = |it, request| it.take_hook(request);
        Operator add_pairing(pb::AddPairingRequest) -> pb::AddPairingResponse = |it, request| operator::add_pairing(&it.0, request);
        Operator list_runners(pb::ListRunnersRequest) -> pb::ListRunnersResponse = |it, _| it.runners();
        Read list_approvals(pb::ListApprovalsRequest) -> pb::ListApprovalsResponse = |it, _| it.open_approvals();
        Operator resolve_approval(pb::ResolveApprovalRequest) -> pb::ResolveApprovalResponse = |it, request| it.decide(request);

        Operator list_channels(pb::ListChannelsRequest) -> pb::ListChannelsResponse = |it, _| operator::list_channels(&it.0);
        Operator list_deliveries(pb::ListDeliveriesRequest) -> pb::ListDeliveriesResponse = |it, request| operator::list_deliveries(&it.0, request);
        Operator retry_delivery(pb::RetryDeliveryRequest) -> pb::RetryDeliveryResponse = |it, request| operator::retry_delivery(&it.0, request);
        Operator list_pairings(pb::ListPairingsRequest) -> pb::ListPairingsResponse = |it, _| operator::list_pairings(&it.0);
        Operator approve_pairing(pb::ApprovePairingRequest) -> pb::ApprovePairingResponse = |it, request| operator::approve_pairing(&it.0, request);
        Operator revoke_pairing(pb::RevokePairingRequest) -> pb::RevokePairingResponse = |it, request| operator::revoke_pairing(&it.0, request);

        Operator authenticate(internal::AuthenticateRequest) -> internal::AuthenticateResponse = |it, request| it.identify(request);
        Operator store_key(internal::StoreKeyRequest) -> internal::StoreKeyResponse = |it, request| it.add_key(request);
        Operator list_keys(pb::ListKeysRequest) -> pb::ListKeysResponse = |it, _| it.keys();
        Operator revoke_key(pb::RevokeKeyRequest) -> pb::RevokeKeyResponse = |it, request| it.revoke(request);
        Write get_signing_secret(pb::GetSigningSecretRequest) -> pb::GetSigningSecretResponse = |it, request| it.secret(request);
        Read get_usage(pb::GetUsageRequest) -> pb::GetUsageResponse = |it, request| it.usage(request);
    }
    streaming {
        stream_announcements(pb::StreamAnnouncementsRequest) -> pb::StreamAnnouncementsResponse as StreamAnnouncementsStream = announcements;
        stream_events(pb::StreamEventsRequest) -> pb::StreamEventsResponse as StreamEventsStream = events;
    }
}
