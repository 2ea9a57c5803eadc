//! `ChannelService`: which adapter holds a bot, what its people say, and what it must post.

mod deliveries;
mod hold;
mod inbound;
mod leases;
pub(crate) mod operator;

use std::sync::Arc;

use baton_proto::registry::v1::{self as pb, channel_service_server::ChannelService};
pub(crate) use hold::hold_once;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use crate::registry::Registry;

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(crate) struct Channels(pub Arc<Registry>);

#[tonic::async_trait]
impl ChannelService for Channels {
    type HoldBotStream = ReceiverStream<Result<pb::HoldBotResponse, Status>>;

    async fn hold_bot(&self, request: Request<pb::HoldBotRequest>) -> Answer<Self::HoldBotStream> {
        hold::open(self.0.clone(), request.into_inner()).map(Response::new)
    }

    async fn renew_bot(&self, request: Request<pb::RenewBotRequest>) -> Answer<pb::RenewBotResponse> {
        leases::renew(&self.0, request.into_inner()).await?;
        Ok(Response::new(pb::RenewBotResponse {}))
    }

    async fn store_pauses(&self, request: Request<pb::StorePausesRequest>) -> Answer<pb::StorePausesResponse> {
        leases::store_pauses(&self.0, request.into_inner()).await?;
        Ok(Response::new(pb::StorePausesResponse {}))
    }

    async fn receive(&self, request: Request<pb::ReceiveRequest>) -> Answer<pb::ReceiveResponse> {
        let reception = inbound::receive(&self.0, request.into_inner()).await?;
        Ok(Response::new(pb::ReceiveResponse { wants_files: reception == baton_transitions::Reception::WantsFiles }))
    }

    async fn move_chat(&self, request: Request<pb::MoveChatRequest>) -> Answer<pb::MoveChatResponse> {
        let pb::MoveChatRequest { platform, from_chat, to_chat } = request.into_inner();
        let platform = baton_domain::Platform(platform);
        self.0.transact(move |engine| engine.move_chat(&platform, &from_chat, &to_chat)).await?;
        Ok(Response::new(pb::MoveChatResponse {}))
    }

    async fn read_delivery(&self, request: Request<pb::ReadDeliveryRequest>) -> Answer<pb::ReadDeliveryResponse> {
        deliveries::read(&self.0, request.into_inner()).await.map(Response::new)
    }

    async fn acknowledge(&self, request: Request<pb::AcknowledgeRequest>) -> Answer<pb::AcknowledgeResponse> {
        deliveries::acknowledge(&self.0, request.into_inner()).await?;
        Ok(Response::new(pb::AcknowledgeResponse {}))
    }
}
