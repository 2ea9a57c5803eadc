//! Telling a slash command from ordinary text.

use crate::text::fold;

/// A command that the registry answers itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlashCommand {
    /// Which one.
    pub verb: Verb,
    /// The rest of the message, trimmed.
    pub argument: String,
}

/// The built-in commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "see `Verb::MENU`")]
pub enum Verb {
    Stop,
    Continue,
    New,
    Status,
    Usage,
    Model,
    Think,
    Compact,
    Subagents,
    Agents,
    Approve,
    Deny,
    Help,
}

impl Verb {
    /// Each command with its name and what it does.
    pub const MENU: [(Self, &'static str, &'static str); 13] = [
        (Self::Stop, "stop", "Stop the work in this conversation"),
        (Self::Continue, "continue", "Go on with the last request that did not finish"),
        (Self::New, "new", "Stop, and start a fresh conversation"),
        (Self::Status, "status", "Show what is going on, and what it has cost"),
        (Self::Usage, "usage", "Show the calls, tokens and dollars of the last days"),
        (Self::Model, "model", "Show the model, or change it: /model NAME, /model default"),
        (Self::Think, "think", "Show how much the model reasons, or change it: /think high, /think default"),
        (Self::Compact, "compact", "Have the conversation so far summarised"),
        (Self::Subagents, "subagents", "List the subagents, or: /subagents kill NAME, /subagents steer NAME TEXT"),
        (Self::Agents, "agents", "List the agents"),
        (Self::Approve, "approve", "Let a command run: /approve ID"),
        (Self::Deny, "deny", "Refuse a command: /deny ID"),
        (Self::Help, "help", "List the commands"),
    ];
}

impl SlashCommand {
    /// The built-in command that `text` is, if any.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, argument) = split_command(text)?;
        let name = match name.to_lowercase().as_str() {
            "reset" => "new".to_owned(),
            // Telegram sends /start when a person first opens the chat.
            "start" | "commands" => "help".to_owned(),
            name => name.to_owned(),
        };
        let (verb, ..) = Verb::MENU.into_iter().find(|(_, known, _)| *known == name)?;
        Some(Self { verb, argument: argument.to_owned() })
    }
}

/// The name and the rest of a text that has the form `/name rest`. A path such as `/etc/hosts` does not.
pub fn split_command(text: &str) -> Option<(&str, &str)> {
    let text = text.trim().strip_prefix(['/', '／'])?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let name = word.split_once('@').map_or(word, |(name, _bot)| name).trim_end_matches(':');
    let is_name = (1..=128).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_name.then_some((name, rest.trim()))
}

/// The form in which skills' commands are compared. Telegram allows no hyphen, so an underscore stands for one.
pub fn command_form(name: &str) -> String {
    fold(name).replace([' ', '_'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_people_type_them() {
        for text in ["/model opus", " /Model@some_bot\n opus ", "/model: opus", "／model\u{3000}opus"] {
            assert_eq!(SlashCommand::parse(text), Some(SlashCommand { verb: Verb::Model, argument: "opus".into() }));
        }
    }

    #[test]
    fn paths_and_prose_are_not_commands() {
        for text in ["/etc/hosts is broken", "please /stop", "/", "/ stop", "//stop"] {
            assert_eq!(split_command(text), None, "{text}");
        }
        assert_eq!((split_command("/draft a b"), SlashCommand::parse("/draft a b")), (Some(("draft", "a b")), None));
    }
}
