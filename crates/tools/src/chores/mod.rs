//! What the runtime has a runner do for a session: check its folder, and make, save and remove its worktree.
//!
//! Git runs in a script under the session's own confinement, since the repository's config and attributes can name
//! programs. Every script can be run again after a crash at any of its lines.

use std::path::Path;

use baton_domain::site::{Chore, Prepared, Saved, Site, WORK_FOLDER, Worktree};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{Caller, error::Error, exec::Commands};

const SCRIPT: &str = include_str!("worktree.sh");

/// Carries out a chore, and gives its result as JSON.
pub(crate) async fn run(commands: &Commands, caller: Caller<'_>, chore: Chore) -> Result<String, Error> {
    Ok(match chore {
        Chore::CheckFolder(folder) => {
            let site = Site { folder, worktree: caller.site.and_then(|site| site.worktree.clone()) };
            let reach = spawn_blocking(Caller { site: Some(&site), ..caller }.reach()?).await??;
            json!(Prepared { folder: reach.folder, ..Prepared::default() })
        }
        Chore::CheckOut(worktree) => {
            let fields = git(commands, caller, &worktree, &["check_out"]).await?;
            let [folder, base, changes] = <[String; 3]>::try_from(fields).unwrap_or_default();
            json!(Prepared { folder: folder.into(), base: Some(base), lacks_changes: !changes.is_empty() })
        }
        Chore::Save(worktree, subject) => {
            let fields = git(commands, caller, &worktree, &["save", &subject]).await?;
            let [branch, files, diff] = <[String; 3]>::try_from(fields).unwrap_or_default();
            json!(Saved { branch, files: files.lines().map(str::to_owned).collect(), diff })
        }
        Chore::Remove(worktree) => git(commands, caller, &worktree, &["remove"]).await.map(|_| json!({}))?,
    }
    .to_string())
}

/// Calls a function of the script, and gives the fields that it prints, each after a NUL.
async fn git(
    commands: &Commands,
    caller: Caller<'_>,
    worktree: &Worktree,
    call: &[&str],
) -> Result<Vec<String>, Error> {
    let workspace = spawn_blocking(Caller { site: None, ..caller }.reach()?).await??.folder;
    // The checkout that it came from may have been another child's, which is gone. The repository is the same.
    let is_gone = worktree.base.is_some() && !workspace.join(&worktree.origin).is_dir();
    let origin = Site { folder: if is_gone { Path::new("").into() } else { worktree.origin.clone() }, worktree: None };
    let variables = json!({
        "STORE": workspace.join(WORK_FOLDER),
        "NAME": worktree.name,
        "BASE": worktree.base.as_deref().unwrap_or_default(),
        "SUBJECT": call.get(1).copied().unwrap_or("Keep what was left"),
    });
    let caller = Caller { site: Some(&origin), live: None, ..caller };
    let (exit_code, output) = commands.script(caller, &format!("{SCRIPT}\n{}", call[0]), variables).await?;
    let output = caller.config.secrets.redact(&output);
    if exit_code != 0 {
        let cause = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("git failed without a word");
        return Err(Error::Chore(baton_domain::text::excerpt(cause, 600)));
    }
    Ok(output.splitn(4, '\0').skip(1).map(str::to_owned).collect())
}
