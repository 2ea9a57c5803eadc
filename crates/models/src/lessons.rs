//! What models have shown about themselves, kept so that no later call pays to find it out again.

use std::{collections::HashMap, time::Duration};

use baton_config::{ModelSpec, ReasoningTags};
use baton_domain::ModelRef;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{amendment::Amendment, markup::Opening, target::Target};

/// A server can be upgraded or given a larger window, so a refusal is tested again after this long.
const REFUSALS_LAST: Duration = Duration::from_secs(3600);

/// Callers can name any number of models. Past this many, all is forgotten and learned again.
const MOST_MODELS: usize = 1024;

#[derive(Default)]
pub(crate) struct Lessons(Mutex<HashMap<ModelRef, Learned>>);

struct Learned {
    /// The rest holds only while the config says the same of the model.
    base_url: String,
    spec: ModelSpec,
    amendments: Vec<(Amendment, Instant)>,
    missing_since: Option<Instant>,
    begins_with_reasoning: bool,
    /// Whether it has begun with its answer, when asked to think and when asked not to.
    begins_with_answer: [bool; 2],
}

impl Lessons {
    /// The changes that the model's requests have needed.
    pub fn amendments(&self, target: &Target<'_>) -> Vec<Amendment> {
        let current = |learned: &Learned| {
            learned.amendments.iter().filter(|(_, since)| is_recent(*since)).map(|(amendment, _)| *amendment).collect()
        };
        self.read(target, current).unwrap_or_default()
    }

    /// Keeps the changes with which a request was accepted.
    pub fn accepted_with(&self, target: &Target<'_>, amendments: &[Amendment]) {
        for &amendment in amendments.iter().filter(|amendment| amendment.lasts()) {
            self.write(target, |learned| {
                learned.amendments.retain(|(known, since)| *known != amendment && is_recent(*since));
                learned.amendments.push((amendment, Instant::now()));
            });
        }
    }

    pub fn is_missing(&self, target: &Target<'_>) -> bool {
        self.read(target, |learned| learned.missing_since).flatten().is_some_and(is_recent)
    }

    pub fn was_missing(&self, target: &Target<'_>) {
        self.write(target, |learned| learned.missing_since = Some(Instant::now()));
    }

    /// Whether the model's text is to be held back until it is known not to be reasoning.
    pub fn may_begin_with_reasoning(&self, target: &Target<'_>, thinking_off: bool) -> bool {
        let seen = |it: &Learned| (it.begins_with_reasoning, it.begins_with_answer[usize::from(thinking_off)]);
        let (reasoning, answer) = self.read(target, seen).unwrap_or_default();
        reasoning || target.spec.reasoning_tags == ReasoningTags::Unopened && !answer
    }

    pub fn began_with(&self, target: &Target<'_>, thinking_off: bool, opening: Opening) {
        self.write(target, |learned| match opening {
            Opening::Reasoning => learned.begins_with_reasoning = true,
            Opening::Answer => learned.begins_with_answer[usize::from(thinking_off)] = true,
        });
    }

    fn read<T>(&self, target: &Target<'_>, read: impl FnOnce(&Learned) -> T) -> Option<T> {
        self.0.lock().get(target.model).filter(|learned| learned.is_about(target)).map(read)
    }

    fn write(&self, target: &Target<'_>, write: impl FnOnce(&mut Learned)) {
        let mut all = self.0.lock();
        let mut learned = all.remove(target.model).filter(|it| it.is_about(target)).unwrap_or_else(|| Learned {
            base_url: target.provider.base_url.clone(),
            spec: target.spec.clone(),
            amendments: Vec::new(),
            missing_since: None,
            begins_with_reasoning: false,
            begins_with_answer: [false; 2],
        });
        write(&mut learned);
        if all.len() >= MOST_MODELS {
            all.clear();
        }
        all.insert(target.model.clone(), learned);
    }
}

impl Learned {
    fn is_about(&self, target: &Target<'_>) -> bool {
        self.base_url == target.provider.base_url && self.spec == target.spec
    }
}

fn is_recent(since: Instant) -> bool {
    since.elapsed() < REFUSALS_LAST
}
