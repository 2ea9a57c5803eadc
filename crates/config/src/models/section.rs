//! `models.providers` and `agents.defaults.models`.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::ModelRef;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{
    Api, Billing, Provider,
    built_in::{self, BuiltIn, GOOGLE_URL, PROVIDERS},
    entry::ListedModel,
    thinking_level,
};
use crate::{Secret, diagnostic::did_you_mean, environment::is_name, resolver::Resolver};

const APIS: [(&str, Api); 4] = [
    ("openai-completions", Api::OpenAiCompletions),
    ("openai-responses", Api::OpenAiResponses),
    ("anthropic-messages", Api::AnthropicMessages),
    ("ollama", Api::Ollama),
];

/// The services that run models.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ModelsSection {
    /// "merge" (the default) keeps the built-in providers; "replace" keeps only those listed here.
    #[schemars(extend("x-closed" = "replace"))]
    mode: Mode,
    /// Custom providers, and changes to built-in ones, by name.
    providers: BTreeMap<String, ProviderSection>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Merge,
    Replace,
}

/// A service that runs models.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ProviderSection {
    /// Its address, such as "http://127.0.0.1:8080/v1".
    base_url: Option<String>,
    /// "openai-completions" (the default), "openai-responses", "anthropic-messages" or "ollama".
    api: Option<String>,
    /// Default: the variable NAME_API_KEY.
    api_key: Option<Secret>,
    /// Send the key as "Authorization: Bearer", whatever the api's own header is.
    auth_header: bool,
    /// Headers for every request.
    headers: BTreeMap<String, Secret>,
    /// How long it may send nothing before the request counts as failed. Default: 120, or 600 where silence is usual.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u32>,
    /// Its models. A custom provider that lists any takes no others.
    models: Vec<ListedModel>,
}

/// Settings for the model that the key names as provider/model-id.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ModelSettings {
    /// A short name for it.
    pub alias: Option<String>,
    params: ParamsSection,
}

/// What is sent with each request to the model.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ParamsSection {
    /// Default: the provider's.
    temperature: Option<f64>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1))]
    max_tokens: Option<u32>,
    /// The thinking level when neither the agent nor the spawn sets one.
    thinking: Option<String>,
}

pub(crate) fn providers(
    section: ModelsSection,
    settings: &BTreeMap<String, ModelSettings>,
    resolver: &mut Resolver,
) -> BTreeMap<String, Provider> {
    let mut sections = section.providers;
    for built_in in &PROVIDERS {
        // Even an unused provider's key must stay out of commands' environments.
        resolver.secret_from(built_in.key_variables);
        if section.mode == Mode::Merge && !sections.keys().any(|name| name.eq_ignore_ascii_case(built_in.name)) {
            sections.insert(built_in.name.to_owned(), ProviderSection::default());
        }
    }
    let resolved = sections.into_iter().filter_map(|(name, section)| section.resolve(&name, resolver));
    let mut providers: BTreeMap<_, _> = resolved.map(|provider| (provider.name.clone(), provider)).collect();
    for (name, settings) in settings.iter().filter(|(_, settings)| settings.params != ParamsSection::default()) {
        if let Ok(model) = name.parse::<ModelRef>()
            && let Some(provider) = providers.get_mut(&model.provider)
        {
            settings.params.apply_to(provider, &model.id, &format!("agents.defaults.models.{name}.params"), resolver);
        }
    }
    providers
}

impl ProviderSection {
    fn resolve(self, written_name: &str, resolver: &mut Resolver) -> Option<Provider> {
        let (key, name) = (format!("models.providers.{written_name}"), written_name.trim().to_lowercase());
        let built_in = BuiltIn::named(&name);
        let (api, base_url) = self.endpoint(built_in, &key, resolver)?;
        let at_host = BuiltIn::at(&base_url);
        let vendor = at_host.or(built_in);
        // Whoever points a built-in name at another host may run a server that needs no key.
        let needs_key = built_in.is_some() && at_host.is_some();
        let is_custom = built_in.is_none_or(|built_in| !built_in.preferred && self.base_url.is_some());
        let mut provider = Provider {
            key: api_key(self.api_key, &name, built_in, needs_key, resolver),
            takes_any_model: true,
            bearer_auth: self.auth_header,
            headers: self.headers,
            timeout: self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            dialect: vendor.map_or_else(|| built_in::dialect_at(&base_url), |vendor| vendor.dialect),
            billing: vendor.map_or(Billing::Unknown, |vendor| vendor.billing_at(&base_url)),
            vendor: vendor.filter(|vendor| vendor.is_hosted()).map(|vendor| vendor.name),
            models: Vec::new(),
            name,
            api,
            base_url,
        };
        for (at, model) in self.models.into_iter().enumerate() {
            let spec = model.resolve(&provider, &format!("{key}.models[{at}]"), resolver);
            provider.models.extend(spec);
        }
        provider.takes_any_model = !is_custom || provider.models.is_empty();
        Some(provider)
    }

