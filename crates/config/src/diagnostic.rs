//! What is wrong with a config, and where.

use std::{fmt, path::PathBuf};

use baton_domain::text::closest;
use serde::{Serialize, Serializer};

/// One problem. It never holds a secret's value, and serializes as the line that it displays.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    /// The file that has it.
    pub file: Option<PathBuf>,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The key's full path, such as `agents.list[0].model`. Empty for the file as a whole.
    pub key: String,
    /// The cause, and the remedy.
    pub message: String,
    /// How much it matters.
    pub impact: Impact,
}

/// What a problem means for its owner, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// Something that Baton has, or a whole channel, will not work as the config says.
    Broken,
    /// Something is left out, and the rest works.
    Lost,
    /// Nobody will notice.
    Harmless,
}

/// A config that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Error {
    /// Why not. Never empty.
    pub errors: Vec<Diagnostic>,
    /// The lesser problems that were found on the way.
    pub warnings: Vec<Diagnostic>,
}

impl Diagnostic {
    /// A problem with a file as a whole.
    pub fn about(file: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self {
            file: Some(file.into()),
            line: None,
            key: String::new(),
            message: message.into(),
            impact: Impact::Broken,
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Self {
        Self { errors: vec![error], warnings: Vec::new() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        f.write_str(&self.message)
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A question to append to a message about `word`, or nothing.
pub(crate) fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, candidates).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default()
}
