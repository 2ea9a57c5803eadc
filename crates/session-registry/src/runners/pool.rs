//! The runners that are connected to this replica, and their free slots.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use baton_domain::{Checksum, RunnerId, SessionKey, Timestamp};
use baton_proto::{registry::v1::Previewed, v1::Message};
use baton_transitions::{Assignment, Lease};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, mpsc, oneshot};

use crate::signals::WatchKey;

/// Room on a stream for revocations, beside one turn per slot.
const REVOCATIONS: usize = 4096;

/// A stream younger than this may be newer than the sweep's view of the runners.
const NEWCOMER: Duration = Duration::from_secs(2);

/// A runner and the number of its claim stream that broke.
pub(crate) type BrokenStream = (RunnerId, u32);

/// What a runner is told.
pub(super) enum Order {
    Work(Box<Assignment>),
    Stop(Lease),
    /// It sends the text of the turns that have this key.
    Watch(WatchKey),
    /// It says what this turn would send, with this transcript, under this id.
    Preview(u64, Box<Assignment>, Vec<Message>),
}

pub(crate) struct Pool {
    streams: RwLock<Vec<Arc<Stream>>>,
    /// Runs may be waiting in the database for a slot.
    backlog: AtomicBool,
    changed: Notify,
    broken: mpsc::Sender<BrokenStream>,
}

/// One claim stream.
pub(super) struct Stream {
    runner: RunnerId,
    opened: Timestamp,
    credit: AtomicU32,
    draining: AtomicBool,
    /// It has missed renewals, so it may be frozen with its connection open.
    silent: AtomicBool,
    orders: mpsc::Sender<Order>,
    /// The callers who wait for a preview.
    previews: Mutex<HashMap<u64, oneshot::Sender<Previewed>>>,
    last_preview: AtomicU32,
}

/// One free slot of one runner. It is free again if it is dropped unused.
pub(crate) struct FreeSlot {
    stream: Arc<Stream>,
    used: bool,
}

impl Pool {
    pub(crate) fn new() -> (Self, mpsc::Receiver<BrokenStream>) {
        let (broken, receiver) = mpsc::channel(1024);
        (Self { streams: RwLock::default(), backlog: AtomicBool::new(false), changed: Notify::new(), broken }, receiver)
    }

    pub(super) fn join(&self, runner: RunnerId, slots: u32, now: Timestamp) -> (Arc<Stream>, mpsc::Receiver<Order>) {
        let (orders, receiver) = mpsc::channel(slots as usize + REVOCATIONS);
        let (credit, draining, silent, previews, last_preview) = Default::default();
        let stream = Arc::new(Stream { runner, opened: now, credit, draining, silent, orders, previews, last_preview });
        let mut streams = self.streams.write();
        // An earlier stream may be half open, and must get no more work.
        streams.retain(|other| other.runner != runner);
        streams.push(stream.clone());
        (stream, receiver)
    }

    /// Forgets a stream. If it `broke`, its runner's lease is cut short.
    pub(super) fn leave(&self, stream: &Arc<Stream>, broke: Option<BrokenStream>) {
        self.streams.write().retain(|other| !Arc::ptr_eq(other, stream));
        // If this is lost, the lease runs its full time.
        let _ = broke.map(|broken| self.broken.try_send(broken));
    }

    pub(super) fn credit(&self, stream: &Stream, slots: u32) {
        stream.credit.fetch_add(slots, SeqCst);
        if self.has_backlog() {
            self.changed.notify_one();
        }
    }

