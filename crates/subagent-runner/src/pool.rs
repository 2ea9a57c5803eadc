//! The runner's slots: which turns it holds, and how many more it has asked for.

use std::{collections::HashMap, sync::Arc};

use baton_domain::{Epoch, RunId, RunnerId};
use baton_proto::{
    WireError, parse,
    registry::v1::{self as pb, claim_request::Message},
    v1::{CommandOutput, TextDelta},
};
use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Text for watchers is dropped when this many pieces wait to be sent.
const WAITING_DELTAS: usize = 1024;

/// The watch key that every turn has.
const EVERY_TURN: u64 = 0;

/// The right to work on one run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lease {
    pub run: RunId,
    pub epoch: Epoch,
}

/// Counts slots under one lock, so that each free one is offered exactly once on the current claim stream.
pub struct Pool {
    pub runner: RunnerId,
    pub slots: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The newest turn of each run.
    held: HashMap<RunId, Held>,
    /// Also counts turns that were replaced and have not stopped yet.
    busy: u32,
    draining: bool,
    connections: u32,
    outlet: Option<Outlet>,
}

struct Held {
    epoch: Epoch,
    watch_keys: Vec<u64>,
    watched: CancellationToken,
    stop: CancellationToken,
    ended: CancellationToken,
}

/// The sending side of the current claim stream. Text has its own queue, so that it never crowds out a credit.
struct Outlet {
    control: mpsc::Sender<Message>,
    text: mpsc::Sender<Message>,
}

/// One busy slot. Dropping it offers the slot again.
pub struct BusySlot {
    pub lease: Lease,
    /// Cancelled when the turn must stop at once.
    pub stop: CancellationToken,
    /// Cancelled once someone watches the turn.
    pub watched: CancellationToken,
    /// Cancelled when the turn that this one replaces has stopped.
    pub predecessor: Option<CancellationToken>,
    pool: Arc<Pool>,
    _ended: DropGuard,
}

impl Pool {
    pub fn new(runner: RunnerId, slots: u32) -> Self {
        Self { runner, slots, state: Mutex::default() }
    }

    /// What to send on a new claim stream, which takes the place of the one before.
    pub fn connect(&self, host: String) -> impl Stream<Item = pb::ClaimRequest> + use<> {
        // Room for a credit for each slot, the hello and the drain.
        let (control, controls) = mpsc::channel(self.slots as usize + 2);
        let (text, texts) = mpsc::channel(WAITING_DELTAS);
        let mut state = self.state.lock();
        state.connections += 1;
        // A watcher may have come while there was no stream to say so.
        state.watch(EVERY_TURN);
        state.outlet = Some(Outlet { control, text });
        let hello = Message::Hello(pb::Hello {
            runner_id: self.runner.to_string(),
            connection: state.connections,
            host,
            slots: self.slots,
            protocol: baton_proto::RUNNER_PROTOCOL,
            credit: if state.draining { 0 } else { self.slots.saturating_sub(state.busy) },
        });
        if state.draining {
            state.send(Message::Drain(true));
        }
        let later = stream::select(ReceiverStream::new(controls), ReceiverStream::new(texts));
        stream::iter([hello]).chain(later).map(|message| pb::ClaimRequest { message: Some(message) })
    }

    /// Takes a slot for a turn, and stops any older turn of its run. A turn that is no news gets none.
    pub fn admit(self: &Arc<Self>, lease: Lease, offer: &pb::Turn, stop: CancellationToken) -> Option<BusySlot> {
        let mut state = self.state.lock();
        if state.held.get(&lease.run).is_some_and(|held| held.epoch >= lease.epoch) {
            self.offer_one(&state);
            return None;
        }
        let (ended, watched) = (CancellationToken::new(), CancellationToken::new());
        if offer.watched {
            watched.cancel();
        }
        let older = state.held.insert(
            lease.run,
            Held {
                epoch: lease.epoch,
                watch_keys: offer.watch_keys.clone(),
                watched: watched.clone(),
                stop: stop.clone(),
                ended: ended.clone(),
            },
        );
        state.busy += 1;
        let predecessor = older.inspect(|older| older.stop.cancel()).map(|older| older.ended);
        Some(BusySlot { lease, stop, watched, predecessor, pool: self.clone(), _ended: ended.drop_guard() })
    }

    /// Stops the turn that has this lease. A later turn of the same run goes on.
    pub fn revoke(&self, lease: pb::Lease) {
        let Ok(lease) = Lease::try_from(lease) else { return };
        if let Some(held) = self.state.lock().held.get(&lease.run).filter(|held| held.epoch <= lease.epoch) {
            held.stop.cancel();
        }
    }

