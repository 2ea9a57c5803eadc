//! One runner's claim stream: credit and text come in, turns and revocations go out.

use std::{collections::HashMap, sync::Arc};

use baton_domain::{RunId, RunnerId};
use baton_proto::{
    RUNNER_PROTOCOL, parse,
    registry::v1::{ClaimRequest, ClaimResponse, Hello, claim_request::Message},
    v1::{CommandOutput, TextDelta},
};
use baton_store::{Bus, Runner};
use baton_transitions::Snapshot;
use futures::{StreamExt, stream::BoxStream};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::{
    LEASE,
    pool::{Order, Stream},
    wire,
};
use crate::{
    registry::Registry,
    signals::{Scope, Signal},
    status::{shutting_down, status},
};

/// Text of this many bytes fits into one hint, however it is escaped.
const TEXT_BYTES: usize = (Bus::HINT_BYTES - 2500) / 6;

/// The most runs whose scope a stream remembers.
const SCOPES: usize = 16_384;

/// The registry's end of a claim stream. The runner is in the pool for as long as this lives.
pub struct Connection {
    orders: mpsc::Receiver<Order>,
    registry: Arc<Registry>,
    stream: Arc<Stream>,
    runner: RunnerId,
    connection: u32,
    /// The runs that this runner was seen to hold.
    scopes: HashMap<RunId, Scope>,
}

pub(super) async fn open(
    registry: Arc<Registry>,
    mut requests: Streaming<ClaimRequest>,
) -> Result<BoxStream<'static, Result<ClaimResponse, Status>>, Status> {
    let Some(ClaimRequest { message: Some(Message::Hello(hello)) }) = requests.message().await? else {
        return Err(Status::invalid_argument("a claim stream must begin with a hello"));
    };
    let shutdown = registry.shutdown.clone();
    let mut connection = Connection::open(registry, hello).await?;
    Ok(async_stream::stream! {
        let mut stopped = std::pin::pin!(shutdown.cancelled());
        loop {
            tokio::select! {
                Some(order) = connection.orders.recv() => yield Ok(wire::order(order, &connection.registry)),
                request = requests.message() => match request {
                    Ok(Some(request)) => connection.receive(request).await,
                    Ok(None) | Err(_) => break,
                },
                () = &mut stopped => {
                    yield Err(shutting_down());
                    break;
                }
            }
        }
    }
    .boxed())
}

impl Connection {
    pub(crate) async fn open(registry: Arc<Registry>, hello: Hello) -> Result<Self, Status> {
        let Hello { runner_id, connection, host, slots, credit, protocol } = hello;
        if protocol != RUNNER_PROTOCOL {
            let text = format!("the runner on {host:?} is of another release than this registry; give both the same");
            tracing::warn!("{text}");
            return Err(Status::failed_precondition(text));
        }
        let id = parse("runner_id", &runner_id)?;
        let greeting = registry.store.write_first(move |tables| {
            let now = tables.now();
            tables
                .greet_runner(&Runner { id, host: host.clone(), slots, connection, expires: now + LEASE })
                .map(|()| now)
        });
        let (stream, orders) = registry.pool.join(id, slots, greeting.await.map_err(status)?);
        registry.pool.credit(&stream, credit);
        Ok(Self { orders, registry, stream, runner: id, connection, scopes: HashMap::new() })
    }

    /// The next message for the runner, if there is one now.
    pub fn try_next(&mut self) -> Option<ClaimResponse> {
        self.orders.try_recv().ok().map(|order| wire::order(order, &self.registry))
    }

    /// Takes a message from the runner.
    pub async fn receive(&mut self, request: ClaimRequest) {
        match request.message {
            Some(Message::Credit(slots)) => self.registry.pool.credit(&self.stream, slots),
            Some(Message::Drain(_)) => self.stream.drain(),
            Some(Message::Text(delta)) => self.pass_on(delta).await,
            Some(Message::Output(output)) => self.pass_on_output(output).await,
            Some(Message::Previewed(answer)) => self.stream.answer(answer),
            Some(Message::Hello(_)) | None => {}
        }
    }

    async fn pass_on(&mut self, mut delta: TextDelta) {
        let Some(scope) = self.scope_of(&delta.run_id).await else { return };
        let whole = std::mem::take(&mut delta.text);
        delta.session_key = scope.session.to_string();
        delta.root_run_id = scope.root.to_string();
        // A delta without text is passed on too: it says that the text so far was progress.
        for piece in pieces(&whole) {
            self.registry.signal(Signal::Text(scope.clone(), TextDelta { text: piece.to_owned(), ..delta.clone() }));
            delta.offset = delta.offset.saturating_add(piece.len() as u32);
        }
    }

    async fn pass_on_output(&mut self, mut output: CommandOutput) {
        let Some(scope) = self.scope_of(&output.run_id).await else { return };
        let whole = std::mem::take(&mut output.text);
        (output.session_key, output.root_run_id) = (scope.session.to_string(), scope.root.to_string());
        for piece in pieces(&whole) {
            self.registry
                .signal(Signal::Output(scope.clone(), CommandOutput { text: piece.to_owned(), ..output.clone() }));
            output.first = false;
        }
    }

    /// A runner speaks only for the runs that it holds.
    async fn scope_of(&mut self, run: &str) -> Option<Scope> {
        let id: RunId = run.parse().ok()?;
        if let Some(scope) = self.scopes.get(&id) {
            return Some(scope.clone());
        }
        let run = self.registry.read(move |tables| Ok(tables.run(id)?)).await.ok()??;
        run.lease().filter(|(_, holder)| *holder == self.runner)?;
        if self.scopes.len() >= SCOPES {
            self.scopes.clear();
        }
        Some(self.scopes.entry(id).or_insert_with(|| Scope::of(&run)).clone())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A stream that this replica ends says nothing about its runner.
        let broke = (!self.registry.shutdown.is_cancelled()).then_some((self.runner, self.connection));
        self.registry.pool.leave(&self.stream, broke);
    }
}

/// A text in pieces that each fit into a hint. An empty text is one piece.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (piece, after) = rest?.split_at(rest?.floor_char_boundary(TEXT_BYTES));
        rest = Some(after).filter(|after| !after.is_empty());
        Some(piece)
    })
}
