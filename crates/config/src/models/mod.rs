//! Providers, their models, and the names by which a config refers to them.

mod built_in;
mod names;
mod section;

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{PromptSize, Thinking};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use built_in::{default_model, key_variables, last_resort};
pub(crate) use names::{ModelChoice, ModelPolicySection, catalog, thinking_level};
pub(crate) use section::{ModelSettings, ModelsSection, providers};

use crate::Secret;

/// A service that runs models.
#[derive(Debug, Clone, PartialEq)]
pub struct Provider {
    /// Its name, in lower case.
    pub name: String,
    /// The wire format of the models that set none. Requests go by [`ModelSpec::api`].
    pub api: Api,
    /// `baseUrl`, without a trailing slash.
    pub base_url: String,
    /// `apiKey`. Absent: it needs none.
    pub key: Option<Secret>,
    /// `authHeader`: send the key as `Authorization: Bearer`, whatever the wire format's own header is.
    pub bearer_auth: bool,
    /// Headers for every request.
    pub headers: BTreeMap<String, Secret>,
    /// `timeoutSeconds`: how long it may send nothing at all. Absent: the client decides.
    pub timeout: Option<Duration>,
    /// The models that the config describes.
    pub models: Vec<ModelSpec>,
    /// Whether ids outside `models` may be named, as with a built-in provider.
    pub takes_any_model: bool,
}

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Api {
    /// `openai-completions`: `{base_url}/chat/completions`.
    OpenAiCompletions,
    /// `openai-responses`: `{base_url}/responses`.
    OpenAiResponses,
    /// `anthropic-messages`: `{base_url}/v1/messages`.
    AnthropicMessages,
    /// `ollama`: `{base_url}/api/chat`.
    Ollama,
}

/// What is known or assumed of one model.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelSpec {
    /// Its id, as the provider spells it.
    pub id: String,
    /// Its wire format.
    pub api: Api,
    /// The most tokens of prompt and reply together.
    pub context_window: u32,
    /// The most tokens in one reply.
    pub max_tokens: u32,
    /// Whether it takes a thinking level.
    pub reasoning: bool,
    /// `prompt`. Absent: its window decides.
    pub prompt: Option<PromptSize>,
    /// Its prices. Absent: they are unknown.
    pub cost: Option<Cost>,
    /// `params.temperature`. Absent: the provider's default.
    pub temperature: Option<f64>,
    /// `params.thinking`: the level to use when neither the agent nor the spawn sets one.
    pub thinking: Option<Thinking>,
}

/// Prices in US dollars per million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Cost {
    /// Prompt tokens that were not cached.
    #[schemars(range(min = 0))]
    pub input: f64,
    /// Generated tokens.
    #[schemars(range(min = 0))]
    pub output: f64,
    /// Prompt tokens read from the cache.
    #[schemars(range(min = 0))]
    pub cache_read: f64,
    /// Prompt tokens written to the cache.
    #[schemars(range(min = 0))]
    pub cache_write: f64,
}

/// A model's provider is neither built in nor usable as configured.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the provider {0:?} is not built in; give it a baseUrl and a supported api under models.providers.{0}")]
pub struct UnknownProvider(pub String);

impl Provider {
    /// The listed model with this id, else what is usual for its family.
    pub fn model(&self, id: &str) -> ModelSpec {
        let listed = self.models.iter().find(|model| model.id == id);
        let mut model = listed.cloned().unwrap_or_else(|| built_in::assume(id, self.api));
        // Catalogs often give the whole window, and a server then finds no room for the prompt.
        if model.max_tokens >= model.context_window {
            model.max_tokens = model.context_window.div_ceil(4);
        }
        model
    }
}
