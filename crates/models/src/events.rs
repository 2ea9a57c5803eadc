//! Reads a response body as JSON events: server-sent events, JSON lines, or one JSON document.

use std::{io, time::Duration};

use futures::TryStreamExt;
use serde_json::Value;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, Take},
    time::timeout,
};
use tokio_util::io::StreamReader;

use crate::{
    draft::too_long,
    failure::{Failure, FailureKind},
    transport::root_cause,
};

/// Bounds all that one response can make us hold. Framing can outweigh the text many times over.
const STREAM_BYTES: u64 = 128 << 20;

/// The lines of server-sent events that carry nothing. The first is a comment, which servers send as a heartbeat.
const FRAMING: [&str; 4] = [":", "event:", "id:", "retry:"];

/// A proxy goes on sending heartbeats while the model behind it hangs.
const HEARTBEAT_TIMEOUTS: u32 = 5;

pub(crate) enum Event {
    Json(Value),
    /// Chat Completions' `[DONE]`.
    Done,
}

pub(crate) struct Events {
    body: Take<std::pin::Pin<Box<dyn AsyncBufRead + Send>>>,
    line: Vec<u8>,
}

impl Events {
    pub fn new(response: reqwest::Response) -> Self {
        let chunks = response.bytes_stream().map_err(|error| io::Error::other(root_cause(error)));
        let body: std::pin::Pin<Box<dyn AsyncBufRead + Send>> = Box::pin(StreamReader::new(chunks));
        Self { body: body.take(STREAM_BYTES), line: Vec::new() }
    }

    /// The next event, or `None` at the end of the body. A heartbeat renews `silence_limit`, but not for ever.
    pub async fn next(&mut self, silence_limit: Duration) -> Result<Option<Event>, Failure> {
        let longest = silence_limit.saturating_mul(HEARTBEAT_TIMEOUTS);
        let hollow = |_| Err(Failure::new(FailureKind::Stalled, format!("only heartbeats came for {longest:?}")));
        timeout(longest, self.read_event(silence_limit)).await.unwrap_or_else(hollow)
    }

    async fn read_event(&mut self, silence_limit: Duration) -> Result<Option<Event>, Failure> {
        // JSON that does not end on its first line is gathered up to a blank line.
        let mut gathered = String::new();
        while self.read_line(silence_limit).await? {
            let line = String::from_utf8_lossy(&self.line);
            let line = line.trim_start_matches('\u{feff}').trim();
            match line.strip_prefix("data:").map_or(line, str::trim_start) {
                "" if !gathered.is_empty() => break,
                "" => {}
                _ if FRAMING.iter().any(|field| line.starts_with(field)) => {}
                "[DONE]" if gathered.is_empty() => return Ok(Some(Event::Done)),
                data if gathered.is_empty() => match serde_json::from_str::<Value>(data) {
                    Ok(event) if event["type"] == "ping" => {}
                    Ok(event) => return Ok(Some(Event::Json(event))),
                    Err(_) => gathered.push_str(data),
                },
                data => gathered.push_str(data),
            }
        }
        match serde_json::from_str(&gathered) {
            Ok(event) => Ok(Some(Event::Json(event))),
            Err(error) if error.is_eof() && gathered.is_empty() => Ok(None),
            Err(error) if error.is_eof() => Err(Failure::new(FailureKind::Cut, "the stream ended inside an event")),
            // The text is not quoted, because it may be the model's reasoning.
            Err(_) => Err(Failure::new(FailureKind::Unavailable, "its answer is not a stream of JSON events")),
        }
    }

    async fn read_line(&mut self, silence_limit: Duration) -> Result<bool, Failure> {
        self.line.clear();
        match timeout(silence_limit, self.body.read_until(b'\n', &mut self.line)).await {
            Ok(Ok(_)) if self.body.limit() == 0 => Err(too_long()),
            Ok(Ok(length)) => Ok(length > 0),
            Ok(Err(error)) => Err(Failure::new(FailureKind::Cut, error.to_string())),
            Err(_) => Err(silence(silence_limit)),
        }
    }
}

pub(crate) fn silence(silence_limit: Duration) -> Failure {
    Failure::new(FailureKind::Stalled, format!("nothing came for {silence_limit:?}"))
}
