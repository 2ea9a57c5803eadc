//! The process of a stdio server.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::time::Duration;

use baton_domain::limits;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::task_tracker::TaskTrackerToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

/// How long a server has to exit after its input has closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// Both waits, and a moment for the signals.
const LONGEST_STOP: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

/// How much of the end of its log is kept, to explain a failed start.
const LAST_WORDS_BYTES: usize = 1000;

type Transport = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;
type Log = Shared<BoxFuture<'static, String>>;

/// Owns the work of stopping processes, which goes on after their connections are gone.
#[derive(Clone)]
pub(super) struct Processes {
    alive: TaskTracker,
    stopping: TaskTracker,
}

/// Dropping it stops the server: dropping its transport closes its input, and signals follow if it stays. If the runner
/// is killed, the input closes too.
pub(super) struct Process {
    group: Option<Group>,
    log: Log,
    stopping: TaskTracker,
}

/// A server and all that it has started. Dropping it kills whatever is left.
struct Group {
    leader: Child,
    /// Absent once the group is empty, because its id can then pass to another process.
    id: Option<Pid>,
    /// Its output and log stay open, so that writing to them while it saves its state does not end it.
    _streams: (OwnedFd, Log),
    _alive: TaskTrackerToken,
}

impl Default for Processes {
    fn default() -> Self {
        let [alive, stopping] = [TaskTracker::new(), TaskTracker::new()];
        // A closed tracker still takes tasks, and a wait for it ends whenever it is empty.
        alive.close();
        stopping.close();
        Self { alive, stopping }
    }
}

impl Processes {
    /// Waits first for servers that are stopping, since this one may need a file or a port that its predecessor holds.
    pub async fn start(&self, mut command: Command) -> io::Result<(Process, Transport)> {
        let _ = timeout(LONGEST_STOP, self.stopping.wait()).await;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut leader = command.kill_on_drop(true).spawn()?;
        let streams = leader.stdout.take().zip(leader.stdin.take()).zip(leader.stderr.take());
        let ((output, input), log) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
        let log = AbortOnDropHandle::new(tokio::spawn(end_of(log))).map(Result::unwrap_or_default).boxed().shared();
        let group = Group {
            id: leader.id().and_then(|id| Pid::from_raw(id.cast_signed())),
            leader,
            _streams: (output.as_fd().try_clone_to_owned()?, log.clone()),
            _alive: self.alive.token(),
        };
        let process = Process { group: Some(group), log, stopping: self.stopping.clone() };
        Ok((process, AsyncRwTransport::new_client(output, input).with_max_line_length(limits::MESSAGE_BYTES)))
    }

    /// Waits until the processes, which must have been dropped, are gone.
    pub async fn ended(&self) {
        let _ = timeout(LONGEST_STOP, self.alive.wait()).await;
    }
}

impl Process {
    /// Stops it, and gives the end of what it wrote to standard error.
    pub async fn last_words(self) -> String {
        let log = self.log.clone();
        drop(self);
        timeout(LONGEST_STOP, log).await.unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let (Some(group), Ok(runtime)) = (self.group.take(), Handle::try_current()) {
            self.stopping.spawn_on(group.stop(), &runtime);
        }
    }
}

impl Group {
    async fn stop(mut self) {
        self.wait().await;
        self.signal(Signal::TERM);
        self.wait().await;
    }

    /// Waits for the whole group, because a wrapper such as `npx` can end before the server that it has started.
    async fn wait(&mut self) {
        let deadline = Instant::now() + GRACE;
        while let Some(id) = self.id.filter(|_| Instant::now() < deadline) {
            // The leader is a member until it has been reaped.
            let _ = self.leader.try_wait();
            match test_kill_process_group(id) {
                Ok(()) => sleep(POLL).await,
                Err(_) => self.id = None,
            }
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(id) = self.id {
            let _ = kill_process_group(id, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

async fn end_of(mut log: ChildStderr) -> String {
    let mut end = Vec::with_capacity(4 * LAST_WORDS_BYTES);
    while let Ok(1..) = log.read_buf(&mut end).await {
        end.drain(..end.len().saturating_sub(LAST_WORDS_BYTES));
    }
    String::from_utf8_lossy(&end).into_owned()
}
