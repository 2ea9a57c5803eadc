//! From an HTTP request to its script, and from the script's reply to an HTTP response.

use std::{
    io,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::{StreamExt, stream};
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    Format, Prompt, Reply, State,
    reply::{StreamFault, Tokens},
    vendors,
    wire::Events,
};

/// Time for what was written to reach the client before the connection is dropped.
const FLUSH: Duration = Duration::from_millis(30);

/// Counts a request as open for as long as it lives.
struct OpenRequest(Arc<State>);

impl OpenRequest {
    fn new(state: Arc<State>) -> Self {
        state.open_requests.send_modify(|open| *open += 1);
        Self(state)
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.0.open_requests.send_modify(|open| *open -= 1);
    }
}

pub(super) fn routes(state: Arc<State>) -> Router {
    let route = |router: Router, format: Format| {
        let state = state.clone();
        router.route(format.path(), post(move |headers, body| answer(OpenRequest::new(state), format, headers, body)))
    };
    Format::ALL.into_iter().fold(Router::new(), route).layer(DefaultBodyLimit::disable())
}

async fn answer(request: OpenRequest, format: Format, headers: HeaderMap, body: Bytes) -> Response {
    let state = &request.0;
    let reply = state.stopped.run_until_cancelled(decide(state, format.read(headers, &body))).await;
    match reply {
        Some(reply) => respond(request, format, reply).into_response(),
        None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

async fn decide(state: &State, prompt: Result<Prompt, String>) -> Reply {
    let reply = follow_script(state, prompt).await.unwrap_or_else(|fault| {
        let refusal = Reply::error(400, "invalid_request_error", &fault);
        state.faults.lock().push(fault);
        refusal
    });
    if let Some(gate) = &reply.gate {
        gate.opened().await;
    }
    pause(reply.delay).await;
    reply
}

async fn follow_script(state: &State, prompt: Result<Prompt, String>) -> Result<Reply, String> {
    let prompt = Arc::new(prompt?);
    if !state.forgetful.load(Ordering::Relaxed) {
        state.prompts.send_modify(|prompts| prompts.push(prompt.clone()));
    }
    let model = &prompt.model;
    prompt.check().map_err(|fault| format!("{model}: {fault}"))?;
    if let Some(refusal) = vendors::refusal(&prompt, state.windows.read().get(model).copied()) {
        return Ok(refusal);
    }
    let Some(script) = state.scripts.read().get(model).cloned() else {
        return Ok(vendors::no_such_model(&prompt));
    };
    let reply = script(prompt.clone()).await;
    let mut reply = reply.ok_or_else(|| format!("{model}: its script ran out before {:.300}", prompt.fresh_text()))?;
    if !vendors::caches(&prompt) {
        reply.tokens = Tokens { cached: 0, cache_written: 0, ..reply.tokens };
    }
    Ok(reply)
}

fn respond(request: OpenRequest, format: Format, mut reply: Reply) -> Result<Response, String> {
    let mut response = Response::builder();
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    let response = if let Some((status, body)) = reply.verbatim {
        let streamed = body.starts_with(['d', 'e', ':']);
        let kind = if streamed { format.content_type() } else { "application/json" };
        response.status(status).header(CONTENT_TYPE, kind).body(body.into())
    } else {
        for call in &mut reply.calls {
            call.id = format!("call_{}", Uuid::new_v4().simple());
        }
        response.header(CONTENT_TYPE, format.content_type()).body(body(request, format, reply))
    };
    response.map_err(|error| error.to_string())
}

fn body(request: OpenRequest, format: Format, reply: Reply) -> Body {
    let Events { mut content, closing } = format.write(&reply);
    match &reply.fault {
        None => content.extend(closing),
        Some(StreamFault::Error { code, message }) => content.push(format.error_event(code, message)),
        Some(_) => {}
    }
    let Reply { pace, fault, .. } = reply;
    if pace.is_zero() && fault.is_none() {
        return content.concat().into();
    }
    let events = stream::iter(content).then(move |event| async move {
        pause(pace).await;
        Ok(event)
    });
    if let Some(StreamFault::Heartbeats) = fault {
        let beats = stream::repeat(()).then(|()| sleep(FLUSH)).map(|()| Ok(": alive\n\n".to_owned()));
        return Body::from_stream(events.chain(beats));
    }
    Body::from_stream(events.chain(stream::once(end(request, fault))))
}

async fn end(request: OpenRequest, fault: Option<StreamFault>) -> io::Result<String> {
    match fault {
        Some(StreamFault::Cut) => sleep(FLUSH).await,
        Some(StreamFault::Stalled) => request.0.stopped.cancelled().await,
        _ => return Ok(String::new()),
    }
    Err(io::ErrorKind::ConnectionAborted.into())
}

/// Even a sleep of no length waits for the timer's next tick, which a benchmark would measure.
async fn pause(duration: Duration) {
    if !duration.is_zero() {
        sleep(duration).await;
    }
}
