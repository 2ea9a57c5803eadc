//! What arrives from outside: messages, slash commands, chats and calls through the API.

pub(crate) mod api;
pub(crate) mod chat;
mod commands;
mod conversations;
mod history;
pub(crate) mod hooks;
pub(crate) mod jobs;
pub(crate) mod message;
mod repeats;
pub(crate) mod resume;

pub use api::{ApiRequest, Invocation, Invoked};
pub use chat::{ChatMessage, Reception, pairing::Pairing};
pub use commands::SkillMenu;
pub use history::{Earlier, Speaker};
pub use hooks::Hook;
pub use message::{Choices, Request};
pub use resume::Resumption;
