//! The terminal's input while a run goes on.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

const LOOK_EVERY: Duration = Duration::from_millis(50);

const BACKSPACE: u8 = 0x08;
const DELETE: u8 = 0x7f;
const CONTROL_U: u8 = 0x15;

/// The terminal's settings, which are put back on drop.
#[derive(Debug)]
pub struct Modes(Termios);

impl Modes {
    /// `None` unless standard input is a terminal with this process in its foreground.
    pub fn save() -> Option<Self> {
        let foreground = termios::tcgetpgrp(io::stdin()).ok()? == rustix::process::getpgrp();
        termios::tcgetattr(io::stdin()).ok().filter(|_| foreground).map(Self)
    }

    fn apply(settings: &Termios) {
        // A terminal that refuses has been closed.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, settings);
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        Self::apply(&self.0);
    }
}

/// Keeps typing from disturbing the live region, and reads answers to questions. What is typed ahead is kept.
#[derive(Debug)]
pub struct Keyboard {
    modes: Modes,
    /// In a chat: the line that is being typed, which the live region shows.
    typed: Option<Vec<u8>>,
}

impl Keyboard {
    /// `None` unless a person can both see a question and answer it. In a pipeline, a pager may own the keyboard.
    pub fn open() -> Option<Self> {
        let attended = io::stdout().is_terminal() && io::stderr().is_terminal();
        let keyboard = Self { modes: Modes::save().filter(|_| attended)?, typed: None };
        keyboard.mute();
        Some(keyboard)
    }

    /// Reads what is typed from now on, key by key.
    pub fn compose(&mut self) {
        self.typed = Some(Vec::new());
        self.mute();
    }

    /// The line so far.
    pub fn typed(&self) -> String {
        String::from_utf8_lossy(self.typed.as_deref().unwrap_or_default()).into_owned()
    }

    /// The next line that is composed. It never comes outside a chat.
    pub async fn composed(&mut self) -> String {
        let Some(typed) = &mut self.typed else { return std::future::pending().await };
        loop {
            let mut key = [0];
            while rustix::io::ioctl_fionread(io::stdin()).unwrap_or(0) == 0
                || rustix::io::read(io::stdin(), &mut key) != Ok(1)
            {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            match key[0] {
                b'\n' | b'\r' => {
                    return console::strip_ansi_codes(String::from_utf8_lossy(&std::mem::take(typed)).trim())
                        .into_owned();
                }
                BACKSPACE | DELETE => while typed.pop().is_some_and(is_continuation) {},
                CONTROL_U => typed.clear(),
                byte => typed.push(byte),
            }
        }
    }

    /// Stops showing what is typed.
    pub fn mute(&self) {
        let mut settings = self.modes.0.clone();
        settings.local_modes.remove(LocalModes::ECHO);
        settings.local_modes.set(LocalModes::ICANON, self.typed.is_none());
        Modes::apply(&settings);
    }

    /// Shows typing again, and drops what was typed before, which cannot be the answer to an unseen question.
    pub fn listen(&self) {
        Modes::apply(&self.modes.0);
        let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
    }

    /// The next line. It looks before it reads, because a blocked read could not be given up when the question lapses.
    pub async fn line(&self) -> String {
        while rustix::io::ioctl_fionread(io::stdin()).unwrap_or(0) == 0 {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let mut line = [0; 4096];
        let length = rustix::io::read(io::stdin(), &mut line).unwrap_or(0);
        String::from_utf8_lossy(&line[..length]).trim().to_lowercase()
    }
}

/// Whether a byte of UTF-8 is not the first of its character.
fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}
