//! One skill, from the text of its `SKILL.md`.

use std::path::{Path, PathBuf};

use baton_domain::{command_form, text::excerpt};

use crate::{allowed_tools, front_matter::Document, gate::Needs, scan::Scan};

/// Instructions that a model reads when it needs them, or that a person starts with `/name`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    /// `name`, else its folder's.
    pub name: String,
    /// `description`, else its first line. One line.
    pub description: String,
    /// Its `SKILL.md`.
    pub path: PathBuf,
    /// Its text without the front matter, and with `{baseDir}` replaced.
    pub body: String,
    /// `allowed-tools`, as patterns of tool policy for the turn that its slash command starts. Empty: no limit.
    pub allowed_tools: Vec<String>,
    /// Whether it is a slash command.
    pub user_invocable: bool,
    /// Whether the prompt lists it.
    pub model_invocable: bool,
    /// Why it cannot be used here. Absent: it is eligible.
    pub obstacle: Option<String>,
}

impl Skill {
    pub(crate) fn parse(path: PathBuf, text: &str, scan: &mut Scan) -> Option<(Self, Needs)> {
        let mut document = Document::new(text);
        let folder = path.parent().unwrap_or(&path);
        let first_line = document.body.lines().map(|line| line.trim_matches(['#', ' '])).find(|line| !line.is_empty());
        let Some(description) = document.text("description").or(first_line.map(|line| excerpt(line, 200))) else {
            scan.warn(&path, "skipped: it has neither a description nor any instructions");
            return None;
        };
        let name = document.text("name").unwrap_or_else(|| folder_name(folder));
        let tools = document.raw("allowed-tools").map(str::to_owned);
        let skill = Self {
            name: excerpt(&name, 64),
            description: excerpt(&description, 1024),
            body: document.body.replace("{baseDir}", &folder.to_string_lossy()),
            allowed_tools: tools.map(|raw| allowed_tools::parse(&raw, &mut document.problems)).unwrap_or_default(),
            user_invocable: document.flag("user-invocable", false).unwrap_or(true),
            model_invocable: !document.flag("disable-model-invocation", true).unwrap_or(false),
            obstacle: None,
            path,
        };
        let needs = Needs::declared_in(&document.object("metadata").unwrap_or_default());
        document.problems.into_iter().for_each(|problem| scan.warn(&skill.path, problem));
        Some((skill, needs))
    }

    /// The folder that holds it.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether it comes with Baton.
    pub fn is_built_in(&self) -> bool {
        self.folder().parent().is_some_and(|parent| parent.ends_with(crate::built_in::FOLDER))
    }

    /// Its slash command, without the slash.
    pub fn command(&self) -> String {
        command_form(&self.name)
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.command() == command_form(name)
    }
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
