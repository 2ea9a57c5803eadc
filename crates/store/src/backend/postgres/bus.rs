//! Hints between registries, over LISTEN and NOTIFY.
//!
//! NOTIFY takes a global lock at commit, so hints go out batched, on a connection of their own, after the transaction
//! that they tell of. They can be lost.
//!
//! LISTEN does not work through a pooler. There, hints pass through a table that every registry reads often.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_postgres::{Client, types::Type};

use super::{Address, address::Link, in_time};
use crate::{Error, Result};

/// The channel that every registry listens to. Each has one of its own too.
const EVERYONE: &str = "baton";

/// PostgreSQL's limit on a payload, less room for the first line.
const PAYLOAD_BYTES: usize = 7900;

/// The pause after a NOTIFY, in which hints gather for the next.
const LINGER: Duration = Duration::from_millis(2);

/// The most hints that are sent at once.
const BATCH: usize = 4096;

/// How often the table is read while there is nothing to send, and how many reads lie between two that tidy it.
const POLL: Duration = Duration::from_millis(25);
const POLLS_PER_TIDYING: u64 = 40;

/// A hint is not worth waiting for the disk. The setting ends with this statement's transaction.
const NOTIFY: &str = "SELECT set_config('synchronous_commit', 'off', true), pg_notify(channel, payload) \
                      FROM unnest($1::text[], $2::text[]) hints (channel, payload)";

/// Unlogged, so that it reaches no replica and is empty after a crash.
const CREATE_TABLE: &str = "CREATE UNLOGGED TABLE IF NOT EXISTS baton_hints (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, at TIMESTAMPTZ NOT NULL DEFAULT now(), payload TEXT NOT NULL)";

/// The lock makes rows appear in the order of their ids.
const INSERT: &str = "INSERT INTO baton_hints (payload)
                      SELECT payload FROM pg_advisory_xact_lock(422541815663), unnest($1::text[]) payload";

/// Always gives the newest row too, from which a reader learns where the ids stand.
const READ: &str =
    "SELECT id, payload FROM baton_hints WHERE id >= LEAST($1, (SELECT MAX(id) FROM baton_hints)) ORDER BY id";

const TIDY: &str = "DELETE FROM baton_hints WHERE at < now() - interval '2 seconds'";

/// The way to the other registries.
#[derive(Clone)]
pub struct Bus(Address);

/// Names a registry for as long as its process lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReplicaId(pub u64);

/// One line of text for other registries.
#[derive(Debug)]
pub struct Hint {
    /// The one that it is for. Absent: all of them.
    pub to: Option<ReplicaId>,
    /// What it says.
    pub text: String,
}

impl Bus {
    /// The most bytes in one hint. A longer one is dropped.
    pub const HINT_BYTES: usize = PAYLOAD_BYTES - 1;

    pub(crate) fn new(address: Address) -> Self {
        Self(address)
    }

    /// Sends each of `outgoing` to the other registries, and gives theirs to `heard`.
    /// Returns when the connection fails, or with `Ok` when `outgoing` closes.
    pub async fn exchange(
        &self,
        own: ReplicaId,
        outgoing: &mut mpsc::Receiver<Hint>,
        mut heard: impl FnMut(&str) + Send + 'static,
    ) -> Result<()> {
        let name = channel(Some(own));
        let own = name.clone();
        let receive = Arc::new(Mutex::new(move |payload: &str| {
            let mut lines = payload.lines();
            let (from, to) = lines.next().and_then(|header| header.split_once(' ')).unwrap_or_default();
            if from != own && (to == own || to == EVERYONE) {
                lines.for_each(&mut heard);
            }
        }));
        let notified = receive.clone();
        let Link { client, driver, is_pooled } = self.0.connect(move |payload| notified.lock()(payload)).await?;
        let exchange = async {
            if is_pooled {
                through_table(&client, &name, outgoing, move |payload| receive.lock()(payload)).await
            } else {
                through_notify(&client, &name, outgoing).await
            }
        };
        tokio::select! {
            () = driver => Err(Error::Unavailable("the connection closed".to_owned())),
            outcome = exchange => outcome,
        }
    }
}

async fn through_notify(client: &Client, name: &str, outgoing: &mut mpsc::Receiver<Hint>) -> Result<()> {
    in_time(client.batch_execute(&format!("LISTEN {EVERYONE}; LISTEN {name}"))).await?;
    let notify = in_time(client.prepare(NOTIFY)).await?;
    let mut hints = Vec::new();
    while outgoing.recv_many(&mut hints, BATCH).await > 0 {
        let (channels, payloads) = pack(name, &mut hints);
        in_time(client.execute(&notify, &[&channels, &payloads])).await?;
        sleep(LINGER).await;
    }
    Ok(())
}

async fn through_table(
    client: &Client,
    name: &str,
    outgoing: &mut mpsc::Receiver<Hint>,
    receive: impl Fn(&str),
) -> Result<()> {
    in_time(client.batch_execute(CREATE_TABLE)).await?;
    let (mut hints, mut next) = (Vec::new(), i64::MAX);
    for poll in 0.. {
        let rows = in_time(client.query_typed(READ, &[(&next, Type::INT8)])).await?;
        let mut newest = 0;
        for row in rows {
            newest = row.try_get(0)?;
            if newest >= next {
                receive(row.try_get(1)?);
            }
        }
        next = newest + 1;
        if newest > 0 && poll % POLLS_PER_TIDYING == 0 {
            in_time(client.batch_execute(TIDY)).await?;
        }
        match timeout(POLL, outgoing.recv_many(&mut hints, BATCH)).await {
            Ok(0) => break,
            Ok(_) => {
                in_time(client.execute_typed(INSERT, &[(&pack(name, &mut hints).1, Type::TEXT_ARRAY)])).await?;
                sleep(LINGER).await;
            }
            Err(_) => {}
        }
    }
    Ok(())
}

fn channel(to: Option<ReplicaId>) -> String {
    to.map_or(EVERYONE.to_owned(), |ReplicaId(id)| format!("{EVERYONE}_{id:x}"))
}

/// Takes the hints, and joins them into payloads that begin with their sender and their channel. Gives the channels
/// and the payloads. Order is kept, since a run's end must not overtake its text.
fn pack(name: &str, hints: &mut Vec<Hint>) -> (Vec<String>, Vec<String>) {
    let mut payloads: Vec<(Option<ReplicaId>, String)> = Vec::new();
    for Hint { to, text } in hints.drain(..).filter(|hint| hint.text.len() <= Bus::HINT_BYTES) {
        match payloads.last_mut() {
            Some((same, payload)) if *same == to && payload.len() + text.len() < PAYLOAD_BYTES => {
                payload.extend(["\n", &text])
            }
            _ => payloads.push((to, format!("{name} {}\n{text}", channel(to)))),
        }
    }
    payloads.into_iter().map(|(to, payload)| (channel(to), payload)).unzip()
}
