//! What stays the same throughout a turn.

use std::{collections::HashSet, path::Path, sync::Arc, time::Duration};

use baton_config::{Config, LiveConfig};
use baton_domain::{BlobId, ModelRef, RunId, Seen, Seq, SessionKey, Thinking, policy::ToolRights, site::Site};
use baton_models::{Limits, Message, Request};
use baton_proto::{optional, parse, parse_optional, registry::v1 as pb, required};
use baton_tools::Caller;
use parking_lot::Mutex;

use super::Failure;
use crate::{
    context::Transcript,
    prompt::{Prompt, Recipe, size_for},
    runner::Runner,
};

/// Each service reloads the config by itself, so the registry may know an agent this much sooner than the runner.
const RELOAD_LAG: Duration = Duration::from_secs(2);

/// Shared by a turn and its tools. The config is the one in the prompt's recipe.
pub struct Setting {
    pub runner: Arc<Runner>,
    pub run: RunId,
    pub root_run: RunId,
    /// The session's runs that had not ended when the turn began.
    pub open_runs: Vec<RunId>,
    pub session: SessionKey,
    pub models: Vec<ModelRef>,
    /// Those of the first model. A fallback with less says so by refusing.
    pub limits: Limits,
    pub thinking: Option<Thinking>,
    pub in_map: bool,
    pub compact_to: Seq,
    pub output_schema: Option<serde_json::Value>,
    pub prompt: Arc<Prompt>,
    /// A session takes one turn at a time, so only this turn's tools change what it remembers.
    seen: Mutex<Seen>,
    site: Option<Site>,
    /// The files that this turn has put in place, or found there.
    pub placed: Mutex<HashSet<BlobId>>,
}

impl Setting {
    pub async fn new(runner: Arc<Runner>, run: RunId, offer: pb::Turn) -> Result<Self, Failure> {
        let session: SessionKey = parse("session_key", &offer.session_key)?;
        let models = offer.models.iter().map(|model| parse("models", model)).collect::<Result<Vec<ModelRef>, _>>()?;
        let first_model = required("models", models.first())?;
        let agent = session.agent();
        let knows_both = |config: &Config| config.agent(agent).is_some() && config.model(first_model).is_ok();
        let config = caught_up(&runner.config, knows_both).await;
        let folder = Some(Path::new(&offer.folder)).filter(|_| !offer.folder.is_empty());
        if folder.is_some_and(|folder| !offer.create_folder && !folder.is_dir()) {
            return Err(Failure::NoFolder(offer.folder));
        }
        let place = folder.and_then(|folder| runner.places.get(&config, agent, folder));
        let (config, library, prompts) = match &place {
            Some(place) => (place.config.clone(), &place.library, &place.prompts),
            None => (config, &runner.library, &runner.prompts),
        };
        let limits = runner.models.limits(&config, first_model);
        let root_run = parse("root_run_id", &offer.root_run_id)?;
        let recipe = Recipe {
            agent: agent.clone(),
            size: size_for(&config, first_model, limits),
            is_delegate: run != root_run,
            window: limits.context_window,
            is_home: place.is_none() && config.path.is_some(),
            subagent: offer.subagent,
            private: offer.private,
            folder: optional(offer.named_folder).map(Into::into),
            sandbox: offer.sandbox.map(Into::into),
            rights: ToolRights(offer.tools.into_iter().map(Into::into).collect()),
            workspace: library.view_within(&config, agent, offer.skill_limit.map(|limit| limit.names)),
            mcp_tools: runner.toolbox.definitions(&config).await,
            config,
        };
        Ok(Self {
            prompt: prompts.get(recipe).ok_or_else(|| Failure::UnknownAgent(agent.clone()))?,
            open_runs: offer.open_run_ids.iter().map(|id| parse("open_run_ids", id)).collect::<Result<_, _>>()?,
            thinking: parse_optional("thinking", &offer.thinking)?,
            seen: Mutex::new(offer.seen.into_iter().map(Into::into).collect()),
            site: offer.site.map(|site| Site { folder: site.folder.into(), worktree: optional(site.worktree) }),
            in_map: offer.in_map,
            compact_to: Seq(offer.compact_to),
            output_schema: serde_json::from_str(&offer.output_schema).ok(),
            placed: Mutex::default(),
            runner,
            run,
            root_run,
            session,
            models,
            limits,
        })
    }

    /// Sets how a transcript tells the time of each request, whom it names, and the place of each file.
    pub fn localise(&self, transcript: &mut Transcript) {
        transcript.zone = self.prompt.zone.clone();
        transcript.cued_names = self.prompt.cued_names.clone();
        transcript.inbox = self.caller().inbox().unwrap_or_default();
    }

    /// What a model is asked so that it goes on with these messages.
    pub fn request<'a>(&'a self, messages: &'a [Message<'a>]) -> Request<'a> {
        Request {
            system: &self.prompt.system,
            messages,
            tools: &self.prompt.tools,
            thinking: self.thinking,
            needs_price: false,
            patient: self.in_map,
            output_schema: self.output_schema.as_ref(),
        }
    }

    /// The session, as its tools see it.
    pub fn caller(&self) -> Caller<'_> {
        let Recipe { config, sandbox, workspace, .. } = &self.prompt.recipe;
        Caller {
            config,
            session: &self.session,
            sandbox: *sandbox,
            skill_folders: &workspace.readable_folders,
            skill_variables: &workspace.variables,
            seen: &self.seen,
            site: self.site.as_ref(),
            further: None,
            live: None,
        }
    }
}

/// The current config, after a short wait if it is not yet `ready`.
async fn caught_up(live: &LiveConfig, ready: impl Fn(&Config) -> bool) -> Arc<Config> {
    let mut changes = live.clone();
    let reloaded = async {
        while !ready(&live.current()) {
            changes.changed().await;
        }
    };
    let _ = tokio::time::timeout(RELOAD_LAG, reloaded).await;
    live.current()
}
