//! Calls the registry on a caller's behalf, through restarts and changes of replica.

use std::{sync::Arc, time::Duration};

use baton_domain::limits::{ARGUMENT_VALUES, HISTORY_MESSAGES, MAP_ITEMS};
use baton_proto::{
    registry::v1::{CompleteRequest, CompleteResponse, control_service_client::ControlServiceClient},
    v1::{
        BridgeRequest, BridgeResponse, CreateJobRequest, CreateJobResponse, InvokeToolRequest, InvokeToolResponse, Key,
        ListMapResultsRequest, MapRequest, MapResponse, ResumeRunRequest, ResumeRunResponse, RunStatus, SendRequest,
        SendResponse, SpawnRequest, SpawnResponse, SteerRunRequest, SteerRunResponse, StreamAnnouncementsRequest,
        StreamAnnouncementsResponse, StreamEventsRequest, StreamEventsResponse, StreamMapResultsRequest,
        StreamMapResultsResponse, WaitRunRequest, WaitRunResponse,
    },
};
use baton_service::{Channel, RegistryClient, retry};
use futures::{Stream, StreamExt, stream::BoxStream};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Response, Status};
use uuid::Uuid;

use crate::metrics::CallMetrics;

/// How long a call outlasts an outage of the registry.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long calls may go on at shutdown. It is shorter than the server's grace, so that the rest are told why they end.
const LAST_CHANCE: Duration = Duration::from_millis(500);
/// Keeps a stream that breaks as soon as it opens from spinning.
pub(crate) const REOPEN_PAUSE: Duration = Duration::from_millis(50);

/// How long a stream of a map's results waits before it looks at an unfinished item again.
const RESULTS_PAUSE: Duration = Duration::from_millis(200);

/// A stream of answers.
pub(crate) type Answers<T> = BoxStream<'static, Result<T, Status>>;

/// The registry, as every surface of the gateway uses it.
#[derive(Clone)]
pub(crate) struct Registry {
    client: RegistryClient,
    /// The API key that the calls are made for. Absent: they are the operator's.
    key: Option<Arc<Key>>,
    metrics: CallMetrics,
    shutdown: CancellationToken,
}

impl Registry {
    pub(crate) fn new(client: RegistryClient, metrics: CallMetrics, shutdown: CancellationToken) -> Self {
        Self { client, key: None, metrics, shutdown }
    }

    pub(crate) fn on_behalf_of(self, key: Arc<Key>) -> Self {
        Self { client: self.client.on_behalf_of(&key.name), key: Some(key), ..self }
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        self.key.as_deref()
    }

    /// Makes a call that is safe to repeat.
    pub(crate) async fn call<T, F>(
        &self,
        method: &'static str,
        mut attempt: impl FnMut(ControlServiceClient<Channel>) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let began = Instant::now();
        let closing = async {
            self.shutdown.cancelled().await;
            sleep(LAST_CHANCE).await;
        };
        let outcome = tokio::select! {
            biased;
            outcome = retry(TIMEOUT, || attempt(self.client.control())) => {
                outcome.map(Response::into_inner).map_err(for_caller)
            }
            () = closing => Err(shutting_down()),
        };
        self.metrics.record(method, outcome.as_ref().map_or_else(Status::code, |_| Code::Ok), began.elapsed());
        outcome
    }

    pub(crate) async fn send(&self, mut request: SendRequest) -> Result<SendResponse, Status> {
        if request.history.len() > HISTORY_MESSAGES {
            return Err(history_too_long());
        }
        check_items(request.workspaces.len())?;
        make_repeatable(&mut request.request_id);
        let left = countdown(request.timeout_seconds);
        self.call("Send", |mut registry| {
            let request = SendRequest { timeout_seconds: left(), ..request.clone() };
            async move { registry.send(request).await }
        })
        .await
    }

    /// A `Send` for the OpenAI-compatible endpoint, which waits either not at all or to the end.
    pub(crate) async fn complete(&self, mut request: CompleteRequest) -> Result<CompleteResponse, Status> {
        make_repeatable(&mut request.send.get_or_insert_default().request_id);
        let request = &request;
        self.call("Send", |mut registry| async move { registry.complete(request.clone()).await }).await
    }

