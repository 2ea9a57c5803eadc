//! The config file, its diagnostics and its reload.
//!
//! A [`Loader`] finds the file and turns it into an immutable [`Config`] in three steps: `file` parses the text and
//! fits it to the schema, serde reads it into each module's `…Section` types, and each module resolves its sections.
//! A [`LiveConfig`] repeats that whenever the file is saved.

pub mod channels;
mod hooks;

mod acp;
mod agents;
mod config;
mod diagnostic;
mod environment;
mod file;
mod gateway;
mod live;
mod loader;
mod mcp;
mod models;
mod openclaw;
mod resolver;
mod secret;
mod session;
mod skills;
mod tools;

pub use acp::OutsideEntry;
pub use agents::{Agent, FileLimits, SandboxPaths};
pub use config::Config;
pub use diagnostic::{Diagnostic, Error, Impact};
pub use environment::Environment;
pub use file::{schema, starter};
pub use gateway::{Gateway, TlsFiles, TokenError};
pub use hooks::Hooks;
pub use live::LiveConfig;
pub use loader::Loader;
pub use mcp::{McpServer, McpTransport};
pub use models::{Api, Billing, Cost, Dialect, Effort, ModelSpec, Prices, Provider, ReasoningTags, UnknownProvider};
pub use openclaw::{Belongings, OpenClaw};
pub use secret::{MissingSecret, Secret, Secrets};
pub use skills::{SkillEntry, SkillSettings};
pub use tools::{ExecSettings, WebFetch, WebSearch};
