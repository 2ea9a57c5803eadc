//! Who is an owner, a member or a guest, and what a chat's settings take from the requests that are written in it.

use baton_domain::{
    Platform,
    policy::{Requester, Role, Sender, Standing, ToolRights, ToolsBySender},
    text::excerpt,
};

use super::{Bot, Envelope, Venue, rooms::Path, senders::Senders};

/// The lists that rank the people whom one bot hears.
#[derive(Debug, Clone)]
pub(super) struct Ranks {
    /// `commands.ownerAllowFrom` and `execApprovals.approvers`. Absent if neither is set.
    pub owners: Option<Senders>,
    /// `execApprovals.enabled`.
    pub approvals: bool,
    /// `commands.allowFrom`. Absent: whoever is heard.
    pub command_users: Option<Senders>,
}

impl Bot {
    /// What the config grants to the sender of a message that is heard.
    pub fn standing(&self, envelope: &Envelope<'_>) -> Standing {
        let path = self.access.path_of(envelope).unwrap_or_default();
        let role = self.role(&path, envelope);
        let has_owner_list = self.ranks.owners.is_some();
        let may_command = self.ranks.command_users.as_ref().is_none_or(|list| list.admits(envelope));
        let sender = Sender {
            platform: Platform(self.platform.name().to_owned()),
            id: envelope.sender.to_owned(),
            username: envelope.username.to_owned(),
            name: excerpt(envelope.name, 128),
            guild: if let Venue::Channel(guild) = envelope.venue { Some(guild.to_owned()) } else { None },
            roles: envelope.roles.to_vec(),
        };
        Standing {
            role_if_paired: if has_owner_list { role.max(Role::Member) } else { Role::Owner },
            may_command,
            requester: Requester {
                principal: baton_domain::Principal::Operator,
                role,
                in_group: envelope.venue != Venue::Direct,
                // Whoever is listed as an approver needs no second entry in `commands.allowFrom`.
                may_approve: self.ranks.approvals && (has_owner_list || may_command),
                tools: tool_limits(&path, envelope.venue, &sender),
                skills: path.narrowest(|room| room.skills.clone()),
                sender: Some(sender),
            },
        }
    }

    fn role(&self, path: &Path<'_>, envelope: &Envelope<'_>) -> Role {
        let (owners, access) = (&self.ranks.owners, &self.access);
        if owners.as_ref().or(access.allow_from.as_ref()).is_some_and(|list| list.names(envelope)) {
            return Role::Owner;
        }
        let mut lists = access.allow_from.iter().chain(&access.group_allow_from);
        let is_named = lists.any(|list| list.names(envelope))
            || path.rooms().flat_map(|room| &room.senders).any(|list| list.names(envelope));
        if is_named || path.is_listed_by_id { Role::Member } else { Role::Guest }
    }
}

/// As in OpenClaw, a Discord channel's rule replaces its guild's. A topic's rule adds to that of its chat.
fn tool_limits(path: &Path<'_>, venue: Venue<'_>, sender: &Sender) -> ToolRights {
    if let Venue::Channel(_) = venue {
        return ToolRights(ToolsBySender::limits(path.rooms().map(|room| &room.tools), Some(sender)));
    }
    let levels = [&path.outer, &path.inner].into_iter();
    let limits = levels.flat_map(|rooms| ToolsBySender::limits(rooms.iter().map(|room| &room.tools), Some(sender)));
    ToolRights(limits.collect())
}
