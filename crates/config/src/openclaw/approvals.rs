//! OpenClaw's stored exec approvals: one JSON document, in a file or in a row of its SQLite database.
//!
//! They limit commands on top of `tools.exec`. Ones that exist and cannot be read make every command ask.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use baton_domain::{
    AgentId,
    policy::{ExecAsk, ExecPolicy, ExecSecurity},
    text::fold,
};

use serde::Deserialize;
use serde_json::{Map, Value};

use wildmatch::WildMatch;

use super::may_exist;
use crate::{
    Diagnostic, ExecSettings, file,
    resolver::Resolver,
    tools::{Ask, Security},
};

/// The JSON file, the database, and the log that holds the database's newest rows.
pub(super) fn files_in(folder: &Path) -> [PathBuf; 3] {
    ["exec-approvals.json", "state/openclaw.sqlite", "state/openclaw.sqlite-wal"].map(|name| folder.join(name))
}

/// Every document that applies to a config, with the file that holds it.
pub(crate) struct StoredApprovals(Vec<(PathBuf, Document)>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    defaults: Option<Rules>,
    /// By agent, or `*`.
    agents: BTreeMap<String, Rules>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rules {
    security: Option<Security>,
    ask: Option<Ask>,
    allowlist: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Entry {
    Bare(String),
    Full { pattern: String, arg_pattern: Option<String>, source: Option<String> },
}

impl StoredApprovals {
    pub fn read(resolver: &mut Resolver) -> Self {
        let places = resolver.openclaw.clone();
        let mut found: Vec<_> = places.approval_folders.iter().flat_map(|it| read_folder(it, resolver)).collect();
        if let Some(usual) = places.usual_folder.filter(|_| found.is_empty()) {
            found = read_folder(&usual, resolver);
        }
        Self(found)
    }

    /// Adds these limits to an agent's policy. OpenClaw's config has no allowlist, so unless Baton's key for one is
    /// set, the stored entries serve as that too.
    pub fn apply_to(
        &self,
        agent: &AgentId,
        (policy, settings): (&mut ExecPolicy, &ExecSettings),
        has_own_allowlist: bool,
        resolver: &mut Resolver,
    ) {
        for (path, document) in &self.0 {
            let levels = document.levels_for(agent);
            let security = levels.iter().find_map(|rules| rules.security).map_or(ExecSecurity::Full, Into::into);
            let mut allowlist = Vec::new();
            if [security, policy.security].contains(&ExecSecurity::Allowlist) {
                for entry in levels.iter().flat_map(|rules| &rules.allowlist) {
                    allowlist.extend(entry.as_listed(path, settings, resolver));
                }
            }
            if !has_own_allowlist {
                policy.allowlist.extend(allowlist.iter().cloned());
            }
            let ask = levels.iter().find_map(|rules| rules.ask).map_or(policy.ask, ExecAsk::from);
            let strict_inline_eval = policy.strict_inline_eval;
            policy.stored.push(ExecPolicy { security, ask, allowlist, strict_inline_eval, ..ExecPolicy::default() });
        }
    }
}

impl Document {
    /// The rules for an agent, narrowest first. `default` is an older name for `main`.
    fn levels_for(&self, agent: &AgentId) -> Vec<&Rules> {
        let older = (*agent == AgentId::main()).then_some("default");
        let named = |name: &str| self.agents.iter().find(|(key, _)| fold(key) == name).map(|(_, rules)| rules);
        [Some(agent.as_str()), older, Some("*")].into_iter().flatten().filter_map(named).chain(&self.defaults).collect()
    }

    fn always_asking() -> Self {
        Self { defaults: Some(Rules { ask: Some(Ask::Always), ..Rules::default() }), ..Self::default() }
    }
}

impl Entry {
    /// The entries of `tools.exec.allowlist` that allow the same.
    ///
    /// OpenClaw matches the path that a program resolves to, and Baton the word that was typed. So a path also lists
    /// the program's bare name if `PATH` leads there.
    fn as_listed(&self, file: &Path, settings: &ExecSettings, resolver: &mut Resolver) -> Vec<String> {
        let pattern = match self {
            Self::Bare(pattern) | Self::Full { pattern, arg_pattern: None, source: None } => pattern.trim(),
            Self::Full { pattern, .. } => {
                let message = format!("{pattern:?} is allowed only with certain arguments, so it counts as not listed");
                resolver.warn_of(Diagnostic::about(file, message));
                return Vec::new();
            }
        };
        let mut words = vec![pattern.to_owned()];
        if let Some((_, name)) = pattern.rsplit_once('/').filter(|_| pattern.starts_with(['/', '~'])) {
            let pattern = resolver.path_of(pattern).to_string_lossy().into_owned();
            let search_path = env::split_paths(resolver.environment.get("PATH").unwrap_or_default());
            let mut programs = settings.path_prepend.iter().cloned().chain(search_path).map(|folder| folder.join(name));
            let matches = |program: &Path| {
                let program = program.to_string_lossy();
                let same_depth = program.matches('/').count() == pattern.matches('/').count();
                (same_depth || pattern.contains("**")) && WildMatch::new(&pattern).matches(&program)
            };
            let leads_there = programs.find(|program| program.is_file()).is_some_and(|program| matches(&program));
            words = leads_there.then(|| name.to_owned()).into_iter().chain([pattern]).collect();
        }
        words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect()
    }
}

fn read_folder(folder: &Path, resolver: &mut Resolver) -> Vec<(PathBuf, Document)> {
    let [json, database, _] = files_in(folder);
    let mut texts = Vec::new();
    if may_exist(&json) {
        texts.push((&json, file::read_text(&json).map_err(|problem| problem.message)));
    }
    if may_exist(&database) {
        match super::database::rows(&database, "exec_approvals_config", "SELECT raw_json FROM exec_approvals_config") {
            Ok(rows) => texts.extend(rows.into_iter().flatten().map(|text| (&database, Ok(text)))),
            Err(error) => texts.push((&database, Err(error.to_string()))),
        }
    }
    let document = |(path, text): (&PathBuf, Result<String, String>)| {
        let document = text.and_then(|text| parse(&text).map_err(|error| error.to_string())).unwrap_or_else(|why| {
            let message =
                format!("OpenClaw's exec approvals cannot be read ({why}); until they can, every command asks");
            resolver.warn_of(Diagnostic::about(path, message));
            Document::always_asking()
        });
        (path.clone(), document)
    };
    texts.into_iter().map(document).collect()
}

fn parse(text: &str) -> serde_json::Result<Document> {
    Document::deserialize(Value::Object(serde_json::from_str::<Map<_, _>>(text)?))
}
