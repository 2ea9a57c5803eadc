//! What differs between chat platforms in the config. A new platform adds a variant and a row here.

/// The platforms that Baton speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChatPlatform {
    /// Telegram's Bot API.
    Telegram,
    /// Discord.
    Discord,
    /// Slack, over Socket Mode.
    Slack,
}

/// One platform's row.
pub(super) struct Traits {
    name: &'static str,
    /// The key under which the platform's docs have a bot's token.
    pub token_key: &'static str,
    pub api_root: &'static str,
    /// The key that lists its groups.
    pub rooms_key: &'static str,
    /// What may stand before a person's id in a list.
    pub id_prefixes: &'static [&'static str],
    pub is_person_id: fn(&str) -> bool,
    pub is_room_id: fn(&str) -> bool,
    pub has_threads_in_direct_chats: bool,
    /// Its channels are listed without a guild around them.
    pub lists_channels_alone: bool,
    /// It needs an `appToken` too.
    pub has_app_token: bool,
    /// The default `historyLimit`.
    pub history_limit: usize,
}

const TELEGRAM: Traits = Traits {
    name: "telegram",
    token_key: "botToken",
    api_root: "https://api.telegram.org",
    rooms_key: "groups",
    id_prefixes: &["telegram:", "tg:", "user:"],
    is_person_id: |id| id.parse::<u64>().is_ok(),
    is_room_id: |id| id.parse::<i128>().is_ok(),
    has_threads_in_direct_chats: true,
    lists_channels_alone: false,
    has_app_token: false,
    history_limit: 50,
};

const DISCORD: Traits = Traits {
    name: "discord",
    token_key: "token",
    api_root: "https://discord.com",
    rooms_key: "guilds",
    id_prefixes: &["discord:", "user:", "<@!", "<@"],
    is_person_id: |id| id.parse::<u64>().is_ok(),
    is_room_id: |id| id.parse::<i128>().is_ok(),
    has_threads_in_direct_chats: false,
    lists_channels_alone: false,
    has_app_token: false,
    history_limit: 20,
};

const SLACK: Traits = Traits {
    name: "slack",
    token_key: "botToken",
    api_root: "https://slack.com",
    rooms_key: "channels",
    id_prefixes: &["slack:", "user:", "<@"],
    is_person_id: |id| id.starts_with(['u', 'w']) && id.chars().all(|c| c.is_ascii_alphanumeric()),
    is_room_id: |id| id.starts_with(['C', 'G']) && id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()),
    has_threads_in_direct_chats: true,
    lists_channels_alone: true,
    has_app_token: true,
    history_limit: 50,
};

impl ChatPlatform {
    pub(super) fn traits(self) -> &'static Traits {
        match self {
            Self::Telegram => &TELEGRAM,
            Self::Discord => &DISCORD,
            Self::Slack => &SLACK,
        }
    }

    /// The name that configs and session keys use.
    pub fn name(self) -> &'static str {
        self.traits().name
    }
}
