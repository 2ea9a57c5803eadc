//! A streamed chat completion.

use std::{convert::Infallible, pin::pin, time::Duration};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use baton_proto::v1::{
    GetRunRequest, PhaseKind, Run, SendResponse, StreamEventsRequest, StreamEventsResponse,
    stream_events_response::Event as Change,
};
use futures::{Stream, StreamExt, stream::BoxStream};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    answer::{Answer, Envelope, run_headers},
    live_text::LiveText,
    request::{Completion, StreamOptions},
    retries,
};
use crate::{
    http::HttpError,
    registry::{Answers, REOPEN_PAUSE, Registry},
};

/// Well below the minute after which proxies commonly drop a silent connection.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// How long a model call's first words are held back at least. If the call turns to tools while they are held, they
/// were progress and not a reply, and are never sent.
const HOLD: Duration = Duration::from_millis(500);
/// What a model says before it calls a tool is a sentence or two, so text of up to this size is held for longer.
const PREAMBLE_BYTES: usize = 300;
const PREAMBLE_HOLD: Duration = Duration::from_secs(3);

pub(super) async fn respond(
    registry: Registry,
    completion: Completion,
    options: StreamOptions,
) -> Result<Response, HttpError> {
    let Completion { request, model, is_tracked, is_typed, .. } = completion;
    let named = request.send.as_ref().map(|send| send.session_key.clone()).unwrap_or_default();
    let mut changes = subscribe(&registry, &named).await?;
    let accepted = registry.complete(request).await?.sent.unwrap_or_default();
    let headers = run_headers(&accepted);
    let SendResponse { run_id, session_key, .. } = accepted;
    if session_key != named {
        // The history or an earlier attempt chose the session. Text that is missed by now comes with its stored reply.
        changes = subscribe(&registry, &session_key).await?;
    }
    let chunks = Chunks { envelope: Envelope::new(&run_id, model), options, sent: is_tracked.then(String::new) };
    let changes = renewing(changes, registry.clone(), session_key);
    let follower = Follower {
        registry,
        run_id,
        text: LiveText::default(),
        held_since: Instant::now(),
        is_typed,
        told: String::new(),
    };
    let events = follower.follow(changes, chunks).map(Ok::<_, Infallible>);
    let events = Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE));
    Ok((headers, [("x-accel-buffering", "no")], events).into_response())
}

/// Returns once the subscription is live, so that a run accepted afterwards misses nothing.
async fn subscribe(registry: &Registry, session_key: &str) -> Result<Answers<StreamEventsResponse>, HttpError> {
    let request = StreamEventsRequest { session_key: session_key.to_owned(), ..Default::default() };
    let mut changes = registry.stream_events(request).await?;
    let first = changes.next().await;
    Ok(futures::stream::iter(first).chain(changes).boxed())
}

/// Subscribes again after each break. Each subscription begins with `Subscribed`.
fn renewing(
    mut changes: Answers<StreamEventsResponse>,
    registry: Registry,
    session_key: String,
) -> BoxStream<'static, Change> {
    Box::pin(async_stream::stream! {
        loop {
            while let Some(Ok(change)) = changes.next().await {
                if let Some(change) = change.event {
                    yield change;
                }
            }
            sleep(REOPEN_PAUSE).await;
            let Ok(renewed) = subscribe(&registry, &session_key).await else { break };
            changes = renewed;
        }
    })
}

/// Follows one run. Its end comes from a wait that is repeated until it succeeds; events only bring text sooner.
struct Follower {
    registry: Registry,
    run_id: String,
    text: LiveText,
    held_since: Instant,
    /// Only the final value is sent.
    is_typed: bool,
    /// What the caller was last told that the run waits for.
    told: String,
}

