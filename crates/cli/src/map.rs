//! `baton map`: one task for each line of a file.
//!
//! A file in the state folder holds the work's request id until all its results have been printed. So the same
//! command joins work that is unfinished, and never prints last week's results as new.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use baton_domain::{AgentId, Digest};
use baton_proto::v1::{
    GetRunRequest, ListAgentsRequest, ListMapResultsRequest, MapRequest, MapResult, ResumeRunRequest, Run, RunStatus,
};
use console::Term;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    client::{Client, Gateway},
    error::Error,
    place::Place,
    setup::create_folder_of,
    talk::ask,
    view::{
        figures,
        output::{note, print_json},
        tree::has_ended,
    },
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The arguments of `baton map`.
#[derive(Debug, clap::Args)]
pub struct Map {
    /// The task, with {item} where each line goes
    task: String,
    /// A file with one item on each line, or - for standard input
    file: PathBuf,
    /// The children's model: provider/model-id or an alias
    #[arg(short, long)]
    model: Option<String>,
    /// The children's agent [default: the config's default agent]
    #[arg(short, long, value_name = "ID")]
    agent: Option<AgentId>,
    /// How many items are worked on at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    concurrency: u32,
    /// A file with a JSON Schema that each result must fit
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Stop when this many items have ended well
    #[arg(long, value_name = "N")]
    until: Option<u32>,
    /// The folder in which the children work [default: the agent's workspace in the config]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
}

impl Map {
    /// Starts the work or joins it, and prints each result when all before it have been printed.
    pub async fn run(self, gateway: &mut Gateway) -> Result<(), Error> {
        let mut request = self.request(gateway).await?;
        let name = Digest::of(json!(MapRequest { concurrency: 0, ..request.clone() }).to_string());
        let marker = gateway.config().state_dir.join("maps").join(name.to_string());
        let (id, is_new) = request_id(&marker).map_err(|cause| Error::StateFile { path: marker.clone(), cause })?;
        request.session_key = format!("{}{id}", request.session_key);
        request.request_id = id;
        let mut run_id = gateway.call(Client::map, request).await?.run_id;
        if !is_new {
            run_id = go_on(gateway, run_id).await?;
        }
        let run = print_results(gateway, &run_id).await?;
        note(progress(&run));
        let counts = run.counts.unwrap_or_default();
        if run.status() == RunStatus::Ok && (counts.failed == 0 || self.until.is_some()) {
            return fs::remove_file(&marker).map_err(|cause| Error::StateFile { path: marker, cause });
        }
        note("The same command goes on with the items that did not end well.");
        Error::unless_ok(&run).and(Err(Error::RunFailed(format!("{} of {} items failed", counts.failed, counts.total))))
    }

    async fn request(&self, gateway: &mut Gateway) -> Result<MapRequest, Error> {
        let items = read(&self.file)?.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
        let agents = gateway.call(Client::list_agents, ListAgentsRequest {}).await?.agents;
        let default = agents.into_iter().find(|agent| agent.is_default).unwrap_or_default().agent_id;
        let place = Place::find(gateway, self.cwd.clone()).await?;
        Ok(MapRequest {
            task: self.task.clone(),
            items,
            // A session of its own keeps the work out of the person's conversation.
            session_key: format!("agent:{}:map:", self.agent.as_ref().map_or(default, ToString::to_string)),
            model: self.model.clone().unwrap_or_default(),
            concurrency: self.concurrency,
            until: self.until.unwrap_or_default(),
            output_schema: self.schema.as_deref().map(read).transpose()?.unwrap_or_default(),
            workspaces: place
                .workspaces(gateway.config())?
                .into_iter()
                .map(|it| baton_proto::v1::Workspace { create: true, ..it })
                .collect(),
            timeout_seconds: Some(0),
            ..Default::default()
        })
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let unreadable = |cause: &dyn std::fmt::Display| Error::Usage(format!("cannot read {}: {cause}", path.display()));
    if path == Path::new("-") {
        return ask::read(io::stdin());
    }
    ask::read(File::open(path).map_err(|cause| unreadable(&cause))?).map_err(|cause| unreadable(&cause))
}

/// The id under which this work is unfinished, or else a new one.
fn request_id(marker: &Path) -> io::Result<(String, bool)> {
    if let Some(id) = fs::read_to_string(marker).ok().filter(|id| !id.is_empty()) {
        return Ok((id, false));
    }
    let id = Uuid::new_v4().to_string();
    create_folder_of(marker)?;
    fs::write(marker, &id).map(|()| (id, true))
}

/// The latest attempt at a map, which is a new one if the last has left items undone.
async fn go_on(gateway: &mut Gateway, mut run_id: String) -> Result<String, Error> {
    note("Joining the work that this command began earlier.");
    loop {
        let run = gateway.call(Client::get_run, GetRunRequest { run_id, tree: false }).await?.run.unwrap_or_default();
        let counts = run.counts.unwrap_or_default();
        if !run.resumed_by_run_id.is_empty() {
            run_id = run.resumed_by_run_id;
        } else if has_ended(&run) && counts.ok < counts.wanted {
            let request = ResumeRunRequest { run_id: run.run_id, timeout_seconds: Some(0), ..Default::default() };
            return Ok(gateway.call(Client::resume_run, request).await?.run_id);
        } else {
            return Ok(run.run_id);
        }
    }
}

async fn print_results(gateway: &mut Gateway, run_id: &str) -> Result<Run, Error> {
    let (terminal, mut next, mut told) = (Term::stderr(), 0, String::new());
    loop {
        let request =
            ListMapResultsRequest { run_id: run_id.to_owned(), page_token: next.to_string(), ..Default::default() };
        let page = gateway.call(Client::list_map_results, request).await?;
        let (run, length) = (page.run.unwrap_or_default(), page.results.len());
        let ended =
            page.results.into_iter().take_while(|it| !matches!(it.status(), RunStatus::Queued | RunStatus::Running));
        let ended: Vec<_> = ended.collect();
        if terminal.is_term() {
            terminal.clear_line().ok();
        }
        next += ended.len();
        ended.iter().try_for_each(|result| print_json(&line(result)))?;
        if ended.len() == length && page.next_page_token.is_empty() && has_ended(&run) {
            return Ok(run);
        }
        if run.held {
            let held = gateway.call(Client::get_run, GetRunRequest { run_id: run_id.to_owned(), tree: false }).await?;
            let attention = held.run.unwrap_or_default().attention;
            if !attention.is_empty() && attention != told {
                note(crate::view::text::safe(&attention));
                told = attention;
            }
        }
        if terminal.is_term() {
            terminal.write_str(&progress(&run)).ok();
        }
        if ended.len() < length || length == 0 {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

fn line(result: &MapResult) -> Value {
    let mut line =
        json!({"item": result.item, "status": figures::word(result.status().as_str_name()), "reply": result.reply});
    if let Ok(value) = serde_json::from_str(&result.structured) {
        line["structured"] = value;
    }
    if !result.error.is_empty() {
        line["error"] = result.error.as_str().into();
    }
    line
}

fn progress(run: &Run) -> String {
    let counts = run.counts.unwrap_or_default();
    let (time, used) = (figures::elapsed(run), figures::usage(run.total_usage));
    format!("{} of {} done, {} failed, in {time}. {used}", counts.ok, counts.total, counts.failed)
}