    pub(crate) async fn spawn(&self, mut request: SpawnRequest) -> Result<SpawnResponse, Status> {
        let tools = request.tools.as_ref().map_or(0, |tools| tools.allow.len() + tools.deny.len());
        check_items(request.finally.len() + request.verify.len() + request.attachments.len() + tools)?;
        make_repeatable(&mut request.request_id);
        let request = &request;
        self.call("Spawn", |mut registry| async move { registry.spawn(request.clone()).await }).await
    }

    pub(crate) async fn bridge(&self, mut request: BridgeRequest) -> Result<BridgeResponse, Status> {
        check_items(request.sessions.len())?;
        make_repeatable(&mut request.request_id);
        let left = countdown(request.timeout_seconds);
        self.call("Bridge", |mut registry| {
            let request = BridgeRequest { timeout_seconds: left(), ..request.clone() };
            async move { registry.bridge(request).await }
        })
        .await
    }

    pub(crate) async fn map(&self, mut request: MapRequest) -> Result<MapResponse, Status> {
        if request.items.len() > MAP_ITEMS {
            return Err(Status::out_of_range(format!("a map can have {MAP_ITEMS} items; split them among several")));
        }
        let tools = request.tools.as_ref().map_or(0, |tools| tools.allow.len() + tools.deny.len());
        check_items(
            request.finally.len() + request.verify.len() + request.attachments.len() + request.workspaces.len() + tools,
        )?;
        make_repeatable(&mut request.request_id);
        let left = countdown(request.timeout_seconds);
        self.call("Map", |mut registry| {
            let request = MapRequest { timeout_seconds: left(), ..request.clone() };
            async move { registry.map(request).await }
        })
        .await
    }

