//! `memory_search` and `memory_get`: the notes in a workspace's `MEMORY.md` and `memory` folder. These block.

mod index;
mod words;

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use baton_domain::Arguments;
use parking_lot::Mutex;
use serde_json::json;

use self::index::{Index, Stamp};
use crate::{
    error::Error,
    files::{FileError, Files},
    reach::Reach,
};

const MAIN_FILE: &str = "MEMORY.md";
const FOLDER: &str = "memory";
const DEFAULT_RESULTS: usize = 6;
const MOST_RESULTS: usize = 30;
/// The most workspaces whose index is kept. Another's is built again when it is searched.
const KEPT: usize = 8;

/// The indexes of one process, the latest at the end. None exists until its workspace is searched.
#[derive(Clone, Default)]
pub(crate) struct Memories(Arc<Mutex<Vec<(PathBuf, SharedIndex)>>>);

type SharedIndex = Arc<Mutex<Index>>;

impl Memories {
    pub fn search(&self, files: &Files, arguments: &Arguments) -> Result<String, Error> {
        let (query, reach) = (arguments.required("query")?, &files.reach);
        let limit = arguments.count("maxResults").filter(|it| *it > 0).unwrap_or(DEFAULT_RESULTS).min(MOST_RESULTS);
        let read = |path: &str| files.text(&reach.root.join(path).to_string_lossy());
        let index = self.index_of(&reach.root)?;
        let mut index = index.lock();
        let unreadable = index.follow(list(reach), |path| read(path).ok())?;
        let hits = index.search(&query, limit)?.into_iter().filter_map(|hit| {
            let text = read(&hit.path).ok()?;
            let (before, snippet) = (text.get(..hit.bytes.start)?, text.get(hit.bytes)?.trim_end());
            let first = before.matches('\n').count() + 1;
            let last = first + snippet.matches('\n').count();
            Some(json!({"path": hit.path, "startLine": first, "endLine": last, "snippet": snippet.replace("\r\n", "\n")}))
        });
        let mut result = json!({"status": "ok", "results": hits.collect::<Vec<_>>()});
        if !unreadable.is_empty() {
            result["notSearched"] = json!(unreadable[..unreadable.len().min(5)]);
        }
        Ok(result.to_string())
    }

    fn index_of(&self, root: &Path) -> Result<SharedIndex, Error> {
        let mut kept = self.0.lock();
        let index = match kept.iter().position(|(known, _)| known == root) {
            Some(place) => kept.remove(place).1,
            None => Arc::new(Mutex::new(Index::new()?)),
        };
        if kept.len() == KEPT {
            kept.remove(0);
        }
        kept.push((root.to_owned(), index.clone()));
        Ok(index)
    }
}

pub(crate) fn get(files: &mut Files, arguments: &Arguments) -> Result<String, Error> {
    let given = arguments.required("path")?;
    let path = files.reach.root.join(given.trim());
    let below = path.strip_prefix(&files.reach.root).ok().filter(|below| is_note(below));
    // A link must not make these tools a way around a rule that denies `read`.
    let leads_to_a_note = path.canonicalize().map_or(true, |real| real.extension().is_some_and(is_markdown));
    if below.is_none() || !leads_to_a_note {
        return Err(Error::File { path: given, problem: FileError::NoNote });
    }
    let page = Arguments::default().with("path", path.to_string_lossy()).with("offset", arguments.count("from"));
    files.read(&page.with("limit", arguments.count("lines")))
}

fn is_markdown(extension: &std::ffi::OsStr) -> bool {
    extension.eq_ignore_ascii_case("md")
}

fn is_note(path: &Path) -> bool {
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    is_plain && (path == Path::new(MAIN_FILE) || path.starts_with(FOLDER) && path.extension().is_some_and(is_markdown))
}

/// Every note, by its path in the workspace. Links below `memory` are not followed, so the walk ends.
fn list(reach: &Reach) -> Vec<(String, Stamp)> {
    let stamp = |file: fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let main = fs::metadata(reach.root.join(MAIN_FILE)).map(|file| (MAIN_FILE.to_owned(), stamp(file)));
    let (mut notes, mut folders) = (Vec::from_iter(main), vec![PathBuf::from(FOLDER)]);
    while let Some(folder) = folders.pop() {
        if reach.locate(&reach.root.join(&folder).to_string_lossy(), crate::reach::Intent::Read).is_err() {
            continue;
        }
        for entry in fs::read_dir(reach.root.join(&folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            match entry.metadata() {
                Ok(file) if file.is_dir() => folders.push(path),
                Ok(file) if file.is_file() && is_note(&path) => {
                    notes.push((path.to_string_lossy().into(), stamp(file)))
                }
                _ => {}
            }
        }
    }
    notes
}
