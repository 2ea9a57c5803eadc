//! From a file's text to its sections.
//!
//! The sections' types are the one description of the format. Their schema tells `conform` which keys exist, so a new
//! field gets `${NAME}`, warnings and documentation by deriving `Deserialize` and `JsonSchema`. Two things to know:
//! a serde `alias` is not in the schema, so it does not work; and a field that restricts something names its strictest
//! value with `#[schemars(extend("x-closed" = …))]`, which applies when the key is misspelt, its value makes no sense,
//! or it holds an allow or deny list that Baton does not have.

mod conform;
mod include;
mod parse;
mod shape;
mod unsupported;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
    path::Path,
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Diagnostic, Environment,
    acp::AcpSection,
    agents::AgentsSection,
    channels::{AccessGroupSection, BindingSection, ChannelsSection, CommandsSection, MessagesSection, PluginsSection},
    gateway::GatewaySection,
    hooks::HooksSection,
    mcp::McpSection,
    models,
    resolver::Resolver,
    secret::is_sensitive,
    session::SessionSection,
    skills::SkillsSection,
    tools::ToolsSection,
};

const MAX_BYTES: u64 = 4 << 20;

/// Baton's config file: JSON5, in OpenClaw's layout.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Baton config")]
pub(crate) struct File {
    pub agents: AgentsSection,
    pub models: models::ModelsSection,
    #[schemars(extend("x-closed" = {"deny": ["*"]}))]
    pub tools: ToolsSection,
    pub session: SessionSection,
    pub channels: ChannelsSection,
    pub messages: MessagesSection,
    /// Which agent answers in which chat.
    pub bindings: Vec<BindingSection>,
    #[schemars(extend("x-closed" = {"ownerAllowFrom": [], "allowFrom": {"*": []}}))]
    pub commands: CommandsSection,
    /// Lists of people, by name.
    #[serde(rename = "accessGroups")]
    pub access_groups: BTreeMap<String, AccessGroupSection>,
    pub plugins: PluginsSection,
    pub gateway: GatewaySection,
    pub mcp: McpSection,
    pub acp: AcpSection,
    pub skills: SkillsSection,
    #[schemars(extend("x-closed" = {"enabled": false}))]
    pub cron: CronSection,
    #[schemars(extend("x-closed" = {"enabled": false}))]
    pub hooks: HooksSection,
    /// Values for variables that the environment does not set, here or under `vars`. Commands get all but secrets.
    #[allow(dead_code, reason = "read before the other sections, by `adopt_variables`")]
    env: BTreeMap<String, Value>,
    #[serde(skip)]
    pub keys_turned_on: BTreeSet<String>,
}

/// Jobs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CronSection {
    /// False stops every job and heartbeat. Default: true.
    #[schemars(extend("x-closed" = false))]
    pub enabled: Option<bool>,
}

/// The JSON Schema of the config file, as text.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(File).as_value())
}

/// The text of a first config file, on the provider whose key is set.
pub fn starter(environment: &Environment) -> String {
    let model = models::DefaultModel::by_key(environment).unwrap_or_else(models::DefaultModel::last_resort).first;
    include_str!("starter.json5").replace("PROVIDER/MODEL", &model.to_string())
}

/// The sections in `text`, or nothing if errors were reported.
pub(crate) fn read(text: &str, resolver: &mut Resolver) -> Option<File> {
    let path = resolver.path.clone().unwrap_or_default();
    let mut tree = include::assemble(text, &path, resolver).map_err(|error| resolver.fail_with(error)).ok()?;
    adopt_variables(&tree["env"], resolver);
    conform::to_schema(&mut tree, schemars::schema_for!(File).as_value(), resolver);
    if resolver.has_failed() {
        return None;
    }
    let keys_turned_on = keys_turned_on(&tree, "").into_iter().collect();
    let read = serde_path_to_error::deserialize(tree).map(|file| File { keys_turned_on, ..file });
    read.map_err(|error| resolver.fail(&error.path().to_string(), error.inner().to_string())).ok()
}

pub(crate) fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Diagnostic::about(path, format!("cannot be read: {error}")))? as u64 > MAX_BYTES {
        return Err(Diagnostic::about(path, format!("is too large: a config may have {} MiB", MAX_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Diagnostic::about(path, "is not UTF-8 text; save it as UTF-8")),
    }
}

fn keys_turned_on(tree: &Value, path: &str) -> Vec<String> {
    let turned_on = tree.as_object().into_iter().flatten().filter(|(_, value)| **value != false && **value != 0);
    let with_those_below = |(key, value): (&String, &Value)| {
        let path = parse::child(path, key);
        keys_turned_on(value, &path).into_iter().chain([path])
    };
    turned_on.flat_map(with_those_below).collect()
}

fn adopt_variables(env: &Value, resolver: &mut Resolver) {
    for (name, value) in [env, &env["vars"]].into_iter().filter_map(Value::as_object).flatten() {
        let Some(text) = shape::scalar_text(value) else {
            if name != "vars" {
                resolver.note(crate::Impact::Lost, &format!("env.{name}"), "is not supported, and is ignored");
            }
            continue;
        };
        let expanded = resolver.environment.expand(&text);
        if expanded.unset.is_none() {
            resolver.environment.set_default(name, expanded.text);
        }
        if is_sensitive(name) {
            resolver.secret_from(&[name]);
        }
    }
}
