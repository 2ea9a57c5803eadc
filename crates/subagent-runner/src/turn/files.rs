//! The files that came with a request, and those that a reply sends.

use baton_domain::{Attachment, Upload, limits, media_lines};

use super::{Failure, Journal, Setting};

/// Makes a copy of each file of the open requests that has none. Older ones stay as the agent has left them.
pub async fn put_in_place(setting: &Setting, journal: &mut Journal) -> Result<(), Failure> {
    let files: Vec<Attachment> = journal.transcript().await?.files_of(&setting.open_runs).cloned().collect();
    let toolbox = &setting.runner.toolbox;
    for file in files {
        if setting.placed.lock().insert(file.blob) && !toolbox.has_file(setting.caller(), &file).await {
            let bytes = journal.blob(file.blob).await?;
            let kept = toolbox.keep_file(setting.caller(), &file, bytes).await;
            kept.map_err(|cause| Failure::File(file.name, cause))?;
        }
    }
    Ok(())
}

/// What the first sound of the open requests that the model has not been told of says, if a model can hear it.
pub async fn next_heard(setting: &Setting, journal: &mut Journal) -> Result<Option<String>, Failure> {
    let config = &setting.prompt.recipe.config;
    let Some(model) = &config.transcriber else { return Ok(None) };
    let transcript = journal.transcript().await?;
    let lead = |file: &Attachment| format!("The sound {}", file.path().display());
    let is_unheard = |file: &&Attachment| file.media_type.starts_with("audio/") && !transcript.has_noted(&lead(file));
    let Some(file) = transcript.files_of(&setting.open_runs).find(is_unheard).cloned() else { return Ok(None) };
    let sound =
        Upload { name: file.name.clone(), media_type: file.media_type.clone(), bytes: journal.blob(file.blob).await? };
    Ok(Some(match Box::pin(baton_models::transcribe(config, model, sound)).await {
        Ok(text) => format!("{} says, in its sender's words: {}", lead(&file), serde_json::json!(text)),
        Err(problem) => format!("{} could not be made into text, so tell its sender: {problem}", lead(&file)),
    }))
}

/// Copies the files that a reply names into its commit.
pub async fn enclose(setting: &Setting, journal: &mut Journal, reply: &str) {
    let mut room = limits::MESSAGE_BYTES;
    for path in media_lines::paths(reply).take(limits::ATTACHMENTS) {
        let file = match setting.prompt.recipe.rights.permits("read") {
            true => setting.runner.toolbox.file_to_send(setting.caller(), path).await,
            false => Err("this agent may read no files".to_owned()),
        };
        match file {
            Ok(file) if file.bytes.len() <= room => {
                room -= file.bytes.len();
                journal.enclosed.0.push(file.into());
            }
            Ok(_) => journal.enclosed.1.push(format!("with {path}, one reply would have over 16 MiB of files")),
            Err(problem) => journal.enclosed.1.push(problem),
        }
    }
}
