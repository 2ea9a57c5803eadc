//! `toolsBySender`, under `tools` and on a chat.

use std::collections::BTreeMap;

use baton_domain::{
    Platform,
    policy::{SenderKey, ToolRights, ToolsBySender},
    text::fold,
};

use super::Rules;
use crate::resolver::Resolver;

/// Reads the `toolsBySender` of the block at `key`.
pub(crate) fn by_sender(section: &BTreeMap<String, Rules>, key: &str, resolver: &mut Resolver) -> ToolsBySender {
    let entry = |(name, rules): (&String, &Rules)| {
        (sender_key(name), ToolRights(rules.layers(&format!("{key}.toolsBySender.{name}"), resolver)))
    };
    ToolsBySender(section.iter().map(entry).collect())
}

/// Reads lists of ids by platform, as `tools.elevated.allowFrom` has them.
pub(super) fn keys_by_platform(lists: &BTreeMap<String, Vec<String>>) -> Vec<SenderKey> {
    let key = |platform: &str, entry: &str| match sender_key(entry) {
        SenderKey::Id(id) if platform != "*" => Some(SenderKey::OnPlatform(Platform(fold(platform)), id)),
        // Anyone can take any name, so one grants nothing.
        SenderKey::Name(_) => None,
        other => Some(other),
    };
    lists.iter().flat_map(|(platform, entries)| entries.iter().filter_map(|entry| key(platform, entry))).collect()
}

fn sender_key(text: &str) -> SenderKey {
    let text = fold(text);
    let on_platform = |platform: &str, id: &str| {
        let platform = if platform == "tg" { "telegram" } else { platform };
        SenderKey::OnPlatform(Platform(platform.to_owned()), id.to_owned())
    };
    match text.strip_prefix("channel:").unwrap_or(&text).split_once(':').map(|(kind, rest)| (kind, rest.trim())) {
        Some(("id" | "user", id)) => SenderKey::Id(id.to_owned()),
        Some(("username", handle)) => SenderKey::Username(handle.trim_start_matches('@').to_owned()),
        Some(("name", name)) => SenderKey::Name(name.to_owned()),
        Some((platform, id)) => on_platform(platform, id),
        None if text == "*" => SenderKey::Anyone,
        None if text.parse::<u64>().is_ok() => SenderKey::Id(text),
        None => match text.strip_prefix('@') {
            Some(handle) => SenderKey::Username(handle.to_owned()),
            None => SenderKey::Name(text),
        },
    }
}
