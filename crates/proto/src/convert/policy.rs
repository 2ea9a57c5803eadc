//! Tool rights, sandboxes and sightings, as a turn carries them.

use baton_domain::{
    Checksum, Sighting,
    policy::{Sandbox, ToolFilter, WorkspaceAccess},
};

use crate::registry::v1 as pb;

impl From<ToolFilter> for pb::ToolLayer {
    fn from(filter: ToolFilter) -> Self {
        Self { restricted: filter.allow.is_some(), allow: filter.allow.unwrap_or_default(), deny: filter.deny }
    }
}

impl From<pb::ToolLayer> for ToolFilter {
    fn from(layer: pb::ToolLayer) -> Self {
        Self { allow: layer.restricted.then_some(layer.allow), deny: layer.deny }
    }
}

impl From<Sandbox> for pb::Sandbox {
    fn from(sandbox: Sandbox) -> Self {
        let workspace = match sandbox.workspace {
            WorkspaceAccess::None => pb::WorkspaceAccess::None,
            WorkspaceAccess::ReadOnly => pb::WorkspaceAccess::ReadOnly,
            WorkspaceAccess::ReadWrite => pb::WorkspaceAccess::ReadWrite,
        };
        let folder = sandbox.folder.map(|folder| folder.to_string()).unwrap_or_default();
        Self { workspace: workspace.into(), network: sandbox.network, guest: sandbox.guest, folder }
    }
}

impl From<pb::Sandbox> for Sandbox {
    fn from(sandbox: pb::Sandbox) -> Self {
        let workspace = match sandbox.workspace() {
            pb::WorkspaceAccess::Unspecified | pb::WorkspaceAccess::None => WorkspaceAccess::None,
            pb::WorkspaceAccess::ReadOnly => WorkspaceAccess::ReadOnly,
            pb::WorkspaceAccess::ReadWrite => WorkspaceAccess::ReadWrite,
        };
        Self { workspace, network: sandbox.network, guest: sandbox.guest, folder: sandbox.folder.parse().ok() }
    }
}

impl From<Sighting> for pb::Sighting {
    fn from(sighting: Sighting) -> Self {
        Self { subject: sighting.subject.0, content: sighting.content.0 }
    }
}

impl From<pb::Sighting> for Sighting {
    fn from(sighting: pb::Sighting) -> Self {
        Self { subject: Checksum(sighting.subject), content: Checksum(sighting.content) }
    }
}
