//! The demo's scratch folder, its repository and its `baton up`.

use std::{
    env, fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use baton_testkit::{
    Port,
    model::{Format, ModelServer},
    stand_in,
    world::binary,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use uuid::Uuid;

const DEFAULT_PORT: u16 = 18789;

/// Everything is stopped and removed on drop.
pub struct Stage {
    /// The gateway's.
    pub address: SocketAddr,
    /// The gateway's.
    pub token: String,
    /// What the agents work in, in words.
    pub repository: String,
    /// The provider's model, if a key is set.
    pub real_model: Option<String>,
    services: Option<Child>,
    stand_in: Option<ModelServer>,
    _port: Port,
    folder: TempDir,
}

impl Stage {
    /// Starts `baton up`, on the default port if it is to `stay`, and waits until it is ready.
    pub async fn set(stay: bool) -> Result<Self> {
        let (folder, port) = (tempfile::Builder::new().prefix("baton-demo-").tempdir()?, Port::reserve()?);
        let mut stage = Self {
            address: if stay { (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into() } else { port.address() },
            token: Uuid::new_v4().simple().to_string(),
            repository: repository(&folder.path().join("repository")).await?,
            real_model: None,
            services: None,
            stand_in: None,
            _port: port,
            folder,
        };
        // Without a config file, the check names a model only if some provider's key is set.
        let report: Value = serde_json::from_slice(&stage.baton(&["check", "--json"]).output().await?.stdout)?;
        stage.real_model = report["agents"][0]["model"].as_str().map(Into::into);
        if stage.real_model.is_none() {
            stage.use_stand_in().await?;
        }
        stage.start().await?;
        Ok(stage)
    }

    /// A path within the scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    async fn use_stand_in(&mut self) -> Result<()> {
        let server = self.stand_in.insert(stand_in::play_on(ModelServer::start().await?));
        let (url, workspace) = (server.base_url(Format::Chat), self.path("repository"));
        let config = json!({
            "models": {"providers": {"scripted": {"baseUrl": url, "models": [{"id": stand_in::MODEL}]}}},
            "agents": {"defaults": {"model": format!("scripted/{}", stand_in::MODEL)}, "entries": {
                "main": {"default": true, "workspace": workspace},
                "coder": {"workspace": workspace},
            }},
            "tools": {"agentToAgent": {"enabled": true}},
        });
        fs::create_dir_all(self.path("state"))?;
        Ok(fs::write(self.path("state/baton.json"), format!("{config:#}"))?)
    }

    async fn start(&mut self) -> Result<()> {
        let log = self.path("baton.log");
        let mut services = self.baton(&["up"]).env("RUST_LOG", "error").stderr(fs::File::create(&log)?).spawn()?;
        // A call with the token, since something else may be ready on the same port.
        while self.output(&["runs"]).await.is_err() {
            if services.try_wait()?.is_some() {
                bail!("`baton up` did not start\n{}", fs::read_to_string(log)?.trim_end());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.services = Some(services);
        Ok(())
    }

    /// It keeps the person's provider keys and terminal, and none of their Baton settings.
    fn baton(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.env_clear().envs(env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("BATON_")));
        command.env("BATON_STATE_DIR", self.path("state")).env("BATON_GATEWAY_TOKEN", &self.token);
        command.env("BATON_LISTEN", self.address.to_string()).env("BATON_GATEWAY", self.address.to_string());
        command.args(arguments).current_dir(self.path("repository")).kill_on_drop(true);
        command
    }

    /// Runs a `baton` command on the person's terminal.
    pub async fn show(&self, arguments: &[&str]) -> Result<()> {
        let status = self.baton(arguments).stdin(Stdio::null()).status().await?;
        ensure!(status.success(), "the demo cannot go on; unset the provider's key to play it with the stand-in");
        Ok(())
    }

    /// What a `baton` command prints.
    pub async fn output(&self, arguments: &[&str]) -> Result<String> {
        run(&mut self.baton(arguments)).await
    }
}

async fn run(command: &mut Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.output().await.with_context(|| format!("cannot run {program}; is it installed?"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Makes a repository that agents may change without harm, and describes it.
async fn repository(path: &Path) -> Result<String> {
    let git = || Command::new("git");
    if let Ok(top) = run(git().args(["rev-parse", "--show-toplevel"])).await
        && run(git().args(["rev-parse", "--verify", "HEAD"])).await.is_ok()
    {
        run(git().args(["clone", "--quiet", "--no-hardlinks", &top]).arg(path)).await?;
        return Ok(format!("a scratch clone of {top}"));
    }
    run(git().args(["init", "--quiet"]).arg(path)).await?;
    let files =
        [("README.md", "# Greeter\n", "Describe the project"), ("greet.sh", "echo hello\n", "Add the greeting")];
    for (file, content, subject) in files {
        fs::write(path.join(file), content)?;
        run(git().current_dir(path).args(["add", file])).await?;
        let settings = ["-c", "user.name=demo", "-c", "user.email=demo@example.com", "-c", "commit.gpgsign=false"];
        run(git().current_dir(path).args(settings).args(["commit", "--quiet", "--message", subject])).await?;
    }
    Ok("a small sample repository, as the current folder is in none".into())
}

/// This program, as it can be typed here.
pub fn path_of_demo() -> String {
    as_typed(&env::current_exe().unwrap_or_else(|_| "baton-demo".into()))
}

/// The `baton` binary, as it can be typed here.
pub fn path_of_baton() -> String {
    as_typed(&binary())
}

fn as_typed(program: &Path) -> String {
    let relative = program.strip_prefix(env::current_dir().unwrap_or_default()).unwrap_or(program);
    Path::new(".").join(relative).display().to_string()
}
