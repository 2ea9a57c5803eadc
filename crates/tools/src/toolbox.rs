//! The one door to every tool that a runner carries out.

use baton_config::{Config, McpServer};
use baton_domain::{
    AgentId, Arguments, Attachment, Sighting, ToolCall, ToolDefinition, ToolOutput, Upload, site::own_calls,
};
use tokio::task::spawn_blocking;

use crate::error::Error;
use crate::files::Files;
use crate::{Caller, OutsideAgent, OutsideError, chores, exec, mcp, memory, redaction, web};

/// The tools of one process. Making one starts nothing, and dropping it stops its MCP servers.
#[derive(Default)]
pub struct Toolbox {
    commands: exec::Commands,
    routes: baton_egress::Routes,
    mcp: mcp::Servers,
    memories: memory::Memories,
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    /// What the model is told.
    pub output: ToolOutput,
    /// The exit code of an `exec` that ran to its end.
    pub exit_code: Option<i32>,
    /// What the session is to remember of the call, so that it holds on any runner.
    pub seen: Vec<Sighting>,
    /// The call is a command that could not be confined, for this reason. It can run once an owner has elevated it.
    pub unconfinable: Option<String>,
    /// The images to show the model or, for `message`, the file to send.
    pub files: Vec<Upload>,
}

impl From<ToolOutput> for Outcome {
    fn from(output: ToolOutput) -> Self {
        Self { output, exit_code: None, seen: Vec::new(), unconfinable: None, files: Vec::new() }
    }
}

impl Outcome {
    fn of_error(error: Error, call: &ToolCall) -> Self {
        let unconfinable = if let Error::Unconfinable(reason) = &error { Some(reason.clone()) } else { None };
        Self { unconfinable, ..error.explain(call).into() }
    }
}

impl Toolbox {
    /// The tools of the MCP servers that answer, in a stable order. Tool policy is not applied.
    ///
    /// This also starts and stops MCP servers to match `config`.
    pub async fn definitions(&self, config: &Config) -> Vec<ToolDefinition> {
        self.mcp.definitions(config).await
    }

    /// Starts one of the config's MCP servers or connects to it, and counts the tools that it offers.
    pub async fn probe_server(&self, config: &Config, name: &str, server: &McpServer) -> Result<usize, mcp::McpError> {
        self.mcp.probe(config, name, server).await
    }

    /// Stops the MCP servers, and gives them time to save their state. A process that exits without this kills them.
    pub async fn stop_servers(&self) {
        self.mcp.stop().await;
    }

    /// Carries out a call that policy has already allowed. Dropping the future kills whatever it started.
    pub async fn call(&self, caller: Caller<'_>, call: &ToolCall) -> Outcome {
        let mut outcome = self.dispatch(caller, call).await.unwrap_or_else(|error| Outcome::of_error(error, call));
        outcome.seen.extend(redaction::redact(&caller.config.secrets, &mut outcome.output.text));
        caller.seen.lock().extend(outcome.seen.iter().copied());
        outcome
    }

    /// Starts an outside agent in the caller's folder, and loads its `earlier` session if it can.
    pub async fn start_outside_agent(
        &self,
        caller: Caller<'_>,
        id: &AgentId,
        earlier: Option<&str>,
    ) -> Result<OutsideAgent, OutsideError> {
        OutsideAgent::start(&self.commands, caller, id, earlier).await
    }

    /// Whether the caller has a copy of a file that it was sent.
    pub async fn has_file(&self, caller: Caller<'_>, file: &Attachment) -> bool {
        tokio::fs::symlink_metadata(caller.inbox().unwrap_or_default().join(file.path())).await.is_ok()
    }

    /// Gives the caller a copy of a file that it was sent, or says why not.
    pub async fn keep_file(&self, caller: Caller<'_>, file: &Attachment, bytes: Vec<u8>) -> Result<(), String> {
        let (inbox, file) = (caller.inbox().ok_or("its agent has no workspace")?, file.clone());
        let kept = spawn_blocking(move || Files::keep(&inbox, &file, &bytes)).await;
        kept.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    /// Reads a file that a reply sends, or says why the caller may not.
    pub async fn file_to_send(&self, caller: Caller<'_>, path: &str) -> Result<Upload, String> {
        let (reach, secrets) = (caller.reach().map_err(|error| error.to_string())?, caller.config.secrets.clone());
        let path = path.to_owned();
        let reading = spawn_blocking(move || Files::to_send(&reach()?, &secrets, &path)).await;
        reading.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    async fn dispatch(&self, caller: Caller<'_>, call: &ToolCall) -> Result<Outcome, Error> {
        let arguments = || Arguments::parse(&call.arguments);
        let text = match call.name.as_str() {
            "read" => return on_disk(caller, call, Files::read).await,
            "write" => return on_disk(caller, call, Files::write).await,
            "edit" => return on_disk(caller, call, Files::edit).await,
            "message" => return on_disk(caller, call, Files::enclose).await,
            "memory_get" => return on_disk(caller, call, memory::get).await,
            "memory_search" => {
                let memories = self.memories.clone();
                return on_disk(caller, call, move |files, arguments| memories.search(files, arguments)).await;
            }
            "web_search" => {
                web::search::search(self.routes.choose(true), caller.config.web_search.as_ref(), &arguments()?).await?
            }
            "exec" => return self.commands.run(caller, &arguments()?).await,
            own_calls::CHORE => {
                let chore = serde_json::from_str(&call.arguments).map_err(|error| Error::Chore(error.to_string()))?;
                chores::run(&self.commands, caller, chore).await?
            }
            "web_fetch" => {
                let settings = &caller.config.web_fetch;
                web::fetch(self.routes.choose(settings.allow_private_network), settings, &arguments()?.required("url")?)
                    .await?
            }
            _ => return self.mcp.call(caller.config, call).await,
        };
        Ok(ToolOutput::ok(text).into())
    }
}

async fn on_disk(
    caller: Caller<'_>,
    call: &ToolCall,
    tool: impl FnOnce(&mut Files, &Arguments) -> Result<String, Error> + Send + 'static,
) -> Result<Outcome, Error> {
    let (reach, secrets, seen) = (caller.reach()?, caller.config.secrets.clone(), caller.seen.lock().clone());
    let (arguments, call) = (Arguments::parse(&call.arguments)?, call.clone());
    let work = move || {
        let mut files = Files { reach: reach()?, secrets, seen, sighting: None, enclosed: Vec::new() };
        let output = tool(&mut files, &arguments).map_or_else(|error| error.explain(&call), ToolOutput::ok);
        Ok(Outcome { seen: files.sighting.into_iter().collect(), files: files.enclosed, ..output.into() })
    };
    spawn_blocking(work).await?
}
