//! The part of the config that transitions decide by. It holds no secret.

mod addresses;
mod chat;
mod exec;
mod jobs;
pub mod mcp_names;
mod people;
mod sandbox;
pub mod tool_names;
mod tools;

use std::time::Duration;

pub use addresses::AddressError;
pub use chat::{Admission, Manners, Standing, ThreadLimits};
pub use exec::{ExecAsk, ExecPolicy, ExecSecurity, ExecVerdict};
pub use jobs::{Directory, JobPolicy};
pub use people::{Requester, Role, Sender, SenderKey, ToolsBySender};
pub use sandbox::{Sandbox, SandboxMode, SandboxPolicy, WorkspaceAccess};
pub use tools::{ToolFilter, ToolRights};

use crate::{AgentId, ModelCatalog, ModelChain, ModelRef, Platform, Thinking};

/// Who exists, and who may do what.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    /// The agents, in the config's order.
    pub agents: Vec<AgentPolicy>,
    /// The agent that answers when none is named. One of `agents`.
    pub default_agent: AgentId,
    /// The models that a spawn or `/model` may name.
    pub models: ModelCatalog,
    /// `tools.sessions.visibility`.
    pub visibility: Visibility,
    /// `tools.agentToAgent`: absent unless enabled.
    pub agent_to_agent: Option<AgentSet>,
    /// `session.agentToAgent.maxPingPongTurns`.
    pub debate_rounds: u32,
    /// What is removed once it is old, and at which age. Absent: nothing ever is.
    pub retention: Option<(Expiring, Duration)>,
    /// The outside agents that a spawn may name, each with what it is good for. The default one comes first.
    pub outside_agents: Vec<(AgentId, Option<String>)>,
    /// `tools.sessions_spawn.attachments.enabled`.
    pub attachments: bool,
    /// Each bot's platform and account.
    pub bots: Vec<(Platform, String)>,
    /// `cron` and `heartbeat`.
    pub jobs: JobPolicy,
}

/// What retention removes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiring {
    /// The records of ended runs, archived children, and sessions that nobody named. Conversations stay whole.
    Leftovers,
    /// Also idle conversations, the old parts of live ones, and replies that never reached their chat.
    Everything,
}

impl Policy {
    /// The defaults around one agent.
    pub fn new(agent: AgentPolicy) -> Self {
        Self {
            default_agent: agent.id.clone(),
            agents: vec![agent],
            models: ModelCatalog::default(),
            visibility: Visibility::Tree,
            agent_to_agent: None,
            debate_rounds: 5,
            outside_agents: Vec::new(),
            attachments: true,
            bots: Vec::new(),
            jobs: JobPolicy::default(),
            retention: Some((Expiring::Leftovers, Duration::from_secs(90 * 24 * 3600))),
        }
    }

    /// The agent with this id.
    pub fn agent(&self, id: &AgentId) -> Option<&AgentPolicy> {
        self.agents.iter().find(|agent| agent.id == *id)
    }
}

/// One agent's settings, with the defaults merged in.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentPolicy {
    /// Its id.
    pub id: AgentId,
    /// Its name for people.
    pub name: Option<String>,
    /// What it is good for, as those who can delegate to it are told.
    pub description: Option<String>,
    /// Its model and fallbacks.
    pub model: ModelChain,
    /// Its thinking level. Absent: the provider's default.
    pub thinking: Option<Thinking>,
    /// The deadline of its runs. Absent: none.
    pub timeout: Option<Duration>,
    /// The allowance of a request made to it.
    pub budget: Budget,
    /// What it may spawn.
    pub subagents: SubagentPolicy,
    /// Its tools.
    pub tools: ToolRights,
    /// `tools.subagents.tools`: narrows `tools` when it runs as a spawned child.
    pub tools_as_child: ToolRights,
    /// `tools.sandbox.tools`: narrows `tools` when it is sandboxed.
    pub tools_in_sandbox: ToolRights,
    /// `tools.toolsBySender`: narrows `tools` by who asked. The agent's own block comes before the global one.
    pub tools_by_sender: Vec<ToolsBySender>,
    /// `guests: "trusted"`: the guests who write to it are members.
    pub trusts_guests: bool,
    /// `sandbox.sessionToolsVisibility`: the most that its sandboxed sessions can see.
    pub visibility_in_sandbox: Visibility,
    /// Which commands run, and which need approval.
    pub exec: ExecPolicy,
    /// When and how its commands are sandboxed.
    pub sandbox: SandboxPolicy,
}

