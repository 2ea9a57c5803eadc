//! A model that repeats a failing call is told so, and then stopped, long before it has spent its budget.

use baton_domain::{Arguments, ToolCall, ToolOutput};
use serde_json::json;
use uuid::Uuid;

use crate::{FailedCall, Turn};

/// This many replies in a row with the same call and the same failure end the turn.
pub(super) const MOST_REPEATS: u32 = 5;

impl Turn {
    /// Takes note of a call's result, and adds a warning to it if the reply before had the same failure.
    pub(super) fn count_repeat(&mut self, call: &ToolCall, output: ToolOutput) -> ToolOutput {
        if !output.failed {
            // A test that fails in the same way after each new edit is work in progress, not a loop.
            self.earlier_failures.clear();
            return output;
        }
        let digest = digest(call, &output);
        let times = self.earlier_failures.iter().find(|earlier| earlier.digest == digest).map_or(0, |it| it.times) + 1;
        self.failures.push(FailedCall { digest, times });
        if times == 1 {
            return output;
        }
        let warning = format!(
            "You have made this same call {times} times, with the same result. Do not repeat it: change it, or say \
             what failed."
        );
        output.with("warning", json!(warning))
    }

    /// Whether the latest reply has repeated a failure once too often.
    pub(super) fn is_stuck(&self) -> bool {
        self.failures.iter().any(|failure| failure.times >= MOST_REPEATS)
    }
}

/// Leaves out what differs between two tries of one call: the order and spacing of its arguments, and run ids.
fn digest(call: &ToolCall, output: &ToolOutput) -> Uuid {
    let arguments = Arguments::parse(&call.arguments).map(|arguments| {
        let mut pairs: Vec<_> = arguments.iter().map(|(name, value)| format!("{name}={value}")).collect();
        pairs.sort();
        pairs.join("\n")
    });
    let arguments = arguments.as_deref().unwrap_or(&call.arguments);
    Uuid::new_v5(&Uuid::NAMESPACE_OID, [&call.name, arguments, &error_of(output)].join("\0").as_bytes())
}

/// The `error` of a JSON result, or else the whole text.
pub(super) fn error_of(output: &ToolOutput) -> String {
    Arguments::parse(&output.text).ok().and_then(|result| result.text("error")).unwrap_or_else(|| output.text.clone())
}
