//! Environment variables, as a value that tests can build.

use std::{
    collections::BTreeMap,
    env, fmt,
    path::{self, Path, PathBuf},
};

/// A set of environment variables. One that is blank counts as unset.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(BTreeMap<String, String>);

/// Text with its `${NAME}` references replaced.
pub(crate) struct Expanded {
    /// References to unset variables stay as they were written.
    pub text: String,
    pub variables: Vec<String>,
    pub unset: Option<String>,
}

impl Environment {
    /// This process's variables.
    pub fn of_process() -> Self {
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
    }

    /// A variable's value, without the space or newline around it.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Every name and value, as set.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// `BATON_STATE_DIR`, else `~/.baton`.
    pub fn state_dir(&self) -> PathBuf {
        self.path(self.get("BATON_STATE_DIR").unwrap_or("~/.baton"), Path::new("."))
    }

    /// `OPENCLAW_STATE_DIR`, else `~/.openclaw`.
    pub fn openclaw_dir(&self) -> PathBuf {
        self.path(self.get("OPENCLAW_STATE_DIR").unwrap_or("~/.openclaw"), Path::new("."))
    }

    pub(crate) fn set_default(&mut self, name: &str, value: String) {
        if self.get(name).is_none() {
            self.0.insert(name.to_owned(), value);
        }
    }

    /// The absolute path that `text` names, seen from `folder`.
    pub(crate) fn path(&self, text: &str, folder: &Path) -> PathBuf {
        let home = self.get("HOME").map(PathBuf::from).or_else(env::home_dir);
        let path = match (Path::new(text.trim()).strip_prefix("~"), home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.join(text.trim()),
        };
        path::absolute(&path).unwrap_or(path).components().collect()
    }

    /// Replaces `${NAME}` and `${NAME:-default}`. `$${NAME}` stands for the text `${NAME}`.
    pub(crate) fn expand(&self, mut rest: &str) -> Expanded {
        let mut expanded = Expanded { text: String::new(), variables: Vec::new(), unset: None };
        while let Some((before, reference, after)) = split_at_reference(rest) {
            let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, or)| (name, Some(or)));
            let escaped = before.strip_suffix('$').filter(|_| is_name(name));
            let is_reference = escaped.is_none() && is_name(name);
            expanded.text.push_str(escaped.unwrap_or(before));
            match self.get(name).or(default).filter(|_| is_reference) {
                Some(value) => expanded.text.push_str(value),
                None => {
                    expanded.text.extend(["${", reference, "}"]);
                    expanded.unset = expanded.unset.or(is_reference.then(|| name.to_owned()));
                }
            }
            expanded.variables.extend(is_reference.then(|| name.to_owned()));
            rest = after;
        }
        expanded.text.push_str(rest);
        expanded
    }
}

fn split_at_reference(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (reference, after) = rest.split_once('}')?;
    Some((before, reference, after))
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
