//! Starts supervisors. That takes longer than starting a shell, so each command leaves one waiting for the next.
//!
//! A supervisor that waits has done nothing but load: all that confines a command is worked out when it comes.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use super::job::Job;
use super::supervisor;

/// A supervisor's socket and its process. It ends by itself when the socket closes, and tokio reaps it.
type Supervisor = (UnixStream, Child);

#[derive(Default)]
pub(super) struct Launcher {
    spare: Mutex<Option<Supervisor>>,
}

impl Launcher {
    /// Gives a job to a supervisor of its own.
    pub async fn launch(&self, job: &Job) -> io::Result<Supervisor> {
        let line = serde_json::to_string(job)? + "\n";
        if job.takes_input {
            return instruct(start(Stdio::piped())?, &line).await;
        }
        let spare = self.spare.lock().take();
        let launched = if let Some(spare) = spare
            && let Ok(launched) = instruct(spare, &line).await
        {
            launched
        } else {
            // A spare that was killed has had no job, so another supervisor can take it.
            instruct(start(Stdio::null())?, &line).await?
        };
        if self.spare.lock().is_none() {
            let next = start(Stdio::null()).ok();
            *self.spare.lock() = next;
        }
        Ok(launched)
    }
}

async fn instruct((mut socket, child): Supervisor, line: &str) -> io::Result<Supervisor> {
    socket.write_all(line.as_bytes()).await?;
    Ok((socket, child))
}

fn start(output: Stdio) -> io::Result<Supervisor> {
    // The link in /proc still works after an upgrade has replaced the binary.
    let binary = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = Command::new(binary);
    command.arg0("exec-supervisor").args(supervisor::ARGUMENTS).env_clear();
    command.stdin(OwnedFd::from(theirs)).stdout(output).stderr(Stdio::piped());
    Ok((UnixStream::from_std(ours)?, command.spawn()?))
}
