//! The latest output of a running command, for those who watch. It is never stored.

use baton_config::Secrets;
use parking_lot::Mutex;

/// More than this between two looks loses its start.
const KEPT_BYTES: usize = 4 << 10;

/// Output that no watcher has been sent yet.
#[derive(Debug, Default)]
pub struct LiveOutput(Mutex<Vec<u8>>);

impl LiveOutput {
    pub(crate) fn push(&self, bytes: &[u8]) {
        let mut unsent = self.0.lock();
        unsent.extend_from_slice(bytes);
        let excess = unsent.len().saturating_sub(KEPT_BYTES);
        if excess > 0 {
            // The end of a line whose start is gone could be the end of a secret, which would not be recognised.
            let line_end = unsent[excess..].iter().position(is_line_end).map_or(unsent.len(), |at| excess + at + 1);
            unsent.drain(..line_end);
        }
    }

    /// Takes the lines that are complete, without colours or secrets. A line that will be overwritten ends in `\r`.
    pub fn take(&self, secrets: &Secrets) -> String {
        let mut unsent = self.0.lock();
        let complete = unsent.iter().rposition(is_line_end).map_or(0, |at| at + 1);
        let lines: Vec<_> = unsent.drain(..complete).collect();
        secrets.redact(&console::strip_ansi_codes(&String::from_utf8_lossy(&lines))).into_owned()
    }

    /// Takes all that there is, for a program that has ended.
    pub(crate) fn take_rest(&self, secrets: &Secrets) -> String {
        self.push(b"\n");
        self.take(secrets)
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
