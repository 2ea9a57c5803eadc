//! Finds the config file and loads it.

use std::path::{Path, PathBuf};

use crate::{Config, Diagnostic, Environment, Error, OpenClaw, file, models, openclaw, resolver::Resolver};

/// The file's names in the state folder, in order of preference.
const FILE_NAMES: [&str; 2] = ["baton.json", "openclaw.json"];

/// The config that applies when there is no file.
const WITHOUT_FILE: &str = "{
    agents: {
        defaults: {subagents: {allowAgents: ['*']}},
        list: [{id: 'main', workspace: '.'}, {id: 'coder', workspace: '.'}],
    },
    tools: {agentToAgent: {enabled: true}},
}";

/// Knows where the config comes from. Loading creates nothing and contacts nothing.
#[derive(Debug, Clone)]
pub struct Loader {
    named: Option<PathBuf>,
    environment: Environment,
}

impl Loader {
    /// Reads `path` (the `--config` flag), else `BATON_CONFIG`, else the file in the state folder.
    pub fn new(path: Option<PathBuf>, environment: Environment) -> Self {
        let named = path.as_deref().map(Path::to_string_lossy).or(environment.get("BATON_CONFIG").map(Into::into));
        Self { named: named.map(|path| environment.path(&path, Path::new("."))), environment }
    }

    /// The file that is read, or the one to create if there is none.
    pub fn path(&self) -> PathBuf {
        self.find().unwrap_or_else(|| self.environment.state_dir().join(FILE_NAMES[0]))
    }

    /// Loads the file, or the defaults if there is none. With neither a file nor a provider key, it is an error.
    pub fn load(&self) -> Result<Config, Error> {
        let config = self.load_for_client()?;
        if config.path.is_none() && models::DefaultModel::by_key(&config.environment).is_none() {
            let message = format!(
                "there is no config file and no provider key; set {}, or write a config with `baton init`",
                models::key_variables()
            );
            return Err(Diagnostic {
                file: None,
                line: None,
                key: String::new(),
                message,
                impact: crate::Impact::Broken,
            }
            .into());
        }
        Ok(config)
    }

    /// Like [`Self::load`], for a command that only calls a running gateway and so needs no provider key.
    pub fn load_for_client(&self) -> Result<Config, Error> {
        match self.find() {
            Some(path) => self.build(&file::read_text(&path)?, Some(path)),
            None => self.build(WITHOUT_FILE, None),
        }
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Config, Error> {
        self.build(text, Some(self.environment.state_dir().join(FILE_NAMES[0])))
    }

    /// The other files that are read with the config, whether or not they exist.
    pub(crate) fn side_files(&self) -> Vec<PathBuf> {
        let mut files = OpenClaw::near(self.find().as_deref(), &self.environment).files();
        files.push(self.environment.state_dir().join(".env"));
        files
    }

    pub(crate) fn find(&self) -> Option<PathBuf> {
        let in_state_dir = FILE_NAMES.iter().map(|name| self.environment.state_dir().join(name));
        // A dangling link counts as a file: falling back to the defaults would drop its restrictions.
        self.named.clone().or_else(|| in_state_dir.into_iter().find(|path| path.symlink_metadata().is_ok()))
    }

    fn build(&self, text: &str, path: Option<PathBuf>) -> Result<Config, Error> {
        let mut resolver = Resolver::new(path, self.environment.clone());
        openclaw::adopt_variables(&mut resolver);
        let config = file::read(text, &mut resolver).map(|file| Config::resolve(file, &mut resolver));
        resolver.finish(config)
    }
}
