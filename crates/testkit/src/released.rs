//! The databases that releases wrote, from `crates/store/tests/released`.

#![allow(clippy::expect_used, reason = "a fault of the rig fails the test")]

use std::{fs, path::Path, process::Command};

use crate::postgres;

/// Their names.
pub const DATABASES: [&str; 6] =
    ["format-1", "format-1-waits", "format-2", "format-2-waits", "format-3", "format-3-waits"];

/// Writes a copy of a SQLite file to `path`.
pub fn restore_sqlite(name: &str, path: &Path) {
    fs::write(path, unpack(name, "baton.db.gz")).expect("a copy of the database");
}

/// Loads a dump into the empty database at `url`.
pub fn restore_postgres(name: &str, url: &str) {
    postgres::psql(url, &String::from_utf8(unpack(name, "postgres.sql.gz")).expect("a dump in UTF-8"));
}

fn unpack(name: &str, file: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../store/tests/released").join(name).join(file);
    let output = Command::new("gzip").arg("-dc").arg(&path).output().expect("gzip");
    assert!(output.status.success(), "{} cannot be unpacked", path.display());
    output.stdout
}
