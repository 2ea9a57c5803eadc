//! Tool arguments as models really write them.
//!
//! An empty string or null is absent, unknown arguments are ignored, and `"30"` is 30. Junk in an optional number,
//! flag or list counts as absent.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::{json::has_more_values, limits::ARGUMENT_VALUES};

/// The arguments of one tool call.
#[derive(Debug, Clone, Default)]
pub struct Arguments(Map<String, Value>);

/// Arguments that a tool cannot work with. The text tells the model what to do.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ArgumentError {
    /// Not a JSON object.
    #[error("the arguments are not a JSON object ({0}); call the tool again with complete JSON")]
    Malformed(String),
    /// A required argument is absent.
    #[error("`{0}` is required; call the tool again with it")]
    Missing(&'static str),
    /// A list holds objects or lists.
    #[error("`{0}` must be a list of strings; call the tool again with one")]
    NotTexts(&'static str),
    /// They would take too much memory.
    #[error("the arguments have more than {ARGUMENT_VALUES} values; pass long lists in a file, or in several calls")]
    TooManyValues,
}

impl Arguments {
    /// Reads what the model wrote. No text at all means no arguments.
    pub fn parse(json: &str) -> Result<Self, ArgumentError> {
        if json.trim().is_empty() {
            return Ok(Self::default());
        }
        if has_more_values(json.as_bytes(), ARGUMENT_VALUES) {
            return Err(ArgumentError::TooManyValues);
        }
        let map: Option<_> = serde_json::from_str(json).map_err(|error| ArgumentError::Malformed(error.to_string()))?;
        Ok(Self(map.unwrap_or_default()))
    }

    /// The same arguments, with one of them set.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// The arguments as JSON text.
    pub fn to_json(&self) -> String {
        Value::Object(self.0.clone()).to_string()
    }

    /// An argument that is present.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    /// An argument exactly as written, even if it is empty.
    pub fn raw(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Text, or a number as text.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).and_then(as_text)
    }

    /// Text that must be there. A list or object is taken as its JSON.
    pub fn required(&self, name: &'static str) -> Result<String, ArgumentError> {
        let value = self.get(name).ok_or(ArgumentError::Missing(name))?;
        Ok(as_text(value).unwrap_or_else(|| value.to_string()))
    }

    /// One of a few words: trimmed, and in lower case.
    pub fn word(&self, name: &str) -> Option<String> {
        self.text(name).map(|text| text.trim().to_lowercase())
    }

    /// A number that is not negative.
    pub fn number(&self, name: &str) -> Option<f64> {
        let value = self.get(name)?;
        value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|n| n.is_finite() && *n >= 0.0)
    }

    /// A whole number that is not negative.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.number(name).map(|number| number as usize)
    }

    /// A number of seconds, of at most a year.
    pub fn seconds(&self, name: &str) -> Option<Duration> {
        self.number(name).map(|seconds| Duration::from_secs_f64(seconds.min(365.0 * 24.0 * 3600.0)))
    }

    /// Whether a flag is set.
    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true)) || matches!(self.word(name).as_deref(), Some("true" | "yes" | "1"))
    }

    /// A list or object, also if it was written as JSON inside a string.
    pub fn structure(&self, name: &str) -> Option<Value> {
        let value = self.get(name)?;
        let text = value.as_str().filter(|text| !has_more_values(text.as_bytes(), ARGUMENT_VALUES));
        let inner = text.and_then(|text| serde_json::from_str::<Value>(text).ok());
        Some(inner.filter(|inner| inner.is_array() || inner.is_object()).unwrap_or_else(|| value.clone()))
    }

    /// A list of texts. One text is a list of one. An item that holds something else is too much to ignore.
    pub fn list(&self, name: &'static str) -> Result<Vec<String>, ArgumentError> {
        let items = match self.structure(name) {
            Some(Value::Array(items)) => items,
            other => other.into_iter().collect(),
        };
        if items.iter().any(holds_text) {
            return Err(ArgumentError::NotTexts(name));
        }
        Ok(items.iter().filter_map(as_text).filter(|text| !text.trim().is_empty()).collect())
    }

    /// The arguments nested in an object.
    pub fn object(&self, name: &str) -> Option<Self> {
        match self.structure(name)? {
            Value::Object(map) => Some(Self(map)),
            _ => None,
        }
    }

    /// Every argument that is present.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.keys().filter_map(|name| Some((name.as_str(), self.get(name)?)))
    }

    /// Whether there are no arguments.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Whether a value is a list or object with words in it.
fn holds_text(value: &Value) -> bool {
    let has_words = |inner: &Value| inner.as_str().is_some_and(|text| !text.trim().is_empty()) || holds_text(inner);
    match value {
        Value::Array(items) => items.iter().any(has_words),
        Value::Object(fields) => fields.values().any(has_words),
        _ => false,
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sloppy_arguments_read_like_clean_ones() {
        let json = r#"{"label": " ", "n": "30", "junk": "soon", "on": "True", "one": "a", "many": "[\"a\", \"\", 2]"}"#;
        let arguments = Arguments::parse(json).unwrap();
        assert_eq!((arguments.text("label"), arguments.count("n"), arguments.count("junk")), (None, Some(30), None));
        assert!(arguments.flag("on"));
        assert_eq!(["one", "many"].map(|name| arguments.list(name).unwrap()).concat(), ["a", "a", "2"]);
        assert_eq!(arguments.required("label"), Err(ArgumentError::Missing("label")));
    }
}
