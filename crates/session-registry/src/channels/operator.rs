//! What the operator sees of bots, deliveries and pairings, and does about them.

use std::sync::Arc;

use baton_config::channels::Bot;
use baton_proto::{parse, parse_optional, v1 as pb, wire};
use baton_store::{BotHealth, OutboxItem, Tables};
use baton_transitions::{BotId, Pairing, Reason, Snapshot};
use tonic::Status;

use crate::{control::page_size, registry::Registry, signals::Signal, status::status};

pub(crate) async fn list_channels(registry: &Registry) -> Result<pb::ListChannelsResponse, Status> {
    let config = registry.config.current();
    let channels = registry.read(move |tables| config.channels.bots.iter().map(|bot| channel(tables, bot)).collect());
    Ok(pb::ListChannelsResponse { channels: channels.await? })
}

fn channel(tables: &mut Tables, bot: &Bot) -> baton_store::Result<pb::Channel> {
    let id = BotId::new(bot.platform.name(), &bot.account);
    let mut channel = pb::Channel {
        platform: bot.platform.name().to_owned(),
        account: bot.account.clone(),
        health: pb::ChannelHealth::Unattended.into(),
        error: "no adapter holds it; check that one is running and has the bot's token".to_owned(),
        pending_deliveries: tables.count_deliveries(&id, false)?,
        failed_deliveries: tables.count_deliveries(&id, true)?,
        ..Default::default()
    };
    if let Some(lease) = tables.bot_lease(&id)?.filter(|lease| lease.expires > tables.now()) {
        channel.set_health(match lease.report.health {
            BotHealth::Connecting => pb::ChannelHealth::Connecting,
            BotHealth::Connected => pb::ChannelHealth::Connected,
            BotHealth::Stopped => pb::ChannelHealth::Stopped,
        });
        channel.username = lease.report.username;
        channel.error = lease.report.error;
        channel.holder_id = lease.holder.to_string();
        channel.holder_host = lease.report.host;
        channel.expire_time = Some(wire::time(lease.expires));
    }
    Ok(channel)
}

pub(crate) async fn list_deliveries(
    registry: &Registry,
    request: pb::ListDeliveriesRequest,
) -> Result<pb::ListDeliveriesResponse, Status> {
    let (size, after) = (page_size(request.page_size, 50), parse_optional("page_token", &request.page_token)?);
    let failed = match request.status() {
        pb::DeliveryStatus::Unspecified => None,
        status => Some(status == pb::DeliveryStatus::Failed),
    };
    let mut found = registry.read(move |tables| tables.deliveries(failed, after, size + 1)).await?;
    let has_more = found.len() > size;
    found.truncate(size);
    Ok(pb::ListDeliveriesResponse {
        next_page_token: wire::text(found.last().filter(|_| has_more).map(|last| last.id)),
        deliveries: found.into_iter().map(delivery).collect(),
    })
}

fn delivery(delivery: OutboxItem) -> pb::Delivery {
    pb::Delivery {
        delivery_id: delivery.id.to_string(),
        address: delivery.destination.chat.to_string(),
        run_id: wire::text(delivery.run),
        status: if delivery.failed { pb::DeliveryStatus::Failed } else { pb::DeliveryStatus::Pending }.into(),
        excerpt: delivery.excerpt,
        pieces_sent: delivery.pieces_sent,
        error: delivery.error,
        create_time: Some(wire::time(delivery.created)),
    }
}

pub(crate) async fn retry_delivery(
    registry: &Registry,
    request: pb::RetryDeliveryRequest,
) -> Result<pb::RetryDeliveryResponse, Status> {
    let id: i64 = parse("delivery_id", &request.delivery_id)?;
    let retrying = registry.store.write(move |tables| {
        let missing =
            || Reason::NoDelivery.refusal(format!("the outbox has no delivery {id}; it may have been delivered"));
        let delivery = OutboxItem { failed: false, error: String::new(), ..tables.delivery(id)?.ok_or_else(missing)? };
        tables.update_delivery(&delivery).map(|()| BotId::of(&delivery.destination.chat))
    });
    registry.signal(Signal::Chat(retrying.await.map_err(status)?));
    Ok(pb::RetryDeliveryResponse {})
}

pub(crate) async fn list_pairings(registry: &Registry) -> Result<pb::ListPairingsResponse, Status> {
    let pairings = registry.look(|engine| engine.pairings()).await?;
    Ok(pb::ListPairingsResponse { pairings: pairings.into_iter().map(pairing).collect() })
}

pub(crate) async fn approve_pairing(
    registry: &Arc<Registry>,
    request: pb::ApprovePairingRequest,
) -> Result<pb::ApprovePairingResponse, Status> {
    let approved = registry.transact(move |engine| engine.approve_pairing(&request.code)).await?;
    Ok(pb::ApprovePairingResponse { pairing: Some(pairing(approved)) })
}

pub(crate) async fn add_pairing(
    registry: &Arc<Registry>,
    request: pb::AddPairingRequest,
) -> Result<pb::AddPairingResponse, Status> {
    let added = registry
        .transact(move |engine| engine.add_pairing((&request.platform, &request.account), &request.sender_id))
        .await?;
    Ok(pb::AddPairingResponse { pairing: Some(pairing(added)) })
}

pub(crate) async fn revoke_pairing(
    registry: &Arc<Registry>,
    request: pb::RevokePairingRequest,
) -> Result<pb::RevokePairingResponse, Status> {
    registry.transact(move |engine| engine.revoke_pairing(&request.code)).await?;
    Ok(pb::RevokePairingResponse {})
}

fn pairing(pairing: Pairing) -> pb::Pairing {
    pb::Pairing {
        approved: pairing.is_approved(),
        code: pairing.code,
        platform: pairing.address.platform.0,
        account: pairing.address.account,
        sender_id: pairing.sender_id,
        sender_name: pairing.sender_name,
        create_time: Some(wire::time(pairing.created)),
        expire_time: pairing.expires.map(wire::time),
    }
}
