//! What differs between chat platforms in the config. A new platform adds a variant and a row here.

/// The platforms that Baton speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChatPlatform {
    /// Telegram's Bot API.
    Telegram,
    /// Discord.
    Discord,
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
};

impl ChatPlatform {
    pub(super) fn traits(self) -> &'static Traits {
        match self {
            Self::Telegram => &TELEGRAM,
            Self::Discord => &DISCORD,
        }
    }

    /// The name that configs and session keys use.
    pub fn name(self) -> &'static str {
        self.traits().name
    }
}
