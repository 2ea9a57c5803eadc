//! Providers, their models, and the names by which a config refers to them.

mod aging;
mod built_in;
mod catalogue;
mod defaults;
mod entry;
mod names;
mod prices;
mod section;

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{PromptSize, Thinking};
use jiff::civil::Date;
use serde::Deserialize;

pub(crate) use defaults::{DefaultModel, is_key_variable, key_variable, key_variables};
pub(crate) use names::{ModelChoice, ModelPolicySection, catalog, thinking_level};
pub use prices::{Cost, Prices};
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
    /// How its requests differ from the plain wire format.
    pub dialect: Dialect,
    /// Where the price of a call comes from, unless the config gives one.
    pub billing: Billing,
    /// The built-in provider that it is, by its name or its host.
    vendor: Option<&'static str>,
}

/// A vendor's variant of OpenAI's formats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// What most compatible servers take.
    Plain,
    /// OpenAI's own, with `max_completion_tokens`.
    OpenAi,
    /// A `reasoning` object, and cache marks for Claude.
    OpenRouter,
    /// A signature with each call.
    Google,
    /// A `thinking` switch beside the effort, and `reasoning_content` with every earlier reply.
    DeepSeek,
    /// A `thinking` switch, or an effort for the models that have efforts.
    ThinkingSwitch,
    /// `enable_thinking`.
    Qwen,
}

/// Where a provider's prices come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Billing {
    /// The catalogue.
    Listed,
    /// Each reply, which states its cost.
    Reported,
    /// Nobody is charged for a call.
    Free,
    /// Nowhere.
    Unknown,
}

/// How hard a model reasons, in the providers' own words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the efforts explain themselves")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// What tags such as `<think>` mean in a model's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReasoningTags {
    /// Its reasoning comes apart from its text, so a tag after the first word is text.
    Apart,
    /// They may enclose reasoning.
    #[default]
    Inline,
    /// The server's template may also have opened one, so that the text begins as reasoning.
    Unopened,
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
    /// Whether it can see images. Absent: that is unknown.
    pub vision: Option<bool>,
    /// Whether it takes a thinking level.
    pub reasoning: bool,
    /// The efforts that it takes, the least first. Empty: they are unknown.
    pub efforts: Vec<Effort>,
    /// On `anthropic-messages` it takes an effort, and not a budget of tokens.
    pub adaptive_thinking: bool,
    /// What tags in its text mean.
    pub reasoning_tags: ReasoningTags,
    /// Whether it accepts a temperature.
    pub takes_temperature: bool,
    /// `prompt`. Absent: its window decides.
    pub prompt: Option<PromptSize>,
    /// Its prices. Absent: they are unknown.
    pub prices: Option<Prices>,
    /// Whether the catalogue has it under its provider.
    pub catalogued: bool,
    /// The day on which its provider stops serving it.
    pub ends: Option<Date>,
    /// `params.temperature`. Absent: the provider's default.
    pub temperature: Option<f64>,
    /// `params.thinking`: the level to use when neither the agent nor the spawn sets one.
    pub thinking: Option<Thinking>,
}

/// A model's provider is neither built in nor usable as configured.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the provider {0:?} is not built in; give it a baseUrl and a supported api under models.providers.{0}")]
pub struct UnknownProvider(pub String);

impl Effort {
    /// The effort as requests spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl From<Thinking> for Effort {
    fn from(level: Thinking) -> Self {
        match level {
            Thinking::Off => Self::None,
            Thinking::Minimal => Self::Minimal,
            Thinking::Low => Self::Low,
            Thinking::Medium => Self::Medium,
            Thinking::High => Self::High,
            Thinking::XHigh => Self::XHigh,
        }
    }
}

impl Provider {
    /// Whether the price of a call to this model will be known.
    pub fn prices(&self, model: &ModelSpec) -> bool {
        model.prices.is_some() || self.billing == Billing::Reported
    }

    /// The listed model with this id, else what the catalogue has or guesses.
    pub fn model(&self, id: &str) -> ModelSpec {
        let listed = self.models.iter().find(|model| model.id == id);
        let mut model = listed.cloned().unwrap_or_else(|| catalogue::describe(self, id, self.api));
        // Catalogs often give the whole window, and a server then finds no room for the prompt.
        if model.max_tokens >= model.context_window {
            model.max_tokens = model.context_window.div_ceil(4);
        }
        model
    }
}
