//! A caller's JSON Schema. It is checked inside a transaction, so the work that it can cause is bounded first.

use std::fmt;

use baton_domain::{Arguments, json::has_more_values, limits, text::excerpt};
use serde::Serialize;
use serde_json::Value;

use crate::{Result, error::refuse};

/// The most subschemas that are looked at for a schema alone, and for a value.
const SCHEMA_STEPS: usize = 100_000;
const VALUE_STEPS: usize = 2_000_000;
/// The most subschemas that one value can be passed through, one after the other.
const DEPTH: usize = 64;
const FAULTS_TOLD: usize = 5;

/// A schema that is valid, and that some value can fit.
#[derive(Debug, Clone, Serialize)]
pub struct OutputSchema(Value);

impl OutputSchema {
    /// Reads a schema from JSON text.
    pub fn parse(json: &str) -> Result<Self> {
        if json.len() > limits::SCHEMA_BYTES {
            refuse!(TooLarge, "outputSchema can have {} bytes; leave out descriptions or fields", limits::SCHEMA_BYTES);
        }
        let root: Value = match serde_json::from_str(json) {
            Ok(root) => root,
            Err(error) => refuse!(Invalid, "outputSchema is not JSON ({error}); give a JSON Schema object"),
        };
        let mut walk = Walk { root: &root, steps_left: SCHEMA_STEPS };
        if let Err(problem) = walk.check_references(&root, true) {
            refuse!(Invalid, "outputSchema {problem}");
        }
        if !walk.can_end(&root, &mut Vec::new()) {
            refuse!(Invalid, "outputSchema requires itself without end, so no value fits; make that field optional");
        }
        if let Err(error) = jsonschema::validator_for(&root) {
            refuse!(Invalid, "outputSchema is not a valid JSON Schema: {}", excerpt(&error.to_string(), 300));
        }
        Ok(Self(root))
    }

    /// The `outputSchema` of a tool call. An empty one is what a model writes when it means none.
    pub(crate) fn among(arguments: &Arguments) -> Result<Option<Self>> {
        let given = arguments.structure("outputSchema").filter(|it| it.as_object().is_none_or(|it| !it.is_empty()));
        given.map(|schema| Self::parse(&schema.as_str().map_or_else(|| schema.to_string(), str::to_owned))).transpose()
    }

    /// Why `json` does not fit a schema that has been parsed before.
    pub(super) fn fault_of(schema: &str, json: &str) -> Option<String> {
        if has_more_values(json.as_bytes(), limits::ARGUMENT_VALUES) {
            return Some(format!("it has more than {} values", limits::ARGUMENT_VALUES));
        }
        let value: Value = match serde_json::from_str(json) {
            Ok(value) => value,
            Err(error) => return Some(format!("it is not JSON ({error})")),
        };
        let root: Value = serde_json::from_str(schema).unwrap_or_default();
        if (Walk { root: &root, steps_left: VALUE_STEPS }).visit(&root, &value, 0).is_none() {
            return Some("it is nested too deeply to be checked".to_owned());
        }
        let validator = match jsonschema::validator_for(&root) {
            Ok(validator) => validator,
            Err(error) => return Some(error.to_string()),
        };
        let describe = |error: jsonschema::ValidationError| match error.instance_path().as_str() {
            "" => excerpt(&error.to_string(), 300),
            path => format!("at {}, {}", excerpt(path, 100), excerpt(&error.to_string(), 300)),
        };
        let faults: Vec<_> = validator.iter_errors(&value).take(FAULTS_TOLD).map(describe).collect();
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}

impl fmt::Display for OutputSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Goes through a schema as a validator would, and counts the steps.
struct Walk<'a> {
    root: &'a Value,
    steps_left: usize,
}

fn listed<'a>(schema: &'a Value, keywords: &'static [&str]) -> impl Iterator<Item = &'a Value> {
    let all = |it: &'a Value| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice);
    keywords.iter().filter_map(|keyword| schema.get(keyword)).flat_map(all)
}

fn named<'a>(schema: &'a Value, keywords: &'static [&str]) -> impl Iterator<Item = &'a Value> {
    keywords.iter().filter_map(|keyword| schema.get(keyword)?.as_object()).flat_map(|fields| fields.values())
}

