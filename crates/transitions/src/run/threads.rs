//! Threads that belong to a child: what people write there goes to it, and its replies go there.

use std::time::Duration;

use baton_domain::{AgentId, ChatAddress, Origin, RunId, SessionKey, Timestamp, policy::ThreadLimits};
use serde::{Deserialize, Serialize};

use super::outbox;
use crate::{BotId, Destination, PostContent, Record, Result, Transaction};

/// Leads from a thread's address to its child.
#[derive(Serialize, Deserialize)]
struct ThreadOwner {
    child: SessionKey,
    opened: Timestamp,
}

/// Leads from a child's key to its thread.
#[derive(Serialize, Deserialize)]
struct ChildThread(ChatAddress);

/// A thread that the platform has not yet opened or refused. Keyed by its child.
#[derive(Serialize, Deserialize)]
struct OpeningThread {
    /// What the chat is to get as well, if the thread does open.
    copy: Option<(RunId, PostContent)>,
}

/// Marks a chat in which no thread can be opened. Keyed by platform, account and chat.
#[derive(Serialize, Deserialize)]
struct Threadless {}

impl Record for ThreadOwner {
    const KIND: &'static str = "thread_owner";
}

impl Record for ChildThread {
    const KIND: &'static str = "child_thread";
}

impl Record for OpeningThread {
    const KIND: &'static str = "opening_thread";
}

impl Record for Threadless {
    const KIND: &'static str = "threadless";
}

/// Asks the platform for a thread for a child's run.
pub(crate) fn open(tx: &mut Transaction, run: RunId, title: String) -> Result<()> {
    let child = tx.run(run)?.session.clone();
    tx.set_record(child.as_str(), Some(&OpeningThread { copy: None }))?;
    outbox::post_to_audience(tx, run, || PostContent::OpenThread(title))
}

/// Tells a chat what a child has already said in its thread. If the platform refuses the thread, the child's own
/// words go to the chat and the copy would repeat them, so it waits until that is known.
pub(crate) fn copy_to_chat(tx: &mut Transaction, run: RunId, content: PostContent) -> Result<()> {
    let child = tx.run(run)?.session.clone();
    if thread_of(tx, &child)?.is_some() {
        outbox::post_to_origin(tx, run, content)?;
    } else if tx.record::<OpeningThread>(child.as_str())?.is_some() {
        tx.set_record(child.as_str(), Some(&OpeningThread { copy: Some((run, content)) }))?;
    }
    Ok(())
}

/// Gives a child the thread that was opened for it, unless it has one.
pub(crate) fn bind(tx: &mut Transaction, child: &SessionKey, thread: ChatAddress) -> Result<()> {
    if let Some(OpeningThread { copy: Some((run, content)) }) = tx.record(child.as_str())?
        && tx.find_run(run)?.is_some()
    {
        outbox::post_to_origin(tx, run, content)?;
    }
    tx.set_record::<OpeningThread>(child.as_str(), None)?;
    if thread_of(tx, child)?.is_none() {
        tx.set_record(&thread.to_string(), Some(&ThreadOwner { child: child.clone(), opened: tx.now }))?;
        tx.set_record(child.as_str(), Some(&ChildThread(thread)))?;
    }
    Ok(())
}

/// Tells a chat that a child's thread could not be opened. The child's replies then go to the chat itself.
pub(crate) fn miss(tx: &mut Transaction, thread: &Destination, title: &str, reason: &str) -> Result<()> {
    if let Some(child) = &thread.thread_of {
        tx.set_record::<OpeningThread>(child.as_str(), None)?;
    }
    outbox::notify(
        tx,
        &thread.chat,
        format!("No thread could be opened for {title:?}, so its replies come here. {reason}"),
    )
}

/// Where a destination leads now: to the child's thread while that is bound, else to the chat.
pub(crate) fn address_of(tx: &mut Transaction, destination: &Destination) -> Result<ChatAddress> {
    let thread = destination.thread_of.as_ref().map(|child| thread_of(tx, child)).transpose()?;
    Ok(thread.flatten().unwrap_or_else(|| destination.chat.clone()))
}

fn thread_of(tx: &mut Transaction, child: &SessionKey) -> Result<Option<ChatAddress>> {
    Ok(tx.record(child.as_str())?.map(|ChildThread(address)| address))
}

pub(crate) fn owner(tx: &mut Transaction, address: &ChatAddress) -> Result<Option<SessionKey>> {
    Ok(tx.record::<ThreadOwner>(&address.to_string())?.map(|owner| owner.child))
}

/// Whether a run's request came from a chat that can have threads.
pub(crate) fn can_open(tx: &mut Transaction, run: RunId) -> Result<bool> {
    let Origin::Chat(chat) = tx.run(run)?.source.origin.clone() else { return Ok(false) };
    Ok(tx.record::<Threadless>(&chat_key(&chat))?.is_none())
}

/// Notes whether threads can be opened in a chat.
pub(crate) fn note_support(tx: &mut Transaction, chat: &ChatAddress, has_threads: bool) -> Result<()> {
    tx.set_record(&chat_key(chat), (!has_threads).then_some(&Threadless {}))
}

/// The child that a thread belongs to. A thread that has outlived its child or a limit goes back to `agent`.
pub(crate) fn child_at(
    tx: &mut Transaction,
    place: &ChatAddress,
    limits: Option<ThreadLimits>,
    agent: &AgentId,
) -> Result<Option<SessionKey>> {
    let (address, now) = (place.to_string(), tx.now);
    let Some(owner) = tx.record::<ThreadOwner>(&address)? else { return Ok(None) };
    let child = tx.find_session(&owner.child)?.filter(|child| !child.is_archived());
    let within = |limit: Option<Duration>, since| limit.is_none_or(|limit| now.since(since) <= limit);
    if let (Some(child), Some(limits)) = (child, limits)
        && (!child.is_idle() || within(limits.idle, child.updated))
        && within(limits.age, owner.opened)
    {
        return Ok(Some(owner.child));
    }
    release(tx, &address, &owner.child)?;
    outbox::notify(tx, place, format!("This thread no longer leads to its subagent; {agent} answers here now."))?;
    Ok(None)
}

pub(crate) fn forget_orphans(tx: &mut Transaction) -> Result<()> {
    for (address, owner) in tx.records::<ThreadOwner>()? {
        if tx.find_session(&owner.child)?.is_none() {
            release(tx, &address, &owner.child)?;
        }
    }
    Ok(())
}

fn release(tx: &mut Transaction, address: &str, child: &SessionKey) -> Result<()> {
    tx.set_record::<ThreadOwner>(address, None)?;
    tx.set_record::<ChildThread>(child.as_str(), None)
}

fn chat_key(address: &ChatAddress) -> String {
    format!("{}:{}", BotId::of(address), address.chat)
}
