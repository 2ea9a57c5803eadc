//! SQLite: one writer that groups the waiting jobs into one commit, and a few readers beside it.

use std::{
    fs::{DirBuilder, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    sync::Arc,
    time::Duration,
};

use rusqlite::{
    Connection, ErrorCode, ToSql,
    config::DbConfig,
    params_from_iter,
    types::{Assign, Null},
};

use super::{Job, Purpose, Queue, Row, Sql, Value, Visit, next_job};
use crate::{Clock, Error, Result, Tables, clock::SystemClock, format};

pub(crate) const READERS: usize = 2;

/// The most jobs in one commit.
const GROUP: usize = 256;

/// The free space that the file may keep for its next writes, and the most that it gives back between two commits.
const SPARE_BYTES: i64 = 1 << 20;
const BYTES_PER_RELEASE: i64 = 4 << 20;

/// The log is copied into the database when it has this size.
const LOG_BYTES: i64 = 8 << 20;

/// How long a statement waits for another program that has the file open, such as a backup.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// The one connection that writes.
pub(crate) struct Writer {
    connection: Sqlite,
    spare_pages: i64,
    clock: Arc<dyn Clock>,
    // After the connection, so that it is released last.
    file_lock: Option<Lock>,
}

/// A locked file, which keeps a second registry out.
struct Lock(File);

impl Drop for Lock {
    /// Closing would not do: a program that another thread is starting holds the file too, until its `exec`.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

struct Sqlite {
    connection: Connection,
    /// Counts the statements that may have written.
    writes: u64,
}

impl Writer {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let unusable = |error: io::Error| {
            Error::Broken(format!("{} cannot be opened ({error}); check BATON_STATE_DIR and its owner", path.display()))
        };
        if let Some(folder) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        }
        let private =
            |path: &Path| OpenOptions::new().create(true).append(true).mode(0o600).open(path).map_err(unusable);
        // A file of its own, because closing any handle of the database would drop SQLite's locks on it.
        let lock = private(&path.with_added_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(path.to_owned()),
            TryLockError::Error(error) => unusable(error),
        })?;
        let lock = Lock(lock);
        // SQLite gives its other files the same permissions.
        private(path)?;
        // A commit changes a row or two in each of a dozen tables and indexes, and writes a whole page for each. The
        // cache keeps its default size, because SQLite walks all of it after each commit that has split a page.
        let settings = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                        PRAGMA journal_size_limit = 33554432";
        let connection = Sqlite::open(path, settings).map_err(|error| unusable(io::Error::other(error)))?;
        if let Err(error) = connection.allow_shrinking() {
            tracing::warn!(%error, "the database file cannot shrink until a start finds room for two copies of it");
        }
        // Only now, or the copy would have been made in memory.
        let page_bytes = connection.number("PRAGMA page_size")?;
        let settings = format!("PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = {}", LOG_BYTES / page_bytes);
        connection.connection.execute_batch(&settings)?;
        Ok(Self {
            connection,
            spare_pages: SPARE_BYTES / page_bytes,
            clock: Arc::new(SystemClock),
            file_lock: Some(lock),
        })
    }

    pub(crate) fn in_memory(clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self {
            connection: Sqlite::open(Path::new(":memory:"), "PRAGMA temp_store = MEMORY")?,
            clock,
            spare_pages: 0,
            file_lock: None,
        })
    }

    /// Serves `queue`. Whoever adds a job to `urgent` also wakes this through `queue`.
    pub(crate) fn serve(mut self, queue: &Queue, urgent: &Queue) {
        let mut group = Vec::new();
        while queue.lock().blocking_recv_many(&mut group, GROUP) > 0 {
            let mut first: Vec<_> = std::iter::from_fn(|| urgent.lock().try_recv().ok()).take(GROUP).collect();
            self.commit_all(&mut first);
            let free_pages = self.commit_all(&mut group);
            if free_pages > self.spare_pages
                && let Err(error) = self.connection.release_space(|| queue.lock().is_empty())
            {
                tracing::debug!(%error, "free space stays in the database file until the next commit");
            }
        }
    }

    /// Finishes every job, and returns the number of free pages in the file.
    pub(crate) fn commit_all(&mut self, group: &mut Vec<Box<dyn Job>>) -> i64 {
        let mut free_pages = 0;
        while !group.is_empty() {
            free_pages = self.commit(group);
        }
        free_pages
    }

    /// Commits the jobs together. If one fails after it has written, it alone is finished and the rest are left.
    /// Returns the number of free pages in the file, which is cheapest to ask inside a transaction.
    fn commit(&mut self, group: &mut Vec<Box<dyn Job>>) -> i64 {
        let (sqlite, clock) = (&mut self.connection, &*self.clock);
        let mut outcomes = Vec::with_capacity(group.len());
        let mut fate = sqlite.execute("BEGIN IMMEDIATE", Vec::new());
        let mut format = sqlite.check_format();
        for index in 0..group.len() {
            let (job, before) = (&mut group[index], sqlite.writes);
            let is_migration = job.purpose() == Purpose::Migration;
            let admitted = if is_migration { fate.clone() } else { fate.clone().and(format.clone()) };
            let outcome = admitted.and_then(|()| job.run(&mut Tables::new(sqlite, clock.now(), clock)));
            if is_migration {
                format = sqlite.check_format();
            }
            if fate.is_ok() && outcome.is_err() && (sqlite.writes != before || sqlite.connection.is_autocommit()) {
                sqlite.roll_back();
                group.remove(index).finish(outcome);
                return 0;
            }
            outcomes.push(outcome);
        }
        let free_pages = if self.file_lock.is_some() { sqlite.number("PRAGMA freelist_count").unwrap_or(0) } else { 0 };
        fate = fate.and_then(|()| sqlite.execute("COMMIT", Vec::new()));
        sqlite.roll_back();
        group.drain(..).zip(outcomes).for_each(|(job, outcome)| job.finish(fate.clone().and(outcome)));
        free_pages
    }
}

