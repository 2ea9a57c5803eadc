//! Puts a person's message together with what the config says about it.

use std::sync::Arc;

use baton_config::channels::{Bot, Channels, Envelope, Venue};
use baton_domain::{ChatAddress, KeyError, Platform, policy::Admission};
use baton_proto::{
    WireError, optional,
    registry::v1::{ChatKind, ReceiveRequest},
    required,
};
use baton_transitions::{ChatMessage, Reception};
use tonic::Status;

use crate::registry::Registry;

pub(super) async fn receive(registry: &Arc<Registry>, request: ReceiveRequest) -> Result<Reception, Status> {
    let config = registry.config.current();
    let Some(bot) = config.channels.bot(&request.platform, &request.account) else {
        // The adapter's config may be the newer one, so the message must not be dropped.
        return Err(Status::unavailable("this registry's config has no such bot"));
    };
    let place = required("place", request.place.clone())?;
    let address = ChatAddress {
        platform: Platform(request.platform.clone()),
        account: request.account.clone(),
        chat: place.chat,
        thread: optional(place.thread),
    };
    let asked = address.clone();
    let former_chat = match request.kind() {
        ChatKind::Group => registry.look(move |engine| engine.former_chat(&asked.platform, &asked.chat)).await?,
        _ => None,
    };
    let message = judge(&config.channels, bot, address, former_chat.as_deref(), request)?;
    if message.admission == Admission::Ignored {
        let (chat, sender) = (message.address.to_string(), message.sender_id);
        tracing::info!(chat, sender, "ignored a message: the config does not allow this chat or sender");
        return Ok(Reception::Done);
    }
    registry.transact_for(message.session.clone().into(), move |engine| engine.receive(&message)).await
}

fn judge(
    channels: &Channels,
    bot: &Bot,
    address: ChatAddress,
    former_chat: Option<&str>,
    request: ReceiveRequest,
) -> Result<ChatMessage, WireError> {
    let venue = match request.kind() {
        ChatKind::Direct => Venue::Direct,
        ChatKind::Group => Venue::Group,
        ChatKind::Channel => Venue::Channel(&request.guild),
        ChatKind::Unspecified => return Err(WireError::Missing("kind")),
    };
    let (chat, thread) = (&address.chat, address.thread.as_deref());
    let envelope = Envelope {
        venue,
        chat,
        former_chat,
        thread,
        sender: &request.sender_id,
        username: &request.sender_username,
        name: &request.sender_name,
        roles: &request.sender_roles,
    };
    let invalid = |error: KeyError| WireError::Invalid("place", error.to_string());
    Ok(ChatMessage {
        session: channels.session_for(bot, &envelope).map_err(invalid)?,
        guest_session: channels.session_for_guest(bot, &envelope).map_err(invalid)?,
        admission: bot.admit(&envelope),
        standing: bot.standing(&envelope),
        threads: bot.threads(venue),
        address,
        id: required("message_id", optional(request.message_id))?,
        sender_id: required("sender_id", optional(request.sender_id))?,
        sender_name: request.sender_name,
        written_at: request.written_at,
        text: request.text,
        quote: if bot.shows_quotes { request.quote } else { String::new() },
        attachments: request.attachments,
        addressed: request.addressed,
        files: (!request.files_pending).then(|| request.files.into_iter().map(Into::into).collect()),
        edited: request.edited,
        continues: request.continues,
        follows_thread: request.follows_thread,
        manners: bot.manners,
    })
}
