//! Rewrites a tool's input schema into a form that providers accept. They refuse a whole request over one schema.
//!
//! A rewrite only ever allows more than the original does. The server still checks the arguments against its own.

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Bounds the work on references that form a cycle.
const MOST_BRANCHES: usize = 256;

/// `schema` as a plain object schema, whose parts are all valid in JSON Schema 2020-12.
pub(super) fn acceptable(schema: &Value) -> Value {
    let mut original = schema.clone();
    repair(&mut original);
    let mut root = original.as_object().cloned().unwrap_or_default();
    // Neither Anthropic nor OpenAI takes these at the top.
    for keyword in COMBINATORS.iter().chain(&["$ref", "enum", "const", "not", "if", "then", "else"]) {
        root.shift_remove(*keyword);
    }
    let mut flattening = Flattening { document: &original, properties: Object::new(), notes: Vec::new(), branches: 0 };
    let required = flattening.add(&original);
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), flattening.properties.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
    if !flattening.notes.is_empty() {
        let description = root.get("description").and_then(Value::as_str).map(str::to_owned);
        root.insert(
            "description".into(),
            description.into_iter().chain(flattening.notes).collect::<Vec<_>>().join(" ").into(),
        );
    }
    root.into()
}

/// Gathers the properties of a schema's top-level branches into one object.
struct Flattening<'a> {
    document: &'a Value,
    properties: Object,
    /// What the branches demanded and one object cannot, in words.
    notes: Vec<String>,
    branches: usize,
}

impl<'a> Flattening<'a> {
    /// Takes in the properties of `schema`, and returns the names that it always requires.
    fn add(&mut self, schema: &'a Value) -> Vec<&'a str> {
        self.branches += 1;
        if self.branches > MOST_BRANCHES {
            return Vec::new();
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.add_property(name, property);
        }
        let mut required: Vec<_> = list(&schema["required"]).iter().filter_map(Value::as_str).collect();
        let referred = schema["$ref"].as_str().and_then(|path| self.document.pointer(path.strip_prefix('#')?));
        for part in list(&schema["allOf"]).iter().chain(referred) {
            required.extend(self.add(part));
        }
        for choice in ["anyOf", "oneOf"] {
            let mut options: Vec<_> = list(&schema[choice]).iter().map(|option| self.add(option)).collect();
            let mut common = options.first().cloned().unwrap_or_default();
            common.retain(|name| options.iter().all(|option| option.contains(name)));
            for option in &mut options {
                option.retain(|name| !common.contains(name));
            }
            if !options.is_empty() && options.iter().all(|option| !option.is_empty()) {
                let options: Vec<_> = options.iter().map(|option| option.join(" and ")).collect();
                self.notes.push(format!("Give {}.", options.join(", or ")));
            }
            required.extend(common);
        }
        let mut seen = std::collections::HashSet::new();
        required.retain(|name| seen.insert(*name));
        required
    }

    /// A property that branches define differently, such as the tag of a union, may be any of them.
    fn add_property(&mut self, name: &str, property: &Value) {
        let known = self.properties.entry(name).or_insert_with(|| property.clone());
        if known == property {
            return;
        }
        let is_bare_union = known.as_object().is_some_and(|known| known.len() == 1);
        match known.get_mut("anyOf").and_then(Value::as_array_mut).filter(|_| is_bare_union) {
            Some(options) if options.contains(property) => {}
            Some(options) => options.push(property.clone()),
            None => *known = json!({"anyOf": [known.take(), property]}),
        }
    }
}

/// Mends what older drafts allowed and what servers often get wrong, at every depth.
fn repair(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        if !schema.is_boolean() {
            *schema = json!({});
        }
        return;
    };
    // Up to draft 4, the exclusive bounds were flags on the inclusive ones.
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keywords.get(exclusive) == Some(&Value::Bool(true))
            && let Some(bound) = keywords.shift_remove(inclusive)
        {
            keywords.insert(exclusive.into(), bound);
        }
    }
    // Before 2020-12, a tuple was a list under `items`.
    if let Some(tuple) = keywords.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
        keywords.insert("prefixItems".into(), tuple);
    }
    keywords.retain(|keyword, value| is_well_formed(keyword, value));
    let is_array = |kind: &Value| kind == "array" || list(kind).contains(&"array".into());
    if keywords.get("type").is_some_and(is_array) {
        // OpenAI and Gemini refuse an array that does not say what it holds.
        keywords.entry("items").or_insert(json!({}));
    }
    for (keyword, value) in keywords {
        let parts: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().collect(),
            ("items" | "additionalProperties" | "contains" | "not" | "if" | "then" | "else", one) => vec![one],
            _ => Vec::new(),
        };
        for part in parts {
            repair(part);
        }
    }
}

fn is_well_formed(keyword: &str, value: &Value) -> bool {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    match keyword {
        // It may name a draft that the provider does not know, and tells a model nothing.
        "$schema" => false,
        "default" | "const" => true,
        "type" => is_type(value) || (!list(value).is_empty() && list(value).iter().all(is_type)),
        "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        "properties" | "patternProperties" | "$defs" | "definitions" => value.is_object(),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" | "enum" => !list(value).is_empty(),
        "exclusiveMinimum" | "exclusiveMaximum" | "minimum" | "maximum" => value.is_number(),
        "examples" => value.is_array(),
        _ => !value.is_null(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ordinary_schema_stays_as_it_is() {
        let properties = json!({
            "type": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
            "required": {"type": "array", "items": {"$ref": "#/$defs/name"}},
        });
        let schema = json!({
            "type": "object", "properties": properties, "required": ["type"], "$defs": {"name": {"enum": ["a"]}},
        });
        assert_eq!(acceptable(&schema).to_string(), schema.to_string());
    }

    #[test]
    fn branches_at_the_top_become_one_object() {
        let action = |name: &str, argument: &str| json!({"properties": {"do": {"const": name}, argument: {"type": "string"}}, "required": ["do", argument]});
        let definitions = json!({"all": {"oneOf": [action("get", "id"), action("find", "title")]}});
        let properties = json!({
            "do": {"anyOf": [{"const": "get"}, {"const": "find"}]}, "id": {"type": "string"}, "title": {"type": "string"},
        });
        let expected = json!({
            "type": "object", "properties": properties, "required": ["do"], "description": "Give id, or title.",
            "$defs": definitions,
        });
        assert_eq!(acceptable(&json!({"allOf": [{"$ref": "#/$defs/all"}], "$defs": definitions})), expected);
    }

    #[test]
    fn older_drafts_and_slips_are_mended() {
        let schema = json!({"$schema": "http://json-schema.org/draft-04/schema#", "required": {}, "properties": {
            "list": {"type": ["array", "null"], "description": null},
            "pair": {"type": "array", "items": [{"type": "any"}, "string"]},
            "count": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "required": true},
            "options": {"type": "object", "properties": []},
        }});
        let expected = json!({"type": "object", "properties": {
            "list": {"type": ["array", "null"], "items": {}},
            "pair": {"type": "array", "prefixItems": [{}, {}], "items": {}},
            "count": {"type": "number", "exclusiveMinimum": 0},
            "options": {"type": "object"},
        }});
        assert_eq!(acceptable(&schema), expected);
    }

    #[test]
    fn no_schema_or_a_cycle_gives_an_empty_object() {
        for schema in [Value::Null, json!(true), json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})] {
            assert_eq!(acceptable(&schema), json!({"type": "object", "properties": {}}));
        }
    }
}
