//! What the config says about jobs, and about the people and chats that they outlast.

use super::{Admission, Sender, Standing};
use crate::{AgentId, ChatAddress, Plan, SessionKey, Zone};

/// `cron`, and each agent's `heartbeat`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobPolicy {
    /// `cron.enabled` is false, so no job fires.
    pub is_off: bool,
    /// `session.sendPolicy` lets no job post.
    pub is_muted: bool,
    /// The zone of a job that names none.
    pub zone: Zone,
    /// The agents that have the key `heartbeat`, each with its plan unless that turns it off.
    pub heartbeats: Vec<(AgentId, Option<Plan>)>,
}

/// The config of chats, for work that no message brings.
pub trait Directory {
    /// What would be granted to a message that `sender` wrote in `chat` now. Absent if its bot is gone.
    fn judge(&self, chat: &ChatAddress, sender: &Sender, in_group: bool) -> Option<(Admission, Standing)>;

    /// The direct chats of the owners that the lists name, with the bots through which `agent` answers.
    fn owners(&self, agent: &AgentId) -> Vec<ChatAddress>;

    /// The session that answers in a chat.
    fn conversation(&self, chat: &ChatAddress) -> Option<SessionKey>;
}
