//! What is known of models that a config does not describe. The data is in `crates/config/catalogue`.
//!
//! `models.json` has the models of the built-in providers. `families.json` has guesses for all others, by name. Its
//! sizes are the smallest in each family, because a window that is too small only makes Baton compact early.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::civil::Date;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;
use wildmatch::WildMatch;

use super::{Api, Billing, Effort, ModelSpec, Prices, Provider, ReasoningTags};

const USUAL_WINDOW: u32 = 128_000;
const USUAL_OUTPUT: u32 = 8192;

/// Ollama allocates the whole window, so it is kept to what a workstation can hold.
const OLLAMA_WINDOW: u32 = 32_768;

/// Many models may write more, but providers hold credit and rate limits against all that a request asks for.
const MOST_OUTPUT: u32 = 65_536;

/// Only the names are read at first use. A model's facts are parsed when they are asked for.
#[derive(Default, Deserialize)]
struct Catalogue {
    #[serde(deserialize_with = "date")]
    date: Option<Date>,
    #[serde(borrow)]
    models: BTreeMap<&'static str, &'static RawValue>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Facts {
    window: Option<u32>,
    output: Option<u32>,
    vision: Option<bool>,
    reasoning: Option<bool>,
    efforts: Vec<Effort>,
    adaptive: bool,
    temperature: Option<bool>,
    #[serde(deserialize_with = "date")]
    ends: Option<Date>,
    prices: Option<Prices>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Family {
    /// A glob for the last part of an id, in lower case. The first family that matches applies.
    name: &'static str,
    /// The built-in provider that makes these models.
    maker: Option<&'static str>,
    tags: ReasoningTags,
    facts: Facts,
}

// Both files are compiled in, and the tests below show that they parse.
static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../catalogue/models.json")).unwrap_or_default());
static FAMILIES: LazyLock<Vec<(WildMatch, Family)>> = LazyLock::new(|| {
    let families: Vec<Family> = serde_json::from_str(include_str!("../../catalogue/families.json")).unwrap_or_default();
    families.into_iter().map(|family| (WildMatch::new(family.name), family)).collect()
});

fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    <&str>::deserialize(deserializer)?.parse().map(Some).map_err(D::Error::custom)
}

/// The day on which the catalogue was last refreshed.
pub(super) fn refreshed() -> Option<Date> {
    CATALOGUE.date
}

/// The built-in provider that makes the model with this bare id.
pub(super) fn maker_of(id: &str) -> Option<&'static str> {
    family_of(&short_name(id))?.maker
}

/// What holds of a provider's model until the config says otherwise.
pub(super) fn describe(provider: &Provider, id: &str, api: Api) -> ModelSpec {
    let name = short_name(id);
    let family = family_of(&name);
    let listed = provider.vendor.and_then(|vendor| listed(vendor, id));
    let tags = match family.map(|family| family.tags).unwrap_or_default() {
        // The hosted services take reasoning out of the text, or give it with both its tags.
        ReasoningTags::Unopened if listed.is_some() => ReasoningTags::Inline,
        tags => tags,
    };
    let catalogued = listed.is_some();
    let guessed = family.map(|family| family.facts.clone()).unwrap_or_default();
    let (window, output) = (guessed.window, guessed.output);
    // Elsewhere a model thinks as it does at its maker's, but its size, price and end are the host's to choose.
    let resold = || Some(Facts { window, output, ends: None, prices: None, ..original(family?.maker?, &name)? });
    let facts = listed.or_else(resold).unwrap_or(guessed);
    let context_window =
        if api == Api::Ollama { OLLAMA_WINDOW } else { facts.window.or(window).unwrap_or(USUAL_WINDOW) };
    ModelSpec {
        id: id.to_owned(),
        api,
        context_window,
        max_tokens: facts.output.or(output).unwrap_or(USUAL_OUTPUT).min(MOST_OUTPUT).min(context_window.div_ceil(4)),
        vision: facts.vision,
        // A level that is asked for is sent, and a model that refuses it is asked again without.
        reasoning: facts.reasoning.unwrap_or(true),
        efforts: facts.efforts,
        adaptive_thinking: facts.adaptive,
        reasoning_tags: tags,
        takes_temperature: facts.temperature.unwrap_or(true),
        prompt: None,
        prices: match provider.billing {
            Billing::Listed | Billing::Reported => facts.prices,
            // A local Ollama passes the models with such names on to its paid service.
            Billing::Free if !id.ends_with("cloud") => Some(Prices::free()),
            Billing::Free | Billing::Unknown => None,
        },
        catalogued,
        ends: facts.ends,
        temperature: None,
        thinking: None,
    }
}

fn listed(provider: &str, id: &str) -> Option<Facts> {
    serde_json::from_str(CATALOGUE.models.get(format!("{provider}/{id}").as_str())?.get()).ok()
}

/// The maker's own entry for a model that others spell as `claude-opus-4.7` or `us.anthropic.claude-opus-4-7-v1`.
fn original(maker: &str, name: &str) -> Option<Facts> {
    let name = name.rsplit_once(&format!("{maker}.")).map_or(name, |(_, name)| name);
    let ends = [name.len()].into_iter().chain(name.rmatch_indices(['-', '@', ':']).map(|(end, _)| end));
    ends.map(|end| &name[..end]).find_map(|id| listed(maker, id).or_else(|| listed(maker, &id.replace('.', "-"))))
}

fn short_name(id: &str) -> String {
    id.rsplit('/').next().unwrap_or(id).to_lowercase()
}

fn family_of(name: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|(pattern, _)| pattern.matches(name)).map(|(_, family)| family)
}

#[cfg(test)]
mod tests {
    use super::{super::built_in::PROVIDERS, *};

    #[test]
    fn every_row_parses() {
        assert!(refreshed().is_some() && !FAMILIES.is_empty());
        for (name, facts) in &CATALOGUE.models {
            assert_eq!(serde_json::from_str::<Facts>(facts.get()).err().map(|error| error.to_string()), None, "{name}");
        }
    }

    #[test]
    fn every_default_model_has_a_price_and_no_end_date() {
        for provider in PROVIDERS.iter().filter(|it| matches!(it.billing, Billing::Listed | Billing::Reported)) {
            for id in provider.default_models {
                let facts = listed(provider.name, id).unwrap_or_default();
                assert!(facts.prices.is_some() && facts.ends.is_none(), "choose another default than {id}");
            }
        }
    }
}
