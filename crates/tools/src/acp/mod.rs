//! A client of the Agent Client Protocol, by which an outside coding agent does a child's work.
//!
//! The agent is a confined command whose input and output are JSON-RPC. It is offered none of the client's optional
//! capabilities, so it reads, writes and runs things itself, under that confinement.

mod connection;

use std::{collections::HashMap, time::Duration};

use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use baton_domain::{AgentId, CallId, ToolCall, ToolOutput, limits, text::excerpt};
use serde_json::{Value, json};
use tokio::time::timeout;

use self::connection::{Connection, Incoming};
use crate::{Caller, exec::Commands};

/// An agent that `npx` has to download first needs long.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Why an outside agent gave no result. Each text follows its name.
#[derive(Debug, thiserror::Error)]
pub enum OutsideError {
    /// The config has no such agent.
    #[error("is not in this runner's config; add it under acp.agents")]
    Unknown,
    /// Its program was not started.
    #[error("could not be started: {0}")]
    NotStarted(String),
    /// Its program has ended.
    #[error("ended without an answer ({0}); check its command and login under acp.agents")]
    Ended(String),
    /// The confinement must be set up again, in another way.
    #[error("could not be confined")]
    Retry,
    /// It printed something else than JSON-RPC.
    #[error("printed {0:?}, which is not the Agent Client Protocol; check that its command starts it in that mode")]
    Junk(String),
    /// It answered with an error.
    #[error("refused: {0}")]
    Refused(String),
    /// It never answered the handshake.
    #[error("did not answer within two minutes; check that its command speaks the Agent Client Protocol")]
    Silent,
    /// It stopped before it was done.
    #[error("stopped early: {0:?}")]
    Stopped(acp::StopReason),
}

/// What an outside agent does next.
#[derive(Debug)]
pub enum OutsideEvent {
    /// It has written this.
    Text(String),
    /// It has finished a call, after these words.
    Worked(String, ToolCall, ToolOutput),
    /// It asks to do this, and waits for [`OutsideAgent::decide`].
    Asks(String),
    /// It is done, with these words.
    Done(String),
}

/// A running outside agent, with one session. Dropping it ends its processes.
pub struct OutsideAgent {
    connection: Connection,
    session: acp::SessionId,
    /// It can load its session again, in another process.
    pub can_load: bool,
    /// Its session was loaded, so it knows what was said before.
    pub is_loaded: bool,
    calls: HashMap<acp::ToolCallId, acp::ToolCall>,
    /// What it has written since its last call.
    words: String,
    asking: Option<(Value, Vec<acp::PermissionOption>)>,
}

impl OutsideAgent {
    pub(crate) async fn start(
        commands: &Commands,
        caller: Caller<'_>,
        id: &AgentId,
        earlier: Option<&str>,
    ) -> Result<Self, OutsideError> {
        let entry = caller.config.outside_agents.get(id).ok_or(OutsideError::Unknown)?;
        let caller = Caller { further: Some(&entry.paths), ..caller };
        loop {
            let connection = Connection::open(commands, caller, entry).await?;
            match timeout(START_TIMEOUT, Self::greet(connection, earlier)).await {
                Ok(Err(OutsideError::Retry)) => commands.do_without_namespaces(),
                Ok(greeted) => return greeted,
                Err(_) => return Err(OutsideError::Silent),
            }
        }
    }

    async fn greet(mut connection: Connection, earlier: Option<&str>) -> Result<Self, OutsideError> {
        let greeting: acp::InitializeResponse =
            connection.call("initialize", acp::InitializeRequest::new(ProtocolVersion::V1)).await?;
        if greeting.protocol_version != ProtocolVersion::V1 {
            return Err(OutsideError::Refused("it does not speak version 1 of the protocol".to_owned()));
        }
        let (can_load, folder) = (greeting.agent_capabilities.load_session, connection.folder.clone());
        let mut loaded = earlier.filter(|_| can_load).map(|id| acp::SessionId::new(id.to_owned()));
        if let Some(id) = &loaded {
            match connection.call::<Value>("session/load", acp::LoadSessionRequest::new(id.clone(), &folder)).await {
                Err(OutsideError::Refused(_)) => loaded = None,
                answer => _ = answer?,
            }
        }
        let is_loaded = loaded.is_some();
        let session = match loaded {
            Some(id) => id,
            None => {
                connection
                    .call::<acp::NewSessionResponse>("session/new", acp::NewSessionRequest::new(folder))
                    .await?
                    .session_id
            }
        };
        Ok(Self { connection, session, can_load, is_loaded, calls: HashMap::new(), words: String::new(), asking: None })
    }

