//! Putting the files that came with a request where its agent can read them.

use baton_domain::Attachment;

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