/// Serves jobs that only read.
pub(crate) fn read(path: &Path, queue: &Queue) {
    let mut kept = None;
    while let Some(mut job) = next_job(queue) {
        let opened = kept.take().map_or_else(|| Sqlite::open(path, "PRAGMA query_only = ON"), Ok);
        let outcome = opened.map_err(Error::from).and_then(|sqlite| {
            let sqlite = kept.insert(sqlite);
            let begun = sqlite.execute("BEGIN", Vec::new()).and_then(|()| sqlite.check_format());
            let outcome = begun.and_then(|()| job.run(&mut Tables::new(sqlite, SystemClock.now(), &SystemClock)));
            sqlite.roll_back();
            outcome
        });
        job.finish(outcome);
    }
}

impl Sqlite {
    fn open(path: &Path, settings: &str) -> rusqlite::Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement is planned again for each value that is bound to its LIMIT.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch(settings)?;
        Ok(Self { connection, writes: 0 })
    }

    fn number(&self, sql: &str) -> rusqlite::Result<i64> {
        self.connection.prepare_cached(sql)?.query_row([], |row| row.get(0))
    }

    fn check_format(&self) -> Result<()> {
        match self.number("SELECT COALESCE(MAX(version), 0) FROM migrations") {
            Ok(found) => format::check(Some(found)),
            Err(_) if self.number("SELECT COUNT(*) FROM sqlite_schema")? == 0 => format::check(None),
            Err(error) => Err(error.into()),
        }
    }

    /// A file of format 1 lacks the page map that shrinking needs, and gets one only by being rewritten.
    fn allow_shrinking(&self) -> rusqlite::Result<()> {
        if self.number("PRAGMA auto_vacuum")? == 0 {
            tracing::info!("rewriting the database file once, so that it can give space back");
            self.connection.execute_batch("VACUUM")?;
            self.checkpoint()?;
        }
        Ok(())
    }

    /// Gives free pages back to the file system: one batch, and more for as long as `is_idle`.
    fn release_space(&self, is_idle: impl Fn() -> bool) -> rusqlite::Result<()> {
        let pages = BYTES_PER_RELEASE / self.number("PRAGMA page_size")?;
        loop {
            // Each step of this statement releases one page.
            let mut release = self.connection.prepare(&format!("PRAGMA incremental_vacuum({pages})"))?;
            let mut steps = release.query([])?;
            while steps.next()?.is_some() {}
            if self.number("PRAGMA freelist_count")? == 0 {
                return self.checkpoint();
            }
            if !is_idle() {
                return Ok(());
            }
        }
    }

    /// The files shrink when the log is copied into the database. If a reader is in the way, a later commit does that.
    fn checkpoint(&self) -> rusqlite::Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let outcome = self.number("PRAGMA wal_checkpoint(TRUNCATE)");
        self.connection.busy_timeout(BUSY_TIMEOUT).and(outcome.map(drop))
    }

    /// Ends the open transaction, if there is one.
    fn roll_back(&mut self) {
        if !self.connection.is_autocommit()
            && let Err(error) = self.execute("ROLLBACK", Vec::new())
        {
            tracing::error!(%error, "a transaction could not be rolled back");
        }
    }

    /// SQLite numbers `$2` by where it first appears, and `?2` by its number.
    fn prepare(&self, sql: &str) -> Result<rusqlite::CachedStatement<'_>> {
        Ok(self.connection.prepare_cached(&sql.replace('$', "?"))?)
    }
}

impl Sql for Sqlite {
    fn query(&mut self, sql: &str, params: Vec<Value>, visit: &mut Visit) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        let writes = !statement.readonly();
        let outcome = statement.query(params_from_iter(params)).map_err(Error::from).and_then(|mut rows| {
            while let Some(row) = rows.next()?
                && visit(row)?.is_continue()
            {}
            Ok(())
        });
        drop(statement);
        self.writes += u64::from(writes);
        outcome
    }

    fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.writes += 1;
        self.prepare(sql)?.execute(params_from_iter(params))?;
        Ok(())
    }

    fn guard(&mut self, _select: &str, _params: Vec<Value>) -> Result<()> {
        // There is no other writer.
        Ok(())
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.writes += 1;
        Ok(self.connection.execute_batch(sql)?)
    }

    fn open_ledger(&mut self) -> Result<&'static str> {
        self.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")?;
        Ok("migrations")
    }

    fn types(&self) -> [(&'static str, &'static str); 4] {
        [
            ("{bytes}", "BLOB"),
            ("{key}", "TEXT"),
            ("{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT"),
            ("{clustered}", "WITHOUT ROWID"),
        ]
    }
}

impl Row for rusqlite::Row<'_> {
    fn number(&self, column: usize) -> Result<Option<i64>> {
        Ok(self.get(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&str>> {
        Ok(self.get_ref(column)?.as_str_or_null().map_err(rusqlite::Error::from)?)
    }

    fn bytes(&self, column: usize) -> Result<Option<&[u8]>> {
        Ok(self.get_ref(column)?.as_bytes_or_null().map_err(rusqlite::Error::from)?)
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(parameter),
            Self::Number(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Bytes(bytes) => bytes.to_sql(parameter),
            Self::List(..) => Err(rusqlite::Error::InvalidQuery),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Broken(error.to_string()),
        }
    }
}
