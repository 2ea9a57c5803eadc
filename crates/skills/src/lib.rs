//! Skills and the other workspace files that shape a prompt.
//!
//! A runner keeps one [`Library`], and asks it for an agent's [`View`] at each turn. [`check`] reports on a config and
//! its skills together.

mod allowed_tools;
mod bootstrap;
mod built_in;
mod discovery;
mod front_matter;
mod gate;
mod library;
mod report;
mod scan;
mod skill;
mod view;

pub use bootstrap::{BootstrapFile, fit};
pub use library::Library;
pub use report::{AgentReport, Report, SkillReport, check};
pub use skill::Skill;
pub use view::View;
