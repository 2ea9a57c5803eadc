//! One model as the config describes it: where it is, how to sign in, and what it costs.

use std::time::{Duration, SystemTime};

use baton_config::{Api, Config, Effort, ModelSpec, Provider, Secret};
use baton_domain::{ModelRef, Usage};
use reqwest::{
    Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use crate::{
    amendment::Amendment,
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
pub(crate) struct Timeouts {
    pub before_first_event: Duration,
    pub between_events: Duration,
}

pub(crate) struct Target<'a> {
    pub model: &'a ModelRef,
    pub spec: ModelSpec,
    pub provider: &'a Provider,
}

impl Limits {
    /// For a model whose provider is unknown, and which is therefore never asked.
    pub(crate) const ORDINARY: Self = Self { context_window: 128_000, max_output: 8192 };
}

impl<'a> Target<'a> {
    pub fn new(config: &'a Config, model: &'a ModelRef) -> Result<Self, Failure> {
        let (provider, spec) = config.model(model).map_err(misconfigured)?;
        Ok(Self { model, spec, provider })
    }

    /// Its limits, lowered to what its server has been found to take.
    pub fn limits(&self, amendments: &[Amendment]) -> Limits {
        let (mut window, mut output) = (self.spec.context_window, self.spec.max_tokens);
        for amendment in amendments {
            match *amendment {
                Amendment::LowerOutput(most) => output = output.min(most),
                Amendment::FitWindow(most) => {
                    window = window.min(most);
                    output = output.min(most.div_ceil(4));
                }
                _ => {}
            }
        }
        Limits { context_window: window.into(), max_output: output.into() }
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
    pub fn timeouts(&self, effort: Option<Effort>) -> Timeouts {
        let allow = |slow| self.provider.timeout.unwrap_or(if slow { LONG_SILENCE } else { SILENCE });
        let (deep, local) = (effort >= Some(Effort::High), self.provider.base_url.starts_with("http:"));
        Timeouts { before_first_event: allow(deep || local), between_events: allow(deep) }
    }

    /// Fails unless the price of a call will be known.
    pub fn check_price(&self) -> Result<(), Failure> {
        if self.provider.prices(&self.spec) {
            return Ok(());
        }
        Err(misconfigured(format!(
            "its price is unknown, so budget.usd cannot be counted; it needs a cost in models.providers.{}.models",
            self.provider.name
        )))
    }

    /// What a call consumed. The provider's own bill stands over any list of prices.
    pub fn usage(&self, tokens: Tokens, billed: Option<f64>) -> Usage {
        let usd = billed.or_else(|| {
            let rate = self.spec.prices.as_ref()?.rate(tokens.input, SystemTime::now());
            let uncached = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
            let priced = [
                (uncached, rate.input),
                (tokens.cache_read, rate.cache_read),
                (tokens.cache_write, rate.cache_write),
                (tokens.output, rate.output),
            ];
            Some(priced.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
        });
        Usage {
            model_calls: 1,
            input_tokens: tokens.input,
            cached_tokens: tokens.cache_read,
            output_tokens: tokens.output,
            usd: usd.unwrap_or_default(),
            unpriced_calls: usd.is_none().into(),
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
