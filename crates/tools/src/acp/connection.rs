//! JSON-RPC with an outside agent's process, one message a line. The client has one request open at a time.

use std::{path::PathBuf, sync::Arc, time::Duration};

use baton_config::{OutsideEntry, Secrets};
use baton_domain::{Arguments, limits, text::excerpt};
use futures::StreamExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    process::ChildStdout,
    time::timeout,
};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    task::AbortOnDropHandle,
};

use super::OutsideError;
use crate::{
    Caller, LiveOutput,
    exec::{Commands, Report},
};

const METHOD_NOT_FOUND: i32 = -32601;

/// How long an agent that has closed its output is given to exit, so that its last words can be told.
const LAST_WORDS: Duration = Duration::from_secs(3);

pub(super) struct Connection {
    /// The folder that the agent works in.
    pub folder: PathBuf,
    /// Leads to the supervisor, which passes on what is written to it.
    input: UnixStream,
    output: FramedRead<ChildStdout, LinesCodec>,
    errors: Arc<LiveOutput>,
    reading_errors: AbortOnDropHandle<()>,
    secrets: Secrets,
    last_id: u64,
}

/// A message that the client acts on.
pub(super) enum Incoming {
    /// The result of the open request.
    Answer(Value),
    Update(Value),
    /// A request's id and parameters.
    Permission(Value, Value),
}

impl Connection {
    pub async fn open(commands: &Commands, caller: Caller<'_>, entry: &OutsideEntry) -> Result<Self, OutsideError> {
        let not_started = |cause: &dyn ToString| OutsideError::NotStarted(cause.to_string());
        let words = shlex::try_join(entry.command.iter().map(String::as_str)).map_err(|error| not_started(&error))?;
        let mut variables = Map::new();
        for (name, value) in &entry.env {
            variables.insert(name.clone(), value.expose().map_err(|error| not_started(&error))?.into());
        }
        let arguments = Arguments::default().with("command", format!("exec {words}")).with("env", variables);
        let program = commands.start(caller, &arguments).await.map_err(|error| not_started(&error))?;
        let errors = Arc::<LiveOutput>::default();
        let (heard, mut pipe) = (errors.clone(), program.errors);
        let reading_errors = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut chunk = vec![0; 4096];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                heard.push(&chunk[..length]);
            }
        }));
        Ok(Self {
            folder: program.folder,
            input: program.socket,
            output: FramedRead::new(program.output, LinesCodec::new_with_max_length(limits::WIRE_BYTES)),
            secrets: caller.config.secrets.clone(),
            last_id: 0,
            errors,
            reading_errors,
        })
    }

    /// Makes a request and waits for its result. What comes before that, such as a replayed history, is passed over.
    pub async fn call<T: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> Result<T, OutsideError> {
        self.request(method, params).await?;
        loop {
            match self.next().await? {
                Incoming::Answer(result) => return read(result),
                Incoming::Update(_) => {}
                Incoming::Permission(id, _) => {
                    self.send(json!({"id": id, "result": {"outcome": {"outcome": "cancelled"}}})).await?
                }
            }
        }
    }

    pub async fn request(&mut self, method: &str, params: impl Serialize) -> Result<(), OutsideError> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params})).await
    }

    pub async fn send(&mut self, mut message: Value) -> Result<(), OutsideError> {
        message["jsonrpc"] = "2.0".into();
        match self.input.write_all(format!("{message}\n").as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.why_it_ended().await),
        }
    }

    pub async fn next(&mut self) -> Result<Incoming, OutsideError> {
        loop {
            let line = match self.output.next().await {
                Some(Ok(line)) if line.trim().is_empty() => continue,
                Some(Ok(line)) => line,
                Some(Err(error)) => return Err(OutsideError::Junk(error.to_string())),
                None => return Err(self.why_it_ended().await),
            };
            let line = self.secrets.redact(&line).into_owned();
            let Some(mut message) = serde_json::from_str::<Value>(&line).ok().filter(|it| it["jsonrpc"] == "2.0")
            else {
                return Err(OutsideError::Junk(excerpt(&line, 100)));
            };
            let (id, params) = (message["id"].take(), message["params"].take());
            match message["method"].as_str() {
                Some("session/update") => return Ok(Incoming::Update(params)),
                Some("session/request_permission") => return Ok(Incoming::Permission(id, params)),
                Some(_) if id.is_null() => {}
                Some(_) => {
                    self.send(json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}))
                        .await?
                }
                None if message["error"].is_object() => {
                    let error = &message["error"];
                    let data = error
                        .get("data")
                        .filter(|data| !data.is_null())
                        .map(|data| format!(" {data}"))
                        .unwrap_or_default();
                    return Err(OutsideError::Refused(excerpt(
                        &format!("{}{data}", error["message"].as_str().unwrap_or_default()),
                        400,
                    )));
                }
                None if id == self.last_id => return Ok(Incoming::Answer(message["result"].take())),
                None => {}
            }
        }
    }

    async fn why_it_ended(&mut self) -> OutsideError {
        let mut report = Vec::new();
        let _ =
            timeout(LAST_WORDS, async { tokio::join!(self.input.read_to_end(&mut report), &mut self.reading_errors) })
                .await;
        let errors = self.errors.take_rest(&self.secrets);
        let last_words =
            errors.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {}", excerpt(line, 300)));
        let last_words = last_words.unwrap_or_default();
        match serde_json::from_slice(&report) {
            Ok(Report::NoNamespaces(_)) => OutsideError::Retry,
            Ok(Report::NotRun(reason) | Report::Unenforceable(reason)) => OutsideError::NotStarted(reason),
            Ok(Report::Ended { exit_code, .. }) => OutsideError::Ended(format!("exit code {exit_code}{last_words}")),
            Err(_) => OutsideError::Ended(format!("it closed its output{last_words}")),
        }
    }
}

pub(super) fn read<T: DeserializeOwned>(value: Value) -> Result<T, OutsideError> {
    serde_json::from_value(value).map_err(|error| OutsideError::Junk(excerpt(&error.to_string(), 100)))
}
