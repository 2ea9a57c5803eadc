//! Each agent's view, read again only when something that it depends on has changed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_config::{Agent, Config};
use baton_domain::AgentId;
use parking_lot::Mutex;

use crate::{View, built_in, scan::Watched};

/// How long a view is trusted for each path that it depends on. Looking again then takes about 1% of a busy core.
const TRUST_PER_PATH: Duration = Duration::from_micros(200);

/// The longest that a change can go unnoticed.
const TRUST_AT_MOST: Duration = Duration::from_secs(1);

/// The views of one process. It has no task, and costs nothing while nobody asks.
#[derive(Debug, Default)]
pub struct Library {
    views: Mutex<HashMap<Reader, Cached>>,
}

/// An agent, and the only skills that a chat lets it use. Both come from the config, which bounds their number.
type Reader = (AgentId, Option<Vec<String>>);

#[derive(Debug)]
struct Cached {
    config: Arc<Config>,
    view: Arc<View>,
    watched: Watched,
    checked: Instant,
}

impl Library {
    /// The agent's view, or an empty one if there is no such agent. It is the same `Arc` until its content changes.
    ///
    /// This blocks for a few file status calls, or after a change for reading the files. New warnings are logged.
    pub fn view(&self, config: &Arc<Config>, id: &AgentId) -> Arc<View> {
        self.view_within(config, id, None)
    }

    /// Like [`Self::view`], but with no skill that `only` leaves out.
    pub fn view_within(&self, config: &Arc<Config>, id: &AgentId, only: Option<Vec<String>>) -> Arc<View> {
        let reader = (id.clone(), only);
        let Some(agent) = config.agent(id) else { return Arc::default() };
        let mut views = self.views.lock();
        if let Some(cached) = views.get_mut(&reader)
            && Arc::ptr_eq(&cached.config, config)
            && cached.confirm()
        {
            return cached.view.clone();
        }
        let before = views.remove(&reader).map(|stale| stale.view).unwrap_or_default();
        let cached = Cached::read(config, agent, reader.1.as_deref(), before);
        let view = cached.view.clone();
        views.insert(reader, cached);
        view
    }
}

impl Cached {
    fn read(config: &Arc<Config>, agent: &Agent, only: Option<&[String]>, before: Arc<View>) -> Self {
        if let Err(error) = built_in::install(&config.state_dir) {
            tracing::warn!("models cannot read the built-in skills: {}: {error}", config.state_dir.display());
        }
        let checked = Instant::now();
        let (view, watched) = View::read(config, agent, only);
        for warning in view.warnings.iter().filter(|warning| !before.warnings.contains(warning)) {
            tracing::warn!(agent = %agent.id, "{warning}");
        }
        Self { config: config.clone(), view: if view == *before { before } else { Arc::new(view) }, watched, checked }
    }

    /// Whether the view is still good.
    fn confirm(&mut self) -> bool {
        let paths = u32::try_from(self.watched.len()).unwrap_or(u32::MAX);
        if self.checked.elapsed() < TRUST_AT_MOST.min(TRUST_PER_PATH * paths) {
            return true;
        }
        self.checked = Instant::now();
        self.watched.is_unchanged()
    }
}
