//! The format number, released databases, retention and the size of the file.

use std::{fs, time::Duration};

use baton_domain::policy::Expiring;
use baton_store::{Database, Error, RunQuery, Store};
use baton_testkit::{postgres, released};
use baton_transitions::{SessionQuery, Snapshot};

use crate::*;

/// A released database on SQLite and, unless that is skipped, on PostgreSQL.
fn restored(name: &str, folder: &tempfile::TempDir) -> Vec<Database> {
    let path = folder.path().join("baton.db");
    released::restore_sqlite(name, &path);
    let url = postgres::database().inspect(|url| released::restore_postgres(name, url));
    [Database::Sqlite(path)].into_iter().chain(url.map(Database::Postgres)).collect()
}

#[tokio::test]
async fn every_transaction_refuses_a_format_other_than_its_own() {
    let folder = tempfile::tempdir().unwrap();
    for database in restored("format-1", &folder) {
        let store = Store::open(&database).unwrap();
        let attempts =
            async || [store.read(|tables| tables.live_runs()).await, store.write(|tables| tables.live_runs()).await];
        assert!(matches!(attempts().await, [Err(Error::Unavailable(_)), Err(Error::Unavailable(_))]));
        store.migrate().await.unwrap();
        assert!(matches!(attempts().await, [Ok(9), Ok(9)]), "{:?}", attempts().await);

        // The first release counts these rows at its start.
        assert!(sql(&database, "SELECT COUNT(*) FROM migrations").parse::<u32>().unwrap() > 1);
        let ledger = if matches!(database, Database::Sqlite(_)) { "migrations" } else { "baton_migrations" };
        sql(&database, &format!("INSERT INTO {ledger} VALUES (999)"));
        assert!(matches!(attempts().await, [Err(Error::TooNew { found: 999, .. }), Err(Error::TooNew { .. })]));
        assert!(matches!(store.migrate().await, Err(Error::TooNew { .. })));
    }
}

#[tokio::test]
async fn every_document_of_a_released_database_can_be_read() {
    for name in released::DATABASES {
        let folder = tempfile::tempdir().unwrap();
        for database in restored(name, &folder) {
            let read = open(&database)
                .await
                .read(|tables| {
                    let (mut runs, mut entries) = (0, 0);
                    for session in
                        tables.sessions(&SessionQuery { archived: true, limit: 100, ..Default::default() })?
                    {
                        let query = RunQuery { session: Some(session.key.clone()), limit: 100, ..Default::default() };
                        runs += tables.runs(&query, drop)?.len();
                        entries += tables.entries(&session.key, Seq(0), 100)?.len();
                        assert_eq!(tables.announcements(&session.key, 0)?.len(), session.announced as usize);
                    }
                    for delivery in tables.deliveries(None, None, 100)? {
                        tables.content_of(&delivery)?;
                    }
                    Ok([runs, entries].map(|count| count.to_string()))
                })
                .await;
            let stored = ["runs", "entries"].map(|table| sql(&database, &format!("SELECT COUNT(*) FROM {table}")));
            assert_eq!(read.unwrap(), stored, "{name}");
        }
    }
}

#[tokio::test]
async fn by_default_only_leftovers_expire_and_conversations_stay_whole() {
    let folder = tempfile::tempdir().unwrap();
    for database in restored("format-1-waits", &folder) {
        let store = open(&database).await;
        let unnamed = format!("openai:{}", Uuid::now_v7());
        for session in [&*unnamed, "openai:named", "openai-user:ada"] {
            answer(&store, accept(&store, session, "Hello.").await, words("Yes.")).await;
        }
        // Later than every row, and early enough for a run's id to hold it.
        let cutoff = Timestamp(1 << 46);
        let stale = store.read(move |tables| tables.stale_sessions(Expiring::Leftovers, cutoff, 100)).await.unwrap();
        assert!(
            stale.len() == 2 && stale.contains(&key(&unnamed)) && stale.iter().all(SessionKey::is_unnamed),
            "{stale:?}"
        );

        let entries = sql(&database, "SELECT COUNT(*) FROM entries");
        let removed = store.write(move |tables| tables.remove_old_runs(Expiring::Leftovers, cutoff, 100)).await;
        assert_eq!((removed.unwrap(), sql(&database, "SELECT COUNT(*) FROM entries")), (11, entries));
    }
}

#[tokio::test]
async fn a_sqlite_file_of_either_format_gives_back_the_space_of_what_is_removed() {
    for is_released in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("baton.db");
        if is_released {
            released::restore_sqlite("format-1", &path);
        }
        let size = || fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>();
        let store = open(&Database::Sqlite(path)).await;
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(15 << 20).collect();
        answer(&store, accept(&store, "large", &noise).await, words("Read.")).await;
        assert!(size() > 10 << 20);
        transact(&store, |engine| engine.delete_session(&key("large"))).await.unwrap();
        // The space goes after the commit is answered, and a batch at a time while other jobs wait.
        for _ in 0..10 {
            store.write(|tables| tables.renew_runner(RUNNER, Duration::ZERO)).await.unwrap();
        }
        assert!(size() < 2 << 20, "{}", size());
    }
}

/// Runs a statement beside the store, and returns its first value as text.
fn sql(database: &Database, statement: &str) -> String {
    match database {
        Database::Postgres(url) => postgres::psql(url, statement),
        Database::Sqlite(path) => {
            let value = rusqlite::Connection::open(path).unwrap().query_row(statement, [], |row| row.get::<_, i64>(0));
            rusqlite::OptionalExtension::optional(value).unwrap().unwrap_or_default().to_string()
        }
    }
}
