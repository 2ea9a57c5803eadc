//! Downloading the files that come with a message. A file's address can hold the bot's token, so it is shown nowhere.

use baton_config::channels::Bot;
use baton_domain::{limits, plain_file_name};
use baton_proto::{registry::v1::ReceiveRequest, v1::Upload};

use crate::platform::{Backoff, Fault, Platform};

const TRIES: usize = 4;

/// A file that is still on the platform.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Remote {
    /// What [`Platform::download`] takes.
    pub source: String,
    pub name: String,
    pub media_type: String,
    /// Zero if the platform does not say.
    pub size: u64,
    pub is_voice: bool,
    /// It belongs to the message that is replied to.
    pub is_quoted: bool,
}

/// Leaves out the files that this bot does not take, and notes in the message what its sender must be told.
pub fn sift(bot: &Bot, message: &mut ReceiveRequest, files: &mut Vec<Remote>) {
    files.retain(|file| !file.is_quoted || bot.shows_quotes);
    let deaf_to = files.extract_if(.., |file| file.is_voice && !bot.hears_voice);
    message.attachments.extend(deaf_to.map(|_| "a voice message".to_owned()));
    files.truncate(limits::ATTACHMENTS);
}

/// Adds each file to the message, or else the words for why that cannot be done.
pub async fn fetch_all(platform: &impl Platform, bot: &Bot, message: &mut ReceiveRequest, files: Vec<Remote>) {
    let mut room = limits::MEDIA_BYTES;
    for file in files {
        let name = plain_file_name(&file.name);
        match fetch(platform, &file, bot.media_limit.min(room)).await {
            Ok(content) => {
                room -= content.len();
                message.files.push(Upload { name, content, media_type: file.media_type });
            }
            Err(problem) => message.attachments.push(format!("{name}, which {problem}")),
        }
    }
}

async fn fetch(platform: &impl Platform, file: &Remote, limit: usize) -> Result<Vec<u8>, String> {
    let too_large = || format!("has more than {} MB (mediaMaxMb)", limit as f32 / (1 << 20) as f32);
    if file.size > limit as u64 {
        return Err(too_large());
    }
    let (mut backoff, mut tries) = (Backoff::new(), 1);
    let bytes = loop {
        match download(platform, &file.source, limit).await {
            Ok(bytes) => break bytes.ok_or_else(too_large)?,
            Err(fault @ Fault::Outage(_)) if tries < TRIES => backoff.pause(&fault).await,
            Err(fault) => return Err(format!("could not be downloaded ({fault})")),
        }
        tries += 1;
    };
    if !baton_domain::is_image(&file.name, &file.media_type) {
        return Ok(bytes);
    }
    let checking = tokio::task::spawn_blocking(move || baton_images::prepare(&bytes).map(|_| bytes));
    checking.await.unwrap_or(Err(baton_images::Unusable::Damaged)).map_err(|problem| format!("is {problem}"))
}

/// Nothing if the file is larger than `limit`.
async fn download(platform: &impl Platform, source: &str, limit: usize) -> Result<Option<Vec<u8>>, Fault> {
    let mut response = platform.download(source).await?;
    match response.status() {
        status if status.is_server_error() => return Err(Fault::Outage(format!("the answer was {status}"))),
        status if !status.is_success() => return Err(Fault::Refused(format!("the answer was {status}"))),
        _ => {}
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Fault::unreachable("the file", error))? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}
