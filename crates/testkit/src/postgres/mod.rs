//! A throw-away PostgreSQL server. All calls block, and panic if the server fails.

#![allow(clippy::expect_used, reason = "a fault of the rig fails the test")]

mod pooler;
mod replicated;

use std::{
    env, fs,
    io::{Seek, Write},
    os::unix::{self, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::OnceLock,
};

pub use pooler::Pooler;
pub use replicated::Replicated;
use uuid::Uuid;

use crate::{Port, skip};

/// The user and group `nobody`, for PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Waits for its input to close, which happens however the test process ends, and then removes the server.
const REAPER: &str = r#"read -r _; "$0" stop -D "$1" -m immediate; rm -rf "$1""#;

/// A server on loopback with its own data, removed on drop.
#[derive(Debug)]
pub struct Postgres {
    programs: PathBuf,
    data: PathBuf,
    port: Port,
    reaper: Child,
}

/// The URL of a new, empty database on one server that all tests of this process share. `None` means [`skip`].
pub fn database() -> Option<String> {
    static SHARED: OnceLock<Postgres> = OnceLock::new();
    let programs = programs()?;
    Some(SHARED.get_or_init(|| Postgres::create(programs)).create_database())
}

/// Runs SQL on the database at `url`, and returns its rows as lines with `|` between the values.
pub fn psql(url: &str, sql: &str) -> String {
    let mut input = tempfile::tempfile().expect("a scratch file");
    input.write_all(sql.as_bytes()).and_then(|()| input.rewind()).expect("a scratch file");
    let mut command = unprivileged(&programs().expect("PostgreSQL's programs").join("psql"));
    let output = command.args(["-XqAt", "--set=ON_ERROR_STOP=1", url]).stdin(input).output().expect("psql");
    assert!(output.status.success(), "psql failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

impl Postgres {
    /// Starts a server of its own, for a test that crashes it. `None` means [`skip`].
    pub fn start() -> Option<Self> {
        programs().map(Self::create)
    }

    fn create(programs: PathBuf) -> Self {
        let server = Self::empty(programs);
        server.run("initdb", &["--username=baton", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]);
        server.restart();
        server
    }

    /// A folder and a port, with no data yet.
    fn empty(programs: PathBuf) -> Self {
        let data = tempfile::Builder::new().prefix("baton-postgres-").tempdir().expect("a scratch folder").keep();
        if is_root() {
            unix::fs::chown(&data, Some(NOBODY), Some(NOBODY)).expect("a folder for the user nobody");
        }
        let reaper = unprivileged(Path::new("/bin/sh"))
            .args(["-c", REAPER])
            .args([&programs.join("pg_ctl"), &data])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("a shell");
        Self { programs, data, port: Port::reserve().expect("a free port"), reaper }
    }

    /// The folder of the server's data and settings.
    pub fn folder(&self) -> &Path {
        &self.data
    }

    /// Runs a shell script in that folder, as the server's user.
    pub fn shell(&self, script: &str) {
        let output =
            unprivileged(Path::new("/bin/sh")).args(["-ec", script]).current_dir(&self.data).output().expect("a shell");
        assert!(output.status.success(), "{script} failed: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The URL of the server's first database.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://baton@{}/{database}", self.port.address())
    }

    fn create_database(&self) -> String {
        let name = format!("test_{}", Uuid::new_v4().simple());
        self.run("createdb", &["--maintenance-db", &self.url(), &name]);
        self.url_of(&name)
    }

    /// Stops the server without a checkpoint, as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }

    /// Starts the stopped server on the same data and port, and waits until it takes connections.
    pub fn restart(&self) {
        let options = format!("-h 127.0.0.1 -p {} -k '' -N 300", self.port.address().port());
        let log = self.data.join("log");
        self.run("pg_ctl", &["start", "--timeout=300", "--log", &log.to_string_lossy(), "--options", &options]);
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let mut command = unprivileged(&self.programs.join(program));
        let output = command.env("PGDATA", &self.data).args(arguments).output().expect("PostgreSQL's programs");
        assert!(
            output.status.success(),
            "{program} failed: {}\n{}",
            String::from_utf8_lossy(&output.stderr),
            fs::read_to_string(self.data.join("log")).unwrap_or_default()
        );
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes the reaper's input first.
        let _ = self.reaper.wait();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn unprivileged(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C").current_dir("/");
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// The folder of the server's programs: on the `PATH`, or where Debian keeps them.
fn programs() -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|version| version.path());
    let found = search_path()
        .into_iter()
        .chain(debian.map(|version| version.join("bin")))
        .find_map(|folder| Some(folder.join("initdb").canonicalize().ok()?.parent()?.to_owned()));
    if found.is_none() {
        skip("PostgreSQL's server programs are missing; install them, such as with `apt install postgresql`");
    }
    found
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn a_server_survives_a_crash_and_leaves_nothing_behind() {
        let Some(server) = Postgres::start() else { return };
        let (address, data) = (server.port.address(), server.data.clone());
        let database = server.create_database();
        server.crash();
        assert!(TcpStream::connect(address).is_err());
        server.restart();
        server.run("psql", &[&database, "--command=select 1"]);
        drop(server);
        assert!(!data.exists());
    }
}
