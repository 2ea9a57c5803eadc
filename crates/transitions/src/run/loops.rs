//! A model that repeats a failing call is told so, and then stopped, long before it has spent its budget.

use baton_domain::{Arguments, ToolCall, ToolOutput};
use serde_json::json;
use uuid::Uuid;

use crate::{FailedCall, Turn};

/// This many replies in a row with the same call and the same failure end the turn.
pub(crate) const MOST_REPEATS: u32 = 5;

/// Takes note of a call's result, and adds a warning to it if the reply before had the same failure.
pub(super) fn count(turn: &mut Turn, call: &ToolCall, output: ToolOutput) -> ToolOutput {
    if !output.failed {
        // A test that fails in the same way after each new edit is work in progress, not a loop.
        turn.earlier_failures.clear();
        return output;
    }
    // The error alone leaves out the run ids, which differ between two tries of one call.
    let parts = [call.name.as_str(), &normalised(&call.arguments), &error_of(&output)];
    let digest = Uuid::new_v5(&Uuid::NAMESPACE_OID, parts.join("\0").as_bytes());
    let times = turn.earlier_failures.iter().find(|earlier| earlier.digest == digest).map_or(0, |it| it.times) + 1;
    turn.failures.push(FailedCall { digest, times });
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
pub(crate) fn is_stuck(turn: &Turn) -> bool {
    turn.failures.iter().any(|failure| failure.times >= MOST_REPEATS)
}

/// A call's arguments without their order and spacing.
pub(super) fn normalised(arguments: &str) -> String {
    let Ok(parsed) = Arguments::parse(arguments) else { return arguments.to_owned() };
    let mut pairs: Vec<_> = parsed.iter().map(|(name, value)| format!("{name}={value}")).collect();
    pairs.sort();
    pairs.join("\n")
}

/// The `error` of a JSON result, or else the whole text.
pub(crate) fn error_of(output: &ToolOutput) -> String {
    Arguments::parse(&output.text).ok().and_then(|result| result.text("error")).unwrap_or_else(|| output.text.clone())
}
