//! Migrations of the tables. They only go forward, and a released one is never edited.

use crate::{
    Error, Result, Tables,
    backend::params,
    format::{self, FORMAT},
};

/// A script, and what has to be done after it that SQL cannot do.
type Migration = (&'static str, fn(&mut Tables) -> Result<()>);

/// One for each format. A format that changes only documents has a file with only a comment.
const MIGRATIONS: [Migration; FORMAT as usize] = [
    (include_str!("../migrations/0001_initial.sql"), |_| Ok(())),
    (include_str!("../migrations/0002_versioned_documents.sql"), format::v1_links::run),
    (include_str!("../migrations/0003_attempts.sql"), |tables| tables.index_all_runs()),
];

pub(crate) fn run(tables: &mut Tables) -> Result<()> {
    let ledger = tables.sql.open_ledger()?;
    let found = tables.number(&format!("SELECT COALESCE(MAX(version), 0) FROM {ledger}"), params![])?;
    if found > FORMAT {
        return Err(Error::TooNew { found, known: FORMAT });
    }
    for (version, (text, finish)) in (1i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        if found > 0 {
            tracing::info!("upgrading the database to format {version}");
        }
        let script = tables.sql.types().iter().fold(text.to_owned(), |text, (word, own)| text.replace(word, own));
        tables.sql.script(&script)?;
        finish(tables)?;
        tables.sql.execute(&format!("INSERT INTO {ledger} VALUES ($1)"), params![version])?;
    }
    Ok(())
}
