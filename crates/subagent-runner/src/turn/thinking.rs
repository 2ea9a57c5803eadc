//! What a turn does with a reserved model call: get a reply, or a summary that makes room for one.

use baton_domain::{Entry, ModelReply, control_words};
use baton_models::{Message, Request, Verdict};
use baton_proto::{
    registry::v1::{Backoff, CallModel, Compaction, SkillExpansion, commit_request::Outcome},
    v1::{SkillMessage, Summary},
    wire,
};
use tokio_util::sync::CancellationToken;

use super::{Failure, Journal, Setting, files, progress::Relay};
use crate::context::{Fit, Piece, Plan, Transcript, View, undated};
use crate::prompt::Recipe;

/// Asks the models of one turn, and remembers what their refusals showed about the size of their context.
pub struct Thinker<'a> {
    setting: &'a Setting,
    /// Cancelled once someone watches the turn.
    watched: &'a CancellationToken,
    fit: Fit,
    expanded: bool,
    /// The provider has not refused to hold the reply to its schema.
    constrains: bool,
}

impl<'a> Thinker<'a> {
    pub fn new(setting: &'a Setting, watched: &'a CancellationToken) -> Self {
        Self {
            setting,
            watched,
            fit: Fit::new(setting.limits, setting.prompt.size).compacting_to(setting.compact_to),
            expanded: false,
            constrains: setting.output_schema.is_some(),
        }
    }

    /// Follows one `CallModel`. A request that was refused as too long is a retry, and is not committed.
    pub async fn step(&mut self, journal: &mut Journal, order: CallModel) -> Result<Outcome, Failure> {
        if let Some(expansion) = self.expand(&order.command)? {
            return Ok(Outcome::Skill(expansion));
        }
        let Recipe { workspace, is_home, rights, .. } = &self.setting.prompt.recipe;
        match workspace.checklist.as_deref().filter(|_| order.lacks_checklist) {
            Some("") => return Ok(Outcome::NothingToCheck(true)),
            Some(tasks) => return Ok(Outcome::Notice(format!("Your checklist, HEARTBEAT.md:\n{tasks}\n"))),
            None => {}
        }
        files::put_in_place(self.setting, journal).await?;
        if let Some(heard) = files::next_heard(self.setting, journal).await? {
            return Ok(Outcome::Notice(heard));
        }
        journal.load_images().await?;
        let transcript = journal.transcript().await?;
        if order.is_saving_notes {
            return Ok(Box::pin(self.ask_for_notes(transcript, &order)).await);
        }
        let keeps_notes = *is_home && workspace.has_memory_file && rights.permits("write");
        if order.may_save_notes && keeps_notes && self.fit.is_filling_up(transcript) {
            let today = jiff::Timestamp::now().to_zoned_datetime(self.setting.prompt.zone.clone()).date();
            return Ok(Outcome::AskForNotes(format!(
                "Before you go on: this conversation will soon be summarised. Add what must not be forgotten to \
                 memory/{today}.md, keeping what is there. Then reply NO_REPLY."
            )));
        }
        loop {
            let plan = self.fit.plan(transcript);
            let answer = match &plan {
                Plan::Answer(view) => self.answer(view, &order).await,
                Plan::Compact(piece) => Box::pin(self.summarise(piece, &order)).await,
            };
            match (answer, plan) {
                (Ok(reply), Plan::Answer(_)) => {
                    if reply.calls.is_empty() {
                        files::enclose(self.setting, journal, &reply.text).await;
                    }
                    return Ok(Outcome::Reply(reply.into()));
                }
                (Ok(reply), Plan::Compact(piece)) => {
                    let open = self.fit.open_requests(transcript, &piece, &self.setting.open_runs);
                    return Ok(compaction(reply, &piece, transcript, open));
                }
                // Providers take only a part of JSON Schema. The registry checks the reply in any case.
                (Err(Verdict::Rejected(_)), Plan::Answer(_)) if self.constrains => self.constrains = false,
                (Err(Verdict::Stop(reason) | Verdict::Rejected(reason)), _) => return Ok(Outcome::Failure(reason)),
                (Err(Verdict::BackOff { wait, reason }), _) => {
                    return Ok(Outcome::Backoff(Backoff { delay: Some(wire::span(wait)), reason }));
                }
                (Err(verdict @ Verdict::Overflow { context_window, .. }), plan) => {
                    if !self.fit.overflowed(&plan, context_window) {
                        return Err(Failure::TooLong(verdict));
                    }
                    tracing::info!("{verdict}; sending less");
                }
            }
        }
    }

