//! Names of models, and which of them a config knows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use crate::text::{excerpt, fold};

/// `provider/model-id`. The id may hold `/` and `:`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModelRef {
    /// The provider's name, in lower case.
    pub provider: String,
    /// The model's id, as the provider spells it.
    pub id: String,
}

/// A model, and those to try in order when it fails.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelChain {
    /// The first choice.
    pub primary: ModelRef,
    /// The later choices.
    pub fallbacks: Vec<ModelRef>,
}

/// How much a model is asked to reason before it answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the levels explain themselves")]
pub enum Thinking {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
}

/// How much a model is shown of instructions and tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PromptSize {
    /// A few sentences and the main tools, for a small model.
    Lean,
    /// All that it may use.
    Full,
}

/// The models that can be named.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModelCatalog {
    /// Each provider's model ids, or `None` for a provider that takes any id.
    pub providers: BTreeMap<String, Option<Vec<String>>>,
    /// The providers that nobody has set up. They can be named, but lists leave them out.
    pub unused: BTreeSet<String>,
    /// Short names.
    pub aliases: BTreeMap<String, ModelRef>,
}

/// A model or thinking level that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// Not `provider/model-id`.
    #[error("{0:?} is not a model; write provider/model-id")]
    Malformed(String),
    /// Not in the catalog.
    #[error("unknown model {name:?}; use one of: {known}")]
    Unknown {
        /// What was asked for.
        name: String,
        /// What could have been.
        known: String,
    },
    /// Not a thinking level.
    #[error("{0:?} is not a thinking level; use off, minimal, low, medium, high or xhigh")]
    Thinking(String),
}

impl ModelCatalog {
    /// The model that an alias or `provider/model-id` names.
    pub fn resolve(&self, name: &str) -> Result<ModelRef, ModelError> {
        let folded = fold(name);
        if let Some((_, model)) = self.aliases.iter().find(|(alias, _)| fold(alias) == folded) {
            return Ok(model.clone());
        }
        let listed = |model: &ModelRef| {
            self.providers
                .get(&model.provider)
                .is_some_and(|ids| ids.as_ref().is_none_or(|ids| ids.contains(&model.id)))
        };
        name.parse()
            .ok()
            .filter(listed)
            .ok_or_else(|| ModelError::Unknown { name: excerpt(name, 80), known: self.names().join(", ") })
    }

    /// Every alias and listed model, and `provider/<any id>` for the providers that take any.
    pub fn names(&self) -> Vec<String> {
        let in_use = self.providers.iter().filter(|(provider, _)| !self.unused.contains(*provider));
        let models = in_use.flat_map(|(provider, ids)| match ids {
            Some(ids) => ids.iter().map(|id| format!("{provider}/{id}")).collect(),
            None => vec![format!("{provider}/<any id>")],
        });
        self.aliases.keys().cloned().chain(models).collect()
    }
}

impl FromStr for ModelRef {
    type Err = ModelError;

    fn from_str(text: &str) -> Result<Self, ModelError> {
        match text.split_once('/').map(|(provider, id)| (provider.trim(), id.trim())) {
            Some((provider, id)) if !provider.is_empty() && !id.is_empty() && text.len() <= 512 => {
                Ok(Self { provider: provider.to_lowercase(), id: id.to_owned() })
            }
            _ => Err(ModelError::Malformed(excerpt(text, 80))),
        }
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}

impl Thinking {
    /// The level as configs spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
        }
    }
}

impl FromStr for Thinking {
    type Err = ModelError;

    fn from_str(text: &str) -> Result<Self, ModelError> {
        Ok(match fold(text).as_str() {
            "off" | "none" | "false" => Self::Off,
            "minimal" | "min" => Self::Minimal,
            "low" | "on" | "true" => Self::Low,
            "medium" | "adaptive" => Self::Medium,
            "high" => Self::High,
            "xhigh" | "max" => Self::XHigh,
            _ => return Err(ModelError::Thinking(excerpt(text, 40))),
        })
    }
}
