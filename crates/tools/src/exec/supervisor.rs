//! The process that stands between a runner and one command.
//!
//! Its standard input is a socket to the runner. That closes however the runner gives up (a timeout, a cancelled run,
//! `kill -9`), and the supervisor then ends the command and all that it started. Its standard error is the pipe that
//! takes the command's output.

use std::io::{self, BufRead, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;

use rustix::process::{self, Pid};

use super::job::{Job, Report};
use super::processes::Processes;
use crate::git::Snapshot;
use crate::sandbox::{self, Grants, Isolation, Unenforceable};

/// The arguments that make the binary a supervisor. The test binary gets there by way of a test, on its main thread.
pub(crate) const ARGUMENTS: &[&str] = if cfg!(test) {
    &["--ignored", "--exact", "--test-threads=1", "tests::act_as_supervisor"]
} else {
    &["__supervise"]
};

/// A command that leaves this many lines unread gets no more. The runner has only one request open at a time.
const INPUT_LINES: usize = 64;

impl From<io::Error> for Report {
    fn from(error: io::Error) -> Self {
        Self::NotRun(match error.kind() {
            io::ErrorKind::ArgumentListTooLong => "it is too long; write it to a file and run that".to_owned(),
            _ => error.to_string(),
        })
    }
}

impl From<Unenforceable> for Report {
    fn from(Unenforceable(reason): Unenforceable) -> Self {
        Self::Unenforceable(reason)
    }
}

/// Does the supervisor's whole work, and exits.
pub(crate) fn main() -> ! {
    let (Ok(report) | Err(report)) = supervise();
    // This fails only if the runner is no longer listening.
    let _ = send(&report);
    std::process::exit(0)
}

fn supervise() -> Result<Report, Report> {
    let job = receive()?;
    let isolation = match job.grants.as_ref().filter(|_| job.isolate) {
        Some(grants) => sandbox::isolate(grants).map_err(|error| Report::NoNamespaces(error.to_string()))?,
        None => Isolation::None,
    };
    let guarded = job.grants.as_ref().map(|grants| (grants, Snapshot::take(&grants.folder, &grants.writable)));
    let mut shell = on_own_thread(|| start(&job, isolation))?;
    let (processes, input) = (Arc::new(Processes::new(Pid::from_child(&shell))), shell.stdin.take());

    let watched = processes.clone();
    let watch = thread::Builder::new().spawn(move || {
        if let Some(input) = input {
            pass_on(input);
        }
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        watched.stop_shell();
    });
    if watch.is_err() {
        processes.kill_shell();
    }
    let exit_code = processes.wait_for_shell();
    let left_processes = processes.clear_up();
    if let Some((grants, before)) = guarded {
        guard_repository(grants, isolation, &before);
    }
    Ok(Report::Ended { left_processes, exit_code: exit_code? })
}

/// Copies what the runner writes to the command, until the runner hangs up. Another thread does the writing, since a
/// command that has stopped reading must still be ended then.
fn pass_on(mut input: ChildStdin) {
    let (lines, queue) = mpsc::sync_channel::<Vec<u8>>(INPUT_LINES);
    let _ = thread::Builder::new()
        .spawn(move || queue.iter().try_for_each(|line| input.write_all(&[&line[..], b"\n"].concat())));
    let _ = io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| lines.try_send(line));
}

fn receive() -> io::Result<Job> {
    // Leave the runner's terminal: its Ctrl-C must not end the watch, and a command must not prompt or type on it.
    process::setsid()?;
    // Orphans come here, not to init, so that leaving the process group (as `timeout` and daemons do) is no escape.
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;

    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// Restrictions bind the thread that sets them and what it starts, so a thread of their own leaves the supervisor free.
fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T, Report> + Send) -> Result<T, Report> {
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, work)?.join().map_err(|_| io::Error::from(io::ErrorKind::Other))?
    })
}

fn start(job: &Job, isolation: Isolation) -> Result<Child, Report> {
    let mut shell = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    shell.args(["-c", "--", &job.command]).current_dir(&job.folder).process_group(0);
    if job.takes_input {
        shell.stdin(Stdio::piped());
    } else {
        shell.stdin(Stdio::null()).stdout(io::stderr());
    }
    shell.env_clear();
    match &job.grants {
        Some(grants) => {
            sandbox::enter(grants, isolation)?;
            grants.home.furnish();
            shell.env("HOME", &grants.home.folder).env("TMPDIR", grants.temporary_folder(isolation));
        }
        None => sandbox::forbid_prying()?,
    }
    Ok(shell.envs(&job.environment).spawn()?)
}

/// Takes back what the command has left for git to run, and says so at the end of its output.
fn guard_repository(grants: &Grants, isolation: Isolation, before: &Snapshot) {
    let after = Snapshot::take(&grants.folder, &grants.writable);
    if after == *before {
        return;
    }
    let undone = on_own_thread(|| {
        sandbox::enter(grants, isolation)?;
        Ok(after.undo_since(before, grants.git.as_deref()))
    });
    if let Some(undone) = undone.ok().filter(|undone| !undone.is_empty()) {
        let _ = writeln!(
            io::stderr(),
            "\n[Git would later run these unconfined, so they were taken back: {}. \
             If the user wants them, set them with elevated: true.]",
            undone.join("; ")
        );
    }
}

fn send(report: &Report) -> io::Result<()> {
    UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?).write_all(&serde_json::to_vec(report)?)
}
