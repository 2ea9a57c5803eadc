//! `baton cron`.

use baton_domain::text::fold;
use baton_proto::v1::{
    CreateJobRequest, DeleteJobRequest, Firing, GetJobRequest, Job, ListJobsRequest, RunJobRequest, UpdateJobRequest,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Everything, PAGE, only};
use crate::{
    client::{Client, Gateway},
    error::Error,
    place::Place,
    view::{
        figures,
        output::{Format, note, print},
        table::{Row, print_list},
        text,
    },
};

/// What to do with jobs. A job is named by its name, its id, or the end of that.
#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the jobs (the default)
    List,
    /// Make a job
    Add {
        /// The agent that does it [default: the default agent]
        #[arg(short, long, value_name = "ID")]
        agent: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change what the options name
    #[command(alias = "update")]
    Edit {
        job: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show a job, its next times and its latest runs
    #[command(aliases = ["get", "runs"])]
    Show { job: String },
    /// Start a job now, beside its schedule
    Run { job: String },
    /// Pause a job
    #[command(alias = "pause")]
    Disable { job: String },
    /// Let a paused job fire again
    #[command(alias = "resume")]
    Enable { job: String },
    /// Remove a job
    #[command(aliases = ["rm", "delete"])]
    Remove { job: String },
}

/// A job's settings.
#[derive(Debug, clap::Args)]
pub struct Settings {
    /// Its name
    #[arg(long)]
    name: Option<String>,
    /// What the agent is told
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Once: a time such as 2030-01-31T09:00, or a delay such as 20m
    #[arg(long, value_name = "TIME", conflicts_with_all = ["every", "cron"])]
    at: Option<String>,
    /// At an interval, such as 30m or 1d
    #[arg(long, value_name = "SPAN", conflicts_with = "cron")]
    every: Option<String>,
    /// By a cron expression, such as "0 7 * * 1-5"
    #[arg(long, value_name = "EXPRESSION")]
    cron: Option<String>,
    /// The zone of --cron and --at [default: agents.defaults.userTimezone, else this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// A model in place of the agent's
    #[arg(long)]
    model: Option<String>,
    /// isolated (a new session each time), main, or session:NAME
    #[arg(long, value_name = "TARGET")]
    session: Option<String>,
    /// Post the reply to the owner's direct chat
    #[arg(long)]
    announce: bool,
    /// Post the reply to this chat: its id, CHAT:topic:ID or user:ID
    #[arg(long, value_name = "CHAT", allow_hyphen_values = true)]
    to: Option<String>,
    /// The platform of --to or --announce
    #[arg(long)]
    channel: Option<String>,
    /// Post the reply nowhere
    #[arg(long, conflicts_with_all = ["announce", "to", "channel"])]
    no_deliver: bool,
}

impl From<Everything> for Action {
    fn from(_: Everything) -> Self {
        Self::List
    }
}

impl Settings {
    fn definition(self, gateway: &Gateway) -> Value {
        // A person who types a time means their own clock.
        let tz =
            json!(self.tz.map_or(json!(self.at.as_ref().map(|_| &gateway.config().policy.jobs.zone)), Value::from));
        let posts = self.announce || self.to.is_some() || self.channel.is_some();
        let mode = if self.no_deliver { Some("none") } else { posts.then_some("announce") };
        let mut payload = json!({"message": self.message});
        if let Some(model) = self.model {
            payload["model"] = model.into();
        }
        json!({
            "name": self.name, "sessionTarget": self.session, "payload": payload,
            "schedule": {"at": self.at, "every": self.every, "expr": self.cron, "tz": tz},
            "delivery": {"mode": mode, "channel": self.channel, "to": self.to},
        })
    }
}

impl Action {
    /// Carries it out.
    pub async fn run(self, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
        let job = match self {
            Self::List => return print_list(&all(gateway).await?, format),
            Self::Add { agent, settings } => {
                if settings.message.is_none()
                    || [&settings.at, &settings.every, &settings.cron].iter().all(|it| it.is_none())
                {
                    return Err(Error::Usage("a job needs --message, and one of --at, --every and --cron".into()));
                }
                let place = Place::find(gateway, None).await?;
                let request = CreateJobRequest {
                    job: settings.definition(gateway).to_string(),
                    agent_id: agent.unwrap_or_default(),
                    workspaces: if place.is_project() { place.workspaces(gateway.config())? } else { Vec::new() },
                    request_id: Uuid::new_v4().to_string(),
                    ..Default::default()
                };
                gateway.call(Client::create_job, request).await?.job
            }
            Self::Edit { job, settings } => update(&job, settings.definition(gateway), gateway).await?,
            Self::Disable { job } => update(&job, json!({"enabled": false}), gateway).await?,
            Self::Enable { job } => update(&job, json!({"enabled": true}), gateway).await?,
            Self::Show { job } => {
                let request = GetJobRequest { job_id: find(gateway, &job).await? };
                gateway.call(Client::get_job, request).await?.job
            }
            Self::Run { job } => {
                let request = RunJobRequest { job_id: find(gateway, &job).await? };
                gateway.call(Client::run_job, request).await?.job
            }
            Self::Remove { job } => {
                let request = DeleteJobRequest { job_id: find(gateway, &job).await? };
                return format.done(&gateway.call(Client::delete_job, request).await?, "The job is removed.");
            }
        };
        let job = job.unwrap_or_default();
        format.done(&job, &describe(&job))?;
        if !format.json && !job.history.is_empty() {
            print("")?;
            print_list(&job.history, format)?;
        }
        if gateway.is_stand_by() {
            note("Jobs run only while `baton up` does.");
        }
        Ok(())
    }
}

async fn update(name: &str, definition: Value, gateway: &mut Gateway) -> Result<Option<Job>, Error> {
    let request = UpdateJobRequest { job_id: find(gateway, name).await?, job: definition.to_string() };
    Ok(gateway.call(Client::update_job, request).await?.job)
}

async fn all(gateway: &mut Gateway) -> Result<Vec<Job>, Error> {
    let (mut jobs, mut request) = (Vec::new(), ListJobsRequest { page_size: PAGE, ..Default::default() });
    loop {
        let page = gateway.call(Client::list_jobs, request.clone()).await?;
        jobs.extend(page.jobs);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(jobs);
        }
    }
}

