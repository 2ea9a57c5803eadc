//! What the config of chats says when no message is at hand.

use baton_domain::{
    AgentId, ChatAddress, Platform, SessionKey,
    policy::{Admission, Directory, Sender, Standing},
};

use super::{Bot, Channels, ChatPlatform, Envelope, Venue};

impl Channels {
    fn bot_at(&self, chat: &ChatAddress) -> Option<&Bot> {
        self.bot(&chat.platform.0, &chat.account)
    }
}

fn envelope<'a>(chat: &'a ChatAddress, venue: Venue<'a>, sender: &'a str) -> Envelope<'a> {
    let thread = chat.thread.as_deref();
    Envelope { venue, chat: &chat.chat, former_chat: None, thread, sender, username: "", name: "", roles: &[] }
}

impl Directory for Channels {
    fn judge(&self, chat: &ChatAddress, sender: &Sender, in_group: bool) -> Option<(Admission, Standing)> {
        let venue = match &sender.guild {
            Some(guild) => Venue::Channel(guild),
            None if in_group => Venue::Group,
            None => Venue::Direct,
        };
        let Sender { id, username, name, roles, .. } = sender;
        let (bot, envelope) = (self.bot_at(chat)?, Envelope { username, name, roles, ..envelope(chat, venue, id) });
        Some((bot.admit(&envelope), bot.standing(&envelope)))
    }

    fn owners(&self, agent: &AgentId) -> Vec<ChatAddress> {
        let mut bots: Vec<_> = self.bots.iter().collect();
        bots.sort_by_key(|bot| !self.agents_of(bot).any(|own| own == agent));
        let first_owner = |bot: &Bot| {
            let id = bot.ranks.owners.as_ref().or(bot.access.allow_from.as_ref())?.first_id()?;
            let chat = match bot.platform {
                ChatPlatform::Telegram => id.to_owned(),
                ChatPlatform::Discord | ChatPlatform::Slack => format!("user:{}", id.to_uppercase()),
            };
            Some(ChatAddress {
                platform: Platform(bot.platform.name().to_owned()),
                account: bot.account.clone(),
                chat,
                thread: None,
            })
        };
        bots.into_iter().filter_map(first_owner).collect()
    }

    fn conversation(&self, chat: &ChatAddress) -> Option<SessionKey> {
        let bot = self.bot_at(chat)?;
        let venue = match bot.platform {
            _ if chat.chat.starts_with("user:") => Venue::Direct,
            ChatPlatform::Telegram if chat.chat.starts_with('-') => Venue::Group,
            ChatPlatform::Telegram => Venue::Direct,
            ChatPlatform::Discord | ChatPlatform::Slack => Venue::Channel(""),
        };
        self.session_for(bot, &envelope(chat, venue, chat.chat.trim_start_matches("user:"))).ok()
    }
}
