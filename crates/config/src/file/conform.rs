//! Fits a parsed file to the schema: reads variables and secrets, and reports what does not fit.
//!
//! No message here quotes a value, since a secret may have been typed in the wrong place.

use std::mem;

use baton_domain::text::closest;
use serde_json::{Map, Value, json};

use super::{
    parse::child,
    shape::{Shape, scalar_text},
};
use crate::{Impact, MissingSecret, environment::is_name, resolver::Resolver, secret::is_sensitive};

/// Leaves only what the schema describes in `tree`.
pub(super) fn to_schema(tree: &mut Value, schema: &Value, resolver: &mut Resolver) {
    let Value::Object(map) = tree else {
        return resolver.fail("", "a config is one object, from { to }");
    };
    map.shift_remove("$schema");
    let mut walk = Walk { root: schema, resolver, understood: 0, ignored: 0, ignored_a_rule: false };
    walk.object(map, schema, "");
    if walk.understood == 0 && walk.ignored > 0 {
        resolver.fail("", "nothing in this file is a setting that Baton supports; is it the right file?");
    }
}

struct Walk<'a> {
    root: &'a Value,
    resolver: &'a mut Resolver,
    understood: usize,
    ignored: usize,
    /// An allow or deny list was ignored, and the block around it has not been closed yet.
    ignored_a_rule: bool,
}

/// Why a value cannot be used.
enum Misfit {
    /// It is not text, and needs a variable that is unset. That has been reported.
    Unset,
    Expected(String),
    /// It holds an allow or deny list that Baton does not have.
    Unenforceable,
}

