//! Whom a bot hears. Whatever the config does not allow is ignored.

use baton_domain::{AgentId, policy::Admission};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Bot, Envelope, Venue,
    rooms::{Path, Room},
    senders::Senders,
};

/// Who may write to the bot directly.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum DmPolicy {
    /// Those in `allowFrom`. Others get a code that the operator can approve.
    #[default]
    Pairing,
    /// Only those in `allowFrom`.
    Allowlist,
    /// Anyone, unless `allowFrom` lists people and lacks "*".
    Open,
    /// Nobody.
    Disabled,
}

/// Who is heard in groups. If `groups` or `guilds` lists any, no other is heard.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum GroupPolicy {
    /// The people that the lists name, in the listed groups.
    #[default]
    Allowlist,
    /// Anyone, unless `groupAllowFrom` is set.
    Open,
    /// Nobody.
    Disabled,
}

#[derive(Debug, Clone)]
pub(super) struct Access {
    pub dm_policy: DmPolicy,
    pub allow_from: Option<Senders>,
    /// Holds the entries of `direct`.
    pub direct: Room,
    pub group_policy: GroupPolicy,
    pub group_allow_from: Option<Senders>,
    /// Holds the groups or guilds.
    pub groups: Room,
}

impl Bot {
    /// Whether a message is heard.
    pub fn admit(&self, envelope: &Envelope<'_>) -> Admission {
        match self.access.path_of(envelope) {
            None => Admission::Ignored,
            Some(path) if envelope.venue == Venue::Direct => self.access.admit_direct(&path, envelope),
            Some(path) if !self.access.admits_to_group(&path, envelope) => Admission::Ignored,
            Some(path) if path.narrowest(|room| room.require_mention) == Some(false) => Admission::Heard,
            Some(_) => Admission::IfAddressed,
        }
    }
}

impl Access {
    fn admit_direct(&self, path: &Path<'_>, envelope: &Envelope<'_>) -> Admission {
        let own_list = path.narrowest(|room| room.senders.as_ref());
        let lacks_topic = envelope.thread.is_none() && path.rooms().any(|room| room.require_topic);
        if self.dm_policy == DmPolicy::Disabled || lacks_topic || own_list.is_some_and(|list| !list.admits(envelope)) {
            return Admission::Ignored;
        }
        let policy = path.narrowest(|room| room.dm_policy).unwrap_or(self.dm_policy);
        match (policy, own_list.or(self.allow_from.as_ref()).map(|list| list.admits(envelope))) {
            (DmPolicy::Disabled, _) => Admission::Ignored,
            (_, Some(true)) | (DmPolicy::Open, None) => Admission::Heard,
            (DmPolicy::Pairing, _) => Admission::IfPaired,
            (DmPolicy::Allowlist | DmPolicy::Open, _) => Admission::Ignored,
        }
    }

    /// The narrowest list of senders decides. Pairing never counts here: it opens only a direct chat.
    fn admits_to_group(&self, path: &Path<'_>, envelope: &Envelope<'_>) -> bool {
        if self.group_policy == GroupPolicy::Disabled {
            return false;
        }
        if let Some(list) = path.narrowest(|room| room.senders.as_ref()) {
            return list.admits(envelope);
        }
        let own_policy = path.narrowest(|room| room.group_policy);
        if own_policy == Some(GroupPolicy::Open) {
            return true;
        }
        if let Some(list) = &self.group_allow_from {
            return list.admits(envelope);
        }
        // A guild chooses its own members, so only Telegram falls back to `allowFrom`.
        if own_policy.unwrap_or(self.group_policy) == GroupPolicy::Open || envelope.venue != Venue::Group {
            return true;
        }
        self.allow_from.as_ref().map_or(path.is_listed_by_id, |list| list.admits(envelope))
    }

    /// The `agentId` of the message's topic or group.
    pub(super) fn agent_for(&self, envelope: &Envelope<'_>) -> Option<&AgentId> {
        self.path_of(envelope)?.narrowest(|room| room.agent.as_ref())
    }

    /// The rooms whose settings apply to a message. Nothing if one of them shuts it out.
    pub(super) fn path_of(&self, envelope: &Envelope<'_>) -> Option<Path<'_>> {
        if envelope.venue == Venue::Direct { self.direct.path_to(envelope) } else { self.groups.path_to(envelope) }
    }
}
