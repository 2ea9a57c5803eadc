//! Going down a chain of models until one answers.

use std::time::Duration;

use baton_config::Config;
use baton_domain::{ModelRef, ModelReply, Thinking, Usage};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::{Instrument, Span, field::Empty};

use crate::{
    FailureKind, Limits, Message, Progress, Request, Verdict,
    amendment::Amendment,
    cooldown::Cooldowns,
    exchange::Exchange,
    failure::{Failure, Reaction},
    lessons::Lessons,
    refused_tools::RefusedTools,
    request::Watcher,
    retry::{self, Wait},
    target::Target,
    transport::Transport,
};

/// The connections to providers, and the memory of which models are failing. One serves a whole process.
pub struct Models {
    transport: Transport,
    cooldowns: Cooldowns,
    lessons: Lessons,
    refused_tools: RefusedTools,
    observer: Box<dyn Fn(&Attempt<'_>) + Send + Sync>,
}

/// One request to one model, as metrics count it.
#[derive(Debug, Clone, Copy)]
pub struct Attempt<'a> {
    /// The model that was asked.
    pub model: &'a ModelRef,
    /// It was not the first of its chain.
    pub fallback: bool,
    /// From request to last byte.
    pub duration: Duration,
    /// What it consumed, or why it failed.
    pub outcome: Result<Usage, FailureKind>,
}

impl Models {
    /// Opens nothing until the first request. `observer` hears of every attempt that ends.
    pub fn new(observer: impl Fn(&Attempt<'_>) + Send + Sync + 'static) -> Self {
        Self {
            transport: Transport::default(),
            cooldowns: Cooldowns::default(),
            lessons: Lessons::default(),
            refused_tools: RefusedTools::default(),
            observer: Box::new(observer),
        }
    }

    /// The limits of a model: those of the config and the catalogue, or lower ones that its server has named.
    pub fn limits(&self, config: &Config, model: &ModelRef) -> Limits {
        let target = Target::new(config, self.in_place_of(config, model));
        target.map_or(Limits::ORDINARY, |target| target.limits(&self.lessons.amendments(&target)))
    }

    /// The body of the first request that [`Self::complete`] would send to a model, if it can be asked at all.
    pub fn body(&self, config: &Config, model: &ModelRef, request: &Request<'_>) -> Option<Vec<u8>> {
        let target = Target::new(config, self.in_place_of(config, model)).ok()?;
        let offer = self.refused_tools.offer(target.model, *request);
        Some(Exchange::new(&target, &offer.request(), &self.lessons.amendments(&target)).ok()?.into_body())
    }

    /// The model itself, or its successor if it is a default that its provider has stopped serving.
    fn in_place_of<'a>(&self, config: &'a Config, mut model: &'a ModelRef) -> &'a ModelRef {
        while let Some(successor) = config.successor(model)
            && Target::new(config, model).is_ok_and(|target| self.lessons.is_missing(&target))
        {
            model = successor;
        }
        model
    }

    /// Asks each model of `chain` in turn until one gives a whole reply. Dropping the future cancels the request.
    ///
    /// `backoffs` is how often this step has already been told to [back off](Verdict::BackOff).
    pub async fn complete(
        &self,
        config: &Config,
        chain: &[ModelRef],
        request: Request<'_>,
        backoffs: u32,
        mut progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<ModelReply, Verdict> {
        let distinct = chain.iter().enumerate().filter(|(position, model)| !chain[..*position].contains(model));
        let links = distinct.map(|(_, model)| Link { model: self.in_place_of(config, model), failure: None }).collect();
        Step { models: self, config, request, links, progress: &mut progress }.run(backoffs).await
    }
}

/// One call of [`Models::complete`].
struct Step<'a> {
    models: &'a Models,
    config: &'a Config,
    request: Request<'a>,
    links: Vec<Link<'a>>,
    progress: &'a mut Watcher<'a>,
}

/// A model of the chain, and how it last failed in this step.
struct Link<'a> {
    model: &'a ModelRef,
    failure: Option<Failure>,
}

