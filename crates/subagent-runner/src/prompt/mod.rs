//! System prompts and tool lists, each made once and shared by all the turns that get the same.

mod full;
mod lean;
mod reader;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use baton_config::Config;
use baton_domain::{
    AgentId, ModelRef, PromptSize, ToolDefinition,
    policy::{Sandbox, ToolRights},
    tools,
};
use baton_models::Limits;
use baton_skills::View;
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use self::reader::Reader;
use crate::context::Names;

/// A model whose context window is no larger gets the lean prompt, unless its entry says otherwise.
const LEAN_WINDOW: u64 = 32_768;

/// A spawn can narrow its child's tools in any way, so an agent's prompts have no natural bound.
const KEPT_PER_AGENT: usize = 32;

/// All that a prompt depends on.
pub struct Recipe {
    pub config: Arc<Config>,
    pub agent: AgentId,
    pub workspace: Arc<View>,
    pub size: PromptSize,
    /// The model's context window, in tokens.
    pub window: u64,
    /// The workspace is one that a config file gives the agent, and not some folder that a request named.
    pub is_home: bool,
    pub subagent: bool,
    /// The turn is for another agent's request. Only the lean prompt depends on it.
    pub is_delegate: bool,
    /// The owner's personal files may enter it.
    pub private: bool,
    /// The folder that the session works in, if that is not the workspace.
    pub folder: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
    pub rights: ToolRights,
    /// Before `rights` are applied.
    pub mcp_tools: Vec<ToolDefinition>,
}

/// What comes before the conversation in every request of a turn.
pub struct Prompt {
    pub recipe: Recipe,
    pub system: String,
    /// The length of each section of `system`. A blank line lies between two.
    section_lengths: Vec<usize>,
    pub tools: Vec<ToolDefinition>,
    /// The zone in which the model is told the time.
    pub zone: TimeZone,
    /// The names at which a small model is given a cue. Absent for a model that needs none.
    pub cued_names: Option<Names>,
    /// Of the system prompt and the tools, in bytes.
    pub size: usize,
}

/// The prompts that were made last.
#[derive(Default)]
pub struct Prompts(Mutex<HashMap<AgentId, Vec<Arc<Prompt>>>>);

impl Prompts {
    /// The prompt for this recipe. Absent if its config has no such agent.
    pub fn get(&self, recipe: Recipe) -> Option<Arc<Prompt>> {
        let mut prompts = self.0.lock();
        let kept = prompts.entry(recipe.agent.clone()).or_default();
        kept.retain(|prompt| prompt.recipe.has_same_sources(&recipe));
        if let Some(prompt) = kept.iter().find(|prompt| prompt.recipe.has_same_reader(&recipe)) {
            return Some(prompt.clone());
        }
        let prompt = Arc::new(Prompt::new(recipe)?);
        kept.truncate(KEPT_PER_AGENT - 1);
        kept.insert(0, prompt.clone());
        Some(prompt)
    }
}

impl Recipe {
    fn has_same_sources(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.config, &other.config) && Arc::ptr_eq(&self.workspace, &other.workspace)
    }

    fn has_same_reader(&self, other: &Self) -> bool {
        (self.size, self.subagent, self.private, self.sandbox, &self.rights, &self.mcp_tools)
            == (other.size, other.subagent, other.private, other.sandbox, &other.rights, &other.mcp_tools)
            && (&self.folder, self.window, self.is_delegate) == (&other.folder, other.window, other.is_delegate)
    }
}

/// The size of prompt that suits a model.
pub fn size_for(config: &Config, model: &ModelRef, limits: Limits) -> PromptSize {
    let chosen = config.model(model).ok().and_then(|(_, spec)| spec.prompt);
    chosen.unwrap_or(if limits.context_window <= LEAN_WINDOW { PromptSize::Lean } else { PromptSize::Full })
}

impl Prompt {
    fn new(recipe: Recipe) -> Option<Self> {
        let reader = Reader::new(&recipe)?;
        let instructions = match recipe.size {
            PromptSize::Lean => lean::instructions(&reader),
            PromptSize::Full => full::instructions(&reader),
        };
        let sections: Vec<_> =
            [instructions].into_iter().chain(reader.skills()).chain(reader.memory()).chain(reader.files()).collect();
        let (system, tools) = (sections.join("\n\n"), reader.tools());
        let cued_names = (recipe.size == PromptSize::Lean).then(|| lean::cued_names(&reader));
        let zone = recipe.config.time_zone.clone().unwrap_or_else(TimeZone::system);
        let size = |tool: &ToolDefinition| tool.name.len() + tool.description.len() + tool.parameters.as_str().len();
        Some(Self {
            size: system.len() + tools.iter().map(size).sum::<usize>(),
            section_lengths: sections.iter().map(String::len).collect(),
            recipe,
            system,
            tools,
            zone,
            cued_names,
        })
    }

    /// The sections of the system prompt, in order.
    pub fn sections(&self) -> impl Iterator<Item = &str> {
        self.section_lengths.iter().scan(0, |start, length| {
            let section = &self.system[*start..*start + length];
            *start += length + "\n\n".len();
            Some(section)
        })
    }

    /// Whether a tool of this name exists, shown or not.
    pub fn knows(&self, tool: &str) -> bool {
        tools::named(tool).is_some() || self.tools.iter().any(|offered| offered.name == tool)
    }
}
