//! Finds the `SKILL.md` files below a folder. One that is there and does not load is named in a warning.

use std::{
    collections::{HashSet, VecDeque},
    fs, io,
    path::{Path, PathBuf},
};

use crate::scan::Scan;

/// How far below a root a skill may lie, so that collections can be sorted into folders.
const MAX_DEPTH: usize = 6;

/// The most folders that are opened below one that is passed over, to name the skills in it.
const LOOK_INTO: usize = 500;

/// Folders that programs fill, in which nobody keeps their own skills.
const FOREIGN: [&str; 4] = [".git", ".venv", "node_modules", "__MACOSX"];

/// The skill files under `root`, in a stable order. `root` may be a skill itself.
pub(crate) fn skill_files(root: &Path, scan: &mut Scan) -> Vec<PathBuf> {
    if scan.watch(root) { Search { scan, entered: HashSet::new() }.folder(root, 0) } else { Vec::new() }
}

struct Search<'a> {
    scan: &'a mut Scan,
    /// The real paths of the folders so far, since links can lead in a circle.
    entered: HashSet<PathBuf>,
}

impl Search<'_> {
    fn folder(&mut self, folder: &Path, depth: usize) -> Vec<PathBuf> {
        self.scan.watch(folder);
        let entries = entries(folder).unwrap_or_else(|error| {
            self.scan.warn(folder, format!("skipped: {error}"));
            Vec::new()
        });
        let mut found: Vec<_> = skill_file(&entries).into_iter().collect();
        if !folder.canonicalize().is_ok_and(|real| self.entered.insert(real)) {
            return found;
        }
        let is_skill = depth > 0 && !found.is_empty();
        // Beside a SKILL.md, folders without one are that skill's own material.
        let expects_skills = depth == 0 && found.is_empty();
        for entry in &entries {
            if is_hidden(entry) {
                // People also hide folders to put skills aside, so these must not load.
                self.pass_over(entry, "it is in a hidden folder; move it, or list that in skills.load.extraDirs");
            } else if is_skill && !is_named(entry, "skills") {
                self.pass_over(entry, "it lies inside another skill; move it beside that one");
            } else if depth == MAX_DEPTH {
                self.pass_over(entry, &format!("it lies more than {MAX_DEPTH} folders deep; move it up"));
            } else {
                let below = if entry.is_dir() { self.folder(entry, depth + 1) } else { Vec::new() };
                if expects_skills && below.is_empty() && looks_like_a_skill(entry) {
                    self.scan.warn(entry, "skipped: a skill is a folder with a file named SKILL.md");
                }
                found.extend(below);
            }
        }
        found
    }

    /// Names the skills below a folder that is not searched. It follows no link further down.
    fn pass_over(&mut self, folder: &Path, why: &str) {
        let mut waiting = VecDeque::from([folder.to_owned()]);
        for _ in 0..LOOK_INTO {
            let Some(folder) = waiting.pop_front() else { return };
            let entries = entries(&folder).unwrap_or_default();
            if let Some(file) = skill_file(&entries) {
                self.scan.warn(&file, format!("skipped: {why}"));
            }
            waiting.extend(entries.into_iter().filter(|entry| entry.symlink_metadata().is_ok_and(|it| it.is_dir())));
        }
    }
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if !FOREIGN.iter().any(|foreign| name == *foreign) {
            paths.push(folder.join(name));
        }
    }
    paths.sort();
    Ok(paths)
}

fn skill_file(entries: &[PathBuf]) -> Option<PathBuf> {
    entries.iter().find(|entry| is_named(entry, "SKILL.md")).cloned()
}

fn looks_like_a_skill(entry: &Path) -> bool {
    let packaged = entry.extension().is_some_and(|kind| kind == "md" || kind == "skill" || kind == "zip");
    !entry.is_file() || (packaged && !is_named(entry, "README.md"))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}