impl Step<'_> {
    async fn run(mut self, backoffs: u32) -> Result<ModelReply, Verdict> {
        let mut retries = 0;
        loop {
            if let Some(reply) = self.round().await? {
                return Ok(reply);
            }
            // The last model that can still answer sets the pace.
            let failures = self.links.iter().rev().filter_map(|link| link.failure.as_ref());
            let counted =
                |failure: &Failure| if self.request.patient { retry::without_end(failure, backoffs) } else { backoffs };
            let waits = failures.filter_map(|failure| retry::wait(failure, retries, counted(failure)));
            let wait = waits.reduce(Wait::cut_short_for);
            match (wait, self.overflow()) {
                // Compaction is for good, so a moment's outage must not fit a conversation to a small fallback.
                (Some(Wait::Brief(wait)), _) => sleep(wait).await,
                (_, Some(overflow)) => return Err(overflow),
                (Some(Wait::Stored(wait)), None) => return Err(Verdict::BackOff { wait, reason: self.explain() }),
                (None, None) => return Err(Verdict::Stop(self.explain())),
            }
            retries += 1;
        }
    }

    /// Asks once each model that may still answer. A cooldown only moves a model to the back.
    async fn round(&mut self) -> Result<Option<ModelReply>, Verdict> {
        let may_answer =
            |link: &Link<'_>| link.failure.as_ref().is_none_or(|failure| failure.reaction == Reaction::Retry);
        let mut order: Vec<_> = (0..self.links.len()).filter(|&position| may_answer(&self.links[position])).collect();
        order.sort_by_cached_key(|&position| self.models.cooldowns.is_cooling(self.links[position].model));
        for position in order {
            match self.ask_or_successor(position).await {
                Ok(reply) => return Ok(Some(reply)),
                Err(failure) => self.note(position, failure)?,
            }
        }
        Ok(None)
    }

    /// Keeps a failure, and gives the verdict if it ends the step.
    fn note(&mut self, position: usize, failure: Failure) -> Result<(), Verdict> {
        let Failure { reaction, kind, .. } = failure;
        self.links[position].failure = Some(failure);
        match reaction {
            // A fallback that refuses the request says nothing about the models around it.
            _ if position > 0 => Ok(()),
            Reaction::Retry | Reaction::FallBack => Ok(()),
            Reaction::Compact => self.overflow().map_or(Ok(()), Err),
            Reaction::Stop if kind == FailureKind::NotFound => Err(Verdict::Stop(self.explain())),
            Reaction::Stop | Reaction::Amend(_) => Err(Verdict::Rejected(self.explain())),
        }
    }

    /// The verdict of the first model that found the request too long.
    fn overflow(&self) -> Option<Verdict> {
        self.links.iter().find_map(|Link { model, failure }| {
            let failure = failure.as_ref().filter(|failure| failure.reaction == Reaction::Compact)?;
            let configured = self.models.limits(self.config, model).context_window;
            let context_window = failure.window.unwrap_or(configured).min(configured);
            Some(Verdict::Overflow { model: (*model).clone(), context_window, detail: failure.detail.clone() })
        })
    }

    async fn ask_or_successor(&mut self, position: usize) -> Result<ModelReply, Failure> {
        loop {
            let model = self.links[position].model;
            match (self.ask(position).await, self.config.successor(model)) {
                (Err(Failure { kind: FailureKind::NotFound, .. }), Some(successor)) => {
                    self.models.lessons.was_missing(&Target::new(self.config, model)?);
                    self.links[position].model = successor;
                }
                (answer, _) => return answer,
            }
        }
    }

    async fn ask(&mut self, position: usize) -> Result<ModelReply, Failure> {
        let (model, cooldowns) = (self.links[position].model, &self.models.cooldowns);
        let is_last = position + 1 == self.links.len();
        if let Some(left) = cooldowns.asked_to_wait(model).filter(|_| !is_last) {
            let failure = Failure::new(FailureKind::RateLimited, "it asked for a pause");
            return Err(Failure { retry_after: Some(left), ..failure });
        }
        let target = Target::new(self.config, model);
        let mut amendments = target.as_ref().map(|target| self.models.lessons.amendments(target)).unwrap_or_default();
        let known = amendments.len();
        let answer = loop {
            match self.attempt(position, &target, &amendments).await {
                Err(Failure { reaction: Reaction::Amend(amendment), .. }) => amendments.push(amendment),
                answer => break answer,
            }
        };
        match &answer {
            Ok(_) => {
                cooldowns.answered(model);
                self.models.lessons.accepted_with(&target?, &amendments[known..]);
            }
            Err(failure) if failure.cools_down() => cooldowns.failed(model, failure.retry_after),
            Err(_) => {}
        }
        answer
    }

    /// One request, with its span, its log line and its metrics.
    async fn attempt(
        &mut self,
        position: usize,
        target: &Result<Target<'_>, Failure>,
        amendments: &[Amendment],
    ) -> Result<ModelReply, Failure> {
        let (model, started) = (self.links[position].model, Instant::now());
        let span = span(model);
        let answer = match target {
            Ok(target) => self.exchange_with_accepted_tools(target, amendments).instrument(span.clone()).await,
            Err(failure) => Err(failure.clone()),
        };
        let answer = answer.map_err(|failure| failure.sanitised(&self.config.secrets));
        if let Err(failure) = &answer {
            span.record("error.type", failure.kind.as_str()).record("otel.status_code", "ERROR");
            tracing::warn!(parent: &span, "{model} {}", failure.predicate());
        }
        let outcome = answer.as_ref().map(|reply| reply.usage).map_err(|failure| failure.kind);
        (self.models.observer)(&Attempt { model, fallback: position > 0, duration: started.elapsed(), outcome });
        answer
    }

    /// Asks again for as long as a refusal turns out to be about a tool that can be set aside.
    async fn exchange_with_accepted_tools(
        &mut self,
        target: &Target<'_>,
        amendments: &[Amendment],
    ) -> Result<ModelReply, Failure> {
        let (models, config, probes) = (self.models, self.config, &Mutex::new(Usage::default()));
        let probe = |tools: Vec<_>| async move {
            let messages = [Message::User("Reply with OK.".into())];
            let request = Request { messages: &messages, tools: &tools, ..Request::default() };
            let mut step = Step { models, config, request, links: Vec::new(), progress: &mut |_| {} };
            match step.exchange(target, request, amendments).await {
                Ok(reply) => {
                    *probes.lock() += reply.usage;
                    Some(true)
                }
                Err(failure) => (failure.kind == FailureKind::Rejected).then_some(false),
            }
        };
        loop {
            let offer = models.refused_tools.offer(target.model, self.request);
            let failure = match self.exchange(target, offer.request(), amendments).await {
                Ok(mut reply) => {
                    reply.usage += *probes.lock();
                    return Ok(reply);
                }
                Err(failure) => failure.sanitised(&config.secrets),
            };
            if !Box::pin(models.refused_tools.learn(target.model, &offer, &failure, probe)).await {
                return Err(failure);
            }
        }
    }

    async fn exchange(
        &mut self,
        target: &Target<'_>,
        request: Request<'_>,
        amendments: &[Amendment],
    ) -> Result<ModelReply, Failure> {
        if request.needs_price {
            target.check_price()?;
        }
        let mut exchange = Exchange::new(target, &request, amendments)?;
        let lessons = &self.models.lessons;
        let thinking_off = request.thinking.or(target.spec.thinking) == Some(Thinking::Off);
        if lessons.may_begin_with_reasoning(target, thinking_off) {
            exchange.filter().expect_reasoning();
        }
        let reply = exchange.run(&self.models.transport, self.progress).await?;
        if let Some(opening) = exchange.filter().opening {
            lessons.began_with(target, thinking_off, opening);
        }
        Ok(reply)
    }

    /// One sentence: what went wrong with each model, and what to do about the first.
    fn explain(&self) -> String {
        let failures = self.links.iter().filter_map(|link| Some((link.model, link.failure.as_ref()?)));
        let Some((_, first)) = failures.clone().next() else {
            return "no model is configured; set agents.defaults.model".to_owned();
        };
        let causes: Vec<_> = failures.map(|(model, failure)| format!("{model} {}", failure.predicate())).collect();
        format!("{}; {}", causes.join(", and "), first.remedy())
    }
}

/// Named as OpenTelemetry's conventions for generative AI ask.
fn span(model: &ModelRef) -> Span {
    tracing::info_span!(
        "chat",
        otel.name = format!("chat {}", model.id),
        otel.kind = "client",
        otel.status_code = Empty,
        "error.type" = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = model.provider,
        gen_ai.request.model = model.id,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
    )
}
