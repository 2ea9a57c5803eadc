//! What each section needs while it is resolved: the environment, and somewhere to report.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::{Config, Diagnostic, Environment, Error, Impact, MissingSecret, OpenClaw, Secret, Secrets};

/// Variables that are secret even if this config does not use them.
const SERVICE_SECRETS: [&str; 9] = [
    "BATON_CLUSTER_TOKEN",
    "BATON_DATABASE_URL",
    "BATON_GATEWAY_TOKEN",
    "BATON_RUNNER_TOKEN",
    "DISCORD_BOT_TOKEN",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "SLACK_APP_TOKEN",
    "SLACK_BOT_TOKEN",
    "TELEGRAM_BOT_TOKEN",
];

/// The state of one load.
pub(crate) struct Resolver {
    pub environment: Environment,
    /// What the `.env` files say, whether or not the process says otherwise.
    pub variables_from_files: Environment,
    pub state_dir: PathBuf,
    pub path: Option<PathBuf>,
    pub included: Vec<PathBuf>,
    pub openclaw: OpenClaw,
    pub secrets: Secrets,
    /// The file and line of each key, by its full path.
    pub places: HashMap<String, (PathBuf, usize)>,
    warnings: Vec<Diagnostic>,
    errors: Vec<Diagnostic>,
}

impl Resolver {
    pub fn new(path: Option<PathBuf>, environment: Environment) -> Self {
        let mut secrets = Secrets::default();
        for name in SERVICE_SECRETS {
            secrets.add_variable(name, environment.get(name));
        }
        Self {
            state_dir: environment.state_dir(),
            openclaw: OpenClaw::near(path.as_deref(), &environment),
            environment,
            variables_from_files: Environment::default(),
            path,
            included: Vec::new(),
            secrets,
            places: HashMap::new(),
            warnings: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Reports something that was ignored or closed. `key` is a full path, such as `agents.list[0].model`.
    pub fn warn(&mut self, key: &str, message: impl Into<String>) {
        let warning = self.diagnostic(key, message.into());
        self.warnings.push(warning);
    }

    /// Like [`Self::warn`], with the impact named.
    pub fn note(&mut self, impact: Impact, key: &str, message: impl Into<String>) {
        self.warnings.push(Diagnostic { impact, ..self.diagnostic(key, message.into()) });
    }

    /// Reports something about a file other than the config.
    pub fn warn_of(&mut self, warning: Diagnostic) {
        self.warnings.push(warning);
    }

    /// Reports something that makes the config unusable. Resolution goes on, to find the other problems too.
    pub fn fail(&mut self, key: &str, message: impl Into<String>) {
        let error = self.diagnostic(key, message.into());
        self.errors.push(error);
    }

    pub fn fail_with(&mut self, error: Diagnostic) {
        self.errors.push(error);
    }

    pub fn has_failed(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The secret in the first of `variables` that is set. If none is, using it names the first.
    pub fn secret_from(&mut self, variables: &[&str]) -> Secret {
        for name in variables {
            self.secrets.add_variable(name, self.environment.get(name));
        }
        match variables.iter().find_map(|name| self.environment.get(name)) {
            Some(value) => Secret::new(value),
            None => Secret::missing(MissingSecret::unset(variables.first().unwrap_or(&""))),
        }
    }

    /// The absolute path that `text` names. A relative one starts at the config file's folder.
    pub fn path_of(&self, text: &str) -> PathBuf {
        self.environment.path(text, self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")))
    }

    /// The config with its warnings, unless anything failed.
    pub fn finish(self, config: Option<Config>) -> Result<Config, Error> {
        let tidy = |mut diagnostics: Vec<Diagnostic>| {
            for diagnostic in &mut diagnostics {
                diagnostic.message = self.secrets.redact(&diagnostic.message).into_owned();
            }
            diagnostics.sort_by(|a, b| (a.line, &a.key, &a.message).cmp(&(b.line, &b.key, &b.message)));
            // Every agent that inherits a faulty default reports it.
            diagnostics.dedup();
            diagnostics
        };
        let (errors, warnings) = (tidy(self.errors), tidy(self.warnings));
        match config {
            Some(config) if errors.is_empty() => Ok(Config { warnings, ..config }),
            _ => Err(Error { errors, warnings }),
        }
    }

    fn diagnostic(&self, key: &str, message: String) -> Diagnostic {
        let mut enclosing = [key].into_iter().chain(key.rmatch_indices(['.', '[']).map(|(end, _)| &key[..end]));
        let place = enclosing.find_map(|key| self.places.get(key));
        Diagnostic {
            file: place.map(|(file, _)| file).or(self.path.as_ref()).cloned(),
            line: place.map(|&(_, line)| line),
            key: key.to_owned(),
            message,
            impact: Impact::Broken,
        }
    }
}
