//! The `channels` section as it is written. All platforms take the same keys.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    ChatPlatform,
    access::{DmPolicy, GroupPolicy},
};
use crate::acp::EntrySection;
use crate::{Secret, tools::Rules};

/// The chat platforms.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ChannelsSection {
    pub(super) defaults: CommonSection,
    pub(super) telegram: Option<ChannelSection>,
    pub(super) discord: Option<ChannelSection>,
    pub(super) slack: Option<ChannelSection>,
}

/// What every platform inherits.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CommonSection {
    #[schemars(extend("x-closed" = "disabled"))]
    pub(super) group_policy: Option<GroupPolicy>,
    #[schemars(extend("x-closed" = "allowlist"))]
    pub(super) context_visibility: Option<ContextVisibility>,
}

/// Whether the model is shown the message that a person replies to. "allowlist" leaves it out. Default: "all".
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ContextVisibility {
    All,
    Allowlist,
    AllowlistQuote,
}

/// One platform's bot, or the settings that its `accounts` inherit.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ChannelSection {
    #[serde(flatten)]
    pub(super) shared: BotSection,
    /// More bots, by name. Each needs a token of its own.
    pub(super) accounts: BTreeMap<String, BotSection>,
}

/// One bot.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BotSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    pub(super) enabled: Option<bool>,
    /// Telegram's or Slack's token. Default: TELEGRAM_BOT_TOKEN or SLACK_BOT_TOKEN.
    pub(super) bot_token: Option<Secret>,
    /// Discord's token. Default: DISCORD_BOT_TOKEN.
    pub(super) token: Option<Secret>,
    /// The platform's address, without a path.
    pub(super) api_root: Option<String>,
    /// Slack's token for Socket Mode. Default: SLACK_APP_TOKEN.
    pub(super) app_token: Option<Secret>,
    /// An http://, https:// or socks5:// proxy for every connection. Default: HTTPS_PROXY and its like.
    pub(super) proxy: Option<Secret>,
    /// The largest file that is taken, up to 32. Default: 20.
    #[schemars(range(min = 0))]
    pub(super) media_max_mb: Option<f64>,
    /// How many of a group's other messages a mention brings along. Default: 50, and 20 on Discord.
    pub(super) history_limit: Option<usize>,
    /// Slack's channels, by id or "*".
    #[schemars(extend("x-closed" = {"*": {"enabled": false}}))]
    pub(super) channels: Option<Rooms>,
    /// Default: "pairing".
    #[schemars(extend("x-closed" = "disabled"))]
    pub(super) dm_policy: Option<DmPolicy>,
    /// Who may write directly: user ids, "@usernames" or "*".
    #[schemars(extend("x-closed" = []))]
    pub(super) allow_from: Option<Vec<String>>,
    #[schemars(extend("x-closed" = {"enabled": false}))]
    pub(super) dm: DmSection,
    /// Default: "allowlist".
    #[schemars(extend("x-closed" = "disabled"))]
    pub(super) group_policy: Option<GroupPolicy>,
    /// Who may write in groups. Default on Telegram, unless `groupPolicy` is "open": `allowFrom`.
    #[schemars(extend("x-closed" = []))]
    pub(super) group_allow_from: Option<Vec<String>>,
    /// Telegram's groups, by id or "*".
    #[schemars(extend("x-closed" = {"*": {"enabled": false}}))]
    pub(super) groups: Option<Rooms>,
    /// Discord's guilds, by id or "*".
    #[schemars(extend("x-closed" = {"*": {"enabled": false}}))]
    pub(super) guilds: Option<Rooms>,
    /// Settings for direct chats, by user id or "*". A listed chat inherits nothing from "*".
    #[schemars(extend("x-closed" = {"*": {"enabled": false}}))]
    pub(super) direct: Option<Rooms>,
    #[schemars(extend("x-closed" = "allowlist"))]
    pub(super) context_visibility: Option<ContextVisibility>,
    pub(super) thread_bindings: ThreadsSection,
    #[schemars(extend("x-closed" = {"enabled": false}))]
    pub(super) exec_approvals: ApproversSection,
}

/// Who may answer /approve and /deny in a chat.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ApproversSection {
    /// False: nobody may.
    #[schemars(extend("x-closed" = false))]
    pub(super) enabled: Option<Switch>,
    /// This bot's owners, beside those in commands.ownerAllowFrom.
    #[schemars(extend("x-closed" = []))]
    pub(super) approvers: Option<Vec<String>>,
}

/// True, false or "auto".
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Switch {
    Set(bool),
    Auto(Auto),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Auto {
    Auto,
}

/// An older place for `dmPolicy` and `allowFrom`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DmSection {
    /// False: as dmPolicy "disabled".
    #[schemars(extend("x-closed" = false))]
    pub(super) enabled: Option<bool>,
    #[schemars(extend("x-closed" = "disabled"))]
    pub(super) policy: Option<DmPolicy>,
    #[schemars(extend("x-closed" = []))]
    pub(super) allow_from: Option<Vec<String>>,
}

/// Threads that `sessions_spawn(thread: true)` binds to a child.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ThreadsSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    pub(super) enabled: Option<bool>,
    /// False is the same as `enabled: false`.
    #[schemars(extend("x-closed" = false))]
    pub(super) spawn_sessions: Option<bool>,
    /// An older name for `spawnSessions`.
    #[schemars(extend("x-closed" = false))]
    pub(super) spawn_subagent_sessions: Option<bool>,
    /// A thread is released when its child has been idle for this long; 0 for never. Default: 24.
    #[schemars(range(min = 0))]
    pub(super) idle_hours: Option<f64>,
    /// A thread is released at this age; 0 for never. Default: 0.
    #[schemars(range(min = 0))]
    pub(super) max_age_hours: Option<f64>,
}

