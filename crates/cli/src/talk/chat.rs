//! `baton chat`: a conversation.

use std::io::{self, IsTerminal};

use console::style;

use super::{Conversation, Target, ask, editor::Editor, follow::Unused};
use crate::{
    client::Gateway,
    error::Error,
    manage::sessions,
    signals::Signals,
    view::{
        output::{Format, note},
        text,
    },
};

/// Talks until the input ends.
pub async fn run(target: Target, gateway: &mut Gateway, signals: &mut Signals) -> Result<(), Error> {
    let mut conversation = signals.unless(target.resolve(gateway, None)).await?;
    if conversation.model.is_some() {
        // Once, and now: a wrong name is told at the start, and a later `/model` is not undone by the next message.
        signals.unless(conversation.send(gateway, "/model".to_owned(), None)).await?;
        conversation.model = None;
    }
    let mut chat = Chat { conversation, gateway, signals, unused: None };
    if io::stdin().is_terminal() { chat.at_terminal().await } else { chat.scripted().await }
}

struct Chat<'a> {
    conversation: Conversation,
    gateway: &'a mut Gateway,
    signals: &'a mut Signals,
    /// Absent unless a person is typing.
    unused: Option<Unused>,
}

impl Chat<'_> {
    /// A person can try again, so a failed turn does not end the conversation.
    async fn at_terminal(&mut self) -> Result<(), Error> {
        let Conversation { key, agent, .. } = &self.conversation;
        let mut editor = Editor::new(agent, &self.gateway.config().state_dir)?;
        let session = self.signals.unless(sessions::get(self.gateway, key)).await?;
        let model = session.map_or_else(|| agent.model.clone(), |session| session.model);
        let greeting = format!("{key} on {model}. /help lists the commands, Ctrl-C stops a run, Ctrl-D leaves.");
        note(style(text::line(&greeting)).for_stderr().dim());
        while let Some(message) = self.signals.unless(editor.read(self.unused.get_or_insert_default())).await? {
            match self.turn(message).await {
                Err(error) if self.signals.terminated() => return Err(error),
                Err(error) => error.report(),
                Ok(()) => {}
            }
            note("");
        }
        Ok(())
    }

    /// Each line of standard input is a message. The first failure ends it.
    async fn scripted(&mut self) -> Result<(), Error> {
        let reading = async { tokio::task::spawn_blocking(|| ask::read(io::stdin())).await? };
        let script = self.signals.unless(reading).await?;
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if Editor::is_farewell(line) {
                break;
            }
            self.turn(line.to_owned()).await?;
        }
        Ok(())
    }

    async fn turn(&mut self, message: String) -> Result<(), Error> {
        let run = self.conversation.exchange(
            self.gateway,
            message,
            None,
            Format { json: false },
            self.signals,
            self.unused.as_mut(),
        );
        Error::unless_ok(&run.await?)
    }
}
