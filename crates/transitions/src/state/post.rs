//! Messages for chats, and names for a bot and for where it posts.

use std::fmt;

use baton_domain::{Attachment, ChatAddress, Origin, RunId, SessionKey};
use serde::{Deserialize, Serialize};

use super::{ApprovalId, Run};

/// A message for a chat.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Post {
    /// Where it goes.
    pub to: Destination,
    /// The posts of one lane leave in order, and wait for no others.
    pub lane: String,
    /// The run that it is about. Absent for a notice such as a pairing code.
    pub run: Option<RunId>,
    /// What to post.
    pub content: PostContent,
}

/// What a post does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PostContent {
    /// Shows Markdown.
    Markdown(String),
    /// Shows text exactly as it is.
    Verbatim(String),
    /// The same, with buttons that answer this approval.
    Approval(ApprovalId, String),
    /// Sends a file.
    File(Attachment),
    /// Opens a thread with this title, and binds it to `thread_of`.
    OpenThread(String),
    /// Posts the run, as JSON, to this URL. The registry does that itself.
    Callback(String),
}

impl PostContent {
    /// Its text, or a file's name. A callback's address is left out, because it can hold a secret.
    pub fn text(&self) -> &str {
        match self {
            Self::Markdown(text) | Self::Verbatim(text) | Self::Approval(_, text) | Self::OpenThread(text) => text,
            Self::File(file) => &file.name,
            Self::Callback(_) => "",
        }
    }
}

/// Names a bot: `platform:account`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BotId(String);

impl BotId {
    /// The bot with this platform and account.
    pub fn new(platform: &str, account: &str) -> Self {
        Self(format!("{platform}:{account}"))
    }

    /// The bot that posts to an address.
    pub fn of(address: &ChatAddress) -> Self {
        Self::new(&address.platform.0, &address.account)
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for BotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Where something is posted. A child's thread has no id until the platform has opened it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// The chat that the request came from.
    pub chat: ChatAddress,
    /// Set for the thread that was opened there for this session.
    pub thread_of: Option<SessionKey>,
}

impl Run {
    /// Whether its replies also go to its session's own chat thread.
    pub(crate) fn is_threaded(&self) -> bool {
        self.agent().is_some_and(|agent| agent.threaded)
    }

    /// Where its replies are posted, if it speaks to a chat.
    pub fn audience(&self) -> Option<Destination> {
        let Origin::Chat(chat) = &self.source.origin else { return None };
        let thread_of = self.is_threaded().then(|| self.session.clone());
        // A background command's own turn goes on with the conversation that started it.
        let follows_up = self.process().is_some() && self.session == self.source.session && self.agent()?.turns > 0;
        (self.parent.is_none() || follows_up || thread_of.is_some())
            .then(|| Destination { chat: chat.clone(), thread_of })
    }
}
