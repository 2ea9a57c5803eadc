//! `exec`: a shell command, under a [`supervisor`].

mod advice;
mod environment;
mod job;
mod launcher;
mod live;
mod output;
mod processes;
pub(crate) mod supervisor;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use baton_config::SandboxPaths;
use baton_domain::{Arguments, ToolOutput, text::as_terminal_shows};
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStderr, ChildStdout};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::job::Job;
pub(crate) use self::job::Report;
use self::launcher::Launcher;
pub use self::live::LiveOutput;
use self::output::Output;
use crate::caller::Confinement;
use crate::error::Error;
use crate::sandbox::{Grants, Request, SettingsCache, Unenforceable};
use crate::{Caller, Outcome, private};

/// How long the pipe may stay open after the command was told to end. Only a process that cannot be killed holds it then.
const LINGER: Duration = processes::GRACE.saturating_add(Duration::from_secs(2));

/// The least time that a background command has, unless its call says otherwise.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(1800);

/// A large repository on a slow disk needs minutes for a checkout.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(900);

/// A program that is talked to. It is ended when its socket closes.
pub(crate) struct Program {
    pub folder: PathBuf,
    /// What is written here is its input. What is read is the supervisor's [`Report`].
    pub socket: UnixStream,
    pub output: ChildStdout,
    pub errors: ChildStderr,
}

/// What the commands of one process share.
#[derive(Default)]
pub(crate) struct Commands {
    settings: SettingsCache,
    launcher: Launcher,
    /// This machine grants namespaces that cannot be used, so trying again would only cost each command a process.
    without_namespaces: AtomicBool,
}

impl Commands {
    /// Dropping the future closes the socket, at which the supervisor ends the command.
    pub async fn run(&self, caller: Caller<'_>, arguments: &Arguments) -> Result<Outcome, Error> {
        let usual = caller.agent()?.exec.timeout.max(if arguments.flag("background") {
            BACKGROUND_TIMEOUT
        } else {
            Duration::ZERO
        });
        let limit = arguments
            .seconds("timeoutSeconds")
            .map_or(usual, |asked| if asked.is_zero() { Duration::MAX } else { asked });
        // The registry lets an elevated call through only once an owner has approved it.
        let confinement = if arguments.flag("elevated") { Confinement::None } else { caller.confinement() };
        let mut job = self.plan(caller, confinement, arguments).await?;
        let (exit, output) = self.finish(&mut job, confinement, limit, caller.live).await?;
        // A model pays for every colour code and every overwritten line.
        let output = as_terminal_shows(&console::strip_ansi_codes(&output));
        Ok(match exit {
            Some((exit_code, left_processes)) => ended(&job, output, exit_code, left_processes),
            None => timed_out(&output, limit),
        })
    }

    /// Runs a script of Baton's own under the caller's confinement, and gives its exit code and its exact output.
    pub async fn script(&self, caller: Caller<'_>, script: &str, variables: Value) -> Result<(i32, String), Error> {
        let (confinement, arguments) =
            (caller.confinement(), Arguments::default().with("command", script).with("env", variables));
        let ran = async {
            self.finish(&mut self.plan(caller, confinement, &arguments).await?, confinement, SCRIPT_TIMEOUT, None).await
        };
        match ran.await {
            Ok((Some((exit_code, _)), output)) => Ok((exit_code, output)),
            Ok((None, _)) => Err(Error::Chore("git did not finish in 15 minutes".to_owned())),
            // Nobody can approve this, as they could a model's command.
            Err(Error::Unconfinable(reason)) => Err(Error::Chore(format!("git cannot be confined here: {reason}"))),
            Err(error) => Err(error),
        }
    }

    /// Starts a program that takes input.
    pub async fn start(&self, caller: Caller<'_>, arguments: &Arguments) -> Result<Program, Error> {
        let job = Job { takes_input: true, ..self.plan(caller, caller.confinement(), arguments).await? };
        let started = async {
            let (socket, mut child) = self.launcher.launch(&job).await?;
            let (output, errors) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            io::Result::Ok(Program { folder: job.folder.clone(), socket, output, errors })
        };
        started.await.map_err(no_supervisor)
    }

    pub fn do_without_namespaces(&self) {
        self.without_namespaces.store(true, Ordering::Relaxed);
    }

    /// Gives a job's exit code and whether it left processes, unless `limit` passes first, and its output.
    async fn finish(
        &self,
        job: &mut Job,
        confinement: Confinement,
        limit: Duration,
        live: Option<&LiveOutput>,
    ) -> Result<(Option<(i32, bool)>, String), Error> {
        loop {
            let (socket, child) = self.launcher.launch(job).await.map_err(no_supervisor)?;
            let (report, output) = follow(socket, child, limit, live).await?;
            match report {
                Some(Report::Ended { exit_code, left_processes }) => {
                    return Ok((Some((exit_code, left_processes)), output));
                }
                Some(Report::NotRun(reason)) => return Err(Error::NotRun(reason)),
                Some(Report::Unenforceable(reason)) => return Err(unenforceable(confinement, reason)),
                Some(Report::NoNamespaces(reason)) => {
                    tracing::info!("commands are confined without namespaces, which cannot be used here: {reason}");
                    self.do_without_namespaces();
                    job.isolate = false;
                }
                None => return Ok((None, output)),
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
        let job = Job { command, folder, environment, grants: None, isolate, takes_input: false };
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
async fn follow(
    mut socket: UnixStream,
    child: Child,
    limit: Duration,
    live: Option<&LiveOutput>,
) -> Result<(Option<Report>, String), Error> {
    let mut pipe = child.stderr.ok_or(Error::Unsupervised)?;
    let mut output = Output::default();
    let report = tokio::select! {
        report = timeout(limit, read_report(&mut socket)) => report,
        never = output.collect(&mut pipe, live).then(|()| std::future::pending()) => never,
    };
    drop(socket);
    let _ = timeout(LINGER, output.collect(&mut pipe, live)).await;
    Ok((report.ok().transpose().map_err(|_| Error::Unsupervised)?, output.into_text()))
}

fn no_supervisor(error: io::Error) -> Error {
    Error::NotRun(format!("its supervisor did not start: {error}"))
}

async fn read_report(socket: &mut UnixStream) -> io::Result<Report> {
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
