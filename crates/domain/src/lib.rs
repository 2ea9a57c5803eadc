//! The vocabulary that every service shares: ids, session keys, transcripts, policies and limits.
//!
//! Nothing here does I/O or reads a clock.

pub mod control_words;
pub mod json;
pub mod limits;
pub mod media_lines;
mod plan;
pub mod policy;
pub mod roster;
mod schedule;
pub mod site;
pub mod text;
pub mod tools;
pub mod written_call;

mod arguments;
mod attachment;
mod content;
mod digest;
mod folders;
mod ids;
mod key;
mod model;
mod origin;
mod principal;
mod receipt;
mod seen;
mod slash_command;
mod time;
mod tool_definition;
mod transcript;
mod usage;

pub use arguments::{ArgumentError, Arguments};
pub use attachment::{Attachment, Upload, is_image, plain_file_name};
pub use content::{BlobId, Content, Part};
pub use digest::Digest;
pub use folders::{Folder, Folders};
pub use ids::{AgentId, CallId, Epoch, IdError, JobId, KeyName, RequestId, RunId, RunnerId, Seq, Step};
pub use key::{KeyError, SessionKey, SessionKind};
pub use model::{ModelCatalog, ModelChain, ModelError, ModelRef, PromptSize, Thinking};
pub use origin::{ChatAddress, Origin, Platform};
pub use plan::{Plan, Recipient};
pub use principal::Principal;
pub use receipt::{Command, Receipt};
pub use schedule::{Hours, Rule, Schedule, ScheduleError, Zone, read_span};
pub use seen::{Checksum, Seen, Sighting};
pub use slash_command::{SlashCommand, Verb, command_form, split_command};
pub use time::Timestamp;
pub use tool_definition::{Schema, ToolDefinition};
pub use transcript::{
    AgentMessageKind, Announcement, Ending, Entry, EntryBody, FinallyReport, ModelReply, Opaque, ToolCall, ToolOutput,
};
pub use usage::Usage;
