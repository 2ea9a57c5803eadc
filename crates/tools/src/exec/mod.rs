//! `exec`: a shell command, under a [`supervisor`].

mod advice;
mod environment;
mod job;
mod output;
mod processes;
pub(crate) mod supervisor;

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use baton_config::SandboxPaths;
use baton_domain::{Arguments, ToolOutput};
use futures::FutureExt;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::{ChildStderr, Command};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::job::{Job, Report};
use self::output::Output;
use crate::caller::Confinement;
use crate::error::Error;
use crate::sandbox::{Grants, Request, SettingsCache, Unenforceable};
use crate::{Caller, Outcome, private};

/// How long the pipe may stay open after the command was told to end. Only a process that cannot be killed holds it then.
const LINGER: Duration = processes::GRACE.saturating_add(Duration::from_secs(2));

/// What the commands of one process share.
#[derive(Default)]
pub(crate) struct Commands {
    settings: SettingsCache,
    /// This machine grants namespaces that cannot be used, so trying again would only cost each command a process.
    without_namespaces: AtomicBool,
}

impl Commands {
    /// Dropping the future closes the socket, at which the supervisor ends the command.
    pub async fn run(&self, caller: Caller<'_>, arguments: &Arguments) -> Result<Outcome, Error> {
        let asked = arguments.seconds("timeoutSeconds").filter(|limit| !limit.is_zero());
        let limit = asked.unwrap_or(caller.agent()?.exec.timeout);
        // The registry lets an elevated call through only once an owner has approved it.
        let confinement = if arguments.flag("elevated") { Confinement::None } else { caller.confinement() };
        let mut job = self.plan(caller, confinement, arguments).await?;
        loop {
            let (report, output) = supervise(&job, limit).await?;
            match report {
                Some(Report::Ended { exit_code, left_processes }) => {
                    return Ok(ended(&job, output, exit_code, left_processes));
                }
                Some(Report::NotRun(reason)) => return Err(Error::NotRun(reason)),
                Some(Report::Unenforceable(reason)) => return Err(unenforceable(confinement, reason)),
                Some(Report::NoNamespaces(reason)) => {
                    tracing::info!("commands are confined without namespaces, which cannot be used here: {reason}");
                    self.without_namespaces.store(true, Ordering::Relaxed);
                    job.isolate = false;
                }
                None => return Ok(timed_out(&output, limit)),
            }
        }
    }

    async fn plan(&self, caller: Caller<'_>, confinement: Confinement, arguments: &Arguments) -> Result<Job, Error> {
        let (command, workdir) = (arguments.required("command")?, arguments.text("workdir"));
        let reach = caller.reach()?;
        let look_at_disk = move || {
            let reach = reach()?;
            let folder = workdir.map_or_else(|| reach.folder.clone(), |workdir| reach.absolute(&workdir));
            if !folder.is_dir() {
                return Err(Error::NotRun(format!("workdir {} is not a folder", folder.display())));
            }
            Ok((reach, folder))
        };
        let (reach, folder) = spawn_blocking(look_at_disk).await??;
        let search_path = environment::search_path(caller, confinement)?;
        let environment = environment::of(caller, confinement, &reach, &search_path, arguments)?;
        let isolate = !self.without_namespaces.load(Ordering::Relaxed);
        let job = Job { command, folder, environment, grants: None, isolate };
        if confinement == Confinement::None {
            return Ok(job);
        }

        let settings = if confinement.is_for_user() {
            self.settings.get(&reach, &search_path, &caller.config.environment).await
        } else {
            Arc::default()
        };
        let SandboxPaths { read, write } = caller.further_paths()?;
        let request = Request {
            home: caller.command_home()?,
            temporary_folders: private::temporary_folders(caller.config),
            further_paths: [read, write].concat(),
            environment: caller.config.environment.clone(),
            confinement,
            reach,
            search_path,
            settings,
        };
        match spawn_blocking(move || Grants::new(&request)).await? {
            Ok(grants) => Ok(Job { grants: Some(grants), ..job }),
            Err(Unenforceable(reason)) => Err(unenforceable(confinement, reason)),
        }
    }
}

/// The default confinement gives way to an owner's approval. A sandbox was asked for by name, so it does not.
fn unenforceable(confinement: Confinement, reason: String) -> Error {
    if confinement == Confinement::Workspace { Error::Unconfinable(reason) } else { Error::NotRun(reason) }
}

/// Gives the supervisor's report, unless `limit` passes first, and the command's output.
async fn supervise(job: &Job, limit: Duration) -> Result<(Option<Report>, String), Error> {
    let (mut socket, mut pipe) =
        start_supervisor().map_err(|error| Error::NotRun(format!("its supervisor did not start: {error}")))?;
    let mut output = Output::default();
    let report = tokio::select! {
        report = timeout(limit, converse(&mut socket, job)) => report,
        never = output.collect(&mut pipe).then(|()| std::future::pending()) => never,
    };
    drop(socket);
    let _ = timeout(LINGER, output.collect(&mut pipe)).await;
    Ok((report.ok().transpose().map_err(|_| Error::Unsupervised)?, output.into_text()))
}

fn start_supervisor() -> io::Result<(UnixStream, ChildStderr)> {
    // The link in /proc still works after an upgrade has replaced the binary.
    let binary = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = Command::new(binary);
    command.arg0("exec-supervisor").args(supervisor::ARGUMENTS).env_clear();
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
    // The supervisor ends by itself, and tokio reaps it.
    let pipe = command.spawn()?.stderr.ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((UnixStream::from_std(ours)?, pipe))
}

async fn converse(socket: &mut UnixStream, job: &Job) -> io::Result<Report> {
    socket.write_all((serde_json::to_string(job)? + "\n").as_bytes()).await?;
    let mut report = Vec::new();
    socket.read_to_end(&mut report).await?;
    Ok(serde_json::from_slice(&report)?)
}

fn ended(job: &Job, mut text: String, exit_code: i32, left_processes: bool) -> Outcome {
    let failed = exit_code != 0;
    let advice = job.grants.as_ref().and_then(|_| advice::on(&job.command, &text, failed));
    if text.is_empty() {
        text += "(no output)";
    }
    if left_processes {
        text += "\n[Background processes were stopped when the command ended.]";
    }
    if let Some(advice) = advice {
        text += &format!("\n{advice}");
    }
    if failed {
        text += &format!("\n[exit code {exit_code}]");
    }
    Outcome { exit_code: Some(exit_code), ..ToolOutput { text, failed }.into() }
}

fn timed_out(output: &str, limit: Duration) -> Outcome {
    let error = format!("the command was stopped after {limit:?}; raise timeoutSeconds if it needs longer");
    let text = json!({"status": "timeout", "error": error, "output": output}).to_string();
    ToolOutput { text, failed: true }.into()
}
