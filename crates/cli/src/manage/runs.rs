//! `baton runs`.

use baton_proto::v1::{
    CancelRunRequest, GetRunRequest, ListRunsRequest, ResumeRunRequest, Run, RunKind, RunStatus, SteerRunRequest,
};
use pbjson_types::Timestamp;
use uuid::Uuid;

use super::{Limit, PAGE, export, only, sessions};
use crate::{
    client::{Client, Gateway},
    error::Error,
    talk::follow::{Follower, Show},
    view::{
        figures,
        output::{Format, note, print, print_json},
        table::{Row, print_list},
        text, transcript,
        tree::{self, Tree},
    },
};

/// What to do with runs. A run is named by its id or by the end of it, as lists show it.
#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List requests, newest first (the default). --search, --status and --agent find their children too
    List(List),
    /// Show a run as a tree, with its replies
    Show {
        /// A run's id, or its end [default: the latest request]
        run: Option<String>,
    },
    /// Watch a run until it ends. Ctrl-C only stops watching
    Follow {
        /// A run's id, or its end [default: the latest request]
        run: Option<String>,
    },
    /// Show what a child with a worktree changed, or each such child of a request
    Diff {
        /// A run's id, or its end [default: the latest request]
        run: Option<String>,
    },
    /// Write a run, all that it caused, and their messages
    Export {
        /// A run's id, or its end [default: the latest request]
        run: Option<String>,
        /// The form
        #[arg(long, value_enum, default_value = "jsonl")]
        format: export::Form,
    },
    /// Stop a run and all that it started
    Cancel {
        /// A run's id, or its end
        run: String,
    },
    /// Go on with a run that stopped short, and watch it. Nothing that it finished is repeated
    Resume {
        /// A run's id, or its end [default: the latest request]
        run: Option<String>,
        /// Go on with this model
        #[arg(long)]
        model: Option<String>,
        /// Further words for the model
        #[arg(short, long, value_name = "TEXT")]
        message: Option<String>,
        /// Do the task again, without the earlier attempt
        #[arg(long)]
        from_start: bool,
    },
    /// Give a live run a correction, which it sees before its next model call
    Steer {
        /// A run's id, or its end
        run: String,
        /// The correction
        #[arg(required = true)]
        text: Vec<String>,
    },
}

/// Which runs to list.
#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct List {
    /// List this session's runs, whoever started them
    #[arg(short, long)]
    session: Option<String>,
    /// Only runs that have not ended
    #[arg(long)]
    live: bool,
    /// Only runs with all these words in their label, request, error or reply
    #[arg(short = 'q', long, value_name = "WORDS")]
    search: Option<String>,
    /// Only runs that stand so
    #[arg(long, value_parser = ["queued", "running", "waiting", "ok", "error", "timeout", "cancelled"])]
    status: Option<String>,
    /// Only this agent's
    #[arg(short, long, value_name = "ID")]
    agent: Option<String>,
    /// Only this API key's
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Only runs from this time on: a date, a time, or how long ago, as in 2h
    #[arg(long, value_name = "TIME", value_parser = figures::read_past_time)]
    since: Option<Timestamp>,
    /// Only runs before this time
    #[arg(long, value_name = "TIME", value_parser = figures::read_past_time)]
    until: Option<Timestamp>,

    #[command(flatten)]
    limit: Limit,
}

impl From<List> for Action {
    fn from(list: List) -> Self {
        Self::List(list)
    }
}

impl Action {
    /// Carries it out.
    pub async fn run(self, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
        match self {
            Self::List(list) => list.run(gateway, format).await,
            Self::Show { run } => {
                let run_id = find(gateway, run).await?;
                show(gateway, run_id, format).await
            }
            Self::Follow { run } => {
                let (run_id, show) =
                    (find(gateway, run).await?, if format.json { Show::Changes } else { Show::Replies });
                Error::unless_ok(&Follower::new(gateway, &run_id, show).await?.follow(gateway).await?)
            }
            Self::Diff { run } => {
                let run_id = find(gateway, run).await?;
                diff(gateway, run_id, format).await
            }
            Self::Export { run, format } => {
                let run_id = find(gateway, run).await?;
                export::run(gateway, run_id, format).await
            }
            Self::Cancel { run } => {
                let request = CancelRunRequest { run_id: find(gateway, Some(run)).await? };
                let run = gateway.call(Client::cancel_run, request).await?.run.unwrap_or_default();
                format.done(&run, &cancelled(&run))
            }
            Self::Resume { run, model, message, from_start } => {
                let request = ResumeRunRequest {
                    run_id: find(gateway, run).await?,
                    model: model.unwrap_or_default(),
                    message: message.unwrap_or_default(),
                    from_start,
                    timeout_seconds: Some(0),
                    request_id: Uuid::new_v4().to_string(),
                };
                let run_id = gateway.call(Client::resume_run, request).await?.run_id;
                // A resumed child wakes its parent, whose reply is the one that the person wants.
                let resumed =
                    gateway.call(Client::get_run, GetRunRequest { run_id, tree: false }).await?.run.unwrap_or_default();
                let show = if format.json { Show::Nothing } else { Show::Replies };
                let request = Follower::new(gateway, &resumed.root_run_id, show).await?.follow(gateway).await?;
                if format.json {
                    print_json(&request)?;
                }
                Error::unless_ok(&request)
            }
            Self::Steer { run, text } => {
                let (run_id, request_id) = (find(gateway, Some(run)).await?, Uuid::new_v4().to_string());
                let request = SteerRunRequest { run_id, message: text.join(" "), request_id };
                let response = gateway.call(Client::steer_run, request).await?;
                format.done(&response, "The run sees the correction before its next model call.")
            }
        }
    }
}

