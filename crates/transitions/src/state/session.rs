//! One conversation of one agent. Its transcript and the texts in its inbox are stored apart from it.

use std::{collections::VecDeque, time::Duration};

use baton_domain::{
    ChatAddress, Digest, ModelRef, Principal, RunId, Seen, Seq, SessionKey, SessionKind, Thinking, Timestamp, Usage,
    policy::{Sandbox, ToolRights},
    site::Site,
};
use serde::{Deserialize, Serialize};

use super::{Checkout, ForkedPrompt, Mailbox, Outsider, is_default};

/// A session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Its key.
    pub key: SessionKey,
    /// Whose it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub principal: Principal,
    /// The name that its parent gave it.
    pub label: Option<String>,
    /// The session that spawned it, or that it is kept for.
    pub parent: Option<SessionKey>,
    /// How many spawns lie between it and a session that nobody spawned.
    pub depth: u32,
    /// Models that are tried in place of its agent's primary.
    pub models: Vec<ModelRef>,
    /// A thinking level in place of its agent's.
    pub thinking: Option<Thinking>,
    /// Narrows its agent's tools.
    pub tools: ToolRights,
    /// The sandbox that it inherited.
    pub sandbox: Option<Sandbox>,
    /// Where it works, if not in its agent's workspace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub site: Option<Site>,
    /// The worktree that was made for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkout: Option<Box<Checkout>>,
    /// The prompt that it is sent, if it is a fork.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fork: Option<Box<ForkedPrompt>>,
    /// The outside agent that does its work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outsider: Option<Box<Outsider>>,
    /// What it remembers of the files that it has read.
    #[serde(default, skip_serializing_if = "Seen::is_empty")]
    pub seen: Seen,
    /// How long it can be addressed.
    pub lifetime: Lifetime,
    /// When it was opened.
    pub created: Timestamp,
    /// When it last changed.
    pub updated: Timestamp,

    /// The run that holds its turn.
    pub turn: Option<RunId>,
    /// What waits for the turn to end, in order.
    pub inbox: VecDeque<Waiting>,
    /// Its runs that have not ended.
    pub live: Vec<RunId>,
    /// How many of the runs that its own runs started are [busy](super::Run::is_busy).
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy_children: u32,
    /// How many of the children that it spawned have not ended, for `maxChildrenPerAgent`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live_spawns: u32,
    /// Its newest run that takes turns.
    pub latest: Option<RunId>,
    /// The run from which `/continue` looks for work that stopped short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished: Option<RunId>,
    /// The length of its transcript.
    pub length: Seq,
    /// The first entry that its model sees.
    pub context_start: Seq,
    /// The transcript's length at the last reset.
    pub reset_at: Seq,
    /// The time of the last reset. Children from before it are no longer named to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reset_time: Option<Timestamp>,
    /// The notice that last named its subagents to the model, and the names in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_subagents: Option<(Seq, Vec<String>)>,
    /// How many announcements it has had.
    pub announced: u32,
    /// What its own model calls consumed.
    pub usage: Usage,
    /// What other sessions consumed in the work that it gave them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delegated_usage: Usage,
    /// The instructions that a client application last gave it, and the transcript's length at that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<(Digest, Seq)>,
    /// What a client that keeps its own history has of this conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_copy: Option<ClientCopy>,
    /// Its runs that may be in a call of `agents_wait`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watchers: Vec<RunId>,
    /// The run whose caller was answered before its end, and how many of its replies that caller has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_open: Option<(RunId, u32)>,
    /// The chat that last wrote to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chat: Option<ChatAddress>,
    /// `/compact`: everything before this entry is summarised before the next reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compact_to: Seq,
    /// Its `context_start` when its agent last saved notes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub noted_from: Option<Seq>,
}

/// A conversation as a client has it: its own messages, and the answers that reached it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientCopy {
    /// Of the client's name for its user, and of all those messages.
    pub digest: Digest,
    /// The run whose answer is still to be added.
    pub awaits: Option<RunId>,
}

