//! One model as the config describes it: where it is, how to sign in, and what it costs.

use std::time::Duration;

use baton_config::{Api, Config, ModelSpec, Provider, Secret};
use baton_domain::{ModelRef, Thinking, Usage};
use reqwest::{
    Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use crate::{
    draft::Tokens,
    failure::{Failure, FailureKind},
};

/// Short enough that a child, with its five minutes, still has time for a fallback.
const SILENCE: Duration = Duration::from_secs(120);
const LONG_SILENCE: Duration = Duration::from_secs(600);

/// How much a model can read and write, in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Prompt and reply together.
    pub context_window: u64,
    /// One reply.
    pub max_output: u64,
}

/// How long a provider may send nothing at all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Patience {
    pub before_first_event: Duration,
    pub between_events: Duration,
}

pub(crate) struct Target<'a> {
    pub model: &'a ModelRef,
    pub spec: ModelSpec,
    provider: &'a Provider,
}

impl Limits {
    /// A model whose provider is unknown is never asked, so its limits need only be ordinary.
    pub(crate) fn of(config: &Config, model: &ModelRef) -> Self {
        let (window, output) =
            config.model(model).map_or((128_000, 8192), |(_, spec)| (spec.context_window, spec.max_tokens));
        Self { context_window: window.into(), max_output: output.into() }
    }
}

impl<'a> Target<'a> {
    pub fn new(config: &'a Config, model: &'a ModelRef) -> Result<Self, Failure> {
        let (provider, spec) = config.model(model).map_err(misconfigured)?;
        Ok(Self { model, spec, provider })
    }

    /// Whether the provider is this vendor, by its name or by its host.
    pub fn is_from(&self, vendor: &str) -> bool {
        let host = self.provider.base_url.split('/').nth(2).unwrap_or_default();
        self.provider.name == vendor || host.split('.').rev().nth(1).is_some_and(|domain| domain.starts_with(vendor))
    }

    pub fn url(&self, path: &str) -> Result<Url, Failure> {
        let invalid = |_| misconfigured(format!("models.providers.{}.baseUrl is not an address", self.provider.name));
        if let Some((_, variable)) = self.provider.base_url.split_once("${") {
            let name = variable.split('}').next().unwrap_or_default();
            return Err(misconfigured(format!("the environment variable {name} is not set")));
        }
        let mut url = Url::parse(&self.provider.base_url).map_err(invalid)?;
        // The path goes before any query, such as Azure's `api-version`.
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        Ok(url)
    }

    pub fn headers(&self) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let is_anthropic = self.spec.api == Api::AnthropicMessages;
        if is_anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = &self.provider.key {
            let own_header = is_anthropic && !self.provider.bearer_auth;
            let (name, scheme) = if own_header { ("x-api-key", "") } else { ("authorization", "Bearer ") };
            headers.insert(name, header_value("the apiKey", scheme, key)?);
        }
        for (name, value) in &self.provider.headers {
            let header =
                HeaderName::try_from(name).map_err(|_| misconfigured(format!("{name:?} is not a header name")))?;
            headers.insert(header, header_value(name, "", value)?);
        }
        Ok(headers)
    }

    /// Deep thinking can be silent for minutes, and so can a local server that loads a model and reads a prompt.
    pub fn patience(&self, thinking: Option<Thinking>) -> Patience {
        let allow = |slow| self.provider.timeout.unwrap_or(if slow { LONG_SILENCE } else { SILENCE });
        let (deep, local) = (thinking >= Some(Thinking::High), self.provider.base_url.starts_with("http:"));
        Patience { before_first_event: allow(deep || local), between_events: allow(deep) }
    }

    /// Fails unless the price of a call will be known.
    pub fn check_price(&self) -> Result<(), Failure> {
        if self.spec.cost.is_some() {
            return Ok(());
        }
        Err(misconfigured(format!(
            "its price is unknown, so budget.usd cannot be counted; it needs a cost in models.providers.{}.models",
            self.provider.name
        )))
    }

    pub fn usage(&self, tokens: Tokens) -> Usage {
        let cost = self.spec.cost.unwrap_or_default();
        let uncached = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
        // Cached tokens with no price of their own cost as much as others, so that a budget errs on the safe side.
        let or_input = |price: f64| if price > 0.0 { price } else { cost.input };
        let priced = [
            (uncached, cost.input),
            (tokens.cache_read, or_input(cost.cache_read)),
            (tokens.cache_write, or_input(cost.cache_write)),
            (tokens.output, cost.output),
        ];
        Usage {
            model_calls: 1,
            input_tokens: tokens.input,
            cached_tokens: tokens.cache_read,
            output_tokens: tokens.output,
            usd: priced.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6,
            unpriced_calls: self.spec.cost.is_none().into(),
        }
    }
}

fn header_value(what: &str, scheme: &str, secret: &Secret) -> Result<HeaderValue, Failure> {
    let text = format!("{scheme}{}", secret.expose().map_err(misconfigured)?);
    let invalid = |_| misconfigured(format!("{what} holds a character that a header cannot carry"));
    let mut value = HeaderValue::try_from(text).map_err(invalid)?;
    value.set_sensitive(true);
    Ok(value)
}

fn misconfigured(cause: impl ToString) -> Failure {
    Failure::new(FailureKind::Misconfigured, cause.to_string())
}
