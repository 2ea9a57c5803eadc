//! The chat's prompt: line editing, history, and completion of slash commands.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use baton_domain::Verb;
use baton_proto::v1::Agent;
use parking_lot::Mutex;
use rustyline::{
    Behavior, Cmd, CompletionType, Config, Context, Helper, KeyCode, KeyEvent, Modifiers, completion::Completer,
    error::ReadlineError, highlight::Highlighter, hint::Hinter, history::FileHistory, validate::Validator,
};

use super::{follow::Unused, keyboard::Modes};
use crate::{
    error::Error,
    setup::create_folder_of,
    view::{output::note, text},
};

const HISTORY_LENGTH: usize = 1000;

/// Reads messages from the terminal.
pub struct Editor {
    lines: Arc<Mutex<rustyline::Editor<Commands, FileHistory>>>,
    prompt: String,
    history: Option<PathBuf>,
    /// A signal can end the process while a thread still holds the terminal raw.
    _modes: Option<Modes>,
}

impl Editor {
    /// An editor that completes the agent's commands, and keeps its history in the state folder.
    pub fn new(agent: &Agent, state: &Path) -> Result<Self, Error> {
        let config = Config::builder()
            .behavior(Behavior::PreferTerm)
            .completion_type(CompletionType::List)
            .history_ignore_space(true)
            .max_history_size(HISTORY_LENGTH)?
            .auto_add_history(true)
            .build();
        let mut lines = rustyline::Editor::with_config(config)?;
        let own = Verb::MENU.into_iter().map(|(_, name, _)| name).chain(["exit"]);
        let names = own.chain(agent.skills.iter().map(|skill| skill.name.as_str()));
        lines.set_helper(Some(Commands(names.map(|name| format!("/{} ", text::line(name))).collect())));
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let history = state.join("chat-history");
        // There is none at first. Saving the first line reports any other fault.
        let _ = create_folder_of(&history);
        let _ = lines.load_history(&history);
        let prompt = format!("{}> ", text::line(&agent.agent_id));
        Ok(Self { lines: Arc::new(Mutex::new(lines)), prompt, history: Some(history), _modes: Modes::save() })
    }

    /// Whether the line ends the conversation.
    pub fn is_farewell(line: &str) -> bool {
        matches!(line, "/exit" | "/quit")
    }

    /// The next message, or `None` when the person leaves.
    pub async fn read(&mut self, unused: &mut Unused) -> Result<Option<String>, Error> {
        if let Some(line) = unused.lines.pop_front() {
            return Ok(Some(line).filter(|line| !Self::is_farewell(line)));
        }
        loop {
            let begun = std::mem::take(&mut unused.begun);
            let (lines, prompt) = (self.lines.clone(), self.prompt.clone());
            match tokio::task::spawn_blocking(move || lines.lock().readline_with_initial(&prompt, (&begun, ""))).await?
            {
                Ok(line) if Self::is_farewell(line.trim()) => return Ok(None),
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => {
                    self.save_history();
                    return Ok(Some(line.trim().to_owned()));
                }
                Err(ReadlineError::Interrupted) => note("Ctrl-D or /exit leaves."),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn save_history(&mut self) {
        if let Some(path) = &self.history
            && let Err(error) = self.lines.lock().append_history(path)
        {
            note(format_args!("The history is not saved, because {} cannot be written: {error}", path.display()));
            self.history = None;
        }
    }
}

/// The slash commands, each with its slash and a space after it.
struct Commands(Vec<String>);

impl Completer for Commands {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        Ok((0, self.0.iter().filter(|command| command.starts_with(&line[..cursor])).cloned().collect()))
    }
}

impl Hinter for Commands {
    type Hint = String;
}

impl Highlighter for Commands {}
impl Validator for Commands {}
impl Helper for Commands {}
