//! `baton check --live`: one small call to each model, bot and MCP server of the config, side by side.

use std::{fmt::Display, time::Duration};

use baton_config::{Config, Loader, McpServer, channels::Bot};
use baton_domain::{ModelRef, Thinking, ToolDefinition};
use baton_models::{Message, Models, Request};
use baton_skills::Report;
use baton_tools::Toolbox;
use futures::future::join_all;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::{
    check,
    error::Error,
    signals::Signals,
    view::{
        output::{Format, print, print_json},
        table::{Row, print_list},
    },
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// As if a step had used up its retries, so that a failure is reported at once.
const NO_RETRIES: u32 = u32::MAX;

#[derive(Serialize)]
struct LiveReport<'a> {
    #[serde(flatten)]
    report: &'a Report,
    live: &'a [Finding],
}

/// How one call went.
#[derive(Serialize)]
struct Finding {
    kind: Kind,
    name: String,
    status: Status,
    /// What was found, or the cause and the remedy.
    detail: String,
    milliseconds: u128,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Model,
    Bot,
    Mcp,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// It answers, but one of its settings looks wrong.
    Warning,
    Failed,
}

/// Reports as `baton check` does, and then on each call.
pub async fn run(loader: &Loader, format: Format) -> Result<(), Error> {
    let report = baton_skills::check(loader);
    if !format.json {
        check::describe(&report, format)?;
    }
    // A stdio server has a process group of its own, so Ctrl-C would not reach it.
    let mut signals = Signals::catch()?;
    let toolbox = Toolbox::default();
    let findings = match loader.load() {
        Ok(config) => signals.unless(async { Ok(call_all(&config, &toolbox).await) }).await,
        Err(_) => Ok(Vec::new()),
    };
    let outcome = findings.and_then(|findings| conclude(&report, &findings, format));
    toolbox.stop_servers().await;
    outcome
}

fn conclude(report: &Report, findings: &[Finding], format: Format) -> Result<(), Error> {
    if format.json {
        print_json(&LiveReport { report, live: findings })?;
    } else if !findings.is_empty() {
        print("")?;
        print_list(findings, format)?;
    }
    match findings.iter().filter(|finding| finding.status == Status::Failed).count() {
        _ if !report.errors.is_empty() => Err(Error::CheckFailed),
        0 => Ok(()),
        failed => Err(Error::LiveCheckFailed { failed, calls: findings.len() }),
    }
}

async fn call_all(config: &Config, toolbox: &Toolbox) -> Vec<Finding> {
    let client = Models::new(|_| {});
    let models = models_in_use(config).into_iter();
    let models = models.map(|model| observe(config, Kind::Model, model, ask(config, &client, model)));
    let bots = config.channels.bots.iter().map(|bot| observe(config, Kind::Bot, bot, identify(bot)));
    let servers = config.mcp_servers.iter();
    let servers = servers.map(|(name, server)| observe(config, Kind::Mcp, name, list(config, toolbox, name, server)));
    let (models, bots, servers) = tokio::join!(join_all(models), join_all(bots), join_all(servers));
    models.into_iter().chain(bots).chain(servers).collect()
}

/// Each model that an agent or its children use, fall back on or can name by an alias, once.
fn models_in_use(config: &Config) -> Vec<&ModelRef> {
    let chains = config.policy.agents.iter().flat_map(|agent| [&agent.model].into_iter().chain(&agent.subagents.model));
    let named = chains.flat_map(|chain| [&chain.primary].into_iter().chain(&chain.fallbacks));
    let mut models = Vec::new();
    for model in named.chain(config.policy.models.aliases.values()) {
        if !models.contains(&model) {
            models.push(model);
        }
    }
    models
}

async fn observe(
    config: &Config,
    kind: Kind,
    name: impl Display,
    call: impl Future<Output = (Status, String)>,
) -> Finding {
    let began = Instant::now();
    let late = |_| (Status::Failed, format!("did not answer within {TIMEOUT:?}; if it is still starting, try again"));
    let (status, detail) = timeout(TIMEOUT, call).await.unwrap_or_else(late);
    let detail = config.secrets.redact(&detail).into_owned();
    Finding { kind, name: name.to_string(), status, detail, milliseconds: began.elapsed().as_millis() }
}

/// A tool is offered because every agent's request has some, and not every model or server takes them.
async fn ask(config: &Config, client: &Models, model: &ModelRef) -> (Status, String) {
    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}}).into();
    let tools = [ToolDefinition { name: "read".into(), description: "Reads a file.".into(), parameters }];
    let messages = [Message::User("Reply with OK.".into())];
    let request = Request { messages: &messages, tools: &tools, thinking: Some(Thinking::Off), ..Request::default() };
    match client.complete(config, std::slice::from_ref(model), request, NO_RETRIES, |_| {}).await {
        Ok(_) => (Status::Ok, "answers".to_owned()),
        Err(verdict) => {
            let reason = verdict.to_string();
            (Status::Failed, reason.strip_prefix(&format!("{model} ")).unwrap_or(&reason).to_owned())
        }
    }
}

async fn identify(bot: &Bot) -> (Status, String) {
    match baton_channel_adapter::probe(bot).await {
        Ok(probe) => probe.warning.map_or((Status::Ok, probe.found), |warning| (Status::Warning, warning)),
        Err(error) => (Status::Failed, error.to_string()),
    }
}

async fn list(config: &Config, toolbox: &Toolbox, name: &str, server: &McpServer) -> (Status, String) {
    match toolbox.probe_server(config, name, server).await {
        Ok(0) => (Status::Warning, "offers no tools; if it has a toolFilter, check that".to_owned()),
        Ok(1) => (Status::Ok, "offers 1 tool".to_owned()),
        Ok(tools) => (Status::Ok, format!("offers {tools} tools")),
        Err(error) => (Status::Failed, error.to_string()),
    }
}

impl Row<5> for Finding {
    const HEADINGS: [&str; 5] = ["KIND", "NAME", "STATUS", "TIME", "FOUND"];
    const NONE: &str = "Nothing to call.";

    fn cells(&self) -> [String; 5] {
        let word = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let time = format!("{} ms", self.milliseconds);
        [word(json!(self.kind)), self.name.clone(), word(json!(self.status)), time, self.detail.clone()]
    }
}
