//! One connection, driven by the thread that owns it.

use std::{collections::HashMap, pin::pin, time::Duration};

use baton_domain::Timestamp;
use bytes::BytesMut;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{
    Client, RowStream, Statement,
    error::SqlState,
    types::{IsNull, ToSql, Type, to_sql_checked},
};

use super::{Address, TIMEOUT, address::Link, in_time, ledger, within};
use crate::{
    Error, Result,
    backend::{Element, Purpose, Row, Sql, Value, Visit},
    format,
};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ";

/// Goes out together with `BEGIN`. It reads the time and the format, and makes the settings of this transaction alone.
///
/// Every query has an index. Statistics of queue-like tables are always stale, and must not talk the planner out of it.
/// An answer promises that its commit is on disk, whatever the server's default or a pooler's other clients have set.
const PROLOGUE: &str = "
    SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
           (SELECT MAX(version) FROM baton_migrations),
           set_config('idle_in_transaction_session_timeout', '10s', true),
           set_config('enable_seqscan', 'off', true),
           set_config('jit', 'off', true),
           CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

/// The number spells "baton". A snapshot from before the wait would not show the other registry's work.
const BEGIN_MIGRATION: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;
                               SET LOCAL idle_in_transaction_session_timeout = '10s';
                               SELECT pg_advisory_xact_lock(422541815662)";

/// A migration may have to go through a large table.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(3600);

/// The most statements that await their answers. Each holds about 2 kB meanwhile, and a map's start has one for each item.
const IN_FLIGHT: usize = 1024;

/// The server keeps a plan until it next analyses the table, which can take a minute. One that was made for a nearly
/// empty table may walk a whole index, so all are made anew after this many transactions.
const PLAN_LIFE: u32 = 256;

pub(super) struct Connection {
    client: Client,
    /// Absent behind a pooler, where a statement's name would outlive the transaction and meet another client's.
    prepared: Option<HashMap<String, Statement>>,
    /// The transactions since their plans were last discarded.
    plan_age: u32,
    /// Statements that go out with the next query or the commit.
    pipeline: Vec<(Text, Vec<Value>)>,
    /// Owns the connection's I/O task, which runs only while this thread waits for it.
    runtime: Runtime,
}

/// What a statement says, as the server is told it.
enum Text {
    Prepared(Statement),
    Plain(String),
}

impl Connection {
    pub(super) fn open(address: &Address) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Unavailable(error.to_string()))?;
        let Link { client, driver, is_pooled } = runtime.block_on(address.connect(|_| ()))?;
        runtime.spawn(driver);
        Ok(Self { client, prepared: (!is_pooled).then(HashMap::new), plan_age: 0, pipeline: Vec::new(), runtime })
    }

    /// Begins a transaction in one round trip, and returns the server's time.
    pub(super) fn begin(&mut self, purpose: Purpose) -> Result<Timestamp> {
        if purpose == Purpose::Migration {
            // No migration reads the clock.
            return self.script(BEGIN_MIGRATION).map(|()| Timestamp::default());
        }
        self.plan_age = (self.plan_age + 1) % PLAN_LIFE;
        if self.plan_age == 0 && self.prepared.is_some() {
            self.run_script("DISCARD PLANS", TIMEOUT)?;
        }
        let begin = async {
            let prologue = text(&self.client, &mut self.prepared, PROLOGUE).await?;
            let read = async { pin!(rows(&self.client, &prologue, Vec::new()).await?).try_next().await };
            let (begun, row) = futures::join!(self.client.batch_execute(BEGIN), read);
            begun.and(row)
        };
        let row = self.runtime.block_on(in_time(async {
            match begin.await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
                outcome => outcome,
            }
        }))?;
        let (now, found) = row.map_or(Ok((None, None)), |row| Ok::<_, Error>((row.number(0)?, row.number(1)?)))?;
        format::check(found)?;
        now.map(Timestamp).ok_or_else(|| Error::Broken("the server did not tell the time".to_owned()))
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", Vec::new())?;
        self.flush()
    }

    pub(super) fn roll_back(&mut self) -> Result<()> {
        self.pipeline.clear();
        self.run_script("ROLLBACK", TIMEOUT)
    }

    fn text(&mut self, sql: &str) -> Result<Text> {
        match self.prepared.as_ref().and_then(|prepared| prepared.get(sql)) {
            Some(statement) => Ok(Text::Prepared(statement.clone())),
            None => self.runtime.block_on(in_time(text(&self.client, &mut self.prepared, sql))),
        }
    }

    /// Sends the waiting statements in order, without waiting for each. The first error is the cause; a COMMIT after it
    /// rolls back.
    fn flush(&mut self) -> Result<()> {
        let client = &self.client;
        let statements = stream::iter(std::mem::take(&mut self.pipeline)).map(|(text, params)| async move {
            match text {
                Text::Prepared(statement) => client.execute_raw(&statement, params).await,
                Text::Plain(sql) => {
                    let typed: Vec<_> = params.iter().map(|value| (value as _, value.postgres_type())).collect();
                    client.execute_typed(&sql, &typed).await
                }
            }
        });
        let answers = statements.buffered(IN_FLIGHT).fold(Ok(()), async |first, next| first.and(next.map(drop)));
        self.runtime.block_on(in_time(answers))
    }

    fn run_script(&mut self, sql: &str, limit: Duration) -> Result<()> {
        self.flush()?;
        self.runtime.block_on(within(limit, self.client.batch_execute(sql)))
    }
}

