//! The notice that tells a model the names of its subagents. The registry writes it, and a runner reads it back.

use serde_json::Value;

const LEAD: &str = "Your subagents, by name: ";
const ADVICE: &str = ". Use sessions_send for one, and sessions_bridge for two or more.";
const NONE_LEFT: &str = "Your earlier subagents are gone.";

/// The notice for these names.
pub fn notice(names: &[String]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| Value::from(name.as_str()).to_string()).collect();
    if quoted.is_empty() { NONE_LEFT.to_owned() } else { format!("{LEAD}{}{ADVICE}", quoted.join(", ")) }
}

/// The names in a notice, unless it is about something else.
pub fn names_in(notice: &str) -> Option<Vec<String>> {
    let quoted = if notice == NONE_LEFT { "" } else { notice.strip_prefix(LEAD)?.strip_suffix(ADVICE)? };
    serde_json::from_str(&format!("[{quoted}]")).ok()
}
