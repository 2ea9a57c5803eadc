//! A holder reads a delivery, and says how far it has come.

use std::sync::Arc;

use baton_domain::ChatAddress;
use baton_proto::registry::v1::{self as pb, acknowledge_request::Outcome, read_delivery_response::Content};
use baton_proto::v1::Upload;
use baton_store::{OutboxItem, Result, Tables};
use baton_transitions::{BotId, Engine, PostContent, Snapshot};
use tonic::Status;

use super::leases::Holder;
use crate::{registry::Registry, signals::Signal, status::status};

/// What a step of a delivery means for its chat.
enum Event {
    Nothing,
    ThreadOpened(OutboxItem, String),
    ThreadRefused(OutboxItem, String),
}

pub(super) async fn read(
    registry: &Registry,
    request: pb::ReadDeliveryRequest,
) -> Result<pb::ReadDeliveryResponse, Status> {
    let holder = Holder::read(request.lease.as_ref())?;
    registry
        .read(move |tables| {
            let Some(delivery) = pending(tables, &holder, request.delivery_id)? else { return Ok(Default::default()) };
            let mut approval_id = String::new();
            let content = Some(match tables.content_of(&delivery)? {
                PostContent::Approval(id, text) => {
                    approval_id = id.to_string();
                    Content::Verbatim(text)
                }
                PostContent::File(file) => match tables.blob(file.blob)? {
                    Some(content) => Content::File(Upload { name: file.name, content, media_type: file.media_type }),
                    None => Content::Verbatim(format!("{} was deleted before it could be sent.", file.name)),
                },
                PostContent::Callback(_) => return Ok(Default::default()),
                PostContent::Markdown(text) => Content::Markdown(text),
                PostContent::Verbatim(text) => Content::Verbatim(text),
                PostContent::OpenThread(title) => Content::ThreadTitle(title),
            });
            Ok(pb::ReadDeliveryResponse {
                pieces_sent: delivery.pieces_sent,
                key: delivery.key.to_string(),
                content,
                approval_id,
            })
        })
        .await
}

pub(super) async fn acknowledge(registry: &Arc<Registry>, request: pb::AcknowledgeRequest) -> Result<(), Status> {
    let holder = Holder::read(request.lease.as_ref())?;
    let (bot, ends) = (holder.bot.clone(), !matches!(request.outcome, None | Some(Outcome::Delay(_))));
    let writing = registry.write(move |registry, tables| {
        let event = match pending(tables, &holder, request.delivery_id)? {
            Some(delivery) => advance(tables, delivery, &request)?,
            None => Event::Nothing,
        };
        registry.decide(tables, None, &[], |engine| tell(engine, event))
    });
    writing.await.map_err(status)?;
    if ends {
        registry.signal(Signal::Chat(bot));
    }
    Ok(())
}

/// The holder's delivery with this id, unless it is delivered or has failed.
fn pending(tables: &mut Tables, holder: &Holder, id: i64) -> Result<Option<OutboxItem>> {
    holder.lease(tables)?;
    Ok(tables.delivery(id)?.filter(|delivery| !delivery.failed && BotId::of(&delivery.destination.chat) == holder.bot))
}

fn advance(tables: &mut Tables, mut delivery: OutboxItem, request: &pb::AcknowledgeRequest) -> Result<Event> {
    delivery.pieces_sent = delivery.pieces_sent.max(request.pieces_sent);
    (delivery.failed, delivery.error) = match request.outcome.clone() {
        Some(Outcome::Delivered(_)) => return tables.remove_delivery(&delivery).map(|()| Event::Nothing),
        Some(Outcome::OpenedThread(id)) => {
            return tables.remove_delivery(&delivery).map(|()| Event::ThreadOpened(delivery, id));
        }
        // The posts behind it go to the chat itself, so a later try would open an empty thread.
        Some(Outcome::Failure(reason)) if matches!(tables.content_of(&delivery)?, PostContent::OpenThread(_)) => {
            return tables.remove_delivery(&delivery).map(|()| Event::ThreadRefused(delivery, reason));
        }
        Some(Outcome::Failure(reason)) => (true, reason),
        Some(Outcome::Delay(reason)) => (false, reason),
        None => (false, String::new()),
    };
    tables.update_delivery(&delivery).map(|()| Event::Nothing)
}

fn tell(engine: &mut Engine, event: Event) -> baton_transitions::Result<()> {
    match event {
        Event::Nothing => {}
        Event::ThreadOpened(OutboxItem { destination, .. }, id) => {
            if let Some(child) = &destination.thread_of {
                engine.bind_thread(child, ChatAddress { thread: Some(id), ..destination.chat })?;
            }
        }
        Event::ThreadRefused(delivery, reason) => {
            engine.miss_thread(&delivery.destination, &delivery.excerpt, &reason)?;
        }
    }
    Ok(())
}
