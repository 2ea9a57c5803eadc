//! The instructions of one delegation, which a noisy machine does not change. They leave out the kernel's.

use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use baton_testkit::world::{eventually, http};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    report::{Report, Target::Untargeted},
    work::{self, delegation},
};

pub async fn count(report: &mut Report) -> anyhow::Result<()> {
    if Command::new("valgrind").arg("--version").output().is_err() {
        eprintln!("Instructions are NOT counted: install valgrind.");
        return Ok(());
    }
    // The difference leaves out the start, the first delegation and the end.
    let (few, many) = (total(&profile(10).await?)?, total(&profile(210).await?)?);
    report.figure("Instructions for a delegation (millions)", (many - few) / 200.0 / 1e6, Untargeted);
    Ok(())
}

fn total(profile: &str) -> anyhow::Result<f64> {
    Ok(profile.lines().find_map(|line| line.strip_prefix("summary: ")).context("no count")?.parse()?)
}

/// Callgrind's profile of a `baton up` that does so many delegations. It names functions as the linker does.
pub async fn profile(delegations: usize) -> anyhow::Result<String> {
    let world = work::world().await;
    let (plain, profile) = (world.command(&["up"]), world.path("callgrind.out"));
    let plain = plain.as_std();
    let mut child = tokio::process::Command::new("valgrind")
        .args(["--tool=callgrind", "--demangle=no", "--compress-strings=no"])
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .arg(plain.get_program())
        .args(plain.get_args())
        .env_clear()
        .envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let is_ready = async || http().get(format!("{}/readyz", world.url())).send().await.ok()?.error_for_status().ok();
    eventually("Baton to be ready", is_ready).await;
    for _ in 0..delegations {
        delegation(&world.client).await?;
    }
    kill_process(child.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("it has ended")?, Signal::TERM)?;
    ensure!(child.wait().await?.success(), "Baton failed under valgrind");
    Ok(std::fs::read_to_string(profile)?)
}
