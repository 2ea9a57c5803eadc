//! The folders that requests name for their agents, in place of the configured workspaces.
//!
//! A turn in such a folder gets a copy of the config in which that is its agent's workspace. So its tools, prompt and
//! skills follow the folder without knowing of it.

use std::{path::Path, sync::Arc};

use baton_config::Config;
use baton_domain::AgentId;
use baton_skills::Library;
use parking_lot::Mutex;

use crate::prompt::Prompts;

/// Callers can name any number of folders. One that has dropped out is only read again.
const KEPT: usize = 64;

/// One agent in one folder, with caches of its own, so that work in two folders evicts nothing of each other's.
pub struct Place {
    pub config: Arc<Config>,
    pub library: Library,
    pub prompts: Prompts,
    source: Arc<Config>,
    agent: AgentId,
}

/// The places in which turns began last, the latest at the end.
#[derive(Default)]
pub struct Places(Mutex<Vec<Arc<Place>>>);

impl Places {
    /// The place of an agent in `folder`. Absent if `config` has it work there anyway, or has no such agent.
    pub fn get(&self, config: &Arc<Config>, agent: &AgentId, folder: &Path) -> Option<Arc<Place>> {
        if config.agent(agent)?.workspace == folder {
            return None;
        }
        let mut places = self.0.lock();
        places.retain(|place| Arc::ptr_eq(&place.source, config));
        let place = match places.iter().position(|place| place.is(agent, folder)) {
            Some(index) => places.remove(index),
            None => Arc::new(Place::new(config, agent, folder)?),
        };
        if places.len() == KEPT {
            places.remove(0);
        }
        places.push(place.clone());
        Some(place)
    }
}

impl Place {
    fn new(source: &Arc<Config>, agent: &AgentId, folder: &Path) -> Option<Self> {
        let mut config = Config::clone(source);
        config.agents.get_mut(agent)?.workspace = folder.to_owned();
        Some(Self {
            config: Arc::new(config),
            library: Library::default(),
            prompts: Prompts::default(),
            source: source.clone(),
            agent: agent.clone(),
        })
    }

    fn is(&self, agent: &AgentId, folder: &Path) -> bool {
        self.agent == *agent && self.config.agent(agent).is_some_and(|agent| agent.workspace == folder)
    }
}