const IN_PLACE: &[&str] = &["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const IN_PLACE_BY_NAME: &[&str] = &["dependentSchemas", "dependencies"];
const FOR_ITEMS: &[&str] = &["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"];
const FOR_FIELDS: &[&str] = &["additionalProperties", "unevaluatedProperties", "propertyNames"];

impl<'a> Walk<'a> {
    fn target(&self, schema: &Value) -> Option<&'a Value> {
        let pointer = schema["$ref"].as_str()?.strip_prefix('#')?;
        self.root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
    }

    /// Refuses a reference that this walk could not follow, or that comes back without going into the value.
    fn check_references(&mut self, schema: &'a Value, is_root: bool) -> Result<(), &'static str> {
        let is_dynamic = ["$dynamicRef", "$recursiveRef"].iter().any(|keyword| schema[keyword].is_string());
        let has_own_base = !is_root && schema["$id"].as_str().is_some_and(|id| !id.starts_with('#'));
        if is_dynamic || has_own_base || schema["$ref"].is_string() && self.target(schema).is_none() {
            return Err(
                "has a reference that is no path within it; put that schema under $defs, and write #/$defs/NAME",
            );
        }
        if self.visit(schema, &Value::Null, 0).is_none() {
            return Err("refers to itself without end, or is too intricate; simplify its $ref and allOf");
        }
        let by_name = [IN_PLACE_BY_NAME, &["properties", "patternProperties", "$defs", "definitions"]];
        let inner = [IN_PLACE, FOR_ITEMS, FOR_FIELDS].into_iter().flat_map(|keywords| listed(schema, keywords));
        let mut inner = inner.chain(by_name.into_iter().flat_map(|keywords| named(schema, keywords)));
        inner.try_for_each(|inner| self.check_references(inner, false))
    }

    /// Gives nothing if the steps run out.
    fn visit(&mut self, schema: &'a Value, value: &Value, depth: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1).filter(|_| depth < DEPTH)?;
        for same in listed(schema, IN_PLACE).chain(named(schema, IN_PLACE_BY_NAME)).chain(self.target(schema)) {
            self.visit(same, value, depth + 1)?;
        }
        for item in value.as_array().into_iter().flatten() {
            listed(schema, FOR_ITEMS).try_for_each(|inner| self.visit(inner, item, depth + 1))?;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let inner = listed(schema, FOR_FIELDS).chain(named(schema, &["patternProperties"]));
            inner.chain(schema["properties"].get(name)).try_for_each(|inner| self.visit(inner, field, depth + 1))?;
        }
        Some(())
    }

    /// Whether a value can fit without holding one that must fit a schema in `open` again.
    fn can_end(&mut self, schema: &'a Value, open: &mut Vec<&'a Value>) -> bool {
        if self.steps_left == 0 || open.len() >= DEPTH || open.iter().any(|outer| std::ptr::eq(*outer, schema)) {
            return false;
        }
        self.steps_left -= 1;
        open.push(schema);
        let required = listed(schema, &["required"]).filter(|_| schema["type"] == "object");
        let fields = required.filter_map(|name| schema["properties"].get(name.as_str()?));
        let has_items = schema["type"] == "array" && schema["minItems"].as_u64() > Some(0);
        let needed = fields.chain(listed(schema, &["items"]).filter(|_| has_items)).chain(listed(schema, &["allOf"]));
        let mut choices = listed(schema, &["anyOf", "oneOf"]).peekable();
        let ends = needed.chain(self.target(schema)).all(|inner| self.can_end(inner, open))
            && (choices.peek().is_none() || choices.any(|choice| self.can_end(choice, open)));
        open.pop();
        ends
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_that_cannot_be_used_is_refused_with_its_cause() {
        let doubling = (0..40).map(|n| {
            let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (n.to_string(), json!({"allOf": [next, next]}))
        });
        let doubling: Value = doubling.chain([("40".to_owned(), json!({}))]).collect();
        for (schema, cause) in [
            (json!({"type": "thing"}), "not a valid"),
            (json!({"$ref": "#"}), "without end"),
            (json!({"properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}, {}]}}}), "without end"),
            (json!({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}), "without end"),
            (json!({"$ref": "#/$defs/0", "$defs": doubling}), "too intricate"),
            (json!({"$ref": "https://example.org/schema.json"}), "no path within it"),
            (json!({"description": "x".repeat(limits::SCHEMA_BYTES)}), "bytes"),
        ] {
            let refusal = OutputSchema::parse(&schema.to_string()).unwrap_err().to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }

    #[test]
    fn a_tree_is_checked_at_every_level() {
        let kids = json!({"type": "array", "items": {"$ref": "#"}});
        let tree = json!({"type": "object", "required": ["kids"], "properties": {"kids": kids}}).to_string();
        OutputSchema::parse(&tree).unwrap();
        assert_eq!(OutputSchema::fault_of(&tree, r#"{"kids": [{"kids": []}]}"#), None);
        assert!(OutputSchema::fault_of(&tree, r#"{"kids": [{}]}"#).unwrap().contains("at /kids/0"));
    }

    #[test]
    fn a_value_that_would_take_ages_to_check_is_turned_down() {
        let branch = json!({"items": {"$ref": "#"}});
        let schema = json!({"allOf": [branch, branch, branch, branch]}).to_string();
        let fault = OutputSchema::fault_of(&schema, &format!("{}{}", "[".repeat(20), "]".repeat(20)));
        assert!(fault.unwrap().contains("too deeply"));
    }
}
