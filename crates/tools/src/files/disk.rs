//! Opens a checked path without following any symlink, so that one made after the check leads nowhere.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use baton_domain::limits;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::FileError;
use crate::reach::Place;

/// The largest file that is read or edited.
pub(super) const FILE_BYTES: usize = limits::MESSAGE_BYTES;

pub(super) enum Content {
    File(Vec<u8>),
    /// Sorted names; those of folders end in `/`.
    Folder(Vec<String>),
}

pub(super) fn load(place: &Place<'_>) -> Result<Content, FileError> {
    let file = place.below.iter().try_fold(File::open(place.root)?, |folder, name| open(&folder, name))?;
    if file.metadata()?.is_dir() { Ok(Content::Folder(names(&file)?)) } else { bytes(file).map(Content::File) }
}

/// A name in a folder. The folder is locked, so that nothing comes between a look at the file and its replacement.
pub(super) struct FileEntry {
    folder: File,
    name: OsString,
}

impl FileEntry {
    /// Needs the file's folder to exist.
    pub fn find(place: &Place<'_>) -> Result<Self, FileError> {
        Self::descend(place, open)
    }

    /// Makes the folders that are missing.
    pub fn make(place: &Place<'_>) -> Result<Self, FileError> {
        Self::descend(place, |folder, name| match fs::mkdirat(folder, name, Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => open(folder, name),
            Err(error) => Err(error.into()),
        })
    }

    fn descend(place: &Place<'_>, step: impl Fn(&File, &OsStr) -> io::Result<File>) -> Result<Self, FileError> {
        let name = place.below.file_name().ok_or(FileError::NotAFile)?.to_owned();
        let mut folders = place.below.parent().into_iter().flat_map(Path::iter);
        let folder = folders.try_fold(File::open(place.root)?, |folder, name| step(&folder, name))?;
        // Some network filesystems cannot lock a folder. The write is still atomic there.
        let _ = folder.lock();
        Ok(Self { folder, name })
    }

    pub fn bytes(&self) -> Result<Vec<u8>, FileError> {
        bytes(open(&self.folder, &self.name)?)
    }

    /// Readers see the old file or the new one, never a part, and so does a restart.
    pub fn replace(&self, content: &[u8]) -> Result<(), FileError> {
        let mode = self.mode()?;
        let draft = format!(".baton-{}.tmp", uuid::Uuid::new_v4().simple());
        let written = self.write_and_rename(&draft, content, mode);
        if written.is_err() {
            let _ = fs::unlinkat(&self.folder, &draft, AtFlags::empty());
        }
        Ok(written?)
    }

    /// The permissions of the file that is there now.
    fn mode(&self) -> Result<Option<Mode>, FileError> {
        let raw = match fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(status) => status.st_mode,
            Err(Errno::NOENT) => return Ok(None),
            Err(error) => return Err(io::Error::from(error).into()),
        };
        match (FileType::from_raw_mode(raw), Mode::from_raw_mode(raw & 0o777)) {
            (FileType::RegularFile, mode) if mode.contains(Mode::WUSR) => Ok(Some(mode)),
            (FileType::RegularFile, _) => Err(FileError::WriteProtected),
            _ => Err(FileError::NotAFile),
        }
    }

    fn write_and_rename(&self, draft: &str, content: &[u8], mode: Option<Mode>) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(&self.folder, draft, flags, mode.unwrap_or(Mode::from_raw_mode(0o666)))?);
        if let Some(mode) = mode {
            fs::fchmod(&file, mode)?;
        }
        file.write_all(content)?;
        file.sync_all()?;
        fs::renameat(&self.folder, draft, &self.folder, &self.name)?;
        self.folder.sync_all()
    }
}

/// Without `NONBLOCK`, opening a named pipe would wait for ever.
fn open(folder: &File, name: &OsStr) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(fs::openat(folder, name, flags, Mode::empty())?.into())
}

fn bytes(file: File) -> Result<Vec<u8>, FileError> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(FileError::NotAFile);
    }
    let mut bytes = Vec::new();
    file.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > FILE_BYTES { Err(FileError::TooLarge) } else { Ok(bytes) }
}

fn names(folder: &File) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if name != "." && name != ".." {
            names.push(format!("{name}{}", if entry.file_type() == FileType::Directory { "/" } else { "" }));
        }
    }
    names.sort();
    Ok(names)
}
