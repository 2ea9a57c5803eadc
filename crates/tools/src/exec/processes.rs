//! The processes of one command, and how they are ended: asked first, and killed two seconds later.

use std::io;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// The time between SIGTERM and SIGKILL, in which a program such as git removes its lock files.
pub(super) const GRACE: Duration = Duration::from_secs(2);

const POLL: Duration = Duration::from_millis(5);

/// A shell that leads a process group, and all else that is below this process.
pub(super) struct Processes {
    shell: Pid,
    /// When they were sent SIGTERM. That happens once, since many programs take a second one to mean "at once".
    asked: OnceLock<Instant>,
}

impl Processes {
    pub fn new(shell: Pid) -> Self {
        Self { shell, asked: OnceLock::new() }
    }

    /// Makes [`Self::wait_for_shell`] return.
    pub fn stop_shell(&self) {
        thread::sleep(self.ask_to_end().saturating_duration_since(Instant::now()));
        self.kill_shell();
    }

    pub fn kill_shell(&self) {
        let _ = process::kill_process_group(self.shell, Signal::KILL);
        let _ = process::kill_process(self.shell, Signal::KILL);
    }

    /// Gives the shell's exit code, and reaps orphans on the way.
    pub fn wait_for_shell(&self) -> io::Result<i32> {
        loop {
            if let Some((_, status)) = process::wait(WaitOptions::empty())?.filter(|(pid, _)| *pid == self.shell) {
                return Ok(status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0)));
            }
        }
    }

    /// Ends what the shell left behind, and says whether there was any.
    pub fn clear_up(&self) -> bool {
        if !self.any_left() {
            return false;
        }
        let deadline = self.ask_to_end();
        while self.any_left() && Instant::now() < deadline {
            thread::sleep(POLL);
        }
        let _ = process::kill_process_group(self.shell, Signal::KILL);
        // The children of each generation become this process's own.
        loop {
            let mut killed = children("self");
            killed.retain(|child| process::kill_process(*child, Signal::KILL).is_ok());
            if killed.is_empty() {
                return true;
            }
            for child in killed {
                let _ = process::waitpid(Some(child), WaitOptions::empty());
            }
        }
    }

    /// Returns the time at which their grace ends.
    fn ask_to_end(&self) -> Instant {
        let asked = self.asked.get_or_init(|| {
            let mut outside_group = descendants();
            outside_group.retain(|pid| process::getpgid(Some(*pid)).is_ok_and(|group| group != self.shell));
            // A process that is stopped acts on a signal only once it runs again.
            for signal in [Signal::TERM, Signal::CONT] {
                let _ = process::kill_process_group(self.shell, signal);
                for pid in &outside_group {
                    let _ = process::kill_process(*pid, signal);
                }
            }
            Instant::now()
        });
        *asked + GRACE
    }

    fn any_left(&self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) => return true,
                // Only Linux makes orphans this process's children. Elsewhere the group is all that can be found.
                Err(_) => return process::test_kill_process_group(self.shell).is_ok(),
            }
        }
    }
}

fn descendants() -> Vec<Pid> {
    let mut found = children("self");
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children(&parent.as_raw_nonzero().to_string()));
        next += 1;
    }
    found
}

/// Empty where there is no `/proc`.
fn children(process: &str) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
