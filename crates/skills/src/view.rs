//! All that an agent's folders add to its prompt.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use baton_config::{Agent, Config, Diagnostic, Secret};
use baton_domain::SlashCommand;

use crate::{
    BootstrapFile, Skill, bootstrap, built_in,
    discovery::skill_files,
    gate::{Gate, Needs},
    scan::{Scan, Watched},
};

/// One agent's skills and bootstrap files, at one moment.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct View {
    /// Every skill that was found, eligible or not, in order of precedence.
    pub skills: Vec<Skill>,
    /// The workspace files for the system prompt, in their order.
    pub bootstrap: Vec<BootstrapFile>,
    /// The text of `HEARTBEAT.md`, if there is such a file. Empty if it holds no task.
    pub checklist: Option<String>,
    /// The workspace has a `MEMORY.md`, blank or not.
    pub has_memory_file: bool,
    /// It has a `memory` folder.
    pub has_memory_folder: bool,
    /// The folders of the eligible skills, which file tools and sandboxes may read.
    pub readable_folders: Vec<PathBuf>,
    /// What `skills.entries` gives to commands for the eligible skills.
    pub variables: BTreeMap<String, Secret>,
    /// What was skipped or guessed, and why.
    pub warnings: Vec<Diagnostic>,
}

impl View {
    /// The skills for the prompt to list.
    pub fn offered(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.obstacle.is_none() && skill.model_invocable)
    }

    /// The skills that work as slash commands.
    pub fn commands(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.obstacle.is_none() && skill.user_invocable)
    }

    /// The skill that `/name` means, even one with an obstacle, so that the person can be told of it.
    pub fn command(&self, name: &str) -> Option<&Skill> {
        self.skills.iter().find(|skill| skill.user_invocable && skill.is_named(name))
    }

    /// Reads the agent's folders, and keeps `only` these skills if that is set. Nothing is created.
    pub(crate) fn read(config: &Config, agent: &Agent, only: Option<&[String]>) -> (Self, Watched) {
        let mut scan = Scan::default();
        let mut view = Self {
            bootstrap: bootstrap::read(&agent.workspace, &mut scan),
            checklist: bootstrap::checklist(&agent.workspace, &mut scan),
            has_memory_file: scan.watch(&agent.workspace.join(bootstrap::MEMORY)),
            has_memory_folder: scan.watch(&agent.workspace.join("memory")),
            ..Self::default()
        };
        view.warn_of_cuts(config, agent, &mut scan);
        let gate = Gate { config, agent };
        for (skill, needs) in find_skills(config, agent, &mut scan) {
            if only.is_none_or(|names| names.iter().any(|name| skill.is_named(name))) {
                view.add(skill, &needs, &gate, &mut scan);
            }
        }
        (Self { warnings: scan.warnings, ..view }, scan.watched)
    }

    fn warn_of_cuts(&self, config: &Config, agent: &Agent, scan: &mut Scan) {
        let model = config.policy.agent(&agent.id).and_then(|policy| config.model(&policy.model.primary).ok());
        let (files, window) =
            (Vec::from_iter(&self.bootstrap), model.map_or(u64::MAX, |(_, spec)| spec.context_window.into()));
        for (file, shown) in files.iter().zip(bootstrap::fit(&files, agent.file_limits, window)) {
            if shown != file.text {
                let remedy =
                    "shorten it, or raise bootstrapMaxChars and bootstrapTotalMaxChars if the model's window has room";
                scan.warn(
                    &agent.workspace.join(file.name),
                    format!("is too long for the system prompt, so its middle is left out; {remedy}"),
                );
            }
        }
    }

    fn add(&mut self, mut skill: Skill, needs: &Needs, gate: &Gate, scan: &mut Scan) {
        // The registry answers its own commands, so they never reach a skill.
        if skill.user_invocable && SlashCommand::parse(&format!("/{}", skill.command())).is_some() {
            scan.warn(
                &skill.path,
                format!("/{} is Baton's own command; rename the skill to give it one", skill.command()),
            );
            skill.user_invocable = false;
        }
        match gate.admit(&skill, needs, scan) {
            Ok(variables) => {
                self.variables.extend(variables);
                self.readable_folders.push(skill.folder().to_owned());
            }
            Err(obstacle) => {
                scan.warn(&skill.path, format!("not eligible: {obstacle}"));
                skill.obstacle = Some(obstacle);
            }
        }
        self.skills.push(skill);
    }
}

fn find_skills(config: &Config, agent: &Agent, scan: &mut Scan) -> Vec<(Skill, Needs)> {
    let own = [agent.workspace.join("skills"), agent.workspace.join(".agents/skills")];
    let mut searched = HashSet::new();
    let roots = own.iter().chain(&config.skills.folders).filter(|root| searched.insert(*root));
    let files: Vec<_> = roots.flat_map(|root| skill_files(root, scan)).collect();
    let read = |path: PathBuf| {
        let text = scan.read(&path, path.parent()?)?;
        Skill::parse(path, &text, scan)
    };
    let mut skills: Vec<_> = files.into_iter().filter_map(read).collect();
    // A folder that is passed over in one place may be listed in `extraDirs`.
    scan.warnings.retain(|warning| {
        let is_loaded = skills.iter().any(|(skill, _)| warning.file.as_ref() == Some(&skill.path));
        !(is_loaded && warning.message.starts_with("skipped"))
    });
    let allowed = config.skills.allow_built_in.as_ref();
    let built_in = built_in::files(&config.state_dir).filter_map(|(path, text)| Skill::parse(path, text, scan));
    skills.extend(built_in.filter(|(skill, _)| allowed.is_none_or(|names| names.iter().any(|it| skill.is_named(it)))));
    drop_shadowed(&mut skills, scan);
    skills
}

fn drop_shadowed(skills: &mut Vec<(Skill, Needs)>, scan: &mut Scan) {
    let mut first_paths = HashMap::<_, PathBuf>::new();
    skills.retain(|(skill, _)| {
        let Some(first) = first_paths.get(&skill.command()) else {
            first_paths.insert(skill.command(), skill.path.clone());
            return true;
        };
        if !is_same_file(first, &skill.path) {
            scan.warn(&skill.path, format!("skipped: {} has the same name, and comes first", first.display()));
        }
        false
    });
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