async fn find(gateway: &mut Gateway, name: &str) -> Result<String, Error> {
    if Uuid::parse_str(name).is_ok() {
        return Ok(name.to_owned());
    }
    let fits = |job: &Job| fold(&job.name) == fold(name) || name.len() >= 6 && job.job_id.ends_with(name);
    only(all(gateway).await?.into_iter().filter(fits).map(|job| job.job_id).collect(), "job", name, "baton cron")
}

fn describe(job: &Job) -> String {
    let Job { name, agent_id, schedule, replies_to, message, .. } = job;
    let next = if job.next.is_empty() { "never, while it is paused".to_owned() } else { job.next.join("\n          ") };
    let id = figures::short_id(&job.job_id);
    format!(
        "{name} ({id}), by {agent_id}\nWhen:     {schedule}\nNext:     {next}\nReply to: {replies_to}\nMessage:  {message}"
    )
}

impl Row<6> for Job {
    const HEADINGS: [&str; 6] = ["JOB", "NAME", "AGENT", "WHEN", "NEXT", "LAST"];
    const NONE: &str = "No jobs. `baton cron add` makes one, and so does asking an agent.";

    fn cells(&self) -> [String; 6] {
        [
            figures::short_id(&self.job_id).into(),
            text::clip(&self.name, 32),
            self.agent_id.clone(),
            self.schedule.clone(),
            if self.enabled { figures::relative(self.next_time) } else { "paused".into() },
            self.history.first().map(|last| last.status.clone()).unwrap_or_default(),
        ]
    }
}

impl Row<4> for Firing {
    const HEADINGS: [&str; 4] = ["DUE", "STATUS", "RUN", "NOTE"];
    const NONE: &str = "It has not fired yet.";

    fn cells(&self) -> [String; 4] {
        [
            figures::relative(self.due_time),
            self.status.clone(),
            figures::short_id(&self.run_id).into(),
            self.note.clone(),
        ]
    }
}