impl List {
    async fn run(self, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
        let session_key = match self.session {
            Some(name) => sessions::find(gateway, name).await?,
            None => String::new(),
        };
        let status =
            self.status.and_then(|word| RunStatus::from_str_name(&format!("RUN_STATUS_{}", word.to_uppercase())));
        let filter = ListRunsRequest {
            session_key,
            live: self.live,
            query: self.search.unwrap_or_default(),
            status: status.unwrap_or_default().into(),
            agent_id: self.agent.unwrap_or_default(),
            key: self.key.unwrap_or_default(),
            since: self.since,
            until: self.until,
            ..Default::default()
        };
        let runs = self.limit.collect(async |page_size, page_token| {
            let request = ListRunsRequest { page_size, page_token, ..filter.clone() };
            gateway.call(Client::list_runs, request).await.map(|page| (page.runs, page.next_page_token))
        });
        print_list(&runs.await?, format)
    }
}

/// The id of the run that `name` stands for. Without a name, the latest request's.
async fn find(gateway: &mut Gateway, name: Option<String>) -> Result<String, Error> {
    let Some(name) = name.map(|name| name.trim().to_lowercase()) else {
        let latest = gateway.call(Client::list_runs, ListRunsRequest { page_size: 50, ..Default::default() }).await?;
        let none = || Error::Usage("there are no runs yet; start one with `baton ask`".into());
        // Commands, and the removal of a worktree, are not what a person means by the latest request.
        return latest
            .runs
            .into_iter()
            .min_by_key(|run| run.kind() == RunKind::Command)
            .map(|run| run.run_id)
            .ok_or_else(none);
    };
    if let Ok(id) = Uuid::parse_str(&name) {
        return Ok(id.to_string());
    }
    let request = ListRunsRequest { tree: true, page_size: PAGE, ..Default::default() };
    let recent = gateway.call(Client::list_runs, request).await?;
    let ids = recent.runs.into_iter().chain(recent.descendants).map(|run| run.run_id);
    only(ids.filter(|id| !name.is_empty() && id.ends_with(&name)).collect(), "run", &name, "baton runs --json")
}

async fn show(gateway: &mut Gateway, run_id: String, format: Format) -> Result<(), Error> {
    let response = gateway.call(Client::get_run, GetRunRequest { run_id, tree: true }).await?;
    if format.json {
        return print_json(&response);
    }
    let tree = Tree::from(response);
    let run = tree.top();
    let (status, when) = (figures::word(run.status().as_str_name()), figures::relative(run.create_time));
    print(text::line(&format!("Run {} in {}, started {when}: {status}", run.run_id, run.session_key)))?;
    print(format_args!("\n{}", tree.listing().join("\n")))?;
    let approvals =
        tree.approvals().map(|(_, open)| format!("Waits for approval {}: {}", open.approval_id, open.command));
    let texts = run.replies.iter().cloned().chain([
        run.progress.clone(),
        run.error.clone(),
        transcript::receipt(run.receipt.as_ref()),
    ]);
    let texts = texts.chain(run.finally.iter().map(transcript::finally_step)).chain(approvals);
    texts.filter(|text| !text.is_empty()).try_for_each(|said| print(format_args!("\n{}", text::safe(said.trim_end()))))
}

async fn diff(gateway: &mut Gateway, run_id: String, format: Format) -> Result<(), Error> {
    let tree = Tree::from(gateway.call(Client::get_run, GetRunRequest { run_id, tree: true }).await?);
    let branches: Vec<_> = tree
        .runs()
        .filter_map(|run| Some((run, &run.receipt.as_ref().filter(|it| !it.branch.is_empty())?.branch)))
        .collect();
    if branches.is_empty() {
        let receipt = transcript::receipt(tree.top().receipt.as_ref());
        return Err(Error::Usage(format!(
            "no run here has ended with changes in a worktree, so there is no patch. {receipt}"
        )));
    }
    for (run, branch) in branches {
        let request = GetRunRequest { run_id: run.run_id.clone(), tree: false };
        let patch = gateway.call(Client::get_run, request).await?.run.unwrap_or_default().diff;
        if format.json {
            print_json(&serde_json::json!({"runId": run.run_id, "branch": branch, "diff": patch}))?;
        } else {
            note(text::line(&format!("{}, on {branch}:", tree::name(run))));
            print(text::safe(patch.strip_suffix('\n').unwrap_or(&patch)))?;
        }
    }
    Ok(())
}

fn cancelled(run: &Run) -> String {
    let id = figures::short_id(&run.run_id);
    if tree::has_ended(run) {
        format!("Run {id} has ended: {}.", figures::word(run.status().as_str_name()))
    } else {
        format!("Run {id} is stopping; it ends when its `finally` steps have run.")
    }
}

impl Row<7> for Run {
    const HEADINGS: [&str; 7] = ["RUN", "STATUS", "AGENT", "STARTED", "TOOK", "USED", "REQUEST"];
    const NONE: &str = "No runs.";

    fn cells(&self) -> [String; 7] {
        [
            figures::short_id(&self.run_id).into(),
            figures::word(self.status().as_str_name()),
            tree::name(self),
            figures::relative(self.create_time),
            figures::elapsed(self),
            figures::usage(self.total_usage),
            text::clip(&self.request, 50),
        ]
    }
}
