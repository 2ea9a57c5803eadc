//! Baton's own tools, each described once.
//!
//! A model pays for every word here on every call, and a weak model fills in every argument that it sees. So a
//! [`Spec`] has a lean form, and marks the arguments that are accepted without being shown.

pub(crate) mod session;
mod spec;
mod workspace;

pub use spec::{Offer, Spec};

use crate::session_tools::SessionTool;

/// The tools in the order in which they are offered. A small model prefers the first that fits, so the session tools
/// come before the workspace tools: asked to delegate a command, it would otherwise run it itself.
pub fn all() -> impl Iterator<Item = &'static Spec> {
    SessionTool::ALL.map(SessionTool::spec).into_iter().chain(&workspace::ALL)
}

/// The tool with this name, unless it is an MCP server's or does not exist.
pub fn named(name: &str) -> Option<&'static Spec> {
    all().find(|spec| spec.name == name)
}
