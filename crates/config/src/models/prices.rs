//! What a model's tokens cost.

use std::time::{SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::Deserialize;

const HOURS_IN_A_WEEK: u64 = 7 * 24;

/// The Unix epoch began on a Thursday.
const EPOCH_HOUR_OF_WEEK: u64 = 3 * 24;

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    /// Prompt tokens that were not cached.
    pub input: f64,
    /// Generated tokens.
    pub output: f64,
    /// Prompt tokens read from the cache.
    pub cache_read: f64,
    /// Prompt tokens written to the cache.
    pub cache_write: f64,
}

/// A model's rates. The last one whose conditions a call meets applies to the whole call.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Prices(Vec<Rate>);

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
struct Rate {
    /// It is for prompts of more tokens than this.
    above: Option<u64>,
    /// It is for these ranges of hours since Monday 00:00 UTC.
    hours: Option<Vec<(u64, u64)>>,
    #[serde(flatten)]
    cost: Cost,
}

/// Prices in US dollars per million tokens. Default: those in Baton's catalogue.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CostSection {
    /// Prompt tokens that were not cached.
    #[schemars(range(min = 0))]
    input: Option<f64>,
    /// Generated tokens.
    #[schemars(range(min = 0))]
    output: Option<f64>,
    /// Prompt tokens read from the cache.
    #[schemars(range(min = 0))]
    cache_read: Option<f64>,
    /// Prompt tokens written to the cache.
    #[schemars(range(min = 0))]
    cache_write: Option<f64>,
}

impl Prices {
    pub(super) fn free() -> Self {
        Self(vec![Rate::default()])
    }

    /// The rate for a call with a prompt of this size, at this time.
    pub fn rate(&self, prompt_tokens: u64, time: SystemTime) -> Cost {
        let hours = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / 3600;
        let hour = (hours + EPOCH_HOUR_OF_WEEK) % HOURS_IN_A_WEEK;
        let applies = |rate: &&Rate| {
            rate.above.is_none_or(|tokens| prompt_tokens > tokens)
                && rate.hours.as_ref().is_none_or(|ranges| ranges.iter().any(|&(from, to)| (from..to).contains(&hour)))
        };
        self.0.iter().rfind(applies).map(|rate| rate.cost).unwrap_or_default()
    }
}

impl CostSection {
    /// These prices, with what they leave out taken from `known`.
    pub fn over(&self, known: Option<Prices>) -> Option<Prices> {
        let mut prices = known.or_else(|| self.input.or(self.output).map(|_| Prices::free()))?;
        for Rate { cost, .. } in &mut prices.0 {
            // Cached tokens with no price of their own cost as much as others, so that a budget errs on the safe side.
            // Configs often fill these two with zeros that mean nothing.
            let cached = |own: Option<f64>| own.filter(|price| *price > 0.0).or(self.input);
            cost.input = self.input.unwrap_or(cost.input);
            cost.output = self.output.unwrap_or(cost.output);
            cost.cache_read = cached(self.cache_read).unwrap_or(cost.cache_read);
            cost.cache_write = cached(self.cache_write).unwrap_or(cost.cache_write);
        }
        Some(prices)
    }
}
