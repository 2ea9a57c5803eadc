//! One request to one model, from the prompt to a whole reply.

use std::time::Duration;

use baton_config::ReasoningTags;
use baton_domain::{ModelReply, Opaque, limits::MESSAGE_BYTES};
use tokio::time::timeout;
use tracing::Span;

use crate::{
    Request,
    amendment::{Amendment, Sent},
    draft::{Draft, Stage, Tokens, too_long},
    events::{Event, Events},
    failure::{Failure, FailureKind, Reaction},
    history::History,
    markup::Filter,
    request::Watcher,
    target::{Target, Timeouts},
    transport::Transport,
    wire::{self, Prompt, Reader},
};

/// How long a finished reply waits for its usage and for the end of the stream. Heartbeats do not renew it.
const AFTERMATH: Duration = Duration::from_secs(3);

/// For servers that report no usage, so that budgets still bind.
const BYTES_PER_TOKEN: usize = 4;

pub(crate) struct Exchange<'a> {
    target: &'a Target<'a>,
    body: Vec<u8>,
    draft: Draft<'a>,
    /// The digest of the prompt.
    prefix: String,
    timeouts: Timeouts,
    sent: Sent,
    max_tokens: u32,
}

impl<'a> Exchange<'a> {
    pub fn new(target: &'a Target<'a>, request: &Request<'a>, amendments: &[Amendment]) -> Result<Self, Failure> {
        let format = wire::format(target.spec.api);
        let history = History::new(request, (target.model, target.spec.vision == Some(true)), format.name, amendments);
        let prompt = Prompt::new(target, request, &history, amendments);
        let body = (format.write)(&prompt).map_err(|error| Failure::new(FailureKind::Rejected, error.to_string()))?;
        let mut draft = Draft::new(request.tools);
        if target.spec.reasoning_tags == ReasoningTags::Apart {
            draft.text.reasoning_comes_apart();
        }
        let (timeouts, sent, max_tokens) = (target.timeouts(prompt.effort), Sent::of(&prompt), prompt.max_tokens);
        Ok(Self { target, body, draft, timeouts, sent, max_tokens, prefix: history.digest })
    }

    pub fn into_body(self) -> Vec<u8> {
        self.body
    }

    /// What divides the reply's text into reasoning, calls and words.
    pub fn filter(&mut self) -> &mut Filter<'a> {
        &mut self.draft.text
    }

    pub async fn run(&mut self, transport: &Transport, progress: &mut Watcher<'_>) -> Result<ModelReply, Failure> {
        self.receive(transport, progress).await.map_err(|mut failure| {
            self.draft.retract(progress);
            if let Some(amendment) = self.sent.amendment_for(&failure) {
                failure.reaction = Reaction::Amend(amendment);
            }
            if let Some(date) = self.target.spec.ends.filter(|_| failure.kind == FailureKind::NotFound) {
                failure.detail.push_str(&format!("; its end date is {date}"));
            }
            failure
        })
    }

    async fn receive(&mut self, transport: &Transport, progress: &mut Watcher<'_>) -> Result<ModelReply, Failure> {
        let (target, timeouts, body) = (self.target, self.timeouts, std::mem::take(&mut self.body));
        let (format, prompt_bytes) = (wire::format(target.spec.api), body.len());
        let response =
            transport.post(target.url(format.path)?, target.headers()?, body, timeouts.before_first_event).await?;
        let mut stream =
            Stream { events: Events::new(response), reader: (format.reader)(), draft: &mut self.draft, progress };
        stream.read(timeouts).await?;
        let opaque = stream.reader.opaque(stream.draft);
        self.reply(opaque, prompt_bytes)
    }

    fn reply(&mut self, opaque: Option<String>, prompt_bytes: usize) -> Result<ModelReply, Failure> {
        let Self { target, draft, prefix, max_tokens, .. } = self;
        draft.notice_cut_call(*max_tokens);
        let opaque = opaque.map(|json| Opaque { prefix: prefix.clone(), json });
        let (text, calls) = draft.take();
        let unseen = opaque.as_ref().map_or(0, |opaque| opaque.json.len())
            + calls.iter().map(|call| call.id.as_str().len() + call.name.len() + call.arguments.len()).sum::<usize>();
        if unseen > MESSAGE_BYTES {
            return Err(too_long());
        }
        let tokens = or_estimated(draft.tokens, prompt_bytes, text.len() + unseen);
        record(tokens);
        let (model, truncated) = (Some(target.model.clone()), draft.stage == Stage::Truncated);
        Ok(ModelReply { text, calls, model, opaque, usage: target.usage(tokens, draft.billed), truncated })
    }
}

struct Stream<'a, 'b> {
    events: Events,
    reader: Box<dyn Reader>,
    draft: &'a mut Draft<'b>,
    progress: &'a mut Watcher<'a>,
}

impl Stream<'_, '_> {
    async fn read(&mut self, timeouts: Timeouts) -> Result<(), Failure> {
        let mut wait = timeouts.before_first_event;
        while self.draft.stage == Stage::Writing {
            let event = self.events.next(wait).await?;
            self.apply(event.ok_or_else(|| Failure::new(FailureKind::Cut, "the stream ended early"))?)?;
            wait = timeouts.between_events;
        }
        // Only a connection that is read to its end can be used again. Losing it now costs no more than the usage.
        while let Ok(Ok(Some(event))) = timeout(AFTERMATH, self.events.next(AFTERMATH)).await {
            self.apply(event)?;
        }
        self.draft.text.finish(self.draft.stage == Stage::Truncated);
        self.draft.publish(self.progress)
    }

    fn apply(&mut self, event: Event) -> Result<(), Failure> {
        match event {
            Event::Done if self.draft.is_blank() => Err(Failure::new(FailureKind::Cut, "the stream held no reply")),
            Event::Done => self.draft.stop("stop"),
            Event::Json(event) => {
                Failure::in_event(&event).map_or(Ok(()), Err)?;
                self.reader.read(&event, self.draft)?;
                self.draft.publish(self.progress)
            }
        }
    }
}

fn or_estimated(tokens: Tokens, prompt_bytes: usize, reply_bytes: usize) -> Tokens {
    let or = |reported, bytes: usize| if reported > 0 { reported } else { bytes.div_ceil(BYTES_PER_TOKEN) as u64 };
    Tokens { input: or(tokens.input, prompt_bytes), output: or(tokens.output, reply_bytes), ..tokens }
}

fn record(tokens: Tokens) {
    let span = Span::current();
    for (field, count) in [
        ("gen_ai.usage.input_tokens", tokens.input),
        ("gen_ai.usage.cache_read.input_tokens", tokens.cache_read),
        ("gen_ai.usage.cache_creation.input_tokens", tokens.cache_write),
        ("gen_ai.usage.output_tokens", tokens.output),
    ] {
        // OpenTelemetry's integers are signed; an unsigned one would be exported as text.
        span.record(field, i64::try_from(count).unwrap_or(i64::MAX));
    }
}
