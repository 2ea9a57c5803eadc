//! A holder reads a delivery, and says how far it has come.

use std::sync::Arc;

use baton_domain::ChatAddress;
use baton_proto::registry::v1::{self as pb, acknowledge_request::Outcome, read_delivery_response::Content};
use baton_store::{Delivery, Result, Tables};
use baton_transitions::{BotId, PostContent, Transaction};
use tonic::Status;

use super::leases::Holder;
use crate::{registry::Registry, signals::Signal, status::status};

/// What a step of a delivery means for its chat.
enum News {
    Nothing,
    ThreadOpened(Delivery, String),
    ThreadRefused(Delivery, String),
}

pub(super) async fn read(
    registry: &Registry,
    request: pb::ReadDeliveryRequest,
) -> Result<pb::ReadDeliveryResponse, Status> {
    let holder = Holder::read(request.lease.as_ref())?;
    registry
        .read(move |tables| {
            let Some(delivery) = pending(tables, &holder, request.delivery_id)? else { return Ok(Default::default()) };
            let content = Some(match tables.content_of(&delivery)? {
                PostContent::Markdown(text) => Content::Markdown(text),
                PostContent::Verbatim(text) => Content::Verbatim(text),
                PostContent::OpenThread(title) => Content::ThreadTitle(title),
            });
            Ok(pb::ReadDeliveryResponse { pieces_sent: delivery.pieces_sent, key: delivery.key.to_string(), content })
        })
        .await
}

pub(super) async fn acknowledge(registry: &Arc<Registry>, request: pb::AcknowledgeRequest) -> Result<(), Status> {
    let holder = Holder::read(request.lease.as_ref())?;
    let (bot, ends) = (holder.bot.clone(), !matches!(request.outcome, None | Some(Outcome::Delay(_))));
    let writing = registry.write(move |registry, tables| {
        let news = match pending(tables, &holder, request.delivery_id)? {
            Some(delivery) => advance(tables, delivery, &request)?,
            None => News::Nothing,
        };
        registry.decide(tables, None, &[], |transaction| tell(transaction, news))
    });
    writing.await.map_err(status)?;
    if ends {
        registry.signal(Signal::Chat(bot));
    }
    Ok(())
}

/// The holder's delivery with this id, unless it is delivered or has failed.
fn pending(tables: &mut Tables, holder: &Holder, id: i64) -> Result<Option<Delivery>> {
    holder.lease(tables)?;
    Ok(tables.delivery(id)?.filter(|delivery| !delivery.failed && BotId::of(&delivery.destination.chat) == holder.bot))
}

fn advance(tables: &mut Tables, mut delivery: Delivery, request: &pb::AcknowledgeRequest) -> Result<News> {
    delivery.pieces_sent = delivery.pieces_sent.max(request.pieces_sent);
    (delivery.failed, delivery.error) = match request.outcome.clone() {
        Some(Outcome::Delivered(_)) => return tables.remove_delivery(&delivery).map(|()| News::Nothing),
        Some(Outcome::OpenedThread(id)) => {
            return tables.remove_delivery(&delivery).map(|()| News::ThreadOpened(delivery, id));
        }
        // The posts behind it go to the chat itself, so a later try would open an empty thread.
        Some(Outcome::Failure(reason)) if matches!(tables.content_of(&delivery)?, PostContent::OpenThread(_)) => {
            return tables.remove_delivery(&delivery).map(|()| News::ThreadRefused(delivery, reason));
        }
        Some(Outcome::Failure(reason)) => (true, reason),
        Some(Outcome::Delay(reason)) => (false, reason),
        None => (false, String::new()),
    };
    tables.update_delivery(&delivery).map(|()| News::Nothing)
}

fn tell(transaction: &mut Transaction, news: News) -> baton_transitions::Result<()> {
    match news {
        News::Nothing => {}
        News::ThreadOpened(Delivery { destination, .. }, id) => {
            if let Some(child) = &destination.thread_of {
                transaction.bind_thread(child, ChatAddress { thread: Some(id), ..destination.chat })?;
            }
        }
        News::ThreadRefused(delivery, reason) => {
            transaction.miss_thread(&delivery.destination, &delivery.excerpt, &reason)?;
        }
    }
    Ok(())
}