impl Follower {
    fn follow(mut self, changes: BoxStream<'static, Change>, mut chunks: Chunks) -> impl Stream<Item = Event> {
        async_stream::stream! {
            yield chunks.delta(json!({"role": "assistant", "content": ""}), None);
            let (registry, run_id) = (self.registry.clone(), self.run_id.clone());
            let mut end = pin!(Answer::wait_for(&registry, &run_id, self.is_typed));
            let mut changes = changes.fuse();
            let answer = loop {
                let text = tokio::select! {
                    biased;
                    Some(change) = changes.next(), if !self.is_typed => self.take(change).await,
                    answer = &mut end => break answer,
                    () = sleep_until(self.release_at()), if self.text.held().is_some() => self.release().await,
                };
                if let Some(chunk) = chunks.text(text) {
                    yield chunk;
                }
            };
            let has_ended = answer.is_ok();
            let ending = answer.map_err(HttpError::from).and_then(|answer| self.finish(answer, &mut chunks));
            if let Some(sent) = chunks.sent.take().filter(|_| has_ended) {
                let text = retries::digest_of(&sent).filter(|_| ending.is_ok());
                retries::mark_answered(&registry, &run_id, text).await;
            }
            for chunk in ending.unwrap_or_else(|error| vec![data(&error.body())]) {
                yield chunk;
            }
            yield Event::default().data("[DONE]");
        }
    }

    async fn take(&mut self, change: Change) -> String {
        match change {
            Change::Text(delta) if delta.run_id == self.run_id => {
                if self.text.held() != Some(&delta.attempt_id) {
                    self.held_since = Instant::now();
                }
                self.text.hear(delta)
            }
            Change::Run(run) if run.run_id == self.run_id => {
                if !is_calling_model(&run) {
                    self.text.drop_held();
                }
                let has_news =
                    run.end_time.is_none() && (run.held || run.reply_count as usize > self.text.reply_count());
                if has_news { self.catch_up().await.0 } else { String::new() }
            }
            Change::MessagesAdded(_) => {
                self.text.drop_held();
                String::new()
            }
            Change::Subscribed(_) => self.catch_up().await.0,
            _ => String::new(),
        }
    }

    fn release_at(&self) -> Instant {
        self.held_since + if self.text.draft_bytes() <= PREAMBLE_BYTES { PREAMBLE_HOLD } else { HOLD }
    }

    async fn release(&mut self) -> String {
        let (replies, is_calling_model) = self.catch_up().await;
        if !is_calling_model {
            self.text.drop_held();
        }
        replies + &self.text.release()
    }

    /// The text of newly stored replies, and whether a model is writing now.
    async fn catch_up(&mut self) -> (String, bool) {
        let request = &GetRunRequest { run_id: self.run_id.clone(), tree: false };
        let found = self.registry.call("GetRun", |mut registry| async move { registry.get_run(request.clone()).await });
        let run = found.await.unwrap_or_default().run.unwrap_or_default();
        let is_calling_model = is_calling_model(&run);
        let mut news = self.text.stored(run.replies);
        if run.attention != self.told {
            news += &self.text.paragraph(&run.attention);
            self.told = run.attention;
        }
        (news, is_calling_model)
    }

    fn finish(&mut self, answer: Answer, chunks: &mut Chunks) -> Result<Vec<Event>, HttpError> {
        let (closing_line, usage) = (answer.closing_line()?, answer.usage());
        let rest = self.text.stored(answer.replies) + &self.text.paragraph(&closing_line.unwrap_or_default());
        let stop = chunks.delta(json!({}), Some("stop"));
        Ok(chunks.text(rest).into_iter().chain([stop]).chain(chunks.usage(usage)).collect())
    }
}

fn is_calling_model(run: &Run) -> bool {
    run.end_time.is_none() && run.phases.last().is_some_and(|phase| phase.kind() == PhaseKind::Model)
}

/// Writes the chunks of one completion.
struct Chunks {
    envelope: Envelope,
    options: StreamOptions,
    /// All text so far, if the registry must hear of it.
    sent: Option<String>,
}

impl Chunks {
    const OBJECT: &str = "chat.completion.chunk";

    fn text(&mut self, text: String) -> Option<Event> {
        if let Some(sent) = &mut self.sent {
            sent.push_str(&text);
        }
        (!text.is_empty()).then(|| self.delta(json!({"content": text}), None))
    }

    fn delta(&self, delta: Value, finish_reason: Option<&str>) -> Event {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
        data(&self.envelope.around(Self::OBJECT, vec![choice]))
    }

    fn usage(&self, usage: Value) -> Option<Event> {
        let mut chunk = self.envelope.around(Self::OBJECT, Vec::new());
        chunk["usage"] = usage;
        (self.options.include_usage == Some(true)).then(|| data(&chunk))
    }
}

fn data(value: &Value) -> Event {
    Event::default().data(value.to_string())
}
