//! A copy of a SQLite database that is in use.

use std::{fs::File, io, os::unix::fs::OpenOptionsExt, path::Path};

use rusqlite::{Connection, OpenFlags};

/// Why there is no copy.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each has its sentence")]
pub enum BackupError {
    #[error("the copy cannot be written ({0}); name a new file, in a folder with room")]
    Target(#[from] io::Error),
    #[error("the database cannot be copied ({0}); check BATON_STATE_DIR, and the room for the copy")]
    Source(#[from] rusqlite::Error),
}

/// Writes the database as it is at one moment to a new file. Writers are not held up, and a failure leaves no file.
pub fn back_up(database: &Path, copy: &Path) -> Result<(), BackupError> {
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    if copy.symlink_metadata().is_ok() {
        return Err(io::Error::from(io::ErrorKind::AlreadyExists).into());
    }
    let draft = std::path::absolute(copy.with_added_extension(format!("{}.partial", std::process::id())))?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let write = || {
        source.execute("VACUUM INTO ?1", [draft.to_string_lossy()])?;
        file.sync_all()?;
        Ok(std::fs::rename(&draft, copy)?)
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