async fn text(
    client: &Client,
    prepared: &mut Option<HashMap<String, Statement>>,
    sql: &str,
) -> Result<Text, tokio_postgres::Error> {
    let Some(prepared) = prepared else { return Ok(Text::Plain(sql.to_owned())) };
    if !prepared.contains_key(sql) {
        prepared.insert(sql.to_owned(), client.prepare(sql).await?);
    }
    Ok(Text::Prepared(prepared[sql].clone()))
}

async fn rows(client: &Client, text: &Text, params: Vec<Value>) -> Result<RowStream, tokio_postgres::Error> {
    match text {
        Text::Prepared(statement) => client.query_raw(statement, params).await,
        Text::Plain(sql) => {
            client.query_typed_raw(sql, params.iter().map(|value| (value, value.postgres_type()))).await
        }
    }
}

impl Sql for Connection {
    fn query(&mut self, sql: &str, params: Vec<Value>, visit: &mut Visit) -> Result<()> {
        self.flush()?;
        let text = self.text(sql)?;
        self.runtime.block_on(in_time(async {
            let mut rows = pin!(rows(&self.client, &text, params).await?);
            while let Some(row) = rows.try_next().await?
                && visit(&row)?.is_continue()
            {}
            Ok::<_, Error>(())
        }))
    }

    fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        let text = self.text(sql)?;
        self.pipeline.push((text, params));
        Ok(())
    }

    fn guard(&mut self, select: &str, params: Vec<Value>) -> Result<()> {
        self.execute(&format!("{select} FOR UPDATE"), params)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.run_script(sql, MIGRATION_TIMEOUT)
    }

    fn open_ledger(&mut self) -> Result<&'static str> {
        ledger::open(self)
    }

    fn types(&self) -> [(&'static str, &'static str); 4] {
        let serial = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY";
        [("{bytes}", "BYTEA"), ("{key}", "TEXT COLLATE \"C\""), ("{serial}", serial), ("{clustered}", "")]
    }
}

impl Row for tokio_postgres::Row {
    fn number(&self, column: usize) -> Result<Option<i64>> {
        self.try_get(column).map_err(mistyped)
    }

    fn text(&self, column: usize) -> Result<Option<&str>> {
        self.try_get(column).map_err(mistyped)
    }

    fn bytes(&self, column: usize) -> Result<Option<&[u8]>> {
        self.try_get(column).map_err(mistyped)
    }
}

fn mistyped(error: tokio_postgres::Error) -> Error {
    Error::Broken(error.to_string())
}

impl Value {
    fn postgres_type(&self) -> Type {
        match self {
            // The server then infers it from the statement.
            Self::Null => Type::UNKNOWN,
            Self::Number(_) => Type::INT8,
            Self::Text(_) => Type::TEXT,
            Self::Bytes(_) => Type::BYTEA,
            Self::List(Element::Number, _) => Type::INT8_ARRAY,
            Self::List(Element::Text, _) => Type::TEXT_ARRAY,
            Self::List(Element::Bytes, _) => Type::BYTEA_ARRAY,
        }
    }
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Number(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
            Self::List(_, values) => values.to_sql_checked(kind, out),
        }
    }

    fn accepts(_kind: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