/// How long a session can be addressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// Until it is deleted.
    Open,
    /// Until it has been idle for this long.
    IdleFor(Duration),
    /// No longer. It can still be read.
    Archived,
    /// No longer, and it goes as soon as its last run has ended.
    Deleted,
}

/// An item of an inbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiting {
    /// Messages that join the transcript and start no turn.
    Notes(Mailbox),
    /// A run's first turn, and its message.
    Start(RunId, Mailbox),
    /// A later turn of a run.
    Wake(RunId),
}

impl Session {
    /// A session in which nothing has happened.
    pub fn new(key: SessionKey, now: Timestamp) -> Self {
        Self {
            principal: key.principal(),
            key,
            label: None,
            parent: None,
            depth: 0,
            models: Vec::new(),
            thinking: None,
            tools: ToolRights::default(),
            sandbox: None,
            site: None,
            checkout: None,
            fork: None,
            outsider: None,
            seen: Seen::default(),
            lifetime: Lifetime::Open,
            created: now,
            updated: now,
            turn: None,
            inbox: VecDeque::new(),
            live: Vec::new(),
            busy_children: 0,
            live_spawns: 0,
            latest: None,
            unfinished: None,
            length: Seq(0),
            context_start: Seq(0),
            reset_at: Seq(0),
            reset_time: None,
            named_subagents: None,
            announced: 0,
            usage: Usage::default(),
            delegated_usage: Usage::default(),
            instructions: None,
            client_copy: None,
            watchers: Vec::new(),
            left_open: None,
            chat: None,
            compact_to: Seq(0),
            noted_from: None,
        }
    }

    /// What a conversation's files are stored under, in place of a run, so that they outlast the records of its runs.
    pub fn file_owner(key: &SessionKey) -> RunId {
        RunId(uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, key.as_str().as_bytes()))
    }

    /// What it consumed together with all that it delegated.
    pub fn total_usage(&self) -> Usage {
        let mut total = self.usage;
        total += self.delegated_usage;
        total
    }

    /// Whether nothing has been said in it, and nothing waits to be.
    pub(crate) fn is_blank(&self) -> bool {
        self.length.0 == 0 && self.live.is_empty()
    }

    /// Whether it can no longer be addressed.
    pub fn is_archived(&self) -> bool {
        matches!(self.lifetime, Lifetime::Archived | Lifetime::Deleted)
    }

    /// Whether it was spawned for a conversation that `parent` has since left behind with a reset.
    pub(crate) fn is_forgotten_by(&self, parent: &Self) -> bool {
        self.is_spawned() && parent.reset_time.is_some_and(|reset| self.created <= reset)
    }

    /// Whether a spawn made it.
    pub fn is_spawned(&self) -> bool {
        self.parent.is_some() && self.key.kind() == SessionKind::Subagent
    }

    /// Whether work for a guest opened it, by a spawn or a send.
    pub fn is_guests(&self) -> bool {
        self.sandbox.is_some_and(|sandbox| sandbox.guest)
    }

    /// Whether retention must leave it alone: it is at work, or a child that stays until its parent goes.
    pub fn is_pinned(&self) -> bool {
        !self.is_idle() || (self.is_spawned() && self.lifetime == Lifetime::Open)
    }

    /// Whether it expires by default, because it is no person's conversation.
    pub fn is_disposable(&self) -> bool {
        self.is_archived() || self.key.is_unnamed()
    }

    /// Whether neither it nor anything that it started is at work.
    pub fn is_idle(&self) -> bool {
        self.live.is_empty() && self.busy_children == 0
    }

    /// When it is archived, unless something happens first.
    pub fn due(&self) -> Option<Timestamp> {
        match self.lifetime {
            Lifetime::IdleFor(span) if self.is_idle() => Some(self.updated + span),
            _ => None,
        }
    }

    /// Its state, as tool results spell it.
    pub fn status(&self) -> &'static str {
        match self.turn {
            Some(_) => "running",
            None if !self.live.is_empty() => "waiting",
            None if self.is_archived() => "archived",
            None => "idle",
        }
    }

    /// Its label, or else its key.
    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(self.key.as_str())
    }
}
