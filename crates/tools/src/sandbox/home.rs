//! The `HOME` of confined commands.
//!
//! Nearly every program keeps caches in the home folder, and many later run what is in them. So commands get a lasting
//! one of their own, which nothing unconfined uses. What they may reach in the user's is linked into it.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

#[derive(Serialize, Deserialize)]
pub(crate) struct Home {
    pub folder: PathBuf,
    /// The target of each link, by its path in the folder. A folder comes before what is in it.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    /// The text of each copy of the user's settings, by its path in the folder.
    pub(super) files: Vec<(PathBuf, String)>,
}

impl Home {
    /// Brings the links and the copies up to date.
    ///
    /// Earlier commands could put a symlink anywhere in the folder, so this must run under their confinement.
    pub fn furnish(&self) {
        // A failure leaves one toolchain or setting out, which is no reason to refuse every command.
        for (name, target) in &self.links {
            let _ = link(&self.folder.join(name), target);
        }
        for (name, text) in &self.files {
            let _ = copy(&self.folder.join(name), text);
        }
    }
}

fn link(path: &Path, target: &Path) -> io::Result<()> {
    if path.canonicalize().is_ok_and(|real| real == target) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match symlink(target, path) {
        // A command that starts at the same time may just have made the link.
        Err(_) if !path.canonicalize().is_ok_and(|real| real == target) => {
            fs::rename(path, path.with_added_extension("replaced"))?;
            symlink(target, path)
        }
        _ => Ok(()),
    }
}

/// What a command changes in a copy, as with `git config --global`, lasts until the user changes the original.
fn copy(path: &Path, text: &str) -> io::Result<()> {
    let as_given = path.with_added_extension("given");
    let is_file = fs::symlink_metadata(&as_given).is_ok_and(|metadata| metadata.is_file());
    if is_file && path.exists() && fs::read(&as_given).is_ok_and(|given| given == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    for file in [path, &as_given] {
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(file)?;
    }
    Ok(())
}
