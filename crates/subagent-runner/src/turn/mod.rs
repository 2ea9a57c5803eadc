//! One turn: do what the registry's directive says, commit the outcome, and repeat until it says stop.

mod files;
mod journal;
mod output;
mod outside;
mod preview;
mod progress;
mod setting;
mod thinking;
mod tools;

use std::{panic::AssertUnwindSafe, sync::Arc};

use baton_domain::site::own_calls;
use baton_proto::registry::v1::{self as pb, commit_request::Outcome, directive::Action};
use futures::FutureExt;
use tracing::{Instrument, field::Empty};

pub use self::preview::preview;
use self::{journal::Journal, setting::Setting, thinking::Thinker, tools::RunningTools};
use crate::{pool::BusySlot, runner::Runner};

/// Why a turn cannot go on. It is committed, and a person reads it.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the registry sent what this runner cannot read ({0}); run the same version of Baton everywhere")]
    Wire(#[from] baton_proto::WireError),
    #[error("the runner's config has no agent {0}; give every service the same config")]
    UnknownAgent(baton_domain::AgentId),
    #[error(
        "this request works in {0}, and its runner has no such folder; restore the folder, or ask again with --cwd \
         and one that it has. A gateway on another machine uses its own folders if --gateway names it"
    )]
    NoFolder(String),
    #[error("the skill {name} cannot be used here: {obstacle}")]
    Skill { name: String, obstacle: String },
    #[error("the file {0} could not be put into the workspace: it {1}")]
    File(String, String),
    #[error("the transcript cannot be read: {0}")]
    Transcript(String),
    #[error("{0}, even after shortening; choose a model with a larger one, or make the system prompt smaller")]
    TooLong(baton_models::Verdict),
    #[error("the runner met a bug, which its log describes; please report it")]
    Bug,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure.to_string())
    }
}

struct Turn {
    runner: Arc<Runner>,
    journal: Journal,
    tools: RunningTools,
}

/// Works on a turn until it is over or stopped. Its slot is free only when its tools are gone.
pub async fn take(runner: Arc<Runner>, slot: BusySlot, offer: Box<pb::Turn>) {
    let _busy = runner.metrics.busy_slot();
    if let Some(predecessor) = &slot.predecessor {
        predecessor.cancelled().await;
    }
    let span = span(&slot, &offer);
    let journal = Journal::new(runner.clone(), slot.lease, &offer);
    let mut turn = Turn { runner: runner.clone(), journal, tools: RunningTools::default() };
    tokio::select! {
        biased;
        () = slot.stop.cancelled() => span.in_scope(|| tracing::debug!("the turn was taken away")),
        _ = turn.follow(&slot, offer).instrument(span.clone()) => {}
    }
    turn.journal.close();
    turn.tools.stop().await;
}

fn span(slot: &BusySlot, offer: &pb::Turn) -> tracing::Span {
    let agent = offer.session_key.split(':').nth(1).unwrap_or_default();
    let span = tracing::info_span!(
        "turn",
        otel.name = format!("invoke_agent {agent}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.id = agent,
        run_id = %slot.lease.run,
        session_key = offer.session_key,
    );
    baton_service::set_parent(&span, &offer.traceparent);
    span
}

impl Turn {
    /// Returns early if the lease is lost.
    async fn follow(&mut self, slot: &BusySlot, mut offer: Box<pb::Turn>) -> Option<()> {
        let mut action = self.journal.absorb(offer.directive.take()?);
        let setting = Box::pin(Setting::new(self.runner.clone(), slot.lease.run, *offer));
        let setting = match contained(setting).await {
            Ok(setting) => Arc::new(setting),
            Err(failure) => return self.give_up(&failure).await,
        };
        self.journal.use_setting(&setting);
        let mut thinker = Thinker::new(&setting, &slot.watched);
        loop {
            if !self.runner.fence.holds() || slot.stop.is_cancelled() {
                return None;
            }
            if let Some(Action::RunTools(order)) = &action
                && let Some(call) = order
                    .calls
                    .iter()
                    .find(|call| call.tool == own_calls::OUTSIDE)
                    .filter(|_| !self.runner.draining.is_cancelled())
            {
                action =
                    Box::pin(outside::converse(&setting, &mut self.journal, call.clone().into(), &slot.watched)).await;
                continue;
            }
            let outcome = match action? {
                Action::RunTools(order) => self.tools.next_outcome(&setting, order.calls).await,
                Action::CallModel(order) => {
                    self.tools.stop().await;
                    let thought = contained(thinker.step(&mut self.journal, order));
                    match self.runner.draining.run_until_cancelled(thought).await {
                        Some(thought) => thought.unwrap_or_else(Outcome::from),
                        None => Outcome::Release(pb::Release::default()),
                    }
                }
            };
            action = self.journal.commit(outcome).await;
        }
    }

    /// Without a setting no `finally` step can run either, so whatever the registry asks next gets the same answer.
    async fn give_up(&mut self, failure: &Failure) -> Option<()> {
        let mut action = self.journal.commit(Outcome::Failure(failure.to_string())).await;
        while let Action::RunTools(order) = action? {
            action = self.journal.commit(tools::refusal(order.calls.into_iter().next()?.into(), failure)).await;
        }
        None
    }
}

/// Turns a panic into a failure of this turn alone.
fn contained<T>(work: impl Future<Output = Result<T, Failure>>) -> impl Future<Output = Result<T, Failure>> {
    AssertUnwindSafe(work).catch_unwind().map(|result| result.unwrap_or(Err(Failure::Bug)))
}
