//! Chats as OpenClaw's tools and config name them.

use super::Policy;
use crate::{
    ChatAddress,
    text::{excerpt, fold},
};

/// Words that name no chat.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its sentence")]
pub enum AddressError {
    #[error("name the channel of one bot; the bots are: [{0}]")]
    Bot(String),
    #[error("{0:?} is no chat; give a chat's id, CHAT:topic:ID or user:ID")]
    Chat(String),
}

impl Policy {
    /// The place that a channel, an account and a target name. `near` fills in what is left out.
    pub fn address(
        &self,
        (channel, account, target): (Option<String>, Option<String>, &str),
        near: Option<&ChatAddress>,
    ) -> Result<ChatAddress, AddressError> {
        let prefixed = self.bots.iter().find_map(|(platform, _)| {
            target.strip_prefix(&platform.0)?.strip_prefix(':').map(|rest| (platform.0.clone(), rest))
        });
        let (channel, target) = prefixed.map_or((channel, target), |(platform, rest)| (Some(platform), rest));
        let channel = channel.map(|name| fold(&name)).filter(|name| name != "last");
        let channel = channel.or(near.map(|near| near.platform.0.clone()));
        let near = near.filter(|near| channel.as_ref() == Some(&near.platform.0));
        let account = account.map(|name| fold(&name)).or(near.map(|near| near.account.clone()));
        let mut bots = self.bots.iter().filter(|(platform, own)| {
            channel.as_ref().is_none_or(|it| *it == platform.0) && account.as_ref().is_none_or(|it| it == own)
        });
        let Some((platform, account)) = bots.next().filter(|(first, _)| bots.all(|(other, _)| other == first)) else {
            let known: Vec<_> =
                self.bots.iter().map(|(platform, account)| format!("{} ({account})", platform.0)).collect();
            return Err(AddressError::Bot(known.join(", ")));
        };
        let target = target.trim().trim_start_matches("channel:").trim_start_matches("group:");
        let (chat, thread) = target.split_once(":topic:").or(target.split_once(":thread:")).unwrap_or((target, ""));
        let is_id = |id: &str| id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        if chat.is_empty() || !is_id(chat.trim_start_matches("user:")) || !is_id(thread) {
            return Err(AddressError::Chat(excerpt(target, 60)));
        }
        let thread = Some(thread.to_owned()).filter(|thread| !thread.is_empty());
        Ok(ChatAddress { platform: platform.clone(), account: account.clone(), chat: chat.to_owned(), thread })
    }
}
