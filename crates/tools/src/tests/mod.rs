//! The tools as a runner calls them, against real files, processes and servers.

#[cfg(target_os = "linux")]
mod confinement;
mod exec;
mod files;
mod mcp;
mod rewriting;
#[cfg(target_os = "linux")]
mod sandbox;
mod web;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use baton_config::{Config, Secret};
use baton_domain::policy::Sandbox;
use baton_domain::{CallId, Seen, SessionKey, ToolCall};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use crate::{Caller, Outcome, Toolbox};

const KEY: &str = "sk-the-provider-key";

/// Commands need a second copy of the running binary, which here is the test harness.
#[test]
#[ignore = "not a test: `exec` starts it in place of the baton binary"]
fn act_as_supervisor() {
    crate::prepare_process();
}

/// A scratch folder that holds `state/`, a made-up `home/` and `tmp/`, and the agent's `workspace/`.
struct Bench {
    root: TempDir,
    toolbox: Toolbox,
    config: Config,
    session: SessionKey,
    sandbox: Option<Sandbox>,
    skills: Vec<PathBuf>,
    seen: Mutex<Seen>,
}

impl Bench {
    fn new() -> Self {
        Self::with(json!({}))
    }

    /// With `sandbox.mode` off, so that commands need no Landlock, and their process ids are the machine's.
    fn unconfined() -> Self {
        Self::with(json!({"agents": {"defaults": {"sandbox": {"mode": "off"}}}}))
    }

    fn with(settings: Value) -> Self {
        let root = TempDir::new().unwrap();
        fs::create_dir(root.path().join("workspace")).unwrap();
        let config = config(&root, settings);
        let session = SessionKey::main(&config.policy.default_agent);
        Self {
            root,
            toolbox: Toolbox::default(),
            config,
            session,
            sandbox: None,
            skills: Vec::new(),
            seen: Mutex::default(),
        }
    }

    fn reconfigure(&mut self, settings: Value) {
        self.config = config(&self.root, settings);
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn get(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    async fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.call_as(&self.seen, tool, arguments).await
    }

    /// Calls a tool for the session that remembers `seen`.
    async fn call_as(&self, seen: &Mutex<Seen>, tool: &str, arguments: Value) -> Outcome {
        let caller = Caller {
            site: None,
            further: None,
            live: None,
            config: &self.config,
            session: &self.session,
            sandbox: self.sandbox,
            skill_folders: &self.skills,
            skill_variables: &[("SKILL_SETTING".to_owned(), Secret::new("on"))].into(),
            seen,
        };
        let call = ToolCall { id: CallId::new("call"), name: tool.to_owned(), arguments: arguments.to_string() };
        self.toolbox.call(caller, &call).await
    }

    /// The text of a call that must succeed.
    async fn ok(&self, tool: &str, arguments: Value) -> String {
        let output = self.call(tool, arguments.clone()).await.output;
        assert!(!output.failed, "{tool} {arguments}: {}", output.text);
        output.text
    }

    /// Makes a call that must fail, with `reason` in its text.
    async fn refuses(&self, tool: &str, arguments: Value, reason: &str) {
        let output = self.call(tool, arguments.clone()).await.output;
        assert!(output.failed && output.text.contains(reason), "{tool} {arguments}: {}", output.text);
    }

    async fn sh(&self, command: &str) -> String {
        self.ok("exec", json!({"command": command})).await
    }
}

fn config(root: &TempDir, mut settings: Value) -> Config {
    let defaults = &mut settings["agents"]["defaults"];
    defaults["model"] = json!("openai/any");
    if defaults["workspace"].is_null() {
        defaults["workspace"] = json!(root.path().join("workspace"));
    }
    let [state, home, temporary] = ["state", "home", "tmp"].map(|name| root.path().join(name).display().to_string());
    let path = format!("{home}/bin:{}/workspace/bin:{}", root.path().display(), std::env::var("PATH").unwrap());
    let variables = [
        ("BATON_STATE_DIR", state.as_str()),
        ("HOME", &home),
        ("TMPDIR", &temporary),
        ("PATH", &path),
        ("OPENAI_API_KEY", KEY),
        ("COPY_OF_IT", KEY),
        ("BATON_RUNNER_TOKEN", "short"),
        ("BROWSER", "ed"),
    ];
    Config::parse(&settings.to_string(), variables).unwrap()
}

/// Serves on a free port until the handle is dropped, and gives the URL.
async fn serve(address: &str, site: axum::Router) -> (String, AbortOnDropHandle<()>) {
    let listener = tokio::net::TcpListener::bind((address, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (url, AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, site).await.unwrap() })))
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Waits until every process whose id is in `ids` has gone.
async fn until_gone(ids: &str) {
    assert!(!ids.trim().is_empty());
    for id in ids.split_whitespace() {
        let pid = rustix::process::Pid::from_raw(id.parse().unwrap()).unwrap();
        until(&format!("process {id} to end"), async || rustix::process::test_kill_process(pid).is_err()).await;
    }
}

#[tokio::test]
async fn an_unknown_tool_or_agent_is_an_error_result() {
    let mut bench = Bench::new();
    bench.refuses("browse", json!({}), "no tool named `browse`").await;
    bench.refuses("read", json!([1]), "not a JSON object").await;
    bench.session = "agent:gone:main".parse().unwrap();
    bench.refuses("exec", json!({"command": "true"}), "no longer in the config").await;
}
