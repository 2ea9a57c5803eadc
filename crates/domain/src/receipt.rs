//! What a run really did, as the runtime saw it. No model writes any of it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Arguments, ToolCall, Usage, text::excerpt};

/// A receipt is stored with its run and shown to models, so each list is bounded, and so is each item.
const MOST_FILES: usize = 30;
const MOST_COMMANDS: usize = 10;
const ITEM_CHARACTERS: usize = 200;

/// The same for the short form.
const FILES_IN_WORDS: usize = 8;
const COMMANDS_IN_WORDS: usize = 3;
const CHARACTERS_IN_WORDS: usize = 80;

/// The workspace and MCP tools that a run, and the work that it started, have used.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// How many calls began.
    pub tool_calls: u32,
    /// The first files that were written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// More files were written than are listed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub more_files: bool,
    /// The last commands, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// How many commands there were in all.
    pub command_count: u32,
    /// The last calls that were cut off, and whose effect is therefore unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interrupted: Vec<String>,
    /// Whether its `verify` commands passed when they last ran. Absent: none has run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<bool>,
    /// The git branch that holds its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// A command that ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// Its start.
    pub command: String,
    /// Absent if it did not exit by itself.
    pub exit_code: Option<i32>,
}

impl Receipt {
    /// Whether nothing was done.
    pub fn is_empty(&self) -> bool {
        self.tool_calls == 0 && self.branch.is_none()
    }

    /// Notes a call that has ended.
    pub fn note(&mut self, call: &ToolCall, failed: bool, exit_code: Option<i32>) {
        self.tool_calls = self.tool_calls.saturating_add(1);
        match call.name.as_str() {
            "exec" => {
                self.command_count = self.command_count.saturating_add(1);
                keep_last(&mut self.commands, [Command { command: subject(call), exit_code }]);
            }
            "write" | "edit" if !failed => self.add_files([subject(call)]),
            _ => {}
        }
    }

    /// Notes a call that had begun to change something, and has no result.
    pub fn note_interrupted(&mut self, call: &ToolCall) {
        self.tool_calls = self.tool_calls.saturating_add(1);
        keep_last(&mut self.interrupted, [format!("{} {}", call.name, subject(call)).trim_end().to_owned()]);
    }

    /// Lists files that are not listed yet, while there is room.
    pub fn add_files(&mut self, files: impl IntoIterator<Item = String>) {
        for file in files.into_iter().map(|file| excerpt(&file, ITEM_CHARACTERS)) {
            if !self.files.contains(&file) {
                self.more_files |= self.files.len() == MOST_FILES;
                self.files.extend((self.files.len() < MOST_FILES).then_some(file));
            }
        }
    }

    /// Adds later work. That work's checks and branch say nothing about this one's, so they are left out.
    pub fn add(&mut self, later: &Self) {
        self.tool_calls = self.tool_calls.saturating_add(later.tool_calls);
        self.command_count = self.command_count.saturating_add(later.command_count);
        self.more_files |= later.more_files;
        self.add_files(later.files.iter().cloned());
        keep_last(&mut self.commands, later.commands.iter().cloned());
        keep_last(&mut self.interrupted, later.interrupted.iter().cloned());
    }

    /// The form that tool results have.
    pub fn to_json(&self, usage: Usage) -> Value {
        let commands = self.commands.iter().map(|it| json!({"command": it.command, "exitCode": it.exit_code}));
        let mut receipt =
            json!({"files": self.files, "commands": commands.collect::<Value>(), "usage": usage.to_json()});
        let earlier = (self.command_count as usize).saturating_sub(self.commands.len());
        let rare = [
            ("moreFiles", self.more_files.then_some(json!(true))),
            ("earlierCommands", (earlier > 0).then(|| json!(earlier))),
            ("interrupted", (!self.interrupted.is_empty()).then(|| json!(self.interrupted))),
            ("verified", self.verified.map(Value::from)),
            ("branch", self.branch.as_deref().map(Value::from)),
        ];
        for (name, value) in rare.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            receipt[name] = value;
        }
        receipt
    }

    /// The short form, on one line. What a model chose stands in quotes that it cannot close.
    pub fn in_words(&self) -> String {
        let quoted = |text: &String| Value::from(excerpt(text, CHARACTERS_IN_WORDS)).to_string();
        let mut parts = Vec::new();
        parts.extend(self.branch.as_ref().map(|branch| format!("branch {branch}")));
        if !self.files.is_empty() {
            let files: Vec<_> = self.files.iter().take(FILES_IN_WORDS).map(quoted).collect();
            let more = if self.more_files || files.len() < self.files.len() { " and more" } else { "" };
            parts.push(format!("wrote {}{more}", files.join(", ")));
        }
        if !self.commands.is_empty() {
            let last = self.commands.iter().skip(self.commands.len().saturating_sub(COMMANDS_IN_WORDS));
            let exit = |it: &Command| it.exit_code.map_or("no exit code".to_owned(), |code| format!("exit {code}"));
            let last: Vec<_> = last.map(|it| format!("{} ({})", quoted(&it.command), exit(it))).collect();
            parts.push(match self.command_count {
                count if count as usize > last.len() => format!("ran {count} commands, lastly {}", last.join(", ")),
                _ => format!("ran {}", last.join(", ")),
            });
        }
        parts.extend(self.interrupted.last().map(|call| format!("was cut off during {}", quoted(call))));
        parts.extend(self.verified.map(|passed| format!("verify {}", if passed { "passed" } else { "failed" })));
        if parts.is_empty() { "wrote no file and ran no command".to_owned() } else { parts.join("; ") }
    }
}

/// The command or the path that a call names.
fn subject(call: &ToolCall) -> String {
    let arguments = Arguments::parse(&call.arguments).unwrap_or_default();
    let subject = ["command", "path", "file_path"].iter().find_map(|name| arguments.text(name));
    excerpt(subject.unwrap_or_default().trim(), ITEM_CHARACTERS)
}

fn keep_last<T>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    list.extend(more);
    list.drain(..list.len().saturating_sub(MOST_COMMANDS));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CallId;

    fn call(name: &str, arguments: Value) -> ToolCall {
        ToolCall { id: CallId::new("1"), name: name.to_owned(), arguments: arguments.to_string() }
    }

    #[test]
    fn a_receipt_stays_small_and_keeps_the_last_exit_code() {
        let mut receipt = Receipt::default();
        for number in 0..1000 {
            receipt.note(&call("write", json!({"path": format!("{number}{}", "x".repeat(500))})), false, None);
            receipt.note(&call("exec", json!({"command": "y".repeat(500)})), number == 999, Some(number / 999));
        }
        let json = receipt.to_json(Usage::default());
        assert!(json.to_string().len() < 9000 && receipt.in_words().len() < 1100);
        assert_eq!((&json["earlierCommands"], &json["commands"][9]["exitCode"]), (&json!(990), &json!(1)));
        assert_eq!(json["moreFiles"], true);
    }

    #[test]
    fn a_write_that_failed_is_not_listed() {
        let mut receipt = Receipt::default();
        receipt.note(&call("write", json!({"path": "a"})), true, None);
        assert_eq!(receipt.in_words(), "wrote no file and ran no command");
    }
}
