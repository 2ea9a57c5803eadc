//! One pass over an agent's files, which remembers what it looked at so that a change can be noticed cheaply.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use baton_config::Diagnostic;

/// The most bytes in a skill or bootstrap file.
const MAX_BYTES: u64 = 1 << 20;

/// File times are this coarse, so a file that changed more recently may change again without a trace.
const CLOCK_TICK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Scan {
    pub warnings: Vec<Diagnostic>,
    pub watched: Watched,
}

/// The paths that a scan's result depends on, as they were.
#[derive(Debug, Default)]
pub(crate) struct Watched {
    stamps: HashMap<PathBuf, Option<Stamp>>,
    unsettled: bool,
}

#[derive(Debug, PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: SystemTime,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        Some(Self { inode: file.ino(), bytes: file.len(), changed: SystemTime::UNIX_EPOCH + changed })
    }
}

impl Watched {
    pub fn len(&self) -> usize {
        self.stamps.len()
    }

    pub fn is_unchanged(&self) -> bool {
        !self.unsettled && self.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

impl Scan {
    pub fn warn(&mut self, path: &Path, message: impl Into<String>) {
        self.warnings.push(Diagnostic { impact: baton_config::Impact::Lost, ..Diagnostic::about(path, message) });
    }

    /// Call this before reading `path`. Returns whether it exists.
    pub fn watch(&mut self, path: &Path) -> bool {
        if let Some(stamp) = self.watched.stamps.get(path) {
            return stamp.is_some();
        }
        let stamp = Stamp::of(path);
        let exists = stamp.is_some();
        self.watched.unsettled |= stamp.iter().any(|stamp| stamp.changed.elapsed().is_ok_and(|age| age < CLOCK_TICK));
        self.watched.stamps.insert(path.to_owned(), stamp);
        exists
    }

    /// The text of a Markdown file in `folder`, with plain line endings. Why there is none goes into the warnings.
    pub fn read(&mut self, path: &Path, folder: &Path) -> Option<String> {
        self.watch(path);
        let bytes = read_inside(path, folder).map_err(|error| self.warn(path, format!("skipped: {error}"))).ok()?;
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            self.warn(path, "skipped: it is not UTF-8 text; save it as UTF-8");
            return None;
        }
        if damaged {
            self.warn(path, "some characters are lost, because it is not UTF-8; save it as UTF-8");
        }
        Some(text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

/// An agent can make links in its workspace, and must not get other files into its prompt that way.
fn read_inside(path: &Path, folder: &Path) -> io::Result<Vec<u8>> {
    let real = path.canonicalize()?;
    if !real.starts_with(folder.canonicalize()?) || !real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) {
        return Err(io::Error::other(format!("it is a link, but not to a Markdown file in {}", folder.display())));
    }
    match real.metadata()? {
        file if !file.is_file() => Err(io::Error::other("it is not a file")),
        file if file.len() > MAX_BYTES => Err(io::Error::other(format!("it is larger than {} MiB", MAX_BYTES >> 20))),
        _ => fs::read(real),
    }
}
