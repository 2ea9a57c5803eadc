//! The config, through its public interface.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod agents;
mod catalogue;
mod files;
mod models;
mod openclaw;
mod reload;
mod restrictions;
mod secrets;

use std::{fs, path::Path};

use baton_config::{Config, Environment, Loader};
use baton_domain::policy::AgentPolicy;

const VARIABLES: [(&str, &str); 4] = [
    ("HOME", "/home/me"),
    ("BATON_STATE_DIR", "/srv/baton"),
    ("ANTHROPIC_API_KEY", "sk-ant-0123456789"),
    ("PORT", "4000"),
];

fn config(text: &str) -> Config {
    Config::parse(text, VARIABLES).unwrap()
}

fn error(text: &str) -> String {
    Config::parse(text, VARIABLES).unwrap_err().to_string()
}

fn agent(config: &Config, id: &str) -> AgentPolicy {
    config.policy.agent(&id.parse().unwrap()).unwrap().clone()
}

fn warnings(config: &Config) -> String {
    config.warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

fn loader(state_dir: &Path) -> Loader {
    Loader::new(None, environment(state_dir))
}

fn environment(state_dir: &Path) -> Environment {
    [("BATON_STATE_DIR", state_dir.to_str().unwrap()), ("OPENAI_API_KEY", "sk-0123456789")].into_iter().collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn the_checked_in_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/baton.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, baton_config::schema()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == baton_config::schema(), "run this test again with UPDATE_SCHEMA=1");
}

#[test]
fn the_starter_file_loads_without_a_warning_and_so_do_its_suggestions() {
    let text = baton_config::starter(&VARIABLES.into_iter().collect());
    assert_eq!(warnings(&config(&text)), "");

    let is_setting = |line: &&str| line.ends_with("},");
    let all: Vec<_> =
        text.lines().map(|line| line.trim().strip_prefix("// ").filter(is_setting).unwrap_or(line)).collect();
    let config = Config::parse(&all.join("\n"), VARIABLES.into_iter().chain([("TELEGRAM_BOT_TOKEN", "1:a")])).unwrap();
    assert_eq!((warnings(&config).as_str(), config.channels.bots.len()), ("", 1));
}
