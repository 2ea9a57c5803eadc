//! From the names that a config gives models to the models themselves.

use std::collections::BTreeMap;

use baton_domain::{ModelCatalog, ModelChain, ModelRef, Thinking, text::fold};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ModelSettings, Provider, UnknownProvider, built_in::BuiltIn, catalogue};
use crate::{diagnostic::did_you_mean, resolver::Resolver};

/// A model as provider/model-id or an alias, or one with fallbacks.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum ModelChoice {
    Name(String),
    Chain {
        /// The first choice.
        primary: Option<String>,
        /// The models to try in order when it fails. An empty list turns off the inherited ones.
        fallbacks: Option<Vec<String>>,
    },
}

/// Which models a spawn or /model may name.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ModelPolicySection {
    /// Aliases, provider/model-id or provider/*. An empty list sets no limit.
    #[schemars(extend("x-closed" = ["none"]))]
    allow: Vec<String>,
}

impl ModelPolicySection {
    /// Removes what is not allowed from the catalog. Returns whether there is a limit.
    pub fn apply_to(&self, catalog: &mut ModelCatalog) -> bool {
        if self.allow.is_empty() {
            return false;
        }
        let allowed: Vec<_> = self.allow.iter().filter_map(|name| catalog.resolve(name).ok()).collect();
        let is_whole = |provider: &str| self.allow.iter().any(|name| fold(name) == format!("{provider}/*"));
        for (provider, ids) in catalog.providers.iter_mut().filter(|(provider, _)| !is_whole(provider)) {
            let own = allowed.iter().filter(|model| model.provider == *provider);
            *ids = Some(own.map(|model| model.id.clone()).collect());
        }
        catalog.aliases.retain(|_, model| is_whole(&model.provider) || allowed.contains(model));
        true
    }
}

pub(crate) fn catalog(
    providers: &BTreeMap<String, Provider>,
    settings: &BTreeMap<String, ModelSettings>,
    resolver: &mut Resolver,
) -> ModelCatalog {
    let ids = |provider: &Provider| provider.models.iter().map(|model| model.id.clone()).collect();
    let listed = providers.values().map(|each| (each.name.clone(), (!each.takes_any_model).then(|| ids(each))));
    let unused = providers.values().filter(|each| is_unused(each)).map(|each| each.name.clone()).collect();
    let mut catalog = ModelCatalog { providers: listed.collect(), unused, aliases: BTreeMap::new() };
    for (name, alias) in settings.iter().filter_map(|(name, settings)| Some((name, settings.alias.as_deref()?))) {
        let key = format!("agents.defaults.models.{name}");
        if let Some((_, first)) = catalog.aliases.iter().find(|(taken, _)| fold(taken) == fold(alias)) {
            resolver.warn(&key, format!("the alias {alias:?} already means {first}, so it is ignored here"));
            continue;
        }
        match name.parse() {
            Ok(model) => drop(catalog.aliases.insert(alias.trim().to_owned(), model)),
            Err(error) => resolver.warn(&key, format!("{error}")),
        }
    }
    catalog
}

/// The preferred providers never count as unused, because a registry may not be given the keys that its runners have.
fn is_unused(provider: &Provider) -> bool {
    BuiltIn::named(&provider.name).is_some_and(|row| !row.preferred && row.base_url == provider.base_url)
        && provider.models.is_empty()
        && provider.key.as_ref().is_none_or(|key| key.expose().is_err())
}

pub(crate) fn thinking_level(name: Option<&str>, key: &str, resolver: &mut Resolver) -> Option<Thinking> {
    name?.parse().map_err(|error| resolver.warn(key, format!("{error}"))).ok()
}

impl ModelChoice {
    /// Whether it names a first choice, and not only fallbacks.
    pub fn has_primary(&self) -> bool {
        !matches!(self, Self::Chain { primary: None, .. })
    }

    /// The chain that this names. What it leaves out comes from `inherited`.
    pub fn resolve(
        &self,
        inherited: Option<&ModelChain>,
        catalog: &ModelCatalog,
        key: &str,
        resolver: &mut Resolver,
    ) -> Option<ModelChain> {
        let (primary, primary_key, fallbacks) = match self {
            Self::Name(name) => (Some(name), key.to_owned(), None),
            Self::Chain { primary, fallbacks } => (primary.as_ref(), format!("{key}.primary"), fallbacks.as_ref()),
        };
        // An unset variable has been reported already, and is only a warning.
        let primary = match primary.filter(|name| !name.contains("${")) {
            Some(name) => find(name, catalog, &primary_key, resolver)
                .map_err(|message| resolver.fail(&primary_key, message))
                .ok()?,
            None => inherited?.primary.clone(),
        };
        let key = format!("{key}.fallbacks");
        let mut fallbacks = match fallbacks {
            Some(names) => names
                .iter()
                .filter_map(|name| find(name, catalog, &key, resolver).map_err(|why| resolver.warn(&key, why)).ok())
                .collect(),
            None => inherited.map(|chain| chain.fallbacks.clone()).unwrap_or_default(),
        };
        fallbacks.retain(|model| *model != primary);
        Some(ModelChain { primary, fallbacks })
    }
}

/// Unlike a spawn, a config may name a model that cannot be used yet: the rest of the file must still work.
fn find(name: &str, catalog: &ModelCatalog, key: &str, resolver: &mut Resolver) -> Result<ModelRef, String> {
    let model = catalog.resolve(name).ok().or_else(|| name.parse().ok()).or_else(|| by_bare_id(name.trim(), catalog));
    let Some(model) = model else {
        let hint = did_you_mean(name, catalog.aliases.keys().map(String::as_str));
        return Err(format!("{name:?} is neither provider/model-id nor an alias under agents.defaults.models{hint}"));
    };
    match catalog.providers.get(&model.provider) {
        None => {
            let hint = did_you_mean(&model.provider, catalog.providers.keys().map(String::as_str));
            resolver.warn(key, format!("{}{hint}", UnknownProvider(model.provider.clone())));
        }
        Some(Some(ids)) if !ids.contains(&model.id) => {
            let hint = did_you_mean(&model.id, ids.iter().map(String::as_str));
            resolver.warn(key, format!("{model} is not listed in models.providers.{}.models{hint}", model.provider));
        }
        Some(_) => {}
    }
    Ok(model)
}

/// The one provider that lists this id, else the built-in one that makes models of such names.
fn by_bare_id(id: &str, catalog: &ModelCatalog) -> Option<ModelRef> {
    let lists_it = |(_, ids): &(&String, &Option<Vec<String>>)| ids.iter().flatten().any(|listed| listed == id);
    let provider = match catalog.providers.iter().filter(lists_it).collect::<Vec<_>>()[..] {
        [] => catalogue::maker_of(id)?,
        [(only, _)] => only,
        _ => return None,
    };
    Some(ModelRef { provider: provider.to_owned(), id: id.to_owned() })
}