    /// Has the turns with this key pass their text on from now.
    pub fn watch(&self, key: u64) {
        self.state.lock().watch(key);
    }

    /// Takes back the offer of free slots, for good.
    pub fn drain(&self) {
        let mut state = self.state.lock();
        state.draining = true;
        state.send(Message::Drain(true));
    }

    /// Passes text on to watchers, if the stream has room for it.
    pub fn show(&self, delta: TextDelta) {
        self.pass_on(Message::Text(delta));
    }

    /// The same for a command's output.
    pub fn show_output(&self, output: CommandOutput) {
        self.pass_on(Message::Output(output));
    }

    pub fn show_preview(&self, previewed: pb::Previewed) {
        self.pass_on(Message::Previewed(previewed));
    }

    fn pass_on(&self, message: Message) {
        if let Some(outlet) = &self.state.lock().outlet {
            let _ = outlet.text.try_send(message);
        }
    }

    pub fn leases(&self) -> Vec<pb::Lease> {
        self.state.lock().held.iter().map(|(run, held)| Lease { run: *run, epoch: held.epoch }.into()).collect()
    }

    fn offer_one(&self, state: &State) {
        if !state.draining && state.busy < self.slots {
            state.send(Message::Credit(1));
        }
    }
}

impl State {
    fn watch(&self, key: u64) {
        self.held
            .values()
            .filter(|held| key == EVERY_TURN || held.watch_keys.contains(&key))
            .for_each(|held| held.watched.cancel());
    }

    /// What a broken stream loses, the next one's hello says again.
    fn send(&self, message: Message) {
        if let Some(outlet) = &self.outlet {
            let _ = outlet.control.try_send(message);
        }
    }
}

impl Drop for BusySlot {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        if state.held.get(&self.lease.run).is_some_and(|held| held.epoch == self.lease.epoch) {
            state.held.remove(&self.lease.run);
        }
        state.busy -= 1;
        self.pool.offer_one(&state);
    }
}

impl From<Lease> for pb::Lease {
    fn from(lease: Lease) -> Self {
        Self { run_id: lease.run.to_string(), epoch: lease.epoch.0 }
    }
}

impl TryFrom<pb::Lease> for Lease {
    type Error = WireError;

    fn try_from(lease: pb::Lease) -> Result<Self, WireError> {
        Ok(Self { run: parse("run_id", &lease.run_id)?, epoch: Epoch(lease.epoch) })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use uuid::Uuid;

    use super::*;

    fn pool() -> Arc<Pool> {
        Arc::new(Pool::new(RunnerId(Uuid::nil()), 2))
    }

    fn lease(epoch: u32) -> Lease {
        Lease { run: RunId(Uuid::nil()), epoch: Epoch(epoch) }
    }

    /// The credit that a stream has carried since it was last read.
    fn credit(stream: &mut (impl Stream<Item = pb::ClaimRequest> + Unpin)) -> u32 {
        let sent = std::iter::from_fn(|| stream.next().now_or_never()??.message);
        sent.map(|message| match message {
            Message::Hello(hello) => hello.credit,
            Message::Credit(credit) => credit,
            _ => 0,
        })
        .sum()
    }

    #[test]
    fn a_newer_epoch_stops_the_older_turn_and_outlives_its_revocation() {
        let pool = pool();
        let older = pool.admit(lease(1), &pb::Turn::default(), CancellationToken::new()).unwrap();
        let newer = pool.admit(lease(2), &pb::Turn::default(), CancellationToken::new()).unwrap();
        assert!(older.stop.is_cancelled() && !newer.predecessor.as_ref().unwrap().is_cancelled());
        drop(older);
        pool.revoke(lease(1).into());
        assert!(newer.predecessor.as_ref().unwrap().is_cancelled() && !newer.stop.is_cancelled());
        assert_eq!(pool.leases(), [lease(2).into()]);
        assert!(pool.admit(lease(2), &pb::Turn::default(), CancellationToken::new()).is_none());
    }

    #[test]
    fn each_free_slot_is_offered_once_and_none_while_draining() {
        let pool = pool();
        let slot = pool.admit(lease(1), &pb::Turn::default(), CancellationToken::new());
        let mut stream = pool.connect(String::new());
        assert_eq!(credit(&mut stream), 1);
        drop(slot);
        assert_eq!(credit(&mut stream), 1);
        let slot = pool.admit(lease(2), &pb::Turn::default(), CancellationToken::new());
        pool.drain();
        drop(slot);
        assert_eq!(credit(&mut stream) + credit(&mut pool.connect(String::new())), 0);
    }
}
