//! System prompts and tool lists, each made once and shared by all the turns that get the same.

mod text;

use std::{collections::HashMap, sync::Arc};

use baton_config::Config;
use baton_domain::{
    AgentId, ToolDefinition,
    policy::{Sandbox, ToolRights},
    session_tools::SessionTool,
};
use baton_skills::View;
use parking_lot::Mutex;

/// A spawn can narrow its child's tools in any way, so an agent's prompts have no natural bound.
const KEPT_PER_AGENT: usize = 32;

/// All that a prompt depends on.
pub struct Recipe {
    pub config: Arc<Config>,
    pub agent: AgentId,
    pub workspace: Arc<View>,
    pub subagent: bool,
    /// The owner's personal files may enter it.
    pub private: bool,
    pub sandbox: Option<Sandbox>,
    pub rights: ToolRights,
    /// Before `rights` are applied.
    pub workspace_tools: Vec<ToolDefinition>,
}

/// What comes before the conversation in every request of a turn.
pub struct Prompt {
    pub recipe: Recipe,
    pub system: String,
    pub tools: Vec<ToolDefinition>,
    /// Of both, in bytes.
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
        (self.subagent, self.private, self.sandbox, &self.rights, &self.workspace_tools)
            == (other.subagent, other.private, other.sandbox, &other.rights, &other.workspace_tools)
    }
}

impl Prompt {
    fn new(recipe: Recipe) -> Option<Self> {
        let all = recipe.workspace_tools.iter().cloned().chain(SessionTool::ALL.map(SessionTool::definition));
        let tools: Vec<_> = all.filter(|tool| recipe.rights.permits(&tool.name)).collect();
        let system = text::system_prompt(&recipe, &tools)?;
        let size = |tool: &ToolDefinition| tool.name.len() + tool.description.len() + tool.parameters.as_str().len();
        Some(Self { size: system.len() + tools.iter().map(size).sum::<usize>(), recipe, system, tools })
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|offered| offered.name == tool)
    }
}
