//! OpenClaw's SQLite files, which are only read.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use url::Url;

/// The texts that a query gives, row by row. Each release of OpenClaw has other tables, so a missing one has no rows.
pub(super) fn rows(database: &Path, table: &str, query: &str) -> rusqlite::Result<Vec<Vec<String>>> {
    let mut address = Url::from_file_path(database).map_err(|()| rusqlite::Error::InvalidPath(database.into()))?;
    // Even a reader would create a log in OpenClaw's folder. Where there is none, nobody has the database open.
    let has_log = super::may_exist(Path::new(&format!("{}-wal", database.display())));
    address.set_query((!has_log).then_some("immutable=1"));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(address.as_str(), flags)?;
    if !connection.prepare("SELECT 1 FROM sqlite_master WHERE name = ?1")?.exists([table])? {
        return Ok(Vec::new());
    }
    let mut query = connection.prepare(query)?;
    let columns = query.column_count();
    query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect())?.collect()
}
