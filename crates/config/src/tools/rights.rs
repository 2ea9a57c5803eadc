//! Profiles and allow and deny lists, as layers of tool policy.

use baton_domain::{
    policy::{
        ToolFilter,
        tool_names::{is_unknown_group, slip_for, tool_patterns},
    },
    tools::SessionTool,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::resolver::Resolver;

/// Tool names, globs and groups: group:fs, group:runtime, group:web, group:sessions, group:memory and others. Deny wins.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Rules {
    /// The tools to start from. Default: "full".
    #[schemars(extend("x-closed" = "minimal"))]
    profile: Option<Profile>,
    /// Only these tools. An empty list sets no limit.
    #[schemars(extend("x-closed" = ["read_result"]))]
    allow: Option<Vec<String>>,
    /// Tools to add to `profile` and `allow`.
    also_allow: Vec<String>,
    /// Never these tools.
    #[schemars(extend("x-closed" = ["*"]))]
    deny: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Profile {
    Minimal,
    Messaging,
    Coding,
    Full,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct NestedRules {
    #[schemars(extend("x-closed" = {"deny": ["*"]}))]
    tools: Rules,
}

impl NestedRules {
    pub fn layers(&self, key: &str, resolver: &mut Resolver) -> Vec<ToolFilter> {
        self.tools.layers(&format!("{key}.tools"), resolver)
    }

    /// The tools that a sandbox binds, and those others that a level names. `web_fetch` and MCP tools run outside it.
    pub fn sandbox_layer(levels: &[&Self]) -> ToolFilter {
        let bound = ["group:fs", "group:runtime", "group:sessions", "group:messaging"].map(String::from);
        let lists = levels.iter().flat_map(|level| level.tools.allow.iter().chain([&level.tools.also_allow]));
        let named = lists.flat_map(|names| tool_patterns(names));
        ToolFilter { allow: Some(bound.into_iter().chain(named).collect()), deny: Vec::new() }
    }
}

impl Rules {
    pub fn layers(&self, key: &str, resolver: &mut Resolver) -> Vec<ToolFilter> {
        Self::profile_of(&[self]).into_iter().chain(self.lists(key, resolver)).collect()
    }

    /// The layer of the last profile that is set. Unlike lists, a later profile replaces an earlier one.
    pub fn profile_of(levels: &[&Self]) -> Option<ToolFilter> {
        let also = levels.iter().map(|rules| &*rules.also_allow).rfind(|also| !also.is_empty()).unwrap_or_default();
        let only = |base: &[&str]| ToolFilter {
            allow: Some(base.iter().map(ToString::to_string).chain(tool_patterns(also)).collect()),
            deny: Vec::new(),
        };
        match levels.iter().rev().find_map(|rules| rules.profile)? {
            Profile::Minimal => Some(only(&[SessionTool::Status.name()])),
            Profile::Messaging => Some(only(&["group:sessions", "group:messaging"])),
            Profile::Coding if !only(&[]).permits("message") => {
                Some(ToolFilter { allow: None, deny: vec!["message".to_owned()] })
            }
            Profile::Coding | Profile::Full => None,
        }
    }

    /// The layer of `allow` and `deny`.
    pub fn lists(&self, key: &str, resolver: &mut Resolver) -> Option<ToolFilter> {
        if self.allow.as_ref().is_some_and(Vec::is_empty) {
            resolver.warn(&format!("{key}.allow"), "is empty, which sets no limit; to allow nothing, deny \"*\"");
        }
        let listed = self.allow.as_deref().filter(|names| !names.is_empty());
        let allow = listed.map(|names| [tool_patterns(names), tool_patterns(&self.also_allow)].concat());
        for name in allow.iter().flatten() {
            if let Some(meant) = slip_for(name) {
                resolver.warn(&format!("{key}.allow"), format!("{name:?} is not a tool; did you mean {meant:?}?"));
            }
        }
        let deny: Vec<_> = tool_patterns(&self.deny)
            .into_iter()
            .flat_map(|name| denied(name, &format!("{key}.deny"), resolver))
            .collect();
        (allow.is_some() || !deny.is_empty()).then_some(ToolFilter { allow, deny })
    }
}

/// What one deny rule refuses. A rule that is not understood refuses all that it may have meant.
fn denied(name: String, key: &str, resolver: &mut Resolver) -> Vec<String> {
    let is_unreadable = name.contains("${") || is_unknown_group(&name);
    let meant = slip_for(&name).or(is_unreadable.then_some("*"));
    if let Some(meant) = meant {
        resolver.warn(key, format!("{name:?} is not a tool or group, so {meant:?} is denied in its place"));
    }
    [name].into_iter().chain(meant.map(str::to_owned)).collect()
}
