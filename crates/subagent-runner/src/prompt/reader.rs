//! Whom a prompt is for: what that session can do, and so which tools, skills and files it is shown.

use std::path::Path;

use baton_domain::{
    AgentId, PromptSize, ToolDefinition,
    policy::{AgentPolicy, Policy, SandboxMode, Visibility},
    tools::{self, Offer, SessionTool},
};

use super::Recipe;

/// The most agents, and the most aliases, that a prompt names. `agents_list` and refusals name the rest.
const LISTED: usize = 24;

pub struct Reader<'a> {
    pub recipe: &'a Recipe,
    pub policy: &'a Policy,
    pub agent: &'a AgentPolicy,
    pub workspace: &'a Path,
}

/// Another agent that the reader can give work to.
pub struct Colleague<'a> {
    pub agent: &'a AgentPolicy,
    pub by_send: bool,
    pub by_spawn: bool,
}

impl<'a> Reader<'a> {
    /// Absent if the recipe's config has no such agent.
    pub fn new(recipe: &'a Recipe) -> Option<Self> {
        let policy = &recipe.config.policy;
        let workspace = recipe.folder.as_ref().unwrap_or(&recipe.config.agent(&recipe.agent)?.workspace);
        Some(Self { recipe, policy, agent: policy.agent(&recipe.agent)?, workspace })
    }

    fn permits(&self, tool: SessionTool) -> bool {
        self.recipe.rights.permits(tool.name())
    }

    /// Whether a session tool is permitted, and has something to work on.
    pub fn can_use(&self, tool: SessionTool) -> bool {
        let spawns = self.permits(SessionTool::Spawn) && self.agent.subagents.max_depth > 0;
        let reaches_others = match self.policy.visibility {
            Visibility::Own => false,
            // Even an agent that cannot spawn may have subagents that were made through the API.
            Visibility::Tree => {
                self.agent.subagents.max_depth > 0 || self.policy.agents.iter().any(|other| self.may_talk_to(&other.id))
            }
            Visibility::Agent | Visibility::All => true,
        };
        self.permits(tool)
            && match tool {
                SessionTool::Spawn | SessionTool::Map | SessionTool::AgentsList => spawns,
                // The spawn that needs it names it in its result.
                SessionTool::Wait => false,
                SessionTool::Send | SessionTool::Bridge | SessionTool::List | SessionTool::Subagents => reaches_others,
                SessionTool::Yield | SessionTool::SpawnStatus => spawns || reaches_others,
                SessionTool::AskParent => self.recipe.subagent,
                SessionTool::Message => !self.recipe.subagent && !self.policy.bots.is_empty(),
                SessionTool::Automations => !self.recipe.subagent && !self.policy.jobs.is_off,
                SessionTool::Process => self.recipe.rights.permits("exec"),
                // The others work on the session itself.
                _ => true,
            }
    }

    /// Whether it can hand work to anybody.
    pub fn delegates(&self) -> bool {
        [SessionTool::Send, SessionTool::Spawn, SessionTool::Bridge].into_iter().any(|tool| self.can_use(tool))
    }

    /// A sandbox, unlike the default confinement, cannot be left.
    fn may_elevate(&self) -> bool {
        self.agent.sandbox.mode != SandboxMode::Off && self.recipe.sandbox.is_none() && self.agent.exec.may_elevate
    }

    fn may_talk_to(&self, other: &AgentId) -> bool {
        let allowed = self.policy.agent_to_agent.as_ref();
        *other != self.agent.id && allowed.is_some_and(|set| set.contains(&self.agent.id) && set.contains(other))
    }

