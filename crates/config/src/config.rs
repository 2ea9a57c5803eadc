//! The resolved config.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use baton_domain::{AgentId, ModelRef, Platform, Zone, policy::Policy, text::fold};

use crate::{
    Agent, Diagnostic, Environment, Error, Gateway, Hooks, Loader, McpServer, ModelSpec, OpenClaw, OutsideEntry,
    Provider, Secrets, SkillSettings, UnknownProvider, WebFetch, WebSearch, agents,
    channels::{self, Channels},
    file::File,
    gateway, mcp, models,
    resolver::Resolver,
    skills,
};

/// One version of the config, with every default filled in and every path absolute.
#[derive(Debug, Clone)]
pub struct Config {
    /// Who exists, and who may do what.
    pub policy: Arc<Policy>,
    /// What runners need to know of each agent in `policy`.
    pub agents: BTreeMap<AgentId, Agent>,
    /// The built-in providers and those of `models.providers`, by lower-case name.
    pub providers: BTreeMap<String, Provider>,
    /// `channels`, `bindings` and `session.dmScope`.
    pub channels: Channels,
    /// `agents.defaults.userTimezone`. Absent: the host's.
    pub time_zone: Option<jiff::tz::TimeZone>,
    /// `gateway`.
    pub gateway: Gateway,
    /// `tools.web.fetch`.
    pub web_fetch: WebFetch,
    /// `tools.web.search`. Absent: no service is set up.
    pub web_search: Option<WebSearch>,
    /// `hooks`.
    pub hooks: Hooks,
    /// `tools.media.audio`: the model that turns speech into text.
    pub transcriber: Option<ModelRef>,
    /// The enabled servers of `mcp.servers`, by name.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// `acp.agents`.
    pub outside_agents: BTreeMap<AgentId, OutsideEntry>,
    /// `skills`.
    pub skills: SkillSettings,
    /// Holds the database, the generated token and the default workspaces. It may not exist yet.
    pub state_dir: PathBuf,
    /// The file that this was read from. Absent: there is none, and these are the defaults.
    pub path: Option<PathBuf>,
    /// The files that it pulled in with `$include`.
    pub included: Vec<PathBuf>,
    /// Where OpenClaw's state lies.
    pub openclaw: OpenClaw,
    /// The process's variables, and those of OpenClaw's `.env` and of the file's `env` block.
    pub environment: Environment,
    /// What the `.env` files say, whether or not the process says otherwise.
    pub variables_from_files: Environment,
    /// What must stay out of commands' environments and of logs.
    pub secrets: Secrets,
    /// What was ignored, closed or found missing.
    pub warnings: Vec<Diagnostic>,
    pub(crate) keys_turned_on: BTreeSet<String>,
    pub(crate) default_model: models::DefaultModel,
}

impl Config {
    /// Builds a config from JSON5 text, as if it were `baton.json` in the state folder. Nothing is created.
    ///
    /// ```
    /// use baton_config::Config;
    ///
    /// let text = "{agents: {defaults: {model: '${MODEL}'}}}";
    /// let config = Config::parse(text, [("MODEL", "ollama/qwen3:4b"), ("BATON_STATE_DIR", "/srv/baton")])?;
    /// assert_eq!(config.policy.agents[0].model.primary.id, "qwen3:4b");
    /// # Ok::<(), baton_config::Error>(())
    /// ```
    pub fn parse<K: Into<String>, V: Into<String>>(
        text: &str,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, Error> {
        Loader::new(None, variables.into_iter().collect()).parse(text)
    }

    /// The agent with this id.
    pub fn agent(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.get(id)
    }

    /// The provider that serves a model, and what is known or assumed of the model.
    pub fn model(&self, model: &ModelRef) -> Result<(&Provider, ModelSpec), UnknownProvider> {
        let provider = self.providers.get(&model.provider).ok_or_else(|| UnknownProvider(model.provider.clone()))?;
        Ok((provider, provider.model(&model.id)))
    }

    /// The model to ask when the provider no longer has this one. Only a default model has a successor: one that the
    /// user chose is never replaced.
    pub fn successor(&self, model: &ModelRef) -> Option<&ModelRef> {
        self.default_model.after(model)
    }

    /// Whether the file has this supported key, such as `channels.telegram`, with a value other than false or zero.
    pub fn turns_on(&self, key: &str) -> bool {
        self.keys_turned_on.contains(key)
    }

    pub(crate) fn resolve(file: File, resolver: &mut Resolver) -> Self {
        let providers = models::providers(file.models, &file.agents.defaults.models, resolver);
        let catalog = models::catalog(&providers, &file.agents.defaults.models, resolver);
        let mut default_model = models::DefaultModel::choose(&providers, &resolver.environment);
        if file.agents.defaults.names_a_model() {
            default_model.successors.clear();
        }
        let outside_agents = file.acp.resolve(file.plugins.outside_agents(), resolver);
        let team = agents::Team {
            outside_agents: outside_agents.keys().cloned().collect(),
            tools: &file.tools,
            catalog: &catalog,
            providers: &providers,
            default_model: &default_model.first,
        };
        let (mut policy, agents) = team.resolve(&file.agents, resolver);
        policy.outside_agents =
            outside_agents.iter().map(|(id, entry)| (id.clone(), entry.description.clone())).collect();
        policy
            .outside_agents
            .sort_by_key(|(id, _)| file.acp.default_agent.as_deref().map(fold).as_deref() != Some(id.as_str()));
        file.session.apply_to(&mut policy, resolver);
        let chats = channels::Sections {
            channels: &file.channels,
            bindings: &file.bindings,
            commands: &file.commands,
            access_groups: &file.access_groups,
            plugins: &file.plugins,
            session: &file.session,
            messages: &file.messages,
            hears_voice: file.tools.media.transcriber().is_some(),
        };
        let channels = file.session.restrict(Channels::resolve(&chats, &policy, resolver), resolver);
        policy.bots =
            channels.bots.iter().map(|bot| (Platform(bot.platform.name().to_owned()), bot.account.clone())).collect();
        let time_zone = file.agents.defaults.time_zone(resolver);
        policy.jobs.zone = Zone::of(&time_zone.clone().unwrap_or_else(jiff::tz::TimeZone::system));
        policy.jobs.is_off = file.cron.enabled == Some(false);
        policy.jobs.heartbeats = file.agents.heartbeats(&policy, resolver);
        let gateway = gateway::resolve(file.gateway, resolver);
        Self {
            channels,
            hooks: file.hooks.resolve(&policy, &gateway, resolver),
            web_search: file.tools.web.search.resolve(file.plugins.search_services(), resolver),
            variables_from_files: resolver.variables_from_files.clone(),
            transcriber: file.tools.media.transcriber(),
            time_zone,
            gateway,
            web_fetch: file.tools.web.fetch(),
            mcp_servers: mcp::resolve(file.mcp, resolver),
            skills: skills::resolve(file.skills, resolver),
            policy: Arc::new(policy),
            outside_agents,
            agents,
            providers,
            state_dir: resolver.state_dir.clone(),
            path: resolver.path.clone(),
            included: resolver.included.clone(),
            openclaw: resolver.openclaw.clone(),
            environment: resolver.environment.clone(),
            secrets: resolver.secrets.clone(),
            warnings: Vec::new(),
            keys_turned_on: file.keys_turned_on,
            default_model,
        }
    }
}
