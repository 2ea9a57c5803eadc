//! One test's surroundings: a scratch folder, a scripted model, a config, and real `baton` processes.
//!
//! Everything here panics when the rig fails, and is cleaned up when the [`World`] is dropped.

#![allow(clippy::expect_used, reason = "a fault of the rig fails the test")]

mod client;
mod cluster;
mod process;
mod wait;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

pub use client::{Bearer, Client, Grpc, http};
pub use cluster::{CLUSTER_TOKEN, Cluster, RUNNER_TOKEN};
use parking_lot::Mutex;
use process::Launch;
pub use process::{Process, binary};
use serde_json::{Value, json};
use tempfile::TempDir;
pub use wait::{TIMEOUT, eventually, until, within};

use crate::{
    Port,
    model::{Format, ModelServer},
    postgres::Postgres,
};

/// The gateway's token.
pub const TOKEN: &str = "test-gateway-token";
/// The providers' key, which the config takes from `MOCK_API_KEY`.
pub const MODEL_KEY: &str = "test-model-key";
/// The main agent's main session.
pub const MAIN: &str = "agent:main:main";
/// The config file, within the scratch folder.
pub const CONFIG: &str = "state/baton.json";

const LOG_LINES_SHOWN: usize = 80;

/// Agents `main` and `coder`, on the models `mock/main` and `mock/coder`, with workspaces `main/` and `coder/`.
///
/// Providers `mock` (Chat Completions) and `claude` (Anthropic Messages) both lead to [`World::model`], and offer
/// `main`, `coder`, `opus`, `spare`, `a`, `b` and `c`.
pub struct World {
    /// The scripted model.
    pub model: ModelServer,
    /// Calls the gateway.
    pub client: Client,
    /// Prints the end of each log on drop, which the test harness shows for a failed test. On by default.
    pub show_logs: bool,
    config: Mutex<Value>,
    env: BTreeMap<String, String>,
    port: Arc<Port>,
    processes: Mutex<Vec<Process>>,
    postgres: Option<Arc<Postgres>>,
    folder: TempDir,
}

/// What a command did.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Waits for a child of [`World::command`].
    pub async fn of(child: tokio::process::Child) -> Self {
        let output = within("a command to end", child.wait_with_output()).await.expect("a command's output");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl World {
    /// Makes the folder and the config, and starts the model. No `baton` runs yet.
    pub async fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("baton-world-").tempdir().expect("a scratch folder");
        let port = cluster::reserve();
        let mut world = Self {
            model: ModelServer::start().await.expect("the scripted model"),
            client: Client::new(format!("http://{}", port.address())),
            show_logs: true,
            config: Mutex::new(json!({})),
            env: BTreeMap::new(),
            port,
            processes: Mutex::default(),
            postgres: None,
            folder,
        };
        for name in ["state", "home", "main", "coder"] {
            fs::create_dir(world.path(name)).expect("a scratch folder");
        }
        world.set_env("PATH", &env::var("PATH").unwrap_or_default());
        world.set_env("HOME", &world.path("home").to_string_lossy());
        world.set_env("BATON_STATE_DIR", &world.path("state").to_string_lossy());
        world.set_env("MOCK_API_KEY", MODEL_KEY);
        world.configure(world.first_config());
        world
    }

    fn first_config(&self) -> Value {
        let models = ["main", "coder", "opus", "spare", "a", "b", "c"]
            .map(|id| json!({"id": id, "contextWindow": 200_000, "maxTokens": 8192}));
        let provider = |api, url| json!({"api": api, "baseUrl": url, "apiKey": "${MOCK_API_KEY}", "models": models});
        json!({
            "gateway": {"port": self.port.address().port(), "auth": {"token": TOKEN}},
            "models": {"providers": {
                "mock": provider("openai-completions", self.model.base_url(Format::Chat)),
                "claude": provider("anthropic-messages", self.model.base_url(Format::Anthropic)),
            }},
            "agents": {"defaults": {"model": {"primary": "mock/main"}}, "entries": {
                "main": {"default": true, "workspace": self.path("main"), "subagents": {"allowAgents": ["main", "coder"]}},
                "coder": {"workspace": self.path("coder"), "model": "mock/coder"},
            }},
            "tools": {"agentToAgent": {"enabled": true, "allow": ["main", "coder"]}},
        })
    }

    /// Merges `changes` into the config, where `null` removes a key, and replaces the file in one step.
    pub fn configure(&self, changes: Value) {
        let mut config = self.config.lock();
        merge(&mut config, changes);
        let next = self.write("state/next.json", format!("{config:#}"));
        fs::rename(next, self.path(CONFIG)).expect("the config to be replaced");
    }

    /// Sets a variable for the processes that start from now on. They inherit no other.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// The reverse of [`World::set_env`].
    pub fn unset_env(&mut self, name: &str) {
        self.env.remove(name);
    }

    /// A path within the scratch folder.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Writes a file within the scratch folder, and the folders above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        path.parent().map(fs::create_dir_all);
        fs::write(&path, content).expect("a scratch file");
        path
    }

    /// The text of a file within the scratch folder. Empty if there is none.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    /// The gateway's URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    /// Starts `baton up`, and waits until it is ready.
    pub async fn up(&self) -> Process {
        let process = self.spawn(self.launch(&["up"]), self.port.clone());
        process.ready().await;
        process
    }

    /// A `baton` command in this world, with its output piped. The child is killed on drop.
    pub fn command(&self, arguments: &[&str]) -> tokio::process::Command {
        let mut command = tokio::process::Command::from(self.launch(arguments).command());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Runs a `baton` command to its end.
    pub async fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(arguments).spawn().expect("baton to start")).await
    }

    /// All that the services have written.
    pub fn logs(&self) -> String {
        self.processes.lock().iter().map(Process::log).collect()
    }

    fn launch(&self, arguments: &[&str]) -> Launch {
        let arguments = arguments.iter().map(ToString::to_string).collect();
        Launch { arguments, env: self.env.clone(), folder: self.folder.path().into() }
    }

    fn spawn(&self, launch: Launch, port: Arc<Port>) -> Process {
        let mut processes = self.processes.lock();
        let process = Process::spawn(launch, port, self.path(format!("{}.log", processes.len())));
        processes.push(process.clone());
        process
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let processes = self.processes.get_mut();
        processes.iter().for_each(Process::kill);
        for process in processes.iter().filter(|_| self.show_logs) {
            let log = process.log();
            let lines: Vec<_> = log.lines().collect();
            let end = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("---- {} at {}\n{}", process.name(), process.address(), end.join("\n"));
        }
    }
}

fn merge(into: &mut Value, changes: Value) {
    match (into, changes) {
        (Value::Object(into), Value::Object(changes)) => {
            for (key, change) in changes {
                if change.is_null() {
                    into.shift_remove(&key);
                } else {
                    merge(into.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (into, changes) => *into = changes,
    }
}
