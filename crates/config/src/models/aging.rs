//! Facts that age: models that end, and the catalogue itself.

use std::{
    collections::BTreeSet,
    time::{SystemTime, UNIX_EPOCH},
};

use baton_domain::{ModelChain, ModelRef};

use super::catalogue;
use crate::{Config, Diagnostic};

/// A model that ends within this many days is reported.
const NOTICE_DAYS: i64 = 120;

/// A catalogue of this many days is likely to be wrong about some prices and ends.
const STALE_DAYS: i64 = 180;

const SECONDS_IN_A_DAY: i64 = 86_400;

impl Config {
    /// Warnings about the models in use that have ended or soon will, and about a catalogue too old to tell.
    pub fn aging(&self, now: SystemTime) -> Vec<Diagnostic> {
        let today = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed() / SECONDS_IN_A_DAY;
        let days_until = |date| jiff::civil::date(1970, 1, 1).duration_until(date).as_secs() / SECONDS_IN_A_DAY - today;
        let specs = self.models_in_use().into_iter().filter_map(|model| Some((model, self.model(model).ok()?.1)));
        let catalogued: Vec<_> = specs.filter(|(_, spec)| spec.catalogued).collect();
        let mut messages = Vec::new();
        for (model, ends) in catalogued.iter().filter_map(|(model, spec)| Some((model, spec.ends?))) {
            match days_until(ends) {
                ..=0 => messages.push(format!("{model} ended on {ends}; choose another model")),
                1..=NOTICE_DAYS => messages.push(format!("{model} ends on {ends}; choose another model before then")),
                _ => {}
            }
        }
        if let Some(date) = catalogue::refreshed().filter(|date| -days_until(*date) > STALE_DAYS)
            && !catalogued.is_empty()
        {
            messages.push(format!("the prices and end dates of models are those of {date}; upgrade Baton"));
        }
        let warning = |message| Diagnostic {
            file: self.path.clone(),
            line: None,
            key: String::new(),
            message,
            impact: crate::Impact::Broken,
        };
        messages.into_iter().map(warning).collect()
    }

    fn models_in_use(&self) -> BTreeSet<&ModelRef> {
        let chains = self.policy.agents.iter().flat_map(|agent| [Some(&agent.model), agent.subagents.model.as_ref()]);
        let models =
            chains.flatten().flat_map(|ModelChain { primary, fallbacks }| [primary].into_iter().chain(fallbacks));
        models.chain(self.policy.models.aliases.values()).collect()
    }
}
