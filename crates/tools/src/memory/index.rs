//! A full-text index of one workspace's notes, on SQLite's FTS5. It is in memory, and holds no copy of the text.

use std::{collections::HashMap, ops::Range};

use rusqlite::{Connection, Result, params};

use super::words;

/// About the size of one passage.
const PASSAGE_BYTES: usize = 800;
/// A passage that scores less than this share of the best is left out.
const LEAST_SHARE: f64 = 0.25;

/// Differs whenever a file was written or replaced.
pub(super) type Stamp = (u64, u64, i64, i64);

pub(super) struct Index {
    connection: Connection,
    /// Each file's stamp, and whether it could be read.
    files: HashMap<String, (Stamp, bool)>,
}

pub(super) struct Hit {
    pub path: String,
    pub bytes: Range<usize>,
}

impl Index {
    pub fn new() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(
            "CREATE TABLE passages (id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT, start INTEGER, end INTEGER);
             CREATE INDEX passages_by_path ON passages (path);
             CREATE VIRTUAL TABLE search USING fts5(words, content = '', contentless_delete = 1,
                 tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* M*'\")",
        )?;
        Ok(Self { connection, files: HashMap::new() })
    }

    /// Brings the index in line with `notes`, reading only those that have changed. Returns the unreadable ones.
    pub fn follow(
        &mut self,
        notes: Vec<(String, Stamp)>,
        read: impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<String>> {
        let tx = self.connection.transaction()?;
        let forget = |path: &str| {
            tx.prepare_cached("DELETE FROM search WHERE rowid IN (SELECT id FROM passages WHERE path = ?1)")?
                .execute([path])?;
            tx.prepare_cached("DELETE FROM passages WHERE path = ?1")?.execute([path])
        };
        let notes: HashMap<_, _> = notes.into_iter().collect();
        let is_current = |path: &String| self.files.get(path).map(|(stamp, _)| stamp) == notes.get(path);
        for path in self.files.keys().filter(|path| !is_current(path)) {
            forget(path)?;
        }
        let mut files = HashMap::with_capacity(notes.len());
        for (path, stamp) in &notes {
            if is_current(path) {
                files.insert(path.clone(), self.files[path]);
                continue;
            }
            let text = read(path);
            let name = words::for_index(path.trim_start_matches("memory/").trim_end_matches(".md"));
            for (text, bytes) in text.iter().flat_map(|text| passages(text).map(move |bytes| (text, bytes))) {
                let place = params![path, bytes.start as i64, bytes.end as i64];
                let id = tx.prepare_cached("INSERT INTO passages VALUES (NULL, ?1, ?2, ?3)")?.insert(place)?;
                let words = words::for_index(&text[bytes]) + " " + &name;
                tx.prepare_cached("INSERT INTO search (rowid, words) VALUES (?1, ?2)")?.execute(params![id, words])?;
            }
            files.insert(path.clone(), (*stamp, text.is_some()));
        }
        tx.commit()?;
        self.files = files;
        Ok(self.files.iter().filter(|(_, (_, is_readable))| !is_readable).map(|(path, _)| path.clone()).collect())
    }

    /// The passages that fit best. Among equals, the later name comes first, which for daily notes is the newer.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>> {
        let Some(query) = words::for_query(query) else { return Ok(Vec::new()) };
        let mut statement = self.connection.prepare_cached(
            "SELECT path, start, end, -rank FROM search JOIN passages ON id = search.rowid WHERE search MATCH ?1
             ORDER BY rank, path DESC LIMIT ?2",
        )?;
        let hit = |row: &rusqlite::Row| {
            let bytes = row.get::<_, i64>(1)? as usize..row.get::<_, i64>(2)? as usize;
            Ok((row.get::<_, f64>(3)?, Hit { path: row.get(0)?, bytes }))
        };
        let hits = statement.query_map(params![query, limit as i64], hit)?.collect::<Result<Vec<_>>>()?;
        let least = hits.first().map_or(0.0, |(best, _)| best * LEAST_SHARE);
        Ok(hits.into_iter().filter(|(score, _)| *score >= least).map(|(_, hit)| hit).collect())
    }
}

/// A text in pieces that end with a paragraph where they can, else with a line, a sentence or a word.
fn passages(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
        let window = &rest[..rest.floor_char_boundary(PASSAGE_BYTES)];
        let after = |mark: &str| window.rfind(mark).filter(|at| *at > PASSAGE_BYTES / 4).map(|at| at + mark.len());
        let cut = ["\n\n", "\n", ". ", "。", " "].into_iter().find_map(after).filter(|_| window.len() < rest.len());
        let passage = start..start + cut.unwrap_or(window.len());
        start = passage.end;
        Some(passage)
    })
}
