//! Baton's own tools, each described once.
//!
//! A model pays for every word here on every call, and a weak model fills in every argument that it sees. So a
//! [`Spec`] has a lean form, and marks the arguments that are accepted without being shown.

mod session;
mod spec;
mod workspace;

pub use session::SessionTool;
pub use spec::{Effect, Group, Offer, Spec};

/// The tools in the order in which they are offered. A small model prefers the first that fits, so the session tools
/// come before the workspace tools: asked to delegate a command, it would otherwise run it itself.
pub fn all() -> impl Iterator<Item = &'static Spec> {
    SessionTool::ALL.iter().map(|tool| tool.spec()).chain(&workspace::ALL)
}

/// The tool with this name, unless it is an MCP server's or does not exist.
pub fn named(name: &str) -> Option<&'static Spec> {
    let name = present_name(name);
    all().find(|spec| spec.name == name)
}

/// What a call of a tool does. One that is not known to be harmless, such as an MCP server's, changes things.
pub fn effect_of(name: &str) -> Effect {
    named(name).map_or(Effect::Changes, |spec| spec.effect)
}

/// A tool's name, given that or the other one that OpenClaw's skills call it by.
pub fn present_name(name: &str) -> &str {
    if name == "cron" { "automations" } else { name }
}
