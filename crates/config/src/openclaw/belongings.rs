//! What a person has in OpenClaw's folder beside the config: keys, pairings and jobs, in files or in SQLite.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{CONFIG_NAMES, database, dotenv, may_exist};
use crate::{environment::is_name, file, models};

const STATE: &str = "state/openclaw.sqlite";

/// All that can be brought over from one folder.
#[derive(Default)]
pub struct Belongings {
    /// Its config file.
    pub config: Option<PathBuf>,
    /// API keys, by the variable that Baton reads each from.
    pub keys: BTreeMap<String, String>,
    /// The platform, account and id of each paired sender.
    pub pairings: Vec<[String; 3]>,
    /// The jobs, as OpenClaw has them.
    pub jobs: Vec<Value>,
    /// What is there and cannot be brought, each in a sentence.
    pub left_behind: Vec<String>,
}

impl Belongings {
    /// Reads a folder, and changes nothing in it. Where the database and an older file both have something, the
    /// database's counts.
    pub fn read(folder: &Path) -> Self {
        let config = CONFIG_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file());
        let mut found = Self { config, ..Self::default() };
        found.read_keys(folder);
        found.read_pairings(folder);
        found.read_jobs(folder);
        found
    }

    fn unreadable(&mut self, path: &Path, cause: impl Display) {
        let sentence = format!("{} cannot be read: {cause}", path.display());
        if !self.left_behind.contains(&sentence) {
            self.left_behind.push(sentence);
        }
    }

    fn rows(&mut self, database: &Path, table: &str, columns: &str, rest: &str) -> Vec<Vec<String>> {
        let read = may_exist(database)
            .then(|| database::rows(database, table, &format!("SELECT {columns} FROM {table} {rest}")));
        read.and_then(|rows| rows.map_err(|cause| self.unreadable(database, cause)).ok()).unwrap_or_default()
    }

    /// The parser's own words could quote a key.
    fn parse(&mut self, path: &Path, text: &str) -> Option<Value> {
        json5::from_str(text).map_err(|_| self.unreadable(path, "it holds something that is not JSON")).ok()
    }

    fn documents(&mut self, database: &Path, table: &str, column: &str, rest: &str) -> Vec<Value> {
        self.rows(database, table, column, rest).concat().iter().filter_map(|text| self.parse(database, text)).collect()
    }

    fn text(&mut self, path: &Path) -> Option<String> {
        may_exist(path).then(|| file::read_text(path))?.map_err(|problem| self.unreadable(path, problem.message)).ok()
    }

    /// The list or map that a JSON file has under `name`.
    fn field(&mut self, path: &Path, name: &str) -> Option<Value> {
        let text = self.text(path)?;
        let found = self.parse(path, &text)?.get(name).filter(|value| value.is_array() || value.is_object()).cloned();
        if found.is_none() {
            self.unreadable(path, format!("it has no {name:?}"));
        }
        found
    }

    fn read_keys(&mut self, folder: &Path) {
        if let Some(text) = self.text(&folder.join(".env")) {
            self.keys.extend(dotenv::parse(&text).0.into_iter().filter(|(name, _)| models::is_key_variable(name)));
        }
        let mut agents = entries(&folder.join("agents"));
        agents.sort_by_key(|agent| !agent.ends_with("main"));
        let shared = "WHERE state_key = 'authProfiles.store'";
        let mut stores = self.documents(&folder.join(STATE), "config_machine_state", "value_json", shared);
        for agent in &agents {
            stores.extend(self.documents(
                &agent.join("agent/openclaw-agent.sqlite"),
                "auth_profile_store",
                "store_json",
                "",
            ));
        }
        let mut profiles: Vec<_> = stores.iter().map(|store| store["profiles"].clone()).collect();
        profiles
            .extend(agents.iter().filter_map(|agent| self.field(&agent.join("agent/auth-profiles.json"), "profiles")));
        for (name, profile) in profiles.iter().filter_map(Value::as_object).flatten() {
            if let Err(cause) = self.add_key(name, profile) {
                self.left_behind.push(format!("The sign-in {name:?} {cause}"));
            }
        }
        self.left_behind.dedup();
        if agents
            .iter()
            .any(|agent| agent.join("sessions").exists() || agent.join("agent/openclaw-agent.sqlite").exists())
        {
            self.left_behind
                .push("Conversations start afresh. The workspace and its memory are used in place".to_owned());
        }
    }

    fn add_key(&mut self, name: &str, profile: &Value) -> Result<(), String> {
        let provider = profile["provider"].as_str().or(name.split(':').next()).unwrap_or_default();
        let variable = models::key_variable(provider);
        let is_plain =
            |key: &&str| !key.is_empty() && !key.contains("${") && !key.contains(|c: char| c.is_control() || c == '\'');
        match (profile["type"].as_str(), profile["key"].as_str().map(str::trim).filter(is_plain)) {
            (Some("api_key"), Some(key)) if is_name(&variable) => match self.keys.entry(variable).or_insert(key.into())
            {
                first if first == key => Ok(()),
                _ => Err("is a second key for its provider, and Baton uses one".to_owned()),
            },
            (Some("api_key"), _) => Err(format!("keeps its key somewhere else; set {variable}")),
            _ => Err(format!("is a subscription or token, which Baton cannot use; set {variable}")),
        }
    }

    fn read_pairings(&mut self, folder: &Path) {
        let rows =
            self.rows(&folder.join(STATE), "channel_pairing_allow_entries", "channel_key, account_id, entry", "");
        self.pairings.extend(rows.into_iter().filter_map(|row| row.try_into().ok()));
        for path in entries(&folder.join("credentials")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(bot) = name.strip_suffix("-allowFrom.json") else { continue };
            let (platform, account) = bot.split_once('-').unwrap_or((bot, "default"));
            for entry in self.field(&path, "allowFrom").iter().filter_map(Value::as_array).flatten() {
                let id = entry.as_str().map_or_else(|| entry.to_string(), str::to_owned);
                self.pairings.push([platform.to_owned(), account.to_owned(), id]);
            }
        }
        self.pairings.sort();
        self.pairings.dedup();
    }

    fn read_jobs(&mut self, folder: &Path) {
        self.jobs = self.documents(&folder.join(STATE), "cron_jobs", "job_json", "");
        for job in self.field(&folder.join("cron/jobs.json"), "jobs").iter().filter_map(Value::as_array).flatten() {
            if job["id"].is_null() || self.jobs.iter().all(|known| known["id"] != job["id"]) {
                self.jobs.push(job.clone());
            }
        }
        if !self.rows(&folder.join(STATE), "cron_job_scratch", "job_id", "WHERE content > ''").is_empty() {
            let advice = "copy a heartbeat's into the workspace's HEARTBEAT.md";
            self.left_behind.push(format!("The scratch notes of jobs (table cron_job_scratch); {advice}"));
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
