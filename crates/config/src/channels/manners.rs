//! `messages`: how a bot takes messages that come close together, or while it works.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::policy::Manners;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ChatPlatform;

/// How bots take messages.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MessagesSection {
    queue: QueueSection,
    inbound: InboundSection,
    group_chat: GroupChatSection,
}

/// A message that comes during its sender's own request.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct QueueSection {
    /// "followup" and "collect" make it wait for a turn of its own. Default: "steer", which has it join the request.
    mode: Option<String>,
    /// The same for one platform.
    by_channel: BTreeMap<String, String>,
}

/// Bursts.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct InboundSection {
    /// One sender's messages within this many milliseconds are one request. Default: 300.
    debounce_ms: Option<u32>,
    /// The same for one platform.
    by_channel: BTreeMap<String, u32>,
}

/// Groups.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct GroupChatSection {
    /// For the bots that have no `historyLimit` of their own.
    history_limit: Option<usize>,
}

impl MessagesSection {
    pub(super) fn manners(&self, platform: ChatPlatform, history_limit: Option<usize>) -> Manners {
        let mode = self.queue.by_channel.get(platform.name()).or(self.queue.mode.as_ref());
        let debounce = self.inbound.by_channel.get(platform.name()).copied().or(self.inbound.debounce_ms);
        Manners {
            steers: !matches!(mode.map(String::as_str), Some("followup" | "collect")),
            debounce: Duration::from_millis(debounce.unwrap_or(300).into()),
            history_limit: history_limit.or(self.group_chat.history_limit).unwrap_or(platform.traits().history_limit),
        }
    }
}
