//! Threads that belong to a child: what people write there goes to it, and its replies go there.

use std::time::Duration;

use baton_domain::{ChatAddress, Origin, RunId, SessionKey, Timestamp};
use serde::{Deserialize, Serialize};

use super::{BotId, ChatMessage, Destination};
use crate::{PostContent, Record, Result, Transaction};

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

impl Transaction<'_> {
    /// Asks the platform for a thread for a child's run.
    pub(crate) fn open_thread(&mut self, run: RunId, title: String) -> Result<()> {
        let child = self.run(run)?.session.clone();
        self.set_record(child.as_str(), Some(&OpeningThread { copy: None }))?;
        self.post_as(run, || PostContent::OpenThread(title))
    }

    /// Tells a chat what a child has already said in its thread. If the platform refuses the thread, the child's own
    /// words go to the chat and the copy would repeat them, so it waits until that is known.
    pub(crate) fn copy_from_thread(&mut self, run: RunId, content: PostContent) -> Result<()> {
        let child = self.run(run)?.session.clone();
        if self.thread_of(&child)?.is_some() {
            self.post(run, content)?;
        } else if self.record::<OpeningThread>(child.as_str())?.is_some() {
            self.set_record(child.as_str(), Some(&OpeningThread { copy: Some((run, content)) }))?;
        }
        Ok(())
    }

    /// Gives a child the thread that was opened for it, unless it has one.
    pub fn bind_thread(&mut self, child: &SessionKey, thread: ChatAddress) -> Result<()> {
        if let Some(OpeningThread { copy: Some((run, content)) }) = self.record(child.as_str())?
            && self.find_run(run)?.is_some()
        {
            self.post(run, content)?;
        }
        self.set_record::<OpeningThread>(child.as_str(), None)?;
        if self.thread_of(child)?.is_none() {
            self.set_record(&thread.to_string(), Some(&ThreadOwner { child: child.clone(), opened: self.now }))?;
            self.set_record(child.as_str(), Some(&ChildThread(thread)))?;
        }
        Ok(())
    }

    /// Tells a chat that a child's thread could not be opened. The child's replies then go to the chat itself.
    pub fn miss_thread(&mut self, thread: &Destination, title: &str, reason: &str) -> Result<()> {
        if let Some(child) = &thread.thread_of {
            self.set_record::<OpeningThread>(child.as_str(), None)?;
        }
        self.notify(
            &thread.chat,
            format!("No thread could be opened for {title:?}, so its replies come here. {reason}"),
        )
    }

    /// Where a destination leads now: to the child's thread while that is bound, else to the chat.
    pub fn address_of(&mut self, destination: &Destination) -> Result<ChatAddress> {
        let thread = destination.thread_of.as_ref().map(|child| self.thread_of(child)).transpose()?;
        Ok(thread.flatten().unwrap_or_else(|| destination.chat.clone()))
    }

    fn thread_of(&mut self, child: &SessionKey) -> Result<Option<ChatAddress>> {
        Ok(self.record(child.as_str())?.map(|ChildThread(address)| address))
    }

    pub(super) fn owner_of_thread(&mut self, address: &ChatAddress) -> Result<Option<SessionKey>> {
        Ok(self.record::<ThreadOwner>(&address.to_string())?.map(|owner| owner.child))
    }

    /// Whether a run's request came from a chat that can have threads.
    pub(crate) fn can_open_thread(&mut self, run: RunId) -> Result<bool> {
        let Origin::Chat(chat) = self.run(run)?.origin.clone() else { return Ok(false) };
        Ok(self.record::<Threadless>(&chat_key(&chat))?.is_none())
    }

    pub(super) fn note_thread_support(&mut self, message: &ChatMessage) -> Result<()> {
        self.set_record(&chat_key(&message.address), message.threads.is_none().then_some(&Threadless {}))
    }

    /// The child that a message's thread belongs to. A thread that has outlived its child or a limit is released.
    pub(super) fn child_of_thread(&mut self, message: &ChatMessage) -> Result<Option<SessionKey>> {
        let (address, now) = (message.address.to_string(), self.now);
        let Some(owner) = self.record::<ThreadOwner>(&address)? else { return Ok(None) };
        let child = self.find_session(&owner.child)?.filter(|child| !child.is_archived());
        let within = |limit: Option<Duration>, since| limit.is_none_or(|limit| now.since(since) <= limit);
        if let (Some(child), Some(limits)) = (child, message.threads)
            && (!child.is_idle() || within(limits.idle, child.updated))
            && within(limits.age, owner.opened)
        {
            return Ok(Some(owner.child));
        }
        self.release_thread(&address, &owner.child)?;
        let agent = message.session.agent();
        self.notify(
            &message.address,
            format!("This thread no longer leads to its subagent; {agent} answers here now."),
        )?;
        Ok(None)
    }

    pub(super) fn forget_orphaned_threads(&mut self) -> Result<()> {
        for (address, owner) in self.records::<ThreadOwner>()? {
            if self.find_session(&owner.child)?.is_none() {
                self.release_thread(&address, &owner.child)?;
            }
        }
        Ok(())
    }

    fn release_thread(&mut self, address: &str, child: &SessionKey) -> Result<()> {
        self.set_record::<ThreadOwner>(address, None)?;
        self.set_record::<ChildThread>(child.as_str(), None)
    }
}

fn chat_key(address: &ChatAddress) -> String {
    format!("{}:{}", BotId::of(address), address.chat)
}
