//! The models of agents that name none.

use std::collections::BTreeMap;

use baton_domain::ModelRef;

use super::{
    Provider,
    built_in::{BuiltIn, PROVIDERS},
};
use crate::Environment;

/// A model, and those that stand in when its provider no longer has it.
#[derive(Debug, Clone)]
pub(crate) struct DefaultModel {
    pub first: ModelRef,
    pub successors: Vec<ModelRef>,
}

impl DefaultModel {
    /// That of a preferred provider with a key, else the first model that the config lists, else that of any provider
    /// with a key. So a key that is set for some other program does not take a local model's work to the cloud.
    pub fn choose(providers: &BTreeMap<String, Provider>, environment: &Environment) -> Self {
        let present = || hosted().filter(|built_in| providers.contains_key(built_in.name));
        let listed = || {
            let (provider, model) = providers.values().find_map(|each| Some((each, each.models.first()?)))?;
            let first = ModelRef { provider: provider.name.clone(), id: model.id.clone() };
            Some(Self { first, successors: Vec::new() })
        };
        let has_key = |built_in: &&BuiltIn| providers[built_in.name].key.as_ref().is_some_and(|it| it.expose().is_ok());
        let preferred = present().find(|built_in| built_in.preferred && has_variable(built_in, environment));
        let chosen = preferred.map(Self::of).or_else(listed).or_else(|| present().find(has_key).map(Self::of));
        chosen.unwrap_or_else(Self::last_resort)
    }

    /// That of the first provider whose key is in the environment.
    pub fn by_key(environment: &Environment) -> Option<Self> {
        hosted().find(|built_in| has_variable(built_in, environment)).map(Self::of)
    }

    /// That of a config that names none and has no key. Using it names the variable to set.
    pub fn last_resort() -> Self {
        Self::of(&PROVIDERS[0])
    }

    /// The model to ask when the provider does not have this one.
    pub fn after(&self, model: &ModelRef) -> Option<&ModelRef> {
        let position = [&self.first].into_iter().chain(&self.successors).position(|each| each == model)?;
        self.successors.get(position)
    }

    fn of(built_in: &BuiltIn) -> Self {
        let model = |id: &&str| ModelRef { provider: built_in.name.to_owned(), id: (*id).to_owned() };
        let ids = built_in.default_models;
        Self { first: model(&ids[0]), successors: ids[1..].iter().map(model).collect() }
    }
}

/// The variables that choose a default model, for a message.
pub(crate) fn key_variables() -> String {
    format!("one of {}", hosted().map(|provider| provider.key_variables[0]).collect::<Vec<_>>().join(", "))
}

/// The variable that holds a provider's key, unless the config names another.
pub(crate) fn key_variable(provider: &str) -> String {
    let name = provider.trim().to_lowercase();
    BuiltIn::named(&name).map_or_else(
        || format!("{}_API_KEY", name.to_uppercase().replace('-', "_")),
        |it| it.key_variables[0].to_owned(),
    )
}

/// Whether a variable holds the key of some service.
pub(crate) fn is_key_variable(name: &str) -> bool {
    name.ends_with("_API_KEY") || PROVIDERS.iter().any(|provider| provider.key_variables.contains(&name))
}

fn hosted() -> impl Iterator<Item = &'static BuiltIn> {
    PROVIDERS.iter().filter(|provider| provider.is_hosted())
}

fn has_variable(built_in: &BuiltIn, environment: &Environment) -> bool {
    built_in.key_variables.iter().any(|name| environment.get(name).is_some())
}