    /// Notes are worth no failure and no wait.
    async fn ask_for_notes(&self, transcript: &Transcript, order: &CallModel) -> Outcome {
        let Some(view) = self.fit.whole(transcript) else { return Outcome::NoNotes(true) };
        self.answer(&view, order).await.map_or(Outcome::NoNotes(true), |reply| Outcome::Reply(reply.into()))
    }

    /// A slash command that names no skill is ordinary text.
    fn expand(&mut self, command: &str) -> Result<Option<SkillExpansion>, Failure> {
        let is_new = !command.is_empty() && !std::mem::replace(&mut self.expanded, true);
        let Some(skill) = is_new.then(|| self.setting.prompt.recipe.workspace.command(command)).flatten() else {
            return Ok(None);
        };
        if let Some(obstacle) = &skill.obstacle {
            return Err(Failure::Skill { name: skill.name.clone(), obstacle: obstacle.clone() });
        }
        let message = SkillMessage { name: skill.name.clone(), text: skill.body.clone() };
        Ok(Some(SkillExpansion { skill: Some(message), allowed_tools: skill.allowed_tools.clone() }))
    }

    async fn answer(&self, view: &View<'_>, order: &CallModel) -> Result<ModelReply, Verdict> {
        let CallModel { backoffs, needs_price, .. } = *order;
        let Setting { runner, models, prompt, output_schema, .. } = self.setting;
        let (messages, output_schema) = (view.messages(), output_schema.as_ref().filter(|_| self.constrains));
        let request = Request { needs_price, output_schema, ..self.setting.request(&messages) };
        let relay = Relay::default();
        let reply =
            Box::pin(runner.models.complete(&prompt.recipe.config, models, request, backoffs, |news| relay.hear(news)));
        tokio::select! {
            biased;
            reply = reply => reply.map(|reply| ModelReply { text: undated(&reply.text).to_owned(), ..reply }),
            never = relay.run(self.setting, self.watched), if !order.is_saving_notes => match never {},
        }
    }

    /// Gives an empty reply for a piece that is refused, but only if the model takes other requests.
    async fn summarise(&self, piece: &Piece, order: &CallModel) -> Result<ModelReply, Verdict> {
        let CallModel { backoffs, needs_price, .. } = *order;
        let Setting { runner, models, prompt, .. } = self.setting;
        let [messages, greeting] = [&piece.request, "Reply with OK."].map(|text| [Message::User(text.into())]);
        let request = Request {
            system: Piece::SYSTEM,
            messages: &messages,
            needs_price,
            patient: self.setting.in_map,
            ..Request::default()
        };
        let ask = |request| runner.models.complete(&prompt.recipe.config, models, request, backoffs, |_| {});
        match ask(request).await {
            Err(Verdict::Rejected(_)) => {
                let probe = Request { system: &prompt.system, messages: &greeting, tools: &prompt.tools, ..request };
                Ok(ModelReply { usage: ask(probe).await?.usage, ..ModelReply::default() })
            }
            answer => answer,
        }
    }
}

/// A piece that gets no summary is left out, or it would stand in the way of every later turn.
fn compaction(reply: ModelReply, piece: &Piece, transcript: &Transcript, open: Vec<Entry>) -> Outcome {
    let text = if control_words::strip(&reply.text).trim().is_empty() {
        tracing::warn!(keep_from = piece.keep_from.0, "the model wrote no summary, so the older part is left out");
        piece.omission(transcript)
    } else {
        tracing::info!(keep_from = piece.keep_from.0, "summarised the older part of the conversation");
        reply.text
    };
    let open_requests = open.into_iter().map(Into::into).collect();
    let summary = Summary { text, keep_from: piece.keep_from.0, open_requests };
    Outcome::Compaction(Compaction { summary: Some(summary), usage: Some(reply.usage.into()) })
}
