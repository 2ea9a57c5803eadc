//! Workspace tools, the sandbox and the MCP client.
//!
//! A binary that uses a [`Toolbox`] must begin `main` with [`prepare_process`], before it parses its arguments or
//! starts a thread:
//!
//! ```no_run
//! baton_tools::prepare_process();
//! ```

mod acp;
mod caller;
mod chores;
mod error;
mod exec;
mod files;
mod git;
mod mcp;
mod memory;
mod private;
mod reach;
mod redaction;
mod sandbox;
mod toolbox;
mod web;

#[cfg(test)]
mod tests;

pub use acp::{OutsideAgent, OutsideError, OutsideEvent};
pub use caller::Caller;
pub use exec::LiveOutput;
pub use mcp::McpError;
pub use toolbox::{Outcome, Toolbox};

/// Hides this process's environment and memory from the commands that it runs.
///
/// Each command is watched by a second copy of the binary. In that copy, this call does the watching and never returns.
pub fn prepare_process() {
    sandbox::hide_process();
    if std::env::args_os().skip(1).eq(exec::supervisor::ARGUMENTS.iter().copied()) {
        exec::supervisor::main();
    }
}
