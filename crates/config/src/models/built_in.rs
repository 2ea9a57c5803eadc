//! The providers that need only a key, and what is assumed of models that a config does not describe.

use baton_domain::ModelRef;

use super::{Api, ModelSpec};
use crate::Environment;

const LAST_RESORT: &str = "claude-sonnet-4-6";

pub(super) struct BuiltIn {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    pub key_variables: &'static [&'static str],
    /// The model for agents that name none. Absent for a provider that runs without a key.
    pub default_model: Option<&'static str>,
}

/// In the order in which their keys are looked for.
pub(super) const PROVIDERS: [BuiltIn; 7] = [
    BuiltIn {
        name: "anthropic",
        api: Api::AnthropicMessages,
        base_url: "https://api.anthropic.com",
        key_variables: &["ANTHROPIC_API_KEY"],
        default_model: Some(LAST_RESORT),
    },
    BuiltIn {
        name: "openai",
        // Recent models refuse tools together with reasoning on Chat Completions.
        api: Api::OpenAiResponses,
        base_url: "https://api.openai.com/v1",
        key_variables: &["OPENAI_API_KEY"],
        default_model: Some("gpt-5-mini"),
    },
    BuiltIn {
        name: "minimax",
        api: Api::AnthropicMessages,
        base_url: "https://api.minimax.io/anthropic",
        key_variables: &["MINIMAX_API_KEY"],
        default_model: Some("MiniMax-M2.5"),
    },
    BuiltIn {
        name: "openrouter",
        api: Api::OpenAiCompletions,
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        default_model: Some("anthropic/claude-sonnet-4.6"),
    },
    BuiltIn {
        name: "google",
        api: Api::OpenAiCompletions,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        default_model: Some("gemini-flash-latest"),
    },
    BuiltIn {
        name: "deepseek",
        api: Api::OpenAiCompletions,
        base_url: "https://api.deepseek.com/v1",
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek-v4-flash"),
    },
    BuiltIn {
        name: "ollama",
        api: Api::Ollama,
        base_url: "http://127.0.0.1:11434",
        key_variables: &["OLLAMA_API_KEY"],
        default_model: None,
    },
];

struct Family {
    prefix: &'static str,
    provider: &'static str,
    context_window: u32,
    max_tokens: u32,
    reasoning: bool,
}

/// The first match applies. Sizes are the smallest in each family: too small only compacts early.
const FAMILIES: [Family; 11] = [
    family("claude-3", "anthropic", 200_000, 4096, false),
    family("claude", "anthropic", 200_000, 32_000, true),
    family("gpt-3", "openai", 16_000, 4096, false),
    family("gpt-4", "openai", 128_000, 4096, false),
    family("gpt-oss", "openai", 128_000, 16_384, true),
    family("gpt", "openai", 272_000, 32_000, true),
    family("o3", "openai", 200_000, 32_000, true),
    family("o4", "openai", 200_000, 32_000, true),
    family("gemini", "google", 1_000_000, 32_000, true),
    family("minimax", "minimax", 200_000, 32_000, true),
    family("deepseek", "deepseek", 128_000, 8192, true),
];

const fn family(prefix: &'static str, provider: &'static str, window: u32, reply: u32, reasoning: bool) -> Family {
    Family { prefix, provider, context_window: window, max_tokens: reply, reasoning }
}

fn family_of(id: &str) -> Option<&'static Family> {
    let name = id.rsplit('/').next().unwrap_or(id).to_lowercase();
    FAMILIES.iter().find(|family| name.starts_with(family.prefix))
}

/// The built-in provider that makes the model with this bare id.
pub(super) fn maker_of(id: &str) -> Option<&'static str> {
    family_of(id).map(|family| family.provider)
}

pub(super) fn assume(id: &str, api: Api) -> ModelSpec {
    let family = family_of(id);
    let (context_window, max_tokens) = match (api, family) {
        // Ollama allocates the whole window, so it is kept to what a workstation can hold.
        (Api::Ollama, _) => (32_768, 8192),
        (_, Some(family)) => (family.context_window, family.max_tokens),
        (_, None) => (128_000, 8192),
    };
    ModelSpec {
        id: id.to_owned(),
        api,
        context_window,
        max_tokens,
        // A level that is asked for is sent, and a model that refuses it is asked again without.
        reasoning: family.is_none_or(|family| family.reasoning),
        prompt: None,
        cost: None,
        temperature: None,
        thinking: None,
    }
}

impl BuiltIn {
    pub fn model(&self) -> Option<ModelRef> {
        Some(ModelRef { provider: self.name.to_owned(), id: self.default_model?.to_owned() })
    }
}

/// The default model of the first provider whose key is set.
pub(crate) fn default_model(environment: &Environment) -> Option<ModelRef> {
    let has_key = |provider: &&BuiltIn| provider.key_variables.iter().any(|name| environment.get(name).is_some());
    PROVIDERS.iter().filter(has_key).find_map(BuiltIn::model)
}

/// The model of a config that names none and has no key. Using it names the variable to set.
pub(crate) fn last_resort() -> ModelRef {
    ModelRef { provider: PROVIDERS[0].name.to_owned(), id: LAST_RESORT.to_owned() }
}

/// The variables that choose a default model, for a message.
pub(crate) fn key_variables() -> String {
    let with_default = PROVIDERS.iter().filter(|provider| provider.default_model.is_some());
    format!("one of {}", with_default.map(|provider| provider.key_variables[0]).collect::<Vec<_>>().join(", "))
}
