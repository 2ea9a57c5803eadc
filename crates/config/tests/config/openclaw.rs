//! What OpenClaw keeps beside its config.

use std::{path::PathBuf, time::Duration};

use baton_config::LiveConfig;
use baton_domain::policy::ExecVerdict;
use rusqlite::Connection;
use tempfile::TempDir;

use super::*;

/// A home folder with an OpenClaw installation in it.
struct Home(TempDir);

impl Home {
    fn new(config: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write(".openclaw/openclaw.json", config);
        home.write("bin/git", "");
        home
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn loader(&self, config: &str) -> Loader {
        let variables = [("HOME", self.path("")), ("PATH", self.path("bin")), ("SET", "by the process".into())];
        Loader::new(Some(self.path(config)), variables.into_iter().map(|(k, v)| (k, v.display().to_string())).collect())
    }

    fn load(&self) -> Config {
        self.loader(".openclaw/openclaw.json").load().unwrap()
    }

    /// OpenClaw's database, in WAL mode as OpenClaw keeps it.
    fn database(&self, document: &str) -> Connection {
        self.write(".openclaw/state/openclaw.sqlite", "");
        let database = Connection::open(self.path(".openclaw/state/openclaw.sqlite")).unwrap();
        let table = "CREATE TABLE exec_approvals_config (config_key TEXT PRIMARY KEY, raw_json TEXT NOT NULL) STRICT";
        database.execute_batch(&format!("PRAGMA journal_mode = WAL; {table}")).unwrap();
        database.execute("INSERT INTO exec_approvals_config VALUES ('current', ?1)", [document]).unwrap();
        database
    }
}

fn verdicts(config: &Config) -> [&'static str; 2] {
    ["git log", "rm x"].map(|command| match agent(config, "main").exec.judge(command, false) {
        ExecVerdict::Run => "run",
        ExecVerdict::Ask => "ask",
        ExecVerdict::Refuse(_) => "refuse",
    })
}

const DENY: &str = r#"{"version": 1, "defaults": {"security": "deny"}}"#;

#[test]
fn the_stricter_of_the_config_and_the_stored_approvals_wins_in_either_form() {
    let listing =
        |entry: &str| format!(r#"{{"agents": {{"main": {{"security": "allowlist", "allowlist": [{entry}]}}}}}}"#);
    for (exec, document, expected) in [
        ("", r#"{"version": 1, "socket": {"token": "t"}, "defaults": {}, "agents": {}}"#, ["run", "run"]),
        ("mode: 'full'", DENY, ["refuse", "refuse"]),
        ("mode: 'deny'", r#"{"defaults": {"security": "full", "ask": "off"}}"#, ["refuse", "refuse"]),
        ("mode: 'full'", r#"{"defaults": {"ask": "always"}}"#, ["ask", "ask"]),
        ("allowlist: ['git']", "{}", ["run", "ask"]),
        ("", r#"{"defaults": {"security": "allowlist", "ask": "off"}}"#, ["refuse", "refuse"]),
        ("", r#"{"defaults": {"security": "deny"}, "agents": {"main": {"security": "full"}}}"#, ["run", "run"]),
        ("", r#"{"agents": {"default": {"security": "deny"}}}"#, ["refuse", "refuse"]),
        ("", r#"{"agents": {"*": {"security": "deny"}, "other": {"security": "full"}}}"#, ["refuse", "refuse"]),
        ("", &listing(r#"{"pattern": "git"}"#), ["run", "ask"]),
        ("mode: 'allowlist'", &listing(r#""git""#), ["run", "refuse"]),
        ("", &listing(r#"{"pattern": "~/bin/git"}"#), ["run", "ask"]),
        ("", &listing(r#"{"pattern": "/elsewhere/git"}"#), ["ask", "ask"]),
        ("", &listing(r#"{"pattern": "git", "argPattern": "^status$"}"#), ["ask", "ask"]),
        ("allowlist: ['rm']", &listing(r#""git""#), ["ask", "ask"]),
        ("", r#"{"defaults": {"security": "strict"}}"#, ["ask", "ask"]),
        ("", r#"{"defaults": "#, ["ask", "ask"]),
        ("", "[]", ["ask", "ask"]),
    ] {
        let config = format!("{{tools: {{exec: {{{exec}}}}}}}");
        let (in_file, in_database) = (Home::new(&config), Home::new(&config));
        in_file.write(".openclaw/exec-approvals.json", &format!("\u{feff}{document}"));
        drop(in_database.database(document));
        assert_eq!([verdicts(&in_file.load()), verdicts(&in_database.load())], [expected; 2], "{exec} | {document}");
        assert_eq!(fs::read_dir(in_database.path(".openclaw/state")).unwrap().count(), 1, "reading left a file");
    }
}

#[test]
fn a_database_that_cannot_be_read_makes_commands_ask_and_one_without_approvals_does_not() {
    let home = Home::new("{}");
    home.database("{}").execute_batch("DROP TABLE exec_approvals_config").unwrap();
    assert_eq!(verdicts(&home.load()), ["run", "run"]);
    home.write(".openclaw/state/openclaw.sqlite", &"not a database ".repeat(100));
    assert_eq!(verdicts(&home.load()), ["ask", "ask"]);
    assert_has(&warnings(&home.load()), "openclaw.sqlite: OpenClaw's exec approvals cannot be read");
}

#[test]
fn a_copy_of_the_config_keeps_the_approvals_and_batons_own_config_does_not_get_them() {
    let home = Home::new("{}");
    home.write(".openclaw/exec-approvals.json", DENY);
    for (config, expected) in [(".baton/openclaw.json", "refuse"), (".baton/baton.json", "run")] {
        home.write(config, "{}");
        assert_eq!(verdicts(&home.loader(config).load().unwrap())[0], expected, "{config}");
    }
}

#[tokio::test]
async fn a_change_in_a_database_that_is_open_elsewhere_applies_without_a_restart() {
    let home = Home::new("{}");
    let database = home.database("{}");
    let (mut live, follow) = LiveConfig::load(home.loader(".openclaw/openclaw.json")).unwrap();
    assert_eq!(verdicts(&live.current()), ["run", "run"]);
    database.execute("UPDATE exec_approvals_config SET raw_json = ?1", [DENY]).unwrap();
    tokio::select! {
        config = live.changed() => assert_eq!(verdicts(&config), ["refuse", "refuse"]),
        _ = tokio::time::timeout(Duration::from_secs(30), follow) => panic!("the change was not noticed"),
    }
}

#[test]
fn workspaces_skills_and_variables_carry_over() {
    let home = Home::new("{agents: {list: [{id: 'main'}, {id: 'old'}, {id: 'new'}]}, env: {BOTH: 'config'}}");
    home.write(".openclaw/workspace/AGENTS.md", "");
    home.write(".openclaw/workspace-old/AGENTS.md", "");
    home.write(".openclaw/.env", "\u{feff}ANTHROPIC_API_KEY=\"sk-ant-0123456789\"\r\nSET=file\r\nBOTH=file\r\n");
    let config = home.load();
    let workspaces = ["main", "old", "new"].map(|id| config.agent(&id.parse().unwrap()).unwrap().workspace.clone());
    let expected = [".openclaw/workspace", ".openclaw/workspace-old", ".baton/workspace-new"];
    assert_eq!(workspaces, expected.map(|path| home.path(path)));
    assert!(config.skills.folders.contains(&home.path(".openclaw/skills")));
    assert_eq!(["SET", "BOTH"].map(|name| config.environment.get(name).unwrap()), ["by the process", "file"]);
    assert_eq!((config.secrets.redact("sk-ant-0123456789").as_ref(), warnings(&config).as_str()), ("[redacted]", ""));

    home.write(".openclaw/baton.json", "{}");
    let config = home.loader(".openclaw/baton.json").load().unwrap();
    assert_eq!(config.environment.get("BOTH"), None);
}
