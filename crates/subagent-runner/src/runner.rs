//! What the tasks of one runner share.

use std::sync::Arc;

use baton_config::LiveConfig;
use baton_domain::RunnerId;
use baton_models::Models;
use baton_service::RegistryClient;
use baton_skills::Library;
use baton_tools::Toolbox;
use tokio::sync::{Notify, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use uuid::Uuid;

use crate::{context::Transcripts, fence::Fence, metrics::Metrics, places::Places, pool::Pool, prompt::Prompts};

/// Enough to fill the store's largest group. Each call holds buffers, and thousands of turns may end at once.
const COMMITS_AT_ONCE: usize = 256;

/// None of it outlives the process, and none of it needs to.
pub struct Runner {
    pub config: LiveConfig,
    pub registry: RegistryClient,
    pub pool: Arc<Pool>,
    pub fence: Fence,
    pub commits: Semaphore,
    /// Asks for a renewal ahead of time.
    pub renew_now: Notify,
    /// Cancelled when the runner begins to shut down.
    pub draining: CancellationToken,
    pub turns: TaskTracker,
    pub models: Models,
    pub toolbox: Toolbox,
    pub library: Library,
    pub prompts: Prompts,
    pub places: Places,
    pub transcripts: Transcripts,
    pub pictures: crate::pictures::Pictures,
    pub metrics: Metrics,
}

impl Runner {
    pub fn new(config: LiveConfig, registry: RegistryClient, slots: u32, metrics: Metrics) -> Self {
        let counted = metrics.clone();
        Self {
            config,
            registry,
            pool: Arc::new(Pool::new(RunnerId(Uuid::new_v4()), slots)),
            fence: Fence::new(),
            commits: Semaphore::new(COMMITS_AT_ONCE),
            renew_now: Notify::new(),
            draining: CancellationToken::new(),
            turns: TaskTracker::new(),
            models: Models::new(move |attempt| counted.model_attempted(attempt)),
            toolbox: Toolbox::default(),
            library: Library::default(),
            prompts: Prompts::default(),
            places: Places::default(),
            transcripts: Transcripts::default(),
            pictures: Default::default(),
            metrics,
        }
    }
}
