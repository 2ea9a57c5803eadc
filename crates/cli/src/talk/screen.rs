//! The lines at the foot of the terminal that are redrawn while a run goes on.

use console::Term;

use crate::view::{text, tree::Tree};

/// The live region, on standard error. The cursor rests below it, and it is erased on drop.
#[derive(Debug)]
pub struct Screen {
    terminal: Term,
    shown: Vec<String>,
    tick: usize,
}

impl Screen {
    /// `None` unless standard error is a terminal that can move its cursor.
    pub fn open() -> Option<Self> {
        let terminal = Term::stderr();
        let capable = terminal.is_term() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        capable.then(|| Self { terminal, shown: Vec::new(), tick: 0 })
    }

    /// Shows the end of the draft above the tree. Lines that scrolled away could not be erased, so both must fit.
    pub fn draw(&mut self, draft: &str, tree: &Tree, typed: &str) {
        self.tick += 1;
        let (rows, columns) = self.terminal.size();
        let height = usize::from(rows).saturating_sub(3);
        let frame = tree.frame(self.tick, if draft.is_empty() { height } else { height / 2 });
        let mut lines = text::tail(draft, columns.into(), height.saturating_sub(frame.len() + 1));
        if !lines.is_empty() {
            lines.push(String::new());
        }
        lines.extend(frame);
        if !typed.is_empty() {
            lines.extend(text::tail(&format!("> {typed}"), columns.into(), 1));
        }
        self.replace(lines);
    }

    /// Erases the region, so that lasting text can be printed in its place.
    pub fn clear(&mut self) {
        self.replace(Vec::new());
    }

    fn replace(&mut self, lines: Vec<String>) {
        if lines == self.shown {
            return;
        }
        // With wrapping off, a line takes one row even where the terminal measures it differently.
        let mut update = "\x1b[A".repeat(self.shown.len()) + "\r\x1b[?7l";
        for line in &lines {
            update.extend(["\x1b[2K", line, "\n"]);
        }
        // Row by row, because terminals keep what is erased from the top of the screen down in their history.
        let surplus = self.shown.len().saturating_sub(lines.len());
        update.extend([&"\x1b[2K\n".repeat(surplus), &"\x1b[A".repeat(surplus), "\x1b[2K\x1b[?7h"]);
        let _ = self.terminal.write_str(&update);
        self.shown = lines;
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.clear();
    }
}
