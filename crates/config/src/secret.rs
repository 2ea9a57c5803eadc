//! Keys and tokens, kept out of anything that is printed.

use std::{borrow::Cow, collections::BTreeSet, fmt, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// A key or token. One that could not be read is an error only when it is used, so each service needs only its own.
///
/// As a field of a section, it accepts text, `${NAME}` and `{source: "env", id}`, and joins the config's [`Secrets`].
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Secret(Result<Arc<str>, MissingSecret>);

/// A secret that could not be read. It names the variable to set.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct MissingSecret(pub(crate) String);

/// The secrets that a config knows of.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets {
    variables: BTreeSet<String>,
    values: BTreeSet<String>,
}

impl Secret {
    /// Wraps a value.
    pub fn new(value: impl Into<Arc<str>>) -> Self {
        Self(Ok(value.into()))
    }

    pub(crate) fn missing(missing: MissingSecret) -> Self {
        Self(Err(missing))
    }

    /// The value, for the request that needs it.
    pub fn expose(&self) -> Result<&str, MissingSecret> {
        self.0.as_deref().map_err(Clone::clone)
    }
}

impl MissingSecret {
    pub(crate) fn unset(variable: &str) -> Self {
        Self(format!("the environment variable {variable} is not set"))
    }
}

impl Secrets {
    /// What [`Self::redact`] puts in a secret's place.
    pub const MARK: &'static str = "[redacted]";

    /// Whether a variable must be kept from commands, for its name or for its value.
    pub fn covers(&self, name: &str, value: &str) -> bool {
        self.variables.contains(name) || self.values.iter().any(|secret| value.contains(secret))
    }

    /// `text` with every secret value replaced.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // In reverse order a value comes before any that it starts with, so no tail is left behind.
        self.values.iter().rev().fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret) { Cow::Owned(text.replace(secret, Self::MARK)) } else { text }
        })
    }

    pub(crate) fn add_variable(&mut self, name: &str, value: Option<&str>) {
        self.variables.insert(name.to_owned());
        self.add_value(value.unwrap_or_default());
    }

    pub(crate) fn add_value(&mut self, value: &str) {
        // Hiding a short value, or an ordinary word, would garble ordinary text.
        let shortest = if value.bytes().all(|byte| byte.is_ascii_lowercase()) { 12 } else { 8 };
        if value.len() >= shortest && !is_placeholder(value) {
            self.values.insert(value.to_owned());
        }
    }

    pub(crate) fn remove_value(&mut self, value: &str) {
        self.values.remove(value);
    }
}

/// Whether a key only fills the field for a local server that takes any, as `ollama-local` and `not-needed` do.
fn is_placeholder(value: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "a", "abc123", "any", "anything", "api", "apikey", "change", "changeme", "cpp", "default", "dummy", "empty",
        "fake", "here", "ignored", "key", "litellm", "llama", "llamacpp", "lm", "lmstudio", "local", "localai", "me",
        "needed", "no", "none", "not", "ollama", "placeholder", "real", "required", "sglang", "sk", "studio", "token",
        "unused", "used", "vllm", "your", "123", "1234",
    ];
    let is_filler = |word: &str| WORDS.contains(&word) || word.bytes().all(|byte| byte == b'x');
    value.to_lowercase().split(['-', '_', '.', ' ', '<', '>']).all(is_filler)
}

/// Whether a key, header or variable of this name holds a secret, and not a setting such as `PATH`.
pub(crate) fn is_sensitive(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let words = ["apikey", "secret", "password", "authorization", "credential", "cookie"];
    words.iter().any(|word| name.contains(word))
        || name.ends_with("token")
        || (name.ends_with("key") && !name.ends_with("sessionkey"))
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The value itself, \"${NAME}\", or a reference to an environment variable.",
            "x-secret": true,
            "anyOf": [
                {"type": "string"},
                {
                    "type": "object",
                    "properties": {"source": {"const": "env"}, "id": {"type": "string"}},
                    "required": ["source", "id"]
                }
            ]
        })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").field("variables", &self.variables).finish_non_exhaustive()
    }
}