    pub fn colleagues(&self) -> impl Iterator<Item = Colleague<'a>> {
        let (sends, spawns) = (self.can_use(SessionTool::Send), self.can_use(SessionTool::Spawn));
        let others = self.policy.agents.iter().filter(|other| other.id != self.agent.id);
        let colleagues = others.map(move |agent| Colleague {
            agent,
            by_send: sends && self.may_talk_to(&agent.id),
            by_spawn: spawns && self.agent.subagents.allow_agents.contains(&agent.id),
        });
        colleagues.filter(|colleague| colleague.by_send || colleague.by_spawn).take(LISTED)
    }

    /// The outside agents that it may spawn, each with what it is good for.
    pub fn outside_agents(&self) -> impl Iterator<Item = &'a (AgentId, Option<String>)> {
        let spawns = self.can_use(SessionTool::Spawn) && self.recipe.sandbox.is_none();
        let allowed = &self.agent.subagents.allow_agents;
        self.policy.outside_agents.iter().filter(move |(id, _)| spawns && allowed.contains(id)).take(LISTED)
    }

    pub fn aliases(&self) -> impl Iterator<Item = (&'a String, &'a baton_domain::ModelRef)> {
        self.policy.models.aliases.iter().take(if self.can_use(SessionTool::Spawn) { LISTED } else { 0 })
    }

    /// Baton's own tools that can work here, and then those of MCP servers.
    pub fn tools(&self) -> Vec<ToolDefinition> {
        let Recipe { size, rights, mcp_tools, .. } = self.recipe;
        // The lean prompt gives each colleague one way to be reached, and prefers the send.
        let spawned = self.colleagues().filter(|it| it.by_spawn && (*size == PromptSize::Full || !it.by_send));
        let offer = Offer {
            size: *size,
            is_delegate: self.recipe.is_delegate,
            agents: [self.agent]
                .into_iter()
                .chain(spawned.map(|it| it.agent))
                .map(|it| it.id.as_str())
                .chain(self.outside_agents().map(|(id, _)| id.as_str()))
                .collect(),
            addressee: self.colleagues().find(|it| it.by_send).map(|it| it.agent.id.as_str()),
            aliases: self.aliases().map(|(alias, _)| alias.as_str()).collect(),
            runs_commands: rights.permits("exec"),
            confined: self.may_elevate(),
        };
        let usable = |name: &str| match (name, SessionTool::named(name)) {
            (_, Some(tool)) => self.can_use(tool),
            ("web_search", _) if self.recipe.config.web_search.is_none() => false,
            ("memory_search" | "memory_get", _) if !self.keeps_notes() => false,
            // `read` does the same.
            ("memory_get", _) if rights.permits("read") && !self.has_notes() => false,
            _ => rights.permits(name),
        };
        let own = tools::all().filter(|spec| usable(spec.name)).filter_map(|spec| spec.offered(&offer));
        own.chain(mcp_tools.iter().filter(|tool| rights.permits(&tool.name)).cloned()).collect()
    }

    /// The built-in skills are about delegating, in more words than a lean prompt's model can use.
    pub fn skills(&self) -> Option<String> {
        let with_built_in = self.recipe.size == PromptSize::Full && self.delegates();
        let skills = self.recipe.workspace.offered().filter(|skill| with_built_in || !skill.is_built_in());
        let lines: String = skills
            .map(|skill| format!("\n- {}: {} ({})", skill.name, skill.description, skill.path.display()))
            .collect();
        (!lines.is_empty() && self.recipe.rights.permits("read"))
            .then(|| format!("# Skills\nWhen a request fits one of these, read its file first and follow it.{lines}"))
    }

    fn has_notes(&self) -> bool {
        self.recipe.workspace.has_memory_file || self.recipe.workspace.has_memory_folder
    }

    /// Only a capable model is told to begin notes, and only in a workspace of its own.
    fn keeps_notes(&self) -> bool {
        let Recipe { private, subagent, is_home, size, .. } = *self.recipe;
        private && !subagent && (self.has_notes() || is_home && size == PromptSize::Full)
    }

    /// How to keep notes.
    pub fn memory(&self) -> Option<String> {
        let rights = &self.recipe.rights;
        let search =
            if rights.permits("memory_search") { " Use memory_search before you answer about the past." } else { "" };
        (self.keeps_notes() && rights.permits("write")).then(|| format!("# Memory\nYou remember only what you write down: lasting facts in MEMORY.md, the rest in memory/YYYY-MM-DD.md.{search}"))
    }

    pub fn files(&self) -> Vec<String> {
        let Recipe { workspace, subagent, private, config, agent, window, .. } = self.recipe;
        let files =
            workspace.bootstrap.iter().filter(|file| (file.for_subagents || !subagent) && (*private || !file.private));
        let (files, limits) =
            (Vec::from_iter(files), config.agent(agent).map(|agent| agent.file_limits).unwrap_or_default());
        let texts = files.iter().zip(baton_skills::fit(&files, limits, *window));
        texts.map(|(file, text)| format!("# {} in your workspace\n{text}", file.name)).collect()
    }
}

/// An agent's id, and its name for people if that is another.
pub fn introduce(agent: &AgentPolicy) -> String {
    match &agent.name {
        Some(name) if name != agent.id.as_str() => format!("{} ({name})", agent.id),
        _ => agent.id.to_string(),
    }
}
