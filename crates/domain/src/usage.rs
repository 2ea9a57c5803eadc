//! What model calls consume.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Model calls, tokens and their price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredUsage")]
pub struct Usage {
    /// Model calls that were answered.
    pub model_calls: u32,
    /// Prompt tokens, cached ones included.
    pub input_tokens: u64,
    /// The prompt tokens that were read from the provider's cache.
    pub cached_tokens: u64,
    /// Generated tokens, reasoning included.
    pub output_tokens: u64,
    /// US dollars, for the calls whose price is known.
    pub usd: f64,
    /// The model calls whose price is unknown, and which `usd` therefore leaves out.
    pub unpriced_calls: u32,
}

/// Stored format 1 has no count of unpriced calls, and gives their price as zero.
#[derive(Deserialize)]
struct StoredUsage {
    model_calls: u32,
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    usd: f64,
    unpriced_calls: Option<u32>,
}

impl From<StoredUsage> for Usage {
    fn from(stored: StoredUsage) -> Self {
        let StoredUsage { model_calls, input_tokens, cached_tokens, output_tokens, usd, unpriced_calls } = stored;
        let unpriced_calls = unpriced_calls.unwrap_or(if usd == 0.0 { model_calls } else { 0 });
        Self { model_calls, input_tokens, cached_tokens, output_tokens, usd, unpriced_calls }
    }
}

impl Usage {
    /// Input and output tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Its calls and its price, for people.
    pub fn in_words(&self) -> String {
        format!("{} model call{}, {}", self.model_calls, if self.model_calls == 1 { "" } else { "s" }, self.cost())
    }

    /// The form that tool results have.
    pub fn to_json(&self) -> Value {
        let mut json = json!({"modelCalls": self.model_calls, "tokens": self.tokens(), "usd": self.usd});
        if self.unpriced_calls > 0 {
            json["unpricedCalls"] = json!(self.unpriced_calls);
            json["cost"] = json!(self.cost());
        }
        json
    }

    /// The price as people read it: `$0.0120`, `cost unknown` or `$0.0120 + unknown`.
    pub fn cost(&self) -> String {
        match self.unpriced_calls {
            0 => format!("${:.4}", self.usd),
            _ if self.usd > 0.0 => format!("${:.4} + unknown", self.usd),
            _ => "cost unknown".to_owned(),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.model_calls = self.model_calls.saturating_add(more.model_calls);
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.unpriced_calls = self.unpriced_calls.saturating_add(more.unpriced_calls);
        // JSON has no infinity, so one absurd price would make the stored run unreadable.
        self.usd = Some(self.usd + more.usd).filter(|sum| sum.is_finite()).unwrap_or(self.usd);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_that_format_1_stored_as_zero_is_unknown() {
        let cost = |rest: &str| {
            let stored = format!(r#"{{"model_calls":2,"input_tokens":9,"cached_tokens":0,"output_tokens":1,{rest}}}"#);
            serde_json::from_str::<Usage>(&stored).unwrap().cost()
        };
        assert_eq!(cost(r#""usd":0.0"#), "cost unknown");
        assert_eq!(cost(r#""usd":0.5"#), "$0.5000");
        assert_eq!(cost(r#""usd":0.0,"unpriced_calls":0"#), "$0.0000");
        assert_eq!(cost(r#""usd":0.5,"unpriced_calls":1"#), "$0.5000 + unknown");
    }
}