    /// The id of its session.
    pub fn session_id(&self) -> String {
        self.session.to_string()
    }

    /// Sets it to work.
    pub async fn prompt(&mut self, text: String) -> Result<(), OutsideError> {
        let request = acp::PromptRequest::new(self.session.clone(), vec![text.into()]);
        self.connection.request("session/prompt", request).await
    }

    /// Waits for the next thing that it does.
    pub async fn next(&mut self) -> Result<OutsideEvent, OutsideError> {
        loop {
            let event = match self.connection.next().await? {
                Incoming::Answer(result) => match connection::read::<acp::PromptResponse>(result)?.stop_reason {
                    acp::StopReason::EndTurn => Some(OutsideEvent::Done(std::mem::take(&mut self.words))),
                    reason => return Err(OutsideError::Stopped(reason)),
                },
                // A newer agent may send kinds of update that this client has no use for.
                Incoming::Update(params) => serde_json::from_value(params).ok().and_then(|update| self.hear(update)),
                Incoming::Permission(id, params) => {
                    let request: acp::RequestPermissionRequest = connection::read(params)?;
                    self.asking = Some((id, request.options));
                    Some(OutsideEvent::Asks(describe(self.update(request.tool_call))))
                }
            };
            if let Some(event) = event {
                return Ok(event);
            }
        }
    }

    /// Answers its request, for this once.
    pub async fn decide(&mut self, allow: bool) -> Result<(), OutsideError> {
        use acp::PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};
        let Some((id, options)) = self.asking.take() else { return Ok(()) };
        let kinds = if allow { [AllowOnce, AllowAlways] } else { [RejectOnce, RejectAlways] };
        let outcome = match kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind)) {
            Some(option) => {
                acp::RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(option.option_id.clone()))
            }
            None => acp::RequestPermissionOutcome::Cancelled,
        };
        self.connection.send(json!({"id": id, "result": acp::RequestPermissionResponse::new(outcome)})).await
    }

    fn hear(&mut self, notification: acp::SessionNotification) -> Option<OutsideEvent> {
        let id = match notification.update {
            acp::SessionUpdate::AgentMessageChunk(acp::ContentChunk {
                content: acp::ContentBlock::Text(chunk),
                ..
            }) => {
                if self.words.len() < limits::MESSAGE_BYTES {
                    self.words.push_str(&chunk.text);
                }
                return Some(OutsideEvent::Text(chunk.text));
            }
            acp::SessionUpdate::ToolCall(call) => {
                let id = call.tool_call_id.clone();
                self.calls.insert(id.clone(), call);
                id
            }
            acp::SessionUpdate::ToolCallUpdate(update) => self.update(update).tool_call_id.clone(),
            _ => return None,
        };
        let failed = match self.calls.get(&id)?.status {
            acp::ToolCallStatus::Completed => false,
            acp::ToolCallStatus::Failed => true,
            _ => return None,
        };
        let call = self.calls.remove(&id)?;
        let output = ToolOutput { text: excerpt(&output_of(&call), 4000), failed };
        Some(OutsideEvent::Worked(std::mem::take(&mut self.words), as_own_call(&call), output))
    }

    fn update(&mut self, update: acp::ToolCallUpdate) -> &acp::ToolCall {
        let id = update.tool_call_id;
        let call =
            self.calls.entry(id.clone()).or_insert_with(|| acp::ToolCall::new(id, "something that it does not name"));
        call.update(update.fields);
        call
    }
}

/// What a person decides on.
fn describe(call: &acp::ToolCall) -> String {
    let input = call.raw_input.as_ref().map(|input| format!("\n{}", excerpt(&input.to_string(), 3000)));
    format!("{}{}", excerpt(&call.title, 3000), input.unwrap_or_default())
}

/// A call in the words of Baton's own tools, which receipts know.
fn as_own_call(call: &acp::ToolCall) -> ToolCall {
    let (title, path) = (excerpt(&call.title, 1000), call.locations.first().map(|location| &location.path));
    let (name, arguments) = match (call.kind, path) {
        (acp::ToolKind::Execute, _) => ("exec", json!({"command": title})),
        (acp::ToolKind::Edit | acp::ToolKind::Delete | acp::ToolKind::Move, Some(path)) => {
            ("edit", json!({"path": path}))
        }
        _ => ("tool", json!({"title": title})),
    };
    ToolCall { id: CallId::new(""), name: name.to_owned(), arguments: arguments.to_string() }
}

fn output_of(call: &acp::ToolCall) -> String {
    let texts = call.content.iter().filter_map(|content| match content {
        acp::ToolCallContent::Content(acp::Content { content: acp::ContentBlock::Text(text), .. }) => {
            Some(text.text.as_str())
        }
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
