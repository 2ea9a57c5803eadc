//! The table that lists the migrations that have run, in a schema that other applications may use too.

use std::ops::ControlFlow;

use crate::{Error, Result, backend::Sql};

/// The tables of format 1. It listed its migrations under the name `migrations`, as many applications do.
const FIRST_TABLES: [&str; 11] = [
    "sessions",
    "runs",
    "entries",
    "letters",
    "announcements",
    "runners",
    "records",
    "bots",
    "outbox",
    "outbox_texts",
    "typing",
];

const LEDGER: &str = "baton_migrations";
const CREATE: &str = "CREATE TABLE baton_migrations (version BIGINT PRIMARY KEY)";

/// The second row in the old list makes the first release refuse the database as too new.
const ADOPT: &str = "INSERT INTO baton_migrations VALUES (1); INSERT INTO migrations VALUES (2)";

pub(super) fn open(sql: &mut dyn Sql) -> Result<&'static str> {
    let mut tables = Vec::new();
    let in_own_schema = "SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
                         WHERE nspname = current_schema()";
    sql.query(in_own_schema, Vec::new(), &mut |row| {
        tables.extend(row.text(0)?.map(str::to_owned));
        Ok(ControlFlow::Continue(()))
    })?;
    let exists = |name: &str| tables.iter().any(|table| table == name);

    if exists(LEDGER) {
        return Ok(LEDGER);
    }
    if FIRST_TABLES.into_iter().all(exists) {
        sql.script(&format!("{CREATE}; {ADOPT}"))?;
    } else if let Some(taken) = FIRST_TABLES.into_iter().find(|name| exists(name)) {
        return Err(Error::Address(format!(
            "another application has a table {taken:?} there; give Baton a database of its own, \
             or a user with its own schema (CREATE SCHEMA AUTHORIZATION that_user)"
        )));
    } else {
        sql.script(CREATE)?;
    }
    Ok(LEDGER)
}
