//! Lists of people, such as `allowFrom`.

use std::collections::BTreeMap;

use super::{ChatPlatform, Envelope, section::AccessGroupSection};
use crate::{diagnostic::did_you_mean, resolver::Resolver};

/// A list of the people on one platform. An empty one has nobody.
#[derive(Debug, Clone, Default)]
pub(super) struct Senders(Vec<Entry>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Entry {
    /// `*`, which lets anyone in and names nobody.
    Anyone,
    Id(String),
    Username(String),
    Role(String),
    /// What matches nobody here, such as a person on another platform. It still makes a list one that names people.
    Unmatched,
}

impl Senders {
    pub fn of_roles(roles: &[String]) -> Self {
        Self(roles.iter().map(|role| Entry::Role(role_id(role))).collect())
    }

    pub fn names(&self, envelope: &Envelope<'_>) -> bool {
        self.0.iter().any(|entry| match entry {
            Entry::Id(id) => id.eq_ignore_ascii_case(envelope.sender),
            Entry::Username(username) => username.eq_ignore_ascii_case(envelope.username),
            Entry::Role(role) => envelope.roles.contains(role),
            Entry::Anyone | Entry::Unmatched => false,
        })
    }

    pub fn first_id(&self) -> Option<&str> {
        self.0.iter().find_map(|entry| if let Entry::Id(id) = entry { Some(id.as_str()) } else { None })
    }

    pub fn admits(&self, envelope: &Envelope<'_>) -> bool {
        self.has_wildcard() || self.names(envelope)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.contains(&Entry::Anyone)
    }

    pub fn names_anybody(&self) -> bool {
        self.0.iter().any(|entry| *entry != Entry::Anyone)
    }

    pub fn without_wildcard(mut self) -> Self {
        self.0.retain(|entry| *entry != Entry::Anyone);
        self
    }

    pub fn union(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

/// Reads `123`, `role:123` and `<@&123>`.
pub(super) fn role_id(text: &str) -> String {
    text.trim().trim_start_matches("role:").trim_start_matches("<@&").trim_end_matches('>').to_owned()
}

/// Reads lists for the bots of one platform.
pub(super) struct ListReader<'a> {
    pub platform: ChatPlatform,
    pub groups: &'a BTreeMap<String, AccessGroupSection>,
}

impl ListReader<'_> {
    pub fn read(&self, entries: &[String], key: &str, resolver: &mut Resolver) -> Senders {
        let mut list = Vec::new();
        for entry in entries {
            match entry.trim().strip_prefix("accessGroup:") {
                Some(name) => {
                    list.push(Entry::Unmatched);
                    list.extend(self.members(name.trim(), key, resolver));
                }
                None => list.push(self.entry(entry, key, resolver)),
            }
        }
        Senders(list)
    }

    fn members(&self, name: &str, key: &str, resolver: &mut Resolver) -> Vec<Entry> {
        let Some(group) = self.groups.get(name) else {
            let hint = did_you_mean(name, self.groups.keys().map(String::as_str));
            resolver.warn(key, format!("accessGroups has no {name:?}, so it matches nobody{hint}"));
            return Vec::new();
        };
        let key = format!("accessGroups.{name}");
        if group.kind != "message.senders" {
            resolver.warn(&key, "only the type \"message.senders\" is supported, so it matches nobody");
            return Vec::new();
        }
        let listed = ["*", self.platform.name()].into_iter().filter_map(|platform| group.members.get(platform));
        listed.flatten().map(|entry| self.entry(entry, &key, resolver)).collect()
    }

    /// Reads `123`, `telegram:123`, `tg:123`, `user:123`, `<@123>`, `@name`, `name` and `*`.
    fn entry(&self, entry: &str, key: &str, resolver: &mut Resolver) -> Entry {
        let entry = entry.trim().to_lowercase();
        let traits = self.platform.traits();
        let bare = traits.id_prefixes.iter().fold(entry.as_str(), |entry, prefix| entry.trim_start_matches(prefix));
        let bare = bare.trim_end_matches('>').trim();
        let username = bare.trim_start_matches('@');
        if bare == "*" {
            Entry::Anyone
        } else if (traits.is_person_id)(bare) {
            Entry::Id(bare.to_owned())
        } else if !username.is_empty() && username.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)) {
            Entry::Username(username.to_owned())
        } else {
            // The lists outside `channels` are shared by all platforms, so they have entries for others.
            if key.starts_with("channels.") || !bare.contains([':', '+', '<']) {
                resolver.warn(key, format!("{entry:?} is neither a user id nor a username, so it matches nobody"));
            }
            Entry::Unmatched
        }
    }
}