    /// A slot of the runner that has the most free ones. A `long` session goes to the same runner each time, while that
    /// has any, since that one may still have its transcript. Every replica picks alike.
    pub(crate) fn take_slot(&self, long: Option<&SessionKey>) -> Option<FreeSlot> {
        let streams = self.streams.read();
        let preference = |stream: &&Arc<Stream>| match long {
            Some(key) => Checksum::of(&[key.as_str().as_bytes(), stream.runner.0.as_bytes()].concat()).0,
            None => stream.free_slots().into(),
        };
        loop {
            let stream = streams.iter().filter(|stream| stream.free_slots() > 0).max_by_key(preference)?;
            if stream.credit.fetch_update(SeqCst, SeqCst, |credit| credit.checked_sub(1)).is_ok() {
                return Some(FreeSlot { stream: stream.clone(), used: false });
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.streams.read().is_empty()
    }

    /// Asks a runner what a turn would send. Gives nothing if its stream breaks.
    pub(crate) async fn preview(&self, turn: Assignment, transcript: Vec<Message>) -> Option<Previewed> {
        let (sender, answer) = oneshot::channel();
        {
            let streams = self.streams.read();
            let stream = streams.iter().max_by_key(|stream| stream.free_slots())?;
            let mut previews = stream.previews.lock();
            previews.retain(|_, caller| !caller.is_closed());
            let id = stream.last_preview.fetch_add(1, SeqCst).into();
            previews.insert(id, sender);
            stream.orders.try_send(Order::Preview(id, Box::new(turn), transcript)).ok()?;
        }
        answer.await.ok()
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.backlog.load(SeqCst)
    }

    pub(crate) fn note_backlog(&self) {
        self.backlog.store(true, SeqCst);
        self.changed.notify_one();
    }

    /// The free slots, if any run may be waiting for one.
    pub(crate) fn slots_for_backlog(&self) -> usize {
        if self.has_backlog() { self.streams.read().iter().map(|stream| stream.free_slots() as usize).sum() } else { 0 }
    }

    /// Waits until there may be both queued runs and free slots.
    pub(crate) async fn opening(&self) {
        while self.slots_for_backlog() == 0 {
            self.changed.notified().await;
        }
    }

    /// Call before reading the queue, so that a run which becomes ready meanwhile is not overlooked.
    pub(crate) fn clear_backlog(&self) {
        self.backlog.store(false, SeqCst);
    }

    /// Tells every runner here, since revocations are rare and only the holder knows the lease.
    pub(crate) fn revoke(&self, lease: Lease) {
        // If this is lost, the next renewal tells.
        self.streams.read().iter().for_each(|stream| drop(stream.orders.try_send(Order::Stop(lease))));
    }

    pub(crate) fn watch(&self, key: WatchKey) {
        self.streams.read().iter().for_each(|stream| drop(stream.orders.try_send(Order::Watch(key))));
    }

    /// Gives work only to the runners that are `renewing`.
    pub(crate) fn trust(&self, renewing: &HashSet<RunnerId>, now: Timestamp) {
        for stream in
            self.streams.read().iter().filter(|stream| stream.opened > now || now.since(stream.opened) > NEWCOMER)
        {
            stream.silent.store(!renewing.contains(&stream.runner), SeqCst);
        }
    }
}

impl Stream {
    pub(super) fn drain(&self) {
        self.draining.store(true, SeqCst);
    }

    pub(super) fn answer(&self, previewed: Previewed) {
        if let Some(caller) = self.previews.lock().remove(&previewed.id) {
            caller.send(previewed).ok();
        }
    }

    fn free_slots(&self) -> u32 {
        if self.draining.load(SeqCst) || self.silent.load(SeqCst) { 0 } else { self.credit.load(SeqCst) }
    }
}

impl FreeSlot {
    pub(crate) fn runner(&self) -> RunnerId {
        self.stream.runner
    }

    /// Sends a committed lease to the runner. If it never arrives, a renewal or the lease's end takes the run back.
    pub(crate) fn assign(mut self, assignment: Assignment) {
        self.used = self.stream.orders.try_send(Order::Work(Box::new(assignment))).is_ok();
    }
}

impl Drop for FreeSlot {
    fn drop(&mut self) {
        if !self.used {
            self.stream.credit.fetch_add(1, SeqCst);
        }
    }
}
