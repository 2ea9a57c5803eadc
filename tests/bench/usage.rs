//! What a process uses, from Linux's `/proc`.

use std::fs::{read_dir, read_to_string};

use anyhow::Context;
use baton_testkit::world::{Process, World};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub fn memory_mb(process: &Process) -> anyhow::Result<f64> {
    status_mb(process, "VmRSS:")
}

pub fn peak_memory_mb(process: &Process) -> anyhow::Result<f64> {
    status_mb(process, "VmHWM:")
}

fn status_mb(process: &Process, field: &str) -> anyhow::Result<f64> {
    let status = read_to_string(format!("/proc/{}/status", process.id()))?;
    let value = status.split_once(field).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(value.context("no memory figure")?.parse::<f64>()? / 1024.0)
}

/// The time that its living threads have run.
pub fn cpu_seconds(process: &Process) -> anyhow::Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in read_dir(format!("/proc/{}/task", process.id()))? {
        let times = read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += times.split_whitespace().next().context("no run time")?.parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}

/// The size of a world's database. SQLite's log is left out, since it is reused.
pub fn stored_bytes(world: &World) -> anyhow::Result<f64> {
    Ok(match world.postgres() {
        Some(server) => baton_testkit::postgres::psql(&server.url(), "SELECT pg_database_size(current_database())")
            .trim()
            .parse()?,
        None => std::fs::metadata(world.path("state/baton.db"))?.len() as f64,
    })
}

/// The model holds one connection for each run in flight.
pub fn raise_file_limit() -> anyhow::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
