//! Files that come with a message. Their bytes are stored once, as a blob, and a runner puts a copy where its agent works.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{BlobId, site::WORK_FOLDER};

const NAME_CHARACTERS: usize = 60;

/// A file that has been stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// Its name, as [`plain_file_name`] leaves it.
    pub name: String,
    /// What it is, such as `image/png`.
    pub media_type: String,
    /// Its bytes.
    pub blob: BlobId,
    /// How many there are.
    pub size: u64,
    /// It is an image that a tool gave, and gets no copy in the workspace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_shown: bool,
}

/// A file on its way in or out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upload {
    /// The name that its sender gave it, which may be anything.
    pub name: String,
    /// What its sender says that it is. Empty: unknown.
    pub media_type: String,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

impl Attachment {
    /// Where its copy lies, below the workspace. Each file has a folder of its own, so no two names collide.
    pub fn path(&self) -> PathBuf {
        let folder = format!("{:08x}", self.blob.0.as_u128() as u32);
        [WORK_FOLDER, "files", &folder, &plain_file_name(&self.name)].iter().collect()
    }
}

/// Whether a file claims to be an image of a kind that models take.
pub fn is_image(name: &str, media_type: &str) -> bool {
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let kinds = media_type.strip_prefix("image/").into_iter().chain(extension);
    kinds.map(str::to_lowercase).any(|kind| ["png", "jpg", "jpeg", "gif", "webp"].contains(&kind.as_str()))
}

/// A name that is one harmless part of a path, and needs no quoting in a shell. A long one keeps its extension.
pub fn plain_file_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).next().unwrap_or_default().trim();
    let plain: Vec<_> = last.chars().map(|c| if c.is_alphanumeric() || ".-_".contains(c) { c } else { '_' }).collect();
    let kept: String = plain[plain.len().saturating_sub(NAME_CHARACTERS)..].iter().collect();
    Some(kept.trim_start_matches(['.', '-'])).filter(|name| !name.is_empty()).unwrap_or("file").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_path() {
        let cases = [
            ("../../a b.log", "a_b.log"),
            (r"C:\x\报告.pdf", "报告.pdf"),
            ("..", "file"),
            ("-rf", "rf"),
            (".git", "git"),
        ];
        for (given, plain) in cases {
            assert_eq!(plain_file_name(given), plain);
        }
        assert!(plain_file_name(&format!("{}.png", "界".repeat(999))).len() < 255);
    }
}