impl AgentPolicy {
    /// An agent with every default.
    pub fn new(id: AgentId, model: ModelRef) -> Self {
        Self {
            id,
            name: None,
            description: None,
            model: ModelChain { primary: model, fallbacks: Vec::new() },
            thinking: None,
            timeout: Some(Duration::from_secs(3600)),
            budget: Budget::default(),
            subagents: SubagentPolicy::default(),
            tools: ToolRights::default(),
            tools_as_child: ToolRights::default(),
            tools_in_sandbox: ToolRights::default(),
            tools_by_sender: Vec::new(),
            trusts_guests: false,
            visibility_in_sandbox: Visibility::Tree,
            exec: ExecPolicy::default(),
            sandbox: SandboxPolicy::default(),
        }
    }
}

/// What one request, and all that it causes, may consume.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Budget {
    /// `budget.modelCalls`.
    pub model_calls: u32,
    /// `budget.tokens`.
    pub tokens: Option<u64>,
    /// `budget.usd`.
    pub usd: Option<f64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { model_calls: 200, tokens: None, usd: None }
    }
}

impl Budget {
    /// A budget with only these limits, where zero is none. Absent if that leaves no limit.
    pub fn of(model_calls: Option<u32>, tokens: Option<u64>, usd: Option<f64>) -> Option<Self> {
        let (model_calls, tokens, usd) = (
            model_calls.filter(|it| *it > 0),
            tokens.filter(|it| *it > 0),
            usd.filter(|it| *it > 0.0 && it.is_finite()),
        );
        (model_calls.is_some() || tokens.is_some() || usd.is_some()).then(|| Self {
            model_calls: model_calls.unwrap_or(u32::MAX),
            tokens,
            usd,
        })
    }
}

/// The `subagents` block of the agent that spawns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubagentPolicy {
    /// `allowAgents`. An agent may always spawn itself.
    pub allow_agents: AgentSet,
    /// `requireAgentId`: a spawn must name its agent.
    pub require_agent_id: bool,
    /// `model`. Its fallbacks are tried before the child's agent's own.
    pub model: Option<ModelChain>,
    /// `thinking`.
    pub thinking: Option<Thinking>,
    /// `maxSpawnDepth`.
    pub max_depth: u32,
    /// `maxChildrenPerAgent`: live children of one session.
    pub max_children: u32,
    /// `maxConcurrent`: children of this agent that work at once, at each depth.
    pub max_concurrent: Option<u32>,
    /// `runTimeoutSeconds`. Absent: none.
    pub run_timeout: Option<Duration>,
    /// `archiveAfterMinutes`. Absent: never.
    pub archive_after: Option<Duration>,
}

impl Default for SubagentPolicy {
    fn default() -> Self {
        Self {
            allow_agents: AgentSet::Only(Vec::new()),
            require_agent_id: false,
            model: None,
            thinking: None,
            max_depth: 1,
            max_children: 5,
            max_concurrent: None,
            run_timeout: Some(Duration::from_secs(300)),
            archive_after: Some(Duration::from_secs(3600)),
        }
    }
}

/// An allowlist of agents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AgentSet {
    /// `"*"`.
    All,
    /// These and no others.
    Only(Vec<AgentId>),
}

impl AgentSet {
    /// Whether the list has this agent.
    pub fn contains(&self, agent: &AgentId) -> bool {
        match self {
            Self::All => true,
            Self::Only(agents) => agents.contains(agent),
        }
    }
}

/// Which sessions the session tools can name, list, read or stop. Each level includes the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// `self`: the caller alone.
    Own,
    /// Also its descendants, and whatever an `agentId` means for it.
    Tree,
    /// Also every session of the caller's agent.
    Agent,
    /// Every session.
    All,
}
