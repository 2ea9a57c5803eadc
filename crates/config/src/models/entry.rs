//! One item of a provider's `models`.

use baton_domain::PromptSize;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ModelSpec, Provider, ReasoningTags, catalogue, prices::CostSection, section::api_named};
use crate::resolver::Resolver;

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum ListedModel {
    Id(String),
    Described(Box<ModelSection>),
}

/// One model of a provider. What it leaves out comes from Baton's catalogue.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ModelSection {
    /// Its id, as the provider spells it.
    id: String,
    /// A name for people who read this file.
    #[allow(dead_code, reason = "accepted so that it draws no warning")]
    name: Option<String>,
    /// Its wire format, if not the provider's.
    api: Option<String>,
    /// The most tokens of prompt and reply together.
    #[schemars(range(min = 1))]
    context_window: Option<u32>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1))]
    max_tokens: Option<u32>,
    /// What it can read: "text", and "image" if it can see.
    input: Option<Vec<String>>,
    /// Whether it reasons, and so takes a thinking level.
    reasoning: Option<bool>,
    /// How much it is shown. Default: "lean" for a contextWindow of 32768 or less, else "full".
    prompt: Option<PromptSection>,
    cost: CostSection,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum PromptSection {
    Lean,
    Full,
}

impl From<PromptSection> for PromptSize {
    fn from(section: PromptSection) -> Self {
        match section {
            PromptSection::Lean => Self::Lean,
            PromptSection::Full => Self::Full,
        }
    }
}

impl ListedModel {
    pub fn resolve(self, provider: &Provider, key: &str, resolver: &mut Resolver) -> Option<ModelSpec> {
        let section = match self {
            Self::Id(id) => ModelSection { id, ..ModelSection::default() },
            Self::Described(section) => *section,
        };
        if section.id.trim().is_empty() {
            resolver.fail(key, "a model needs an id");
            return None;
        }
        let api = section.api.map_or(Some(provider.api), |name| api_named(&name, key, resolver))?;
        let known = catalogue::describe(provider, section.id.trim(), api);
        let context_window = section.context_window.unwrap_or(known.context_window);
        Some(ModelSpec {
            context_window,
            max_tokens: section.max_tokens.unwrap_or(known.max_tokens.min(context_window.div_ceil(4))),
            vision: section.input.map(|kinds| kinds.iter().any(|kind| kind == "image")).or(known.vision),
            reasoning: section.reasoning.unwrap_or(known.reasoning),
            reasoning_tags: match (section.reasoning, known.reasoning_tags) {
                (Some(true), ReasoningTags::Inline) if !known.catalogued => ReasoningTags::Unopened,
                (Some(false), ReasoningTags::Unopened) => ReasoningTags::Inline,
                (_, tags) => tags,
            },
            prompt: section.prompt.map(Into::into),
            prices: section.cost.over(known.prices),
            ..known
        })
    }
}
