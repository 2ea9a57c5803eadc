//! The skills inside the binary.

use std::{
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// Where in the state folder they are written.
pub(crate) const FOLDER: &str = "built-in-skills";

const SKILLS: [(&str, &str); 2] = [
    ("delegation", include_str!("../built-in/delegation/SKILL.md")),
    ("subagent-bridge", include_str!("../built-in/subagent-bridge/SKILL.md")),
];

/// The path and text of each.
pub(crate) fn files(state_dir: &Path) -> impl Iterator<Item = (PathBuf, &'static str)> {
    SKILLS.into_iter().map(|(name, text)| (state_dir.join(FOLDER).join(name).join("SKILL.md"), text))
}

/// Writes them out, so that models read them like any other skill.
pub(crate) fn install(state_dir: &Path) -> io::Result<()> {
    for (path, text) in files(state_dir).filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()))
    {
        let folder = path.parent().unwrap_or(state_dir);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
    }
    Ok(())
}
