//! Who listens to what on this replica.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{Signal, Topic, WatchKey};

/// A subscriber that falls this many bytes behind is dropped.
const BACKLOG_BYTES: usize = 8 << 20;

type Subscribers = Mutex<HashMap<Topic, Vec<Subscriber>>>;

#[derive(Default)]
pub(crate) struct Hub {
    subscribers: Arc<Subscribers>,
}

struct Subscriber {
    signals: mpsc::UnboundedSender<Arc<Signal>>,
    backlog: Arc<AtomicUsize>,
}

/// The signals of one topic, until it is dropped.
pub(crate) struct Subscription {
    signals: mpsc::UnboundedReceiver<Arc<Signal>>,
    /// The weight of the signals that wait, which is what bounds the channel.
    backlog: Arc<AtomicUsize>,
    topic: Topic,
    subscribers: Arc<Subscribers>,
}

impl Hub {
    pub(crate) fn subscribe(&self, topic: Topic) -> Subscription {
        let (sender, signals) = mpsc::unbounded_channel();
        let backlog = Arc::<AtomicUsize>::default();
        let subscriber = Subscriber { signals: sender, backlog: backlog.clone() };
        self.subscribers.lock().entry(topic.clone()).or_default().push(subscriber);
        Subscription { signals, backlog, topic, subscribers: self.subscribers.clone() }
    }

    /// Gives a signal to this replica's subscribers. Only a caller who waits for a run's outcome gets the whole run.
    pub(crate) fn deliver(&self, signal: Signal) {
        let (topics, whole) = (signal.topics(), Arc::new(signal));
        let mut for_watchers = None;
        let mut subscribers = self.subscribers.lock();
        for topic in topics {
            let Some(subscribers) = subscribers.get_mut(&topic) else { continue };
            let signal = match topic {
                Topic::Outcome(_) => &whole,
                _ => for_watchers.get_or_insert_with(|| whole.summary().map_or_else(|| whole.clone(), Arc::new)),
            };
            let weight = signal.weight();
            subscribers.retain(|subscriber| {
                subscriber.backlog.fetch_add(weight, SeqCst) < BACKLOG_BYTES
                    && subscriber.signals.send(signal.clone()).is_ok()
            });
        }
    }

    pub(crate) fn has_any(&self, topics: &[Topic]) -> bool {
        let subscribers = self.subscribers.lock();
        topics.iter().any(|topic| subscribers.contains_key(topic))
    }

    pub(crate) fn watch_keys(&self) -> HashSet<WatchKey> {
        self.subscribers.lock().keys().filter_map(Topic::watch_key).collect()
    }
}

impl Subscription {
    /// The next signal, or `None` for ever once the subscriber has fallen too far behind.
    pub(crate) async fn next(&mut self) -> Option<Arc<Signal>> {
        let signal = self.signals.recv().await?;
        self.backlog.fetch_sub(signal.weight(), SeqCst);
        Some(signal)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.signals.close();
        let mut subscribers = self.subscribers.lock();
        if let Some(of_topic) = subscribers.get_mut(&self.topic) {
            of_topic.retain(|subscriber| !subscriber.signals.is_closed());
            if of_topic.is_empty() {
                subscribers.remove(&self.topic);
            }
        }
    }
}
