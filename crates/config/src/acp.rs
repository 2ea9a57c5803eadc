//! `acp`: outside coding agents, which speak the Agent Client Protocol.

use std::collections::BTreeMap;

use baton_domain::{AgentId, text::fold};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{SandboxPaths, Secret, resolver::Resolver};

/// How to start one outside agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutsideEntry {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Variables to add to its environment.
    pub env: BTreeMap<String, Secret>,
    /// What it may reach beyond its folder.
    pub paths: SandboxPaths,
    /// What it is good for.
    pub description: Option<String>,
}

/// Outside coding agents, which a spawn can name.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AcpSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
    /// The agents, by id.
    agents: BTreeMap<String, EntrySection>,
    /// The only ones that may be used. Default, or empty: all.
    #[schemars(extend("x-closed" = ["none"]))]
    allowed_agents: Vec<String>,
    /// The one that a spawn with runtime "acp" gets if it names none.
    pub default_agent: Option<String>,
}

/// A program that speaks the Agent Client Protocol on its standard input and output.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct EntrySection {
    /// The program. Without `args`, it may be a whole command line.
    command: String,
    /// Its arguments.
    args: Vec<String>,
    /// Variables to add to its environment, such as its provider's key.
    env: BTreeMap<String, Secret>,
    /// Further files and folders that it may read.
    read: Vec<String>,
    /// Further files and folders that it may change, such as the one with its login.
    write: Vec<String>,
    /// What it is good for, in a sentence.
    description: Option<String>,
}

impl AcpSection {
    /// `of_plugin` are the agents under OpenClaw's key.
    pub fn resolve(
        &self,
        of_plugin: BTreeMap<String, EntrySection>,
        resolver: &mut Resolver,
    ) -> BTreeMap<AgentId, OutsideEntry> {
        let mut agents = BTreeMap::new();
        for (name, entry) in of_plugin.iter().chain(&self.agents).filter(|_| self.enabled != Some(false)) {
            let is_allowed = self.allowed_agents.is_empty()
                || self.allowed_agents.iter().any(|it| it == "*" || fold(it) == fold(name));
            let command = match entry.args.is_empty() {
                true => shlex::split(&entry.command).unwrap_or_default(),
                false => [std::slice::from_ref(&entry.command), &entry.args].concat(),
            };
            match fold(name).parse() {
                Err(error) => resolver.warn(&format!("acp.agents.{name}"), format!("{error}")),
                Ok(_) if command.first().is_none_or(String::is_empty) => {
                    resolver.warn(&format!("acp.agents.{name}"), "has no command, so it is not used");
                }
                Ok(id) if is_allowed => {
                    let paths = |names: &[String]| names.iter().map(|name| resolver.path_of(name)).collect();
                    let paths = SandboxPaths { read: paths(&entry.read), write: paths(&entry.write) };
                    agents.insert(
                        id,
                        OutsideEntry { command, env: entry.env.clone(), paths, description: entry.description.clone() },
                    );
                }
                Ok(_) => {}
            }
        }
        agents
    }
}
