//! From the `channels` section to bots. An account inherits each setting, but not the token, from its channel.

use baton_domain::{
    limits::MEDIA_BYTES,
    policy::{Policy, ThreadLimits},
};

use super::{
    Bot, ChatPlatform, Sections,
    access::{Access, DmPolicy, GroupPolicy},
    rooms::{Room, RoomReader},
    section::{BotSection, ChannelSection, ContextVisibility, Switch, ThreadsSection},
    senders::{ListReader, Senders},
    standing::Ranks,
};
use crate::{Secret, agents::limit, resolver::Resolver};

impl Sections<'_> {
    pub(super) fn bots(&self, policy: &Policy, resolver: &mut Resolver) -> Vec<Bot> {
        let mut bots: Vec<Bot> = Vec::new();
        let channels = self.channels;
        for (platform, channel) in [
            (ChatPlatform::Telegram, &channels.telegram),
            (ChatPlatform::Discord, &channels.discord),
            (ChatPlatform::Slack, &channels.slack),
        ] {
            let accounts = channel.as_ref().map(|channel| channel.accounts(platform, self)).unwrap_or_default();
            if !accounts.is_empty() && self.plugins.turns_off(platform) {
                resolver.warn("plugins", format!("turns {} off, so its bots do not connect", platform.name()));
                continue;
            }
            for account in accounts {
                let bot = account.resolve(policy, resolver);
                let same_token = |other: &Bot| bot.token.expose().is_ok() && other.token == bot.token;
                match bots
                    .iter()
                    .find(|other| other.platform == platform && (other.account == bot.account || same_token(other)))
                {
                    Some(other) => resolver.warn(
                        &account.key,
                        format!("has the name or token of the account \"{}\", so it is not used", other.account),
                    ),
                    None => bots.push(bot),
                }
            }
        }
        bots
    }
}

impl ChannelSection {
    /// The enabled accounts. The channel is one itself if it has a token or no `accounts`.
    fn accounts<'a>(&'a self, platform: ChatPlatform, file: &'a Sections<'a>) -> Vec<Account<'a>> {
        let channel_key = format!("channels.{}", platform.name());
        let account = |name: &str, key: String, own| Account {
            platform,
            name: name.trim().to_lowercase(),
            layers: [(key.clone(), own), (channel_key.clone(), &self.shared)],
            key,
            file,
        };
        let named =
            self.accounts.iter().map(|(name, own)| account(name, format!("{channel_key}.accounts.{name}"), own));
        let mut accounts: Vec<_> = named.collect();
        let has_default = accounts.iter().any(|account| account.name == "default");
        if accounts.is_empty() || (self.shared.token().is_some() && !has_default) {
            accounts.insert(0, account("default", channel_key.clone(), &self.shared));
        }
        accounts.retain(|account| account.layers.iter().all(|(_, layer)| layer.enabled != Some(false)));
        accounts
    }
}

impl BotSection {
    fn token(&self) -> Option<&Secret> {
        self.bot_token.as_ref().or(self.token.as_ref())
    }

    fn allow_from(&self) -> Option<&Vec<String>> {
        self.allow_from.as_ref().or(self.dm.allow_from.as_ref())
    }

    fn dm_policy(&self) -> Option<DmPolicy> {
        (self.dm.enabled == Some(false)).then_some(DmPolicy::Disabled).or(self.dm_policy).or(self.dm.policy)
    }
}