impl Walk<'_> {
    fn value(&mut self, value: &mut Value, schema: &Value, path: &str) -> Result<(), Misfit> {
        let shapes = Shape::all(schema, self.root);
        let is_secret = matches!(shapes[..], [Shape::Secret]);
        let unset = !is_secret && self.expand(value, path);
        let shape = shapes.iter().find(|shape| shape.fits(value)).or_else(|| {
            let (shape, adapted) = shapes.iter().find_map(|shape| Some((shape, shape.adapt(value)?)))?;
            *value = adapted;
            Some(shape)
        });
        match (shape, value) {
            (Some(Shape::Object(schema)), Value::Object(map)) => self.object(map, schema, path),
            (Some(Shape::List(schema)), Value::Array(items)) => return self.list(items, schema, path),
            (Some(Shape::Secret), value) => *value = self.secret(value, path),
            (Some(_), _) => self.understood += 1,
            (None, _) if unset => return Err(Misfit::Unset),
            (None, _) => {
                let forms: Vec<_> = shapes.into_iter().map(Shape::describe).collect();
                return Err(Misfit::Expected(forms.join(" or ")));
            }
        }
        Ok(())
    }

    fn list(&mut self, items: &mut [Value], schema: &Value, path: &str) -> Result<(), Misfit> {
        self.understood += usize::from(items.is_empty());
        items.iter_mut().enumerate().try_for_each(|(at, item)| {
            self.value(item, schema, &format!("{path}[{at}]")).map_err(|misfit| match misfit {
                Misfit::Expected(form) => Misfit::Expected(format!("a list in which item {} is {form}", at + 1)),
                other => other,
            })
        })
    }

    fn object(&mut self, map: &mut Map<String, Value>, schema: &Value, path: &str) {
        self.understood += usize::from(map.is_empty());
        let entries = schema.get("additionalProperties").filter(|schema| **schema != false);
        let mut unsupported = Vec::new();
        for (key, value) in mem::take(map) {
            let is_comment = key.starts_with(['_', '/', '#']) && value.is_string();
            match (schema["properties"].get(&key), entries) {
                (Some(field), _) if value.is_null() || (value == "" && field.get("x-closed").is_none()) => {}
                (Some(field), _) => map.extend(self.member(value, field, &child(path, &key)).map(|value| (key, value))),
                (None, Some(_)) if value.is_null() => {}
                (None, Some(entry)) if !is_comment => {
                    map.extend(self.member(value, entry, &child(path, &key)).map(|value| (key, value)));
                }
                (None, _) => unsupported.push((key, value)),
            }
        }
        for (key, value) in unsupported {
            self.note_secrets(&key, &value);
            self.unsupported(&key, &value, map, &schema["properties"], path);
        }
    }

    /// The value to keep for one key.
    fn member(&mut self, mut value: Value, schema: &Value, path: &str) -> Option<Value> {
        let closed = schema.get("x-closed");
        let before = mem::take(&mut self.ignored_a_rule);
        let mut outcome = self.value(&mut value, schema, path);
        if closed.is_some() && mem::take(&mut self.ignored_a_rule) {
            outcome = Err(Misfit::Unenforceable);
        }
        self.ignored_a_rule |= before;
        let Err(misfit) = outcome else { return Some(value) };
        self.understood += 1;
        let why = match &misfit {
            Misfit::Unset => "has no value".to_owned(),
            Misfit::Expected(form) => format!("must be {form}"),
            Misfit::Unenforceable => "has an allow or deny list that is not supported".to_owned(),
        };
        match (closed, misfit) {
            (Some(closed), _) => self.resolver.warn(path, format!("{why}; until that is mended, it is {closed}")),
            (None, Misfit::Unset) => {}
            (None, _) => self.resolver.fail(path, why),
        }
        closed.cloned()
    }

    fn unsupported(&mut self, key: &str, value: &Value, map: &mut Map<String, Value>, fields: &Value, path: &str) {
        self.ignored += 1;
        let names = fields.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        // A leading underscore is how people switch a key off in plain JSON.
        let meant = closest(key, names).filter(|_| !key.starts_with('_'));
        self.ignored_a_rule |= meant.is_none() && is_rule(key, value);
        let (impact, consequence) = super::unsupported::judge(&child(path, key), value);
        let mut message = format!("is not supported, and is ignored{consequence}");
        if let Some(meant) = meant {
            message.push_str(&format!("; did you mean {meant:?}?"));
            if let Some(closed) = fields[meant].get("x-closed").filter(|_| !map.contains_key(meant)) {
                message.push_str(&format!(" That is a restriction, so until then it is {closed}"));
                map.insert(meant.to_owned(), closed.clone());
            }
        }
        let impact = if meant.is_some() || is_rule(key, value) {
            Impact::Broken
        } else if key.starts_with(['_', '/', '#']) {
            Impact::Harmless
        } else {
            impact
        };
        self.resolver.note(impact, &child(path, key), message);
    }

    /// Replaces the variables in a string. Returns whether one was unset.
    fn expand(&mut self, value: &mut Value, path: &str) -> bool {
        let Some(text) = value.as_str().filter(|text| text.contains("${")) else { return false };
        let expanded = self.resolver.environment.expand(text);
        for name in expanded.variables.iter().filter(|name| is_sensitive(name)) {
            self.resolver.secret_from(&[name]);
        }
        if let Some(name) = &expanded.unset {
            self.resolver.warn(path, MissingSecret::unset(name).0);
        }
        *value = expanded.text.into();
        expanded.unset.is_some()
    }

    /// The value or reference at `path`, in the form that [`crate::Secret`] deserializes.
    fn secret(&mut self, value: &Value, path: &str) -> Value {
        self.understood += 1;
        let key = path.rsplit('.').next().unwrap_or(path);
        self.note_secrets(key, value);
        let expanded = reference_text(value).map(|text| self.resolver.environment.expand(&text));
        let missing = match expanded {
            Some(expanded) => match expanded.unset {
                Some(name) => MissingSecret::unset(&name).0,
                None => return json!({"Ok": expanded.text.trim()}),
            },
            None => "only secrets of the form {source: \"env\", id: \"NAME\"} can be read".to_owned(),
        };
        self.resolver.warn(path, &*missing);
        json!({"Err": missing})
    }

    /// Records the secrets under `key`. Those of unsupported features must not reach commands either.
    fn note_secrets(&mut self, key: &str, value: &Value) {
        if let Some(text) = reference_text(value) {
            let expanded = self.resolver.environment.expand(&text);
            for name in expanded.variables.iter().filter(|name| is_sensitive(key) || is_sensitive(name)) {
                self.resolver.secret_from(&[name]);
            }
            if is_sensitive(key) && expanded.unset.is_none() && value.is_string() {
                self.resolver.secrets.add_value(expanded.text.trim());
            }
        } else if let Value::Object(map) = value {
            map.iter().for_each(|(key, value)| self.note_secrets(key, value));
        }
    }
}

fn is_rule(key: &str, value: &Value) -> bool {
    let key = key.to_lowercase();
    let words = ["allow", "deny", "denied", "block", "whitelist", "blacklist"];
    value.as_array().is_some_and(|list| !list.is_empty())
        && !key.starts_with('_')
        && words.iter().any(|word| key.contains(word))
}

/// A secret's text, with `{source: "env", id}` written as `${id}`.
fn reference_text(value: &Value) -> Option<String> {
    let variable = value["id"].as_str().filter(|id| value["source"] == "env" && is_name(id));
    variable.map(|id| format!("${{{id}}}")).or_else(|| scalar_text(value))
}
