//! Typed results, maps, and one Baton for many callers.

mod callbacks;
mod keys;
mod maps;
mod typed;

const SCHEMA: &str = r#"{"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}"#;