/// One bot's sections, each with its key: its own, then its channel's.
struct Account<'a> {
    platform: ChatPlatform,
    name: String,
    key: String,
    layers: [(String, &'a BotSection); 2],
    file: &'a Sections<'a>,
}

impl<'a> Account<'a> {
    /// A setting, and the key of the section that has it.
    fn find<T>(&self, setting: impl Fn(&'a BotSection) -> Option<T>) -> Option<(&str, T)> {
        self.layers.iter().find_map(|(key, layer)| Some((key.as_str(), setting(layer)?)))
    }

    fn get<T>(&self, setting: impl Fn(&'a BotSection) -> Option<T>) -> Option<T> {
        self.find(setting).map(|(_, value)| value)
    }

    fn resolve(&self, policy: &Policy, resolver: &mut Resolver) -> Bot {
        let lists = ListReader { platform: self.platform, groups: self.file.access_groups };
        let visibility = self.get(|bot| bot.context_visibility).or(self.file.channels.defaults.context_visibility);
        Bot {
            platform: self.platform,
            account: self.name.clone(),
            token: self.token((self.platform.traits().token_key, "BOT"), BotSection::token, resolver),
            app_token: self
                .platform
                .traits()
                .has_app_token
                .then(|| self.token(("appToken", "APP"), |bot| bot.app_token.as_ref(), resolver)),
            proxy: self.get(|bot| bot.proxy.clone()),
            media_limit: MEDIA_BYTES
                .min((self.get(|bot| bot.media_max_mb).unwrap_or(20.0) * f64::from(1 << 20)) as usize),
            hears_voice: self.file.hears_voice,
            manners: self.file.messages.manners(self.platform, self.get(|bot| bot.history_limit)),
            api_root: self.api_root(resolver),
            shows_quotes: visibility != Some(ContextVisibility::Allowlist),
            threads: self.threads(),
            access: self.access(&lists, policy, resolver),
            ranks: self.ranks(&lists, resolver),
        }
    }

    /// A key of `threadBindings`, which `session` can set for every bot.
    fn thread_setting<T>(&self, setting: impl Fn(&ThreadsSection) -> Option<T>) -> Option<T> {
        self.get(|bot| setting(&bot.thread_bindings)).or_else(|| setting(&self.file.session.thread_bindings))
    }

    fn threads(&self) -> Option<ThreadLimits> {
        let enabled = self.thread_setting(|threads| threads.enabled);
        let spawns = self.thread_setting(|threads| threads.spawn_sessions.or(threads.spawn_subagent_sessions));
        let hours = |hours: f64| limit(hours * 3600.0);
        (enabled != Some(false) && spawns != Some(false)).then(|| ThreadLimits {
            idle: hours(self.thread_setting(|threads| threads.idle_hours).unwrap_or(24.0)),
            age: self.thread_setting(|threads| threads.max_age_hours).and_then(hours),
        })
    }

    /// Only the default account takes its channel's token.
    fn token(
        &self,
        (field, kind): (&str, &str),
        of: fn(&BotSection) -> Option<&Secret>,
        resolver: &mut Resolver,
    ) -> Secret {
        let variable = format!("{}_{kind}_TOKEN", self.platform.name().to_uppercase());
        let token = match self.name.as_str() {
            "default" => self
                .get(of)
                .cloned()
                .or_else(|| Some(resolver.secret_from(&[&variable])).filter(|token| token.expose().is_ok())),
            _ => of(self.layers[0].1).cloned(),
        };
        token.unwrap_or_else(|| {
            let or_variable = if self.name == "default" { format!(" or {variable}") } else { String::new() };
            let remedy = format!("set {}.{field}{or_variable}", self.key);
            resolver.warn(&self.key, format!("has no token; {remedy}"));
            Secret::missing(crate::MissingSecret(format!("it has no token; {remedy}")))
        })
    }

    fn api_root(&self, resolver: &mut Resolver) -> String {
        let Some((key, root)) = self.find(|bot| bot.api_root.as_deref()) else {
            return self.platform.traits().api_root.to_owned();
        };
        if !root.contains("${") && !url::Url::parse(root).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            resolver.fail(&format!("{key}.apiRoot"), "must be an address that starts with https:// or http://");
        }
        root.trim().trim_end_matches('/').to_owned()
    }

    /// An account can name people of its own, but its "*" stands only for those whom its channel names.
    fn allow_from(&self, lists: &ListReader<'_>, resolver: &mut Resolver) -> Option<Senders> {
        let [own, channel] = self.layers.each_ref().map(|(key, layer)| {
            layer.allow_from().map(|entries| lists.read(entries, &format!("{key}.allowFrom"), resolver))
        });
        let is_the_channel = self.key == self.layers[1].0;
        match (own, channel) {
            (Some(own), Some(channel)) if !is_the_channel && own.has_wildcard() && channel.names_anybody() => {
                let bounded = if own.names_anybody() { own.without_wildcard() } else { channel };
                if !bounded.has_wildcard() {
                    let message = format!("its \"*\" is ignored, because {}.allowFrom names people", self.layers[1].0);
                    resolver.warn(&format!("{}.allowFrom", self.key), message);
                }
                Some(bounded)
            }
            (own, channel) => own.or(channel),
        }
    }

    fn access(&self, lists: &ListReader<'_>, policy: &Policy, resolver: &mut Resolver) -> Access {
        let allow_from = self.allow_from(lists, resolver);
        let group_allow_from = self
            .find(|bot| bot.group_allow_from.as_ref())
            .map(|(key, entries)| lists.read(entries, &format!("{key}.groupAllowFrom"), resolver));
        let dm_policy = self.get(BotSection::dm_policy).unwrap_or_default();
        if dm_policy == DmPolicy::Allowlist && allow_from.as_ref().is_none_or(Senders::is_empty) {
            resolver
                .warn(&self.key, "has dmPolicy \"allowlist\" and nobody in allowFrom, so direct messages are ignored");
        }
        let reader = RoomReader { lists, policy };
        let mut rooms = |name: &str, found: Option<(&str, _)>| {
            found.map(|(key, listed)| reader.read(listed, &format!("{key}.{name}"), resolver))
        };
        let direct = rooms("direct", self.find(|bot| bot.direct.as_ref())).unwrap_or_default();
        let name = self.platform.traits().rooms_key;
        let groups =
            rooms(name, self.find(|bot| bot.groups.as_ref().or(bot.guilds.as_ref()).or(bot.channels.as_ref())));
        let group_policy =
            self.get(|bot| bot.group_policy).or(self.file.channels.defaults.group_policy).unwrap_or_default();
        let exclusive = match &groups {
            Some(listed) => !listed.is_empty() || group_policy != GroupPolicy::Open,
            // `groupAllowFrom` alone is an allowlist too: those people, in any group.
            None => group_policy != GroupPolicy::Open && group_allow_from.is_none(),
        };
        let mut groups = Room { rooms: groups.unwrap_or_default(), exclusive, ..Room::default() };
        if self.platform.traits().lists_channels_alone {
            groups = Room { rooms: [("*".to_owned(), groups)].into(), ..Room::default() };
        }
        let names_nobody = allow_from.is_none() && group_allow_from.is_none();
        let relies_on_the_bots_list =
            |room: &Room| !room.closed && room.senders.is_none() && room.group_policy.is_none();
        if (self.platform, group_policy) == (ChatPlatform::Telegram, GroupPolicy::Allowlist)
            && names_nobody
            && groups.rooms.get("*").is_some_and(relies_on_the_bots_list)
        {
            let message = "has no allowFrom or groupAllowFrom, so nobody is heard in groups that only \"*\" lists";
            resolver.warn(&self.key, message);
        }
        let direct = Room { rooms: direct, ..Room::default() };
        Access { dm_policy, allow_from, direct, group_policy, group_allow_from, groups }
    }

    fn ranks(&self, lists: &ListReader<'_>, resolver: &mut Resolver) -> Ranks {
        let commands = self.file.commands;
        let everywhere = commands.owner_allow_from.as_ref().map(|entries| ("commands.ownerAllowFrom".into(), entries));
        let here = self.find(|bot| bot.exec_approvals.approvers.as_ref());
        let here = here.map(|(key, entries)| (format!("{key}.execApprovals.approvers"), entries));
        let owners = everywhere.into_iter().chain(here).map(|(key, entries)| lists.read(entries, &key, resolver));
        Ranks {
            owners: owners.reduce(Senders::union),
            approvals: self.get(|bot| bot.exec_approvals.enabled) != Some(Switch::Set(false)),
            command_users: self.command_users(lists, resolver),
        }
    }

    fn command_users(&self, lists: &ListReader<'_>, resolver: &mut Resolver) -> Option<Senders> {
        let commands = self.file.commands;
        if commands.text == Some(false) && commands.native == Some(Switch::Set(false)) {
            return Some(Senders::default());
        }
        if commands.allow_from.is_empty() {
            return None;
        }
        let platform = self.platform.name();
        let entry =
            |wanted: &str| commands.allow_from.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
        let Some((name, entries)) = entry(platform).or_else(|| entry("*")) else {
            let message = format!("has neither {platform:?} nor \"*\", so nobody can use slash commands there");
            resolver.warn("commands.allowFrom", message);
            return Some(Senders::default());
        };
        Some(lists.read(entries, &format!("commands.allowFrom.{name}"), resolver))
    }
}