    /// Reads page after page, and so outlasts any restart of the registry.
    pub(crate) async fn stream_map_results(
        &self,
        request: StreamMapResultsRequest,
    ) -> Result<Answers<StreamMapResultsResponse>, Status> {
        let (registry, StreamMapResultsRequest { run_id, mut from }) = (self.clone(), request);
        Ok(Box::pin(async_stream::try_stream! {
            'pages: loop {
                let request = &ListMapResultsRequest { run_id: run_id.clone(), page_token: from.to_string(), ..Default::default() };
                let read = |mut client: ControlServiceClient<Channel>| async move { client.list_map_results(request.clone()).await };
                let page = registry.call("ListMapResults", read).await?;
                for result in page.results {
                    if matches!(result.status(), RunStatus::Queued | RunStatus::Running) {
                        sleep(RESULTS_PAUSE).await;
                        continue 'pages;
                    }
                    from = result.index + 1;
                    yield StreamMapResultsResponse { result: Some(result) };
                }
                if page.next_page_token.is_empty() {
                    break;
                }
            }
        }))
    }

    pub(crate) async fn invoke_tool(&self, mut request: InvokeToolRequest) -> Result<InvokeToolResponse, Status> {
        make_repeatable(&mut request.request_id);
        let request = &request;
        self.call("InvokeTool", |mut registry| async move { registry.invoke_tool(request.clone()).await }).await
    }

    pub(crate) async fn create_job(&self, mut request: CreateJobRequest) -> Result<CreateJobResponse, Status> {
        make_repeatable(&mut request.request_id);
        let request = &request;
        self.call("CreateJob", |mut registry| async move { registry.create_job(request.clone()).await }).await
    }

    pub(crate) async fn steer_run(&self, mut request: SteerRunRequest) -> Result<SteerRunResponse, Status> {
        make_repeatable(&mut request.request_id);
        let request = &request;
        self.call("SteerRun", |mut registry| async move { registry.steer_run(request.clone()).await }).await
    }

    pub(crate) async fn resume_run(&self, mut request: ResumeRunRequest) -> Result<ResumeRunResponse, Status> {
        make_repeatable(&mut request.request_id);
        let left = countdown(request.timeout_seconds);
        self.call("ResumeRun", |mut registry| {
            let request = ResumeRunRequest { timeout_seconds: left(), ..request.clone() };
            async move { registry.resume_run(request).await }
        })
        .await
    }

    pub(crate) async fn wait_run(&self, request: WaitRunRequest) -> Result<WaitRunResponse, Status> {
        let left = countdown(request.timeout_seconds);
        self.call("WaitRun", |mut registry| {
            let request = WaitRunRequest { timeout_seconds: left(), ..request.clone() };
            async move { registry.wait_run(request).await }
        })
        .await
    }

    /// Events are not stored, so a break is passed on: the watcher must read the state again.
    pub(crate) async fn stream_events(
        &self,
        request: StreamEventsRequest,
    ) -> Result<Answers<StreamEventsResponse>, Status> {
        let request = &request;
        let events =
            self.call("StreamEvents", |mut registry| async move { registry.stream_events(request.clone()).await });
        Ok(self.until_shutdown(events.await?.map(|event| event.map_err(for_caller))))
    }

    /// Goes on from the last cursor after a break, so the caller sees each announcement once.
    pub(crate) async fn stream_announcements(
        &self,
        mut request: StreamAnnouncementsRequest,
    ) -> Result<Answers<StreamAnnouncementsResponse>, Status> {
        let registry = self.clone();
        let mut announcements = self.open_announcements(&request).await?;
        Ok(self.until_shutdown(async_stream::try_stream! {
            loop {
                match announcements.message().await {
                    Ok(Some(announcement)) => {
                        request.after.clone_from(&announcement.cursor);
                        yield announcement;
                    }
                    Err(status) if status.code() != Code::Unavailable => Err(for_caller(status))?,
                    Ok(None) | Err(_) => {
                        sleep(REOPEN_PAUSE).await;
                        announcements = registry.open_announcements(&request).await?;
                    }
                }
            }
        }))
    }

    async fn open_announcements(
        &self,
        request: &StreamAnnouncementsRequest,
    ) -> Result<tonic::Streaming<StreamAnnouncementsResponse>, Status> {
        self.call(
            "StreamAnnouncements",
            |mut registry| async move { registry.stream_announcements(request.clone()).await },
        )
        .await
    }

    /// These streams have no natural end, so any end is an error that tells the caller to come back.
    fn until_shutdown<T: Send + 'static>(
        &self,
        answers: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Answers<T> {
        let interrupted = async { Err(Status::unavailable("the stream was interrupted by a restart; open it again")) };
        answers.take_until(self.shutdown.clone().cancelled_owned()).chain(futures::stream::once(interrupted)).boxed()
    }
}

pub(crate) fn history_too_long() -> Status {
    Status::out_of_range(format!("a request can bring {HISTORY_MESSAGES} earlier messages; leave out the oldest"))
}

/// The registry has lower limits. This one keeps millions of empty items from being copied on the way there.
fn check_items(items: usize) -> Result<(), Status> {
    match items > ARGUMENT_VALUES {
        true => Err(Status::out_of_range(format!("the request's lists have over {ARGUMENT_VALUES} items; send fewer"))),
        false => Ok(()),
    }
}

/// With a request id, a repeat joins what the first attempt began.
fn make_repeatable(request_id: &mut String) {
    if request_id.is_empty() {
        *request_id = Uuid::now_v7().to_string();
    }
}

/// What is left of a timeout that starts now, rounded up.
fn countdown(seconds: Option<u32>) -> impl Fn() -> Option<u32> {
    let began = Instant::now();
    move || Some(seconds?.saturating_sub(began.elapsed().as_secs().try_into().unwrap_or(u32::MAX)))
}

/// Drops the registry's metadata, and does not blame the caller for the gateway's own token.
fn for_caller(status: Status) -> Status {
    match status.code() {
        Code::Unauthenticated if baton_service::reason_of(&status).is_none() => {
            Status::internal("the session-registry refused the gateway's token; give both the same BATON_CLUSTER_TOKEN")
        }
        code => Status::with_details(code, status.message(), status.details().to_vec().into()),
    }
}

fn shutting_down() -> Status {
    Status::unavailable("the gateway is shutting down; accepted work goes on, and repeating its request id joins it")
}
