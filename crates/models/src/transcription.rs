//! Speech to text, by OpenAI's `/audio/transcriptions`.

use std::time::Duration;

use baton_config::Config;
use baton_domain::{ModelRef, Upload, text::excerpt};
use reqwest::multipart::{Form, Part};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(120);

/// Why a sound gave no text.
#[derive(Debug, thiserror::Error)]
pub enum Unheard {
    /// The config lacks the provider.
    #[error(transparent)]
    Provider(#[from] baton_config::UnknownProvider),
    /// The provider's key is not set.
    #[error(transparent)]
    Key(#[from] baton_config::MissingSecret),
    /// The request failed.
    #[error("the transcription model cannot be reached: {0}")]
    Request(reqwest::Error),
    /// The provider refused.
    #[error("the transcription model answered {0}")]
    Refused(String),
}

/// What is said in a sound file.
pub async fn transcribe(config: &Config, model: &ModelRef, sound: Upload) -> Result<String, Unheard> {
    let failed = |error: reqwest::Error| Unheard::Request(error.without_url());
    let (provider, _) = config.model(model)?;
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build().map_err(failed)?;
    let form = Form::new().text("model", model.id.clone()).part("file", Part::bytes(sound.bytes).file_name(sound.name));
    let mut request = client.post(format!("{}/audio/transcriptions", provider.base_url.trim_end_matches('/')));
    if let Some(key) = &provider.key {
        request = request.bearer_auth(key.expose()?);
    }
    for (name, value) in &provider.headers {
        request = request.header(name, value.expose()?);
    }
    let response = request.multipart(form).timeout(TIMEOUT).send().await.map_err(failed)?;
    let (status, body) = (response.status(), response.json::<Value>().await.unwrap_or_default());
    match body["text"].as_str().filter(|_| status.is_success()) {
        Some(text) => Ok(excerpt(text.trim(), 100_000)),
        // The body is left out, because a provider's error can quote a part of the key.
        None => Err(Unheard::Refused(status.to_string())),
    }
}
