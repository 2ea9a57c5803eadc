//! Lists of tools as people and models write them.

use crate::{
    text::{closest, fold},
    tools::{self, Group, SessionTool},
};

/// Baton's own tools, and their groups.
fn known_names() -> impl Iterator<Item = &'static str> {
    tools::all().flat_map(|spec| [spec.name].into_iter().chain(spec.group.map(Group::name))).chain(["bash", "cron"])
}

/// Whether a pattern is a glob, or names one of Baton's own tools or groups.
pub fn is_understood(pattern: &str) -> bool {
    pattern.contains(['*', '?']) || known_names().any(|known| known == pattern)
}

/// Whether a pattern names a group that does not exist, so that denying it would deny nothing.
pub fn is_unknown_group(pattern: &str) -> bool {
    pattern.starts_with("group:") && !is_understood(pattern)
}

/// The tool that `name` misspells. Names that are far from any may be MCP tools, or tools that only OpenClaw has.
pub fn slip_for(name: &str) -> Option<&'static str> {
    closest(name, known_names()).filter(|_| !is_understood(name))
}

/// The patterns of a list, with OpenClaw's further groups replaced by their members in Baton.
pub fn tool_patterns(entries: &[String]) -> Vec<String> {
    let members = |name: &str| match name {
        "bundle-mcp" | "group:plugins" => vec!["*__*".to_owned()],
        "group:openclaw" => {
            ["web", "sessions", "messaging", "automation", "memory"].map(|name| format!("group:{name}")).into()
        }
        "group:agents" => vec![SessionTool::AgentsList.name().to_owned()],
        "group:media" | "group:nodes" | "group:ui" => vec![],
        name => vec![name.to_owned()],
    };
    patterns(entries).iter().flat_map(|name| members(name)).collect()
}

/// One pattern an entry, also where several were typed into one string.
pub fn patterns(entries: &[String]) -> Vec<String> {
    let words = entries.iter().flat_map(|entry| entry.split(|c: char| c == ',' || c.is_whitespace()));
    words.filter(|word| !word.is_empty()).map(fold).collect()
}
