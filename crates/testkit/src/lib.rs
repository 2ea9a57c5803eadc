//! Scripted model, Telegram, Discord, Slack and MCP servers, and process control.

pub mod browser;
pub mod chat;
pub mod discord;
pub mod mcp;
pub mod model;
pub mod postgres;
pub mod released;
pub mod slack;
pub mod stand_in;
pub mod telegram;
pub mod world;

mod port;
mod skip;

pub use port::Port;
pub use skip::skip;
