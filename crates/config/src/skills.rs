//! `skills`: where skills are looked for, and which are turned off.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Secret, resolver::Resolver};

/// The skill settings that all agents share.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkillSettings {
    /// The folders of skills outside a workspace, in order of precedence: the user's own, the state folder's,
    /// OpenClaw's, and `skills.load.extraDirs`.
    pub folders: Vec<PathBuf>,
    /// `skills.allowBundled`: the built-in skills to keep. Absent: all.
    pub allow_built_in: Option<Vec<String>>,
    /// `skills.entries`, by skill name.
    pub entries: BTreeMap<String, SkillEntry>,
}

/// The settings of one skill.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SkillEntry {
    /// False turns the skill off.
    #[schemars(extend("x-closed" = false))]
    pub enabled: Option<bool>,
    /// Variables that commands get while the skill is eligible.
    pub env: BTreeMap<String, Secret>,
    /// The value of the variable that the skill names as its `primaryEnv`.
    pub api_key: Option<Secret>,
}

/// Where skills are looked for, and their settings.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SkillsSection {
    load: LoadSection,
    /// The built-in skills to keep. Default: all.
    #[schemars(extend("x-closed" = []))]
    allow_bundled: Option<Vec<String>>,
    /// Settings, by skill name.
    entries: BTreeMap<String, SkillEntry>,
}

/// Where skills are looked for.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct LoadSection {
    /// More folders of skills, after all the usual ones.
    extra_dirs: Vec<String>,
}

pub(crate) fn resolve(section: SkillsSection, resolver: &mut Resolver) -> SkillSettings {
    let extra_dirs: Vec<_> = section.load.extra_dirs.iter().map(|folder| resolver.path_of(folder)).collect();
    for folder in extra_dirs.iter().filter(|folder| !folder.is_dir()) {
        resolver.warn("skills.load.extraDirs", format!("{} is not a folder", folder.display()));
    }
    let personal = resolver.environment.get("HOME").map(|_| resolver.path_of("~/.agents/skills"));
    let of_openclaw = resolver.openclaw.folder.as_ref().map(|folder| folder.join("skills"));
    let usual = [personal, Some(resolver.state_dir.join("skills")), of_openclaw].into_iter().flatten();
    SkillSettings {
        folders: usual.chain(extra_dirs).collect(),
        allow_built_in: section.allow_bundled,
        entries: section.entries,
    }
}
