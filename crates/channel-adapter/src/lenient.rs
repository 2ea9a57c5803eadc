//! Reading what a platform sends, when an odd detail must not cost the whole message.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// Stands for content that Baton has no name for, so that its sender is told that it was not read.
pub const UNKNOWN_CONTENT: &str = "content of an unknown kind";

/// A field's value, or its default if it has an unexpected shape.
pub fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(field: D) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(field)?).unwrap_or_default())
}

/// Those items of a list that have the expected shape.
pub fn known_items<'de, D: Deserializer<'de>, T: DeserializeOwned>(field: D) -> Result<Vec<T>, D::Error> {
    let items: Vec<Value> = or_default(field)?;
    Ok(items.into_iter().filter_map(|item| serde_json::from_value(item).ok()).collect())
}
