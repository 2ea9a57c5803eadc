//! The Bot API's downloads and uploads.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Multipart, Path, State},
    http::StatusCode,
};
use serde_json::{Value, json};

use super::{Incoming, Shared, Telegram};
use crate::chat::Mishap;

impl Telegram {
    /// A message from the owner with a file in this field, such as `document` or `voice`. It is not yet written.
    pub fn attach(&self, field: &str, name: &str, bytes: &[u8]) -> Incoming {
        let mut state = self.shared.state.lock();
        let id = state.next_id().to_string();
        state.files.insert(id.clone(), bytes.to_vec());
        let file = json!({"file_id": id, "file_unique_id": id, "file_name": name});
        Incoming::of(field, if field == "photo" { json!([{"file_id": "thumbnail"}, file]) } else { file })
    }
}

/// A saboteur sees a download as `{"download": id}`.
pub(super) async fn download(
    State(shared): State<Arc<Shared>>,
    Path((_, id)): Path<(String, String)>,
) -> Result<Vec<u8>, StatusCode> {
    let mishap = shared.state.lock().saboteur.as_mut().and_then(|saboteur| saboteur(&json!({"download": id})));
    Mishap::befall(mishap, || Ok(Value::Null)).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    shared.state.lock().files.get(&id).cloned().ok_or(StatusCode::NOT_FOUND)
}

/// A saboteur sees an upload as `{"upload": name}`. One that it cuts off has not arrived.
pub(super) async fn upload(State(shared): State<Arc<Shared>>, mut form: Multipart) -> Result<Json<Value>, StatusCode> {
    while let Ok(Some(field)) = form.next_field().await {
        let Some(name) = field.file_name().map(str::to_owned) else { continue };
        let bytes = field.bytes().await.map_err(|_| StatusCode::BAD_REQUEST)?;
        let mishap = shared.state.lock().saboteur.as_mut().and_then(|saboteur| saboteur(&json!({"upload": name})));
        Mishap::befall(mishap, || Ok(Value::Null)).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
        shared.state.lock().seen.uploads.push((name, bytes.to_vec()));
    }
    Ok(Json(json!({"ok": true, "result": {}})))
}
