//! What a job does, and when. Its maker chooses all of this.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AgentId, ChatAddress, ModelRef, Schedule, SessionKey, Thinking};

/// A job's settings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// Its name.
    pub name: String,
    /// When it fires.
    pub schedule: Schedule,
    /// Who does the work.
    pub agent: AgentId,
    /// What the agent is told.
    pub message: String,
    /// The agent is also given its `HEARTBEAT.md`, and a beat with nothing to report leaves no trace.
    pub is_heartbeat: bool,
    /// The session that works. Absent: a new one each time.
    pub session: Option<SessionKey>,
    /// Where the reply goes.
    pub recipient: Recipient,
    /// A model in place of the agent's.
    pub model: Option<ModelRef>,
    /// A thinking level in place of the agent's, for a new session.
    pub thinking: Option<Thinking>,
    /// A deadline in place of the agent's, where zero means none.
    pub timeout: Option<Duration>,
    /// The only tools that it may use.
    pub tools: Option<Vec<String>>,
    /// A job that fires once goes when it has succeeded.
    pub delete_after_run: bool,
}

/// Where the reply to work that nobody asked for goes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipient {
    /// It is only kept with the run.
    Nobody,
    /// This chat.
    Chat(ChatAddress),
    /// The chat that last wrote to the job's conversation, if any has.
    Last,
    /// The owner's direct chat, on this platform if one is named.
    Owner(Option<String>),
    /// The run is posted to this URL, as a callback is.
    Webhook(String),
}

impl Plan {
    /// OpenClaw's default interval.
    pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30 * 60);

    /// A job that has every default.
    pub fn new(agent: AgentId, schedule: Schedule) -> Self {
        Self {
            name: String::new(),
            schedule,
            agent,
            message: String::new(),
            is_heartbeat: false,
            session: None,
            recipient: Recipient::Last,
            model: None,
            thinking: None,
            timeout: None,
            tools: None,
            delete_after_run: true,
        }
    }

    /// A heartbeat that has every default.
    pub fn heartbeat(agent: AgentId, schedule: Schedule) -> Self {
        Self {
            name: "heartbeat".to_owned(),
            message: "Go through your checklist, if you have one. Do not take up old tasks. \
                If nothing needs attention, reply HEARTBEAT_OK alone."
                .to_owned(),
            is_heartbeat: true,
            session: Some(SessionKey::main(&agent)),
            recipient: Recipient::Owner(None),
            ..Self::new(agent, schedule)
        }
    }
}

impl Recipient {
    /// For people. A webhook's address is left out, because it can hold a secret.
    pub fn in_words(&self) -> String {
        match self {
            Self::Nobody => "nobody".to_owned(),
            Self::Chat(chat) => chat.to_string(),
            Self::Last => "its conversation".to_owned(),
            Self::Owner(_) => "the owner".to_owned(),
            Self::Webhook(_) => "a webhook".to_owned(),
        }
    }
}
