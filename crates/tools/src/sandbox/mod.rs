//! The confinement of one command. The runner works out its [`Grants`], and its supervisor enforces them.
//!
//! Landlock decides which files a command can open, and seccomp closes the ways around that. Neither needs a privilege,
//! so both work in a container. Namespaces come on top where the kernel allows them, and hide what Landlock cannot.

mod grants;
mod home;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod namespaces;
mod programs;
mod settings;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub(crate) use self::grants::{Grants, Request};
pub(crate) use self::programs::{TOOLCHAIN_VARIABLES, is_system_folder};
pub(crate) use self::settings::SettingsCache;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::unsupported::{enter, forbid_prying, hide_process, isolate};
#[cfg(target_os = "linux")]
pub(crate) use self::{
    linux::{enter, forbid_prying, hide_process},
    namespaces::isolate,
};

/// Whether a command has namespaces of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    /// It sees only its own processes, terminals and shared memory.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Namespaces,
    /// It shares them with the rest of the machine.
    None,
}

/// Why a command cannot be confined here, and what to do about it. An owner reads this.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unenforceable(pub String);

/// The remedy that always works.
const TURN_OFF: &str = "set agents.defaults.sandbox.mode to \"off\" to run commands unconfined and unasked";