pub(super) type Rooms = BTreeMap<String, RoomSection>;

/// A group, topic, guild, channel or direct chat. What it leaves unset comes from "*", then from what it is in.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RoomSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    pub(super) enabled: Option<bool>,
    /// The same as `enabled`.
    #[schemars(extend("x-closed" = false))]
    pub(super) allow: Option<bool>,
    /// "disabled" is the same as `enabled: false`; "open" lets anyone write here.
    #[schemars(extend("x-closed" = "disabled"))]
    pub(super) group_policy: Option<GroupPolicy>,
    /// For a direct chat, in place of the bot's.
    #[schemars(extend("x-closed" = "disabled"))]
    pub(super) dm_policy: Option<DmPolicy>,
    /// A direct chat is heard only in its topics. Default: false.
    #[schemars(extend("x-closed" = true))]
    pub(super) require_topic: bool,
    /// Only mentions, replies to the bot and commands are heard. Default: true.
    pub(super) require_mention: Option<bool>,
    /// Who may write here, in place of `groupAllowFrom`.
    #[schemars(extend("x-closed" = []))]
    pub(super) allow_from: Option<Vec<String>>,
    /// The same as `allowFrom`.
    #[schemars(extend("x-closed" = []))]
    pub(super) users: Option<Vec<String>>,
    /// The agent that answers here, whatever `bindings` say.
    pub(super) agent_id: Option<String>,
    /// A forum's topics, by id.
    pub(super) topics: Rooms,
    /// A guild's channels, by id or "*". If it is set, no other channel is heard.
    #[schemars(extend("x-closed" = {}))]
    pub(super) channels: Option<Rooms>,
    /// Discord roles, by id, whose holders may write here too.
    #[schemars(extend("x-closed" = []))]
    pub(super) roles: Option<Vec<String>>,
    /// Limits the tools of a request that is written here, and of all that it starts.
    #[schemars(extend("x-closed" = {"deny": ["*"]}))]
    pub(super) tools: Option<Rules>,
    /// In place of `tools`, by "id:ID", "channel:PLATFORM:ID", "username:HANDLE", "name:NAME" or "*".
    #[schemars(extend("x-closed" = {"*": {"deny": ["*"]}}))]
    pub(super) tools_by_sender: BTreeMap<String, Rules>,
    /// The only skills to offer here, by name.
    #[schemars(extend("x-closed" = []))]
    pub(super) skills: Option<Vec<String>>,
}

/// Who owns the bots, and who may use slash commands.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CommandsSection {
    /// The owners, each as "PLATFORM:ID". Default: those whom a bot's `allowFrom` names, and those who are paired.
    #[schemars(extend("x-closed" = []))]
    pub(super) owner_allow_from: Option<Vec<String>>,
    /// Who may use slash commands, by platform or "*". Default: whoever is heard.
    #[schemars(extend("x-closed" = {"*": []}))]
    pub(super) allow_from: BTreeMap<String, Vec<String>>,
    /// If this and `native` are both false, nobody may use slash commands in a chat.
    pub(super) text: Option<bool>,
    /// See `text`.
    pub(super) native: Option<Switch>,
}

/// People whom any list of senders can name together, as "accessGroup:NAME".
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AccessGroupSection {
    /// Only "message.senders" is supported. A group of another type has nobody in it.
    #[serde(rename = "type")]
    pub(super) kind: String,
    /// The people, by platform or "*".
    pub(super) members: BTreeMap<String, Vec<String>>,
}

/// Baton has no plugins. In OpenClaw each platform is one, so turning that off turns its bots off.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct PluginsSection {
    /// False turns every bot off.
    enabled: Option<bool>,
    /// The platforms to turn off.
    deny: Vec<String>,
    entries: PlatformPlugins,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct PlatformPlugins {
    telegram: PluginSection,
    discord: PluginSection,
    slack: PluginSection,
    acpx: AcpxSection,
    brave: crate::tools::SearchPlugin,
    searxng: crate::tools::SearchPlugin,
}

/// OpenClaw's place for outside agents.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AcpxSection {
    /// False leaves these agents out.
    enabled: Option<bool>,
    config: AcpxConfig,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AcpxConfig {
    /// The same as `acp.agents`.
    agents: BTreeMap<String, EntrySection>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct PluginSection {
    /// False turns the platform's bots off.
    enabled: Option<bool>,
}

impl PluginsSection {
    pub(crate) fn search_services(&self) -> [&crate::tools::SearchPlugin; 2] {
        [&self.entries.brave, &self.entries.searxng]
    }

    pub(crate) fn outside_agents(&self) -> BTreeMap<String, EntrySection> {
        let AcpxSection { enabled, config } = &self.entries.acpx;
        if [self.enabled, *enabled].contains(&Some(false)) { BTreeMap::new() } else { config.agents.clone() }
    }

    pub(super) fn turns_off(&self, platform: ChatPlatform) -> bool {
        let own = match platform {
            ChatPlatform::Telegram => &self.entries.telegram,
            ChatPlatform::Discord => &self.entries.discord,
            ChatPlatform::Slack => &self.entries.slack,
        };
        [self.enabled, own.enabled].contains(&Some(false))
            || self.deny.iter().any(|name| name.trim().eq_ignore_ascii_case(platform.name()))
    }
}
