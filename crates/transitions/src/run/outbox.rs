//! What goes to a chat, and in which order.

use baton_domain::{ChatAddress, Origin, Platform, RunId};
use serde::{Deserialize, Serialize};

use super::threads;
use crate::{BotId, Destination, Post, PostContent, Record, Result, Transaction};

/// The first id of a group that has a new one. Keyed by platform and new id.
#[derive(Serialize, Deserialize)]
struct FormerChat(String);

impl Record for FormerChat {
    const KIND: &'static str = "former_chat";
}

/// Posts to the chat that a run's request came from, if it came from one.
pub(super) fn post_to_origin(tx: &mut Transaction, id: RunId, content: PostContent) -> Result<()> {
    let Origin::Chat(chat) = tx.run(id)?.source.origin.clone() else { return Ok(()) };
    queue(tx, Destination { chat, thread_of: None }, Some(id), content)
}

/// The chat that a run's request came from or, for a request through the API, that of its conversation.
pub(crate) fn own_chat(tx: &mut Transaction, id: RunId) -> Result<Option<ChatAddress>> {
    let source = &tx.run(id)?.source;
    if let Origin::Chat(chat) = &source.origin {
        return Ok(Some(chat.clone()));
    }
    let key = source.session.clone();
    Ok(tx.find_session(&key)?.and_then(|session| session.chat.clone()))
}

pub(super) fn post_to(tx: &mut Transaction, chat: &ChatAddress, id: RunId, content: PostContent) -> Result<()> {
    queue(tx, Destination { chat: chat.clone(), thread_of: None }, Some(id), content)
}

/// Posts for a run that speaks to people: one that a person started, or one with a thread of its own.
pub(super) fn post_to_audience(tx: &mut Transaction, id: RunId, content: impl FnOnce() -> PostContent) -> Result<()> {
    tx.run(id)?.audience().map_or(Ok(()), |to| queue(tx, to, Some(id), content()))
}

/// Tells a run's chat what went wrong. API callers read that from the run.
pub(super) fn tell_audience(tx: &mut Transaction, id: RunId, notice: String) -> Result<()> {
    post_to_audience(tx, id, || PostContent::Verbatim(notice))
}

/// Posts a notice that belongs to no run.
pub(crate) fn notify(tx: &mut Transaction, to: &ChatAddress, notice: String) -> Result<()> {
    queue(tx, Destination { chat: to.clone(), thread_of: None }, None, PostContent::Verbatim(notice))
}

/// Queues the callback of a run that has ended, if it has one. Each has a lane of its own.
pub(super) fn call_back(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    let Some(url) = run.callback.clone() else { return Ok(()) };
    let host = url.split('/').nth(2).and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
    let account = run.source.requester.principal.name().to_owned();
    let chat = ChatAddress { platform: Platform("callback".to_owned()), account, chat: host.to_owned(), thread: None };
    let to = Destination { chat, thread_of: None };
    tx.changes.posts.push(Post { to, lane: id.to_string(), run: Some(id), content: PostContent::Callback(url) });
    Ok(())
}

/// Puts a post into the outbox, behind the others for the same place.
fn queue(tx: &mut Transaction, to: Destination, run: Option<RunId>, content: PostContent) -> Result<()> {
    let lane = lane_of(tx, &to)?;
    tx.changes.posts.push(Post { to, lane, run, content });
    Ok(())
}

/// A name for a place that never changes. A child's thread has no id at first, and a group can get a new one.
fn lane_of(tx: &mut Transaction, to: &Destination) -> Result<String> {
    let child = to.thread_of.clone().map_or_else(|| threads::owner(tx, &to.chat), |child| Ok(Some(child)))?;
    Ok(match child {
        Some(child) => child.to_string(),
        None => first_address(tx, &to.chat)?.to_string(),
    })
}

/// Notes that a group has a new id.
pub(crate) fn move_chat(tx: &mut Transaction, platform: &Platform, from: &str, to: &str) -> Result<()> {
    let first = former_chat(tx, platform, from)?.unwrap_or_else(|| from.to_owned());
    tx.set_record(&format!("{}:{to}", platform.0), Some(&FormerChat(first)))
}

/// The id that a group first had, if it has a new one.
pub(crate) fn former_chat(tx: &mut Transaction, platform: &Platform, chat: &str) -> Result<Option<String>> {
    Ok(tx.record(&format!("{}:{chat}", platform.0))?.map(|FormerChat(id)| id))
}

/// An address, with the id that its group first had.
fn first_address(tx: &mut Transaction, address: &ChatAddress) -> Result<ChatAddress> {
    let chat = former_chat(tx, &address.platform, &address.chat)?.unwrap_or_else(|| address.chat.clone());
    Ok(ChatAddress { chat, ..address.clone() })
}

/// Whether two addresses lie in one chat of one bot.
pub(super) fn is_same_chat(tx: &mut Transaction, a: &ChatAddress, b: &ChatAddress) -> Result<bool> {
    Ok(BotId::of(a) == BotId::of(b) && first_address(tx, a)?.chat == first_address(tx, b)?.chat)
}
