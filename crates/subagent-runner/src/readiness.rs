//! A runner is ready while its lease is renewed and it can write its agents' workspaces.

use std::{
    io::{self, Write},
    path::Path,
    time::Duration,
};

use baton_config::{Config, LiveConfig};
use baton_domain::{SessionKey, policy::WorkspaceAccess};
use tokio::{sync::watch, task::spawn_blocking, time::sleep};

/// The time between two looks at the workspaces, while they can be written and while they cannot.
const WHILE_WRITABLE: Duration = Duration::from_secs(10);
const WHILE_BROKEN: Duration = Duration::from_secs(1);

/// Keeps `ready` up to date. Never returns while `renewed` has a sender.
pub async fn keep(config: LiveConfig, mut renewed: watch::Receiver<bool>, ready: watch::Sender<bool>) {
    let mut known = None;
    loop {
        let current = config.current();
        let problem = spawn_blocking(move || first_problem(&current)).await.ok().flatten();
        match &problem {
            _ if problem == known => {}
            Some(problem) => tracing::warn!("this runner is not ready: {problem}"),
            None => tracing::info!("the workspaces can be written again"),
        }
        known = problem;

        let follow_renewals = async {
            loop {
                let is_ready = known.is_none() && *renewed.borrow_and_update();
                ready.send_if_modified(|ready| std::mem::replace(ready, is_ready) != is_ready);
                if renewed.changed().await.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            () = follow_renewals => return,
            () = sleep(if known.is_none() { WHILE_WRITABLE } else { WHILE_BROKEN }) => {}
        }
    }
}

fn first_problem(config: &Config) -> Option<String> {
    config.policy.agents.iter().find_map(|policy| {
        let sandbox = policy.sandbox.of(&SessionKey::main(&policy.id), None);
        let is_meant_to_write = sandbox.is_none_or(|sandbox| sandbox.workspace == WorkspaceAccess::ReadWrite);
        let workspace = &config.agent(&policy.id).filter(|_| is_meant_to_write)?.workspace;
        let error = try_writing(workspace).err()?;
        Some(format!(
            "the workspace of {}, {}, cannot be written ({error}); check its owner, its mount and its free space",
            policy.id,
            workspace.display()
        ))
    })
}

/// Writes a file without a name, so that no agent or watcher sees it. A workspace is made when it is first used, so
/// until then it is the folder above that must be writable.
fn try_writing(workspace: &Path) -> io::Result<()> {
    let existing = workspace.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(workspace);
    tempfile::tempfile_in(existing)?.write_all(b"\n")
}
