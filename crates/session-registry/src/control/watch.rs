//! Calls that wait or follow. Each subscribes before it reads, and reads again now and then in case a signal is lost.

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

use baton_domain::{RunId, Timestamp};
use baton_proto::{
    parse_optional,
    v1::{self as pb, stream_events_response::Event},
};
use baton_transitions::{Run, Session, Snapshot};
use futures::{StreamExt, stream::BoxStream};
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::{Control, view};
use crate::{
    signals::{Signal, Subscription, Topic},
    status::shutting_down,
};

/// The first and the longest time between two reads of what a caller waits for.
const FIRST_CHECK: Duration = Duration::from_secs(1);
const LAST_CHECK: Duration = Duration::from_secs(10);

pub(super) type Responses<T> = BoxStream<'static, Result<T, Status>>;

/// A place among a session's announcements. Their numbers start over when the session is deleted and opened again, so
/// it also says which life of the session they count in.
#[derive(Clone, Copy, Default)]
struct Cursor {
    number: u32,
    /// When the session was opened. Absent at the start, and in the cursors that clients kept from format 1.
    opened: Option<Timestamp>,
}

impl Cursor {
    /// This place if it lies in the session's present life, and otherwise that life's start.
    fn within(self, session: &Session) -> Self {
        let is_inside = self.opened.is_none_or(|opened| opened == session.created) && self.number <= session.announced;
        Self { number: if is_inside { self.number } else { 0 }, opened: Some(session.created) }
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wrong = |_| "pass the cursor of an announcement, as it was given";
        let (number, opened) = text.split_once('-').map_or((text, None), |(number, opened)| (number, Some(opened)));
        let opened = opened.map(str::parse).transpose().map_err(wrong)?.map(Timestamp);
        Ok(Self { number: number.parse().map_err(wrong)?, opened })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.number)?;
        self.opened.map_or(Ok(()), |opened| write!(f, "-{}", opened.0))
    }
}

impl Control {
    /// The run when `is_done` holds for it, or when `timeout` is over.
    pub(super) async fn wait_for(
        &self,
        id: RunId,
        timeout: Option<Duration>,
        is_done: impl Fn(&Run) -> bool,
    ) -> Result<Arc<Run>, Status> {
        self.wait_with(id, None, timeout, is_done).await
    }

    /// Like [`Self::wait_for`], for a caller who may have subscribed before the run existed.
    pub(super) async fn wait_with(
        &self,
        id: RunId,
        early: Option<Subscription>,
        timeout: Option<Duration>,
        is_done: impl Fn(&Run) -> bool,
    ) -> Result<Arc<Run>, Status> {
        let (deadline, mut check) = (timeout.map(|timeout| Instant::now() + timeout), FIRST_CHECK);
        let (mut told, mut outcome) = match early {
            Some(mut outcome) => (self.next_change(&mut outcome, check).await?, outcome),
            None => (None, self.0.hub.subscribe(Topic::Outcome(id))),
        };
        loop {
            let run = match told {
                Some(run) => run,
                None => Arc::new(self.load_run(id).await?),
            };
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.duration_since(Instant::now()));
            if is_done(&run) || left.is_zero() {
                return Ok(run);
            }
            drop(run);
            told = self.next_change(&mut outcome, check.min(left)).await?;
            check = (check * 2).min(LAST_CHECK);
        }
    }

    /// The run as a signal has it, or `None` when it must be read.
    async fn next_change(&self, outcome: &mut Subscription, check: Duration) -> Result<Option<Arc<Run>>, Status> {
        Ok(match self.next_signal(outcome, check).await?.as_deref() {
            Some(Signal::Run { run, .. }) => run.clone(),
            _ => None,
        })
    }

    /// A signal, or `None` when it is time to look anyway.
    async fn next_signal(
        &self,
        subscription: &mut Subscription,
        check: Duration,
    ) -> Result<Option<Arc<Signal>>, Status> {
        tokio::select! {
            Some(signal) = subscription.next() => Ok(Some(signal)),
            () = sleep(check) => Ok(None),
            () = self.0.shutdown.cancelled() => Err(shutting_down()),
        }
    }

    pub(super) async fn announcements(
        &self,
        request: pb::StreamAnnouncementsRequest,
    ) -> Result<Responses<pb::StreamAnnouncementsResponse>, Status> {
        let key = self.session("session_key", &request.session_key)?;
        let mut cursor: Cursor = parse_optional("after", &request.after)?.unwrap_or_default();
        let this = self.clone();
        Ok(async_stream::try_stream! {
            let (agent, mut signals) = (key.agent().clone(), this.0.hub.subscribe(Topic::Announcements(key.clone())));
            this.0.look(move |engine| engine.agent(&agent).map(drop)).await?;
            loop {
                let key = key.clone();
                let (from, page) = this.0.read(move |tables| {
                    let from = tables.session(&key)?.map_or(cursor, |session| cursor.within(&session));
                    Ok((from, tables.announcements(&key, from.number)?))
                }).await?;
                cursor = from;
                if page.is_empty() {
                    this.next_signal(&mut signals, 2 * FIRST_CHECK).await?;
                }
                for (number, announcement) in page {
                    cursor.number = number;
                    yield view::announcement(cursor.to_string(), announcement);
                }
            }
        }
        .boxed())
    }

    pub(super) async fn events(
        &self,
        request: pb::StreamEventsRequest,
    ) -> Result<Responses<pb::StreamEventsResponse>, Status> {
        let topic = match (self.optional_session("session_key", &request.session_key)?, &self.1) {
            _ if !request.root_run_id.is_empty() => {
                Topic::Tree(self.run_id("root_run_id", &request.root_run_id).await?)
            }
            (Some(session), _) => Topic::Session(session),
            (None, Some(key)) => Topic::RunsOf(key.name.clone()),
            (None, None) => Topic::Runs,
        };
        let (this, mut signals) = (self.clone(), self.0.watch(topic).await);
        Ok(async_stream::try_stream! {
            yield pb::StreamEventsResponse { event: Some(Event::Subscribed(pb::Subscribed {})) };
            loop {
                let signal = this.0.shutdown.run_until_cancelled(signals.next()).await.ok_or_else(shutting_down)?;
                let signal = signal.ok_or_else(|| Status::aborted("this watcher fell too far behind; subscribe again"))?;
                if let Some(event) = this.event(&signal).await? {
                    yield pb::StreamEventsResponse { event: Some(event) };
                }
            }
        }
        .boxed())
    }

    async fn event(&self, signal: &Signal) -> Result<Option<Event>, Status> {
        Ok(match signal {
            Signal::Summary(run) => Some(Event::Run(pb::Run::clone(run))),
            &Signal::Run { id, .. } => {
                self.0.read(move |tables| Ok(tables.run(id)?)).await?.map(|run| Event::Run(view::run_summary(&run)))
            }
            Signal::Messages(of, length) => Some(Event::MessagesAdded(pb::MessagesAdded {
                session_key: of.session.to_string(),
                message_count: length.0,
            })),
            Signal::Text(_, delta) => Some(Event::Text(delta.clone())),
            Signal::Output(_, piece) => Some(Event::Output(piece.clone())),
            _ => None,
        })
    }
}