    fn endpoint(&self, built_in: Option<&BuiltIn>, key: &str, resolver: &mut Resolver) -> Option<(Api, String)> {
        let Some(url) = self.base_url.as_deref().or(built_in.map(|provider| provider.base_url)) else {
            resolver.warn(key, "is not built in and has no baseUrl, so its models cannot be used");
            return None;
        };
        let url = url.trim().trim_end_matches('/');
        if url.contains("${") {
            // Its unset variable has been reported. A service that calls no model does not need it.
        } else if !Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            resolver.warn(&format!("{key}.baseUrl"), "is not an http:// or https:// address, so it cannot be used");
            return None;
        }
        let api = match (self.api.as_deref(), built_in) {
            // Google serves the same models in OpenAI's format, one path segment further down.
            (Some("google-generative-ai"), _) if url.contains("//generativelanguage.googleapis.com") => {
                return Some((Api::OpenAiCompletions, GOOGLE_URL.to_owned()));
            }
            (Some(api), _) => api_named(api, key, resolver)?,
            // An address that ends in /v1 on these is their OpenAI-style one.
            (None, Some(BuiltIn { name: "minimax" | "kimi" | "ollama", .. })) if url.ends_with("/v1") => {
                Api::OpenAiCompletions
            }
            // Stand-ins for a provider seldom have the Responses API.
            (None, Some(BuiltIn { api: Api::OpenAiResponses, base_url, .. })) if url != *base_url => {
                Api::OpenAiCompletions
            }
            (None, Some(built_in)) => built_in.api,
            (None, None) => Api::OpenAiCompletions,
        };
        let adds_own_version = matches!(api, Api::AnthropicMessages | Api::Ollama);
        Some((api, url.strip_suffix("/v1").filter(|_| adds_own_version).unwrap_or(url).to_owned()))
    }
}

pub(super) fn api_named(name: &str, key: &str, resolver: &mut Resolver) -> Option<Api> {
    let api = APIS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())).map(|&(_, api)| api);
    if api.is_none() {
        let names = APIS.map(|(name, _)| name);
        let (known, hint) = (names.join(", "), did_you_mean(name, names));
        resolver.warn(&format!("{key}.api"), format!("{name:?} is not one of {known}, so this cannot be used{hint}"));
    }
    api
}

fn api_key(
    given: Option<Secret>,
    name: &str,
    built_in: Option<&BuiltIn>,
    required: bool,
    resolver: &mut Resolver,
) -> Option<Secret> {
    let names_a_variable = |text: &&str| is_name(text) && text.ends_with("_API_KEY");
    if let Some(given) = given {
        let variable = given.expose().ok().filter(names_a_variable);
        if let Some(variable) = variable {
            resolver.secrets.remove_value(variable);
        }
        return Some(variable.map_or(given.clone(), |variable| resolver.secret_from(&[variable])));
    }
    let conventional = super::key_variable(name);
    let key = resolver.secret_from(built_in.map_or(&[&conventional], |provider| provider.key_variables));
    (required || key.expose().is_ok()).then_some(key)
}

impl ParamsSection {
    fn apply_to(&self, provider: &mut Provider, id: &str, key: &str, resolver: &mut Resolver) {
        let mut model = provider.model(id);
        model.temperature = self.temperature;
        model.max_tokens = self.max_tokens.unwrap_or(model.max_tokens);
        model.thinking = thinking_level(self.thinking.as_deref(), &format!("{key}.thinking"), resolver);
        provider.models.retain(|listed| listed.id != id);
        provider.models.push(model);
    }
}
