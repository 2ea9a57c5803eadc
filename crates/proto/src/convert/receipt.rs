//! Receipts.

use baton_domain::{Command, Receipt};

use super::{optional, wire};
use crate::v1 as pb;

impl pb::Receipt {
    /// A receipt for the wire, unless nothing was done.
    pub fn of(receipt: Receipt) -> Option<Self> {
        let command = |Command { command, exit_code }| pb::CommandRun { command, exit_code };
        (!receipt.is_empty()).then(|| Self {
            tool_calls: receipt.tool_calls,
            files: receipt.files,
            more_files: receipt.more_files,
            commands: receipt.commands.into_iter().map(command).collect(),
            command_count: receipt.command_count,
            interrupted: receipt.interrupted,
            verified: receipt.verified,
            branch: wire::text(receipt.branch),
        })
    }
}

impl From<pb::Receipt> for Receipt {
    fn from(receipt: pb::Receipt) -> Self {
        let command = |pb::CommandRun { command, exit_code }| Command { command, exit_code };
        Self {
            tool_calls: receipt.tool_calls,
            files: receipt.files,
            more_files: receipt.more_files,
            commands: receipt.commands.into_iter().map(command).collect(),
            command_count: receipt.command_count,
            interrupted: receipt.interrupted,
            verified: receipt.verified,
            branch: optional(receipt.branch),
        }
    }
}
