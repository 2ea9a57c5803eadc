//! `tools.media`.

use baton_domain::ModelRef;
use schemars::JsonSchema;
use serde::Deserialize;

/// What is done with sounds.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct MediaSection {
    audio: AudioSection,
}

/// The transcription of voice messages.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AudioSection {
    /// Default: true.
    enabled: Option<bool>,
    /// The first that names a provider and a model is used. It must serve OpenAI's /audio/transcriptions.
    models: Vec<AudioModel>,
}

/// A transcription model.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AudioModel {
    /// A built-in provider, or one of `models.providers`.
    provider: Option<String>,
    /// The model's id.
    model: Option<String>,
}

impl MediaSection {
    pub fn transcriber(&self) -> Option<ModelRef> {
        let mut models = self.audio.models.iter().filter(|_| self.audio.enabled != Some(false));
        models.find_map(|it| format!("{}/{}", it.provider.as_ref()?, it.model.as_ref()?).parse().ok())
    }
}
