//! Results that are made of several messages, or of one that JSON has made longer, can outgrow a gRPC message.
//! Stored as they are, they could be sent to no runner, and their session would never take another turn.

use baton_domain::{limits::RESULT_BYTES, text::excerpt};
use serde_json::{Value, json};

/// Small enough that a bridge's steps fit, however they are escaped.
const KEPT_CHARACTERS: usize = 20_000;

/// A JSON result as it is, or else with its long texts cut and a note on how to read them.
pub(super) fn within_limit(result: String) -> String {
    if result.len() <= RESULT_BYTES {
        return result;
    }
    let Ok(Value::Object(mut fields)) = serde_json::from_str(&result) else { return excerpt(&result, KEPT_CHARACTERS) };
    fields.values_mut().for_each(cut);
    let remedy = match fields.get("runId") {
        Some(id) => format!("To read it: read_result({})", json!({"id": id})),
        None => "Ask for less at a time.".to_owned(),
    };
    fields.insert(
        "note".into(),
        format!("This result is over {} MiB, so its texts are cut. {remedy}", RESULT_BYTES >> 20).into(),
    );
    Value::Object(fields).to_string()
}

fn cut(value: &mut Value) {
    match value {
        Value::String(text) => *text = excerpt(text, KEPT_CHARACTERS),
        Value::Array(items) => items.iter_mut().for_each(cut),
        Value::Object(fields) => fields.values_mut().for_each(cut),
        _ => {}
    }
}
