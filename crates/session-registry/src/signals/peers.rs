//! The other replicas, and what their callers watch. A signal leaves this replica only for one that can use it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use baton_store::{Hint, ReplicaId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, timeout},
};

use super::{Signal, Topic, WatchKey};

/// How often a replica says that it is there, and how long that is believed.
pub(crate) const PRESENCE: Duration = Duration::from_secs(3);
const ABSENCE: Duration = Duration::from_secs(12);

/// How long a new watcher waits for a replica that does not confirm, as one that has just died does not.
const CONFIRMATION: Duration = Duration::from_millis(250);

/// As many keys as fit into a hint. A replica with more is sent everything.
const MOST_KEYS: usize = 300;

/// Hints beyond this many are not forwarded while the database is slow or away. Each has at most `Bus::HINT_BYTES`.
const OUTGOING: usize = 16_384;

/// What replicas tell each other about themselves.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Gossip {
    /// It is there, and watches these and no others.
    Present(HashSet<WatchKey>),
    /// It watches this too, and wants this number confirmed.
    Watches(WatchKey, u64),
    /// It has taken note of all up to this number.
    Confirms(u64),
}

pub(crate) struct Peers {
    pub own: ReplicaId,
    known: Mutex<Known>,
    confirmed: watch::Sender<()>,
    outgoing: mpsc::Sender<Hint>,
}

#[derive(Default)]
struct Known {
    peers: HashMap<ReplicaId, Peer>,
    /// The number of this replica's last [`Gossip::Watches`].
    announced: u64,
}

struct Peer {
    seen: Instant,
    keys: HashSet<WatchKey>,
    confirmed: u64,
}

impl Peer {
    fn watches_any(&self, topics: &[Topic]) -> bool {
        let keys = topics.iter().filter_map(Topic::watch_key).chain([WatchKey::EVERYTHING]);
        !self.keys.is_empty() && keys.into_iter().any(|key| self.keys.contains(&key))
    }
}

impl Peers {
    /// Also gives the hints for the bus.
    pub(crate) fn new() -> (Self, mpsc::Receiver<Hint>) {
        let (outgoing, hints) = mpsc::channel(OUTGOING);
        let own = ReplicaId(uuid::Uuid::new_v4().as_u64_pair().1);
        (Self { own, known: Mutex::default(), confirmed: watch::Sender::default(), outgoing }, hints)
    }

    pub(crate) fn forward(&self, signal: &Signal) {
        let known = self.known.lock();
        if known.peers.is_empty() {
            return;
        }
        if !signal.is_only_for_watchers() {
            return self.send(None, signal);
        }
        let topics = signal.topics();
        known
            .peers
            .iter()
            .filter(|(_, peer)| peer.watches_any(&topics))
            .for_each(|(id, _)| self.send(Some(*id), signal));
    }

    pub(crate) fn watch_any(&self, topics: &[Topic]) -> bool {
        self.known.lock().peers.values().any(|peer| peer.watches_any(topics))
    }

    /// Tells all that this replica is there and what it `watches`, and forgets those that have fallen silent.
    pub(crate) fn greet(&self, watches: impl FnOnce() -> HashSet<WatchKey>) {
        // Under the lock, so that this list cannot follow the announcement of a key that it lacks.
        let mut known = self.known.lock();
        known.peers.retain(|_, peer| peer.seen.elapsed() < ABSENCE);
        let keys = Some(watches()).filter(|keys| keys.len() <= MOST_KEYS);
        self.tell(None, Gossip::Present(keys.unwrap_or_else(|| [WatchKey::EVERYTHING].into())));
    }

    /// Returns when the others send what belongs to `key`.
    pub(crate) async fn announce(&self, key: WatchKey) {
        let mut confirmations = self.confirmed.subscribe();
        let number = {
            let mut known = self.known.lock();
            if known.peers.is_empty() {
                return;
            }
            known.announced += 1;
            self.tell(None, Gossip::Watches(key, known.announced));
            known.announced
        };
        let all = async {
            while self.known.lock().peers.values().any(|peer| peer.confirmed < number) {
                confirmations.changed().await.ok();
            }
        };
        timeout(CONFIRMATION, all).await.ok();
    }

    /// Returns whether the sender was unknown, and the keys that it did not watch before.
    pub(crate) fn hear(&self, from: ReplicaId, gossip: Gossip) -> (bool, Vec<WatchKey>) {
        let mut known = self.known.lock();
        let (is_new, confirmed) = (!known.peers.contains_key(&from), known.announced);
        let peer =
            known.peers.entry(from).or_insert_with(|| Peer { seen: Instant::now(), keys: HashSet::new(), confirmed });
        peer.seen = Instant::now();
        let added = match gossip {
            Gossip::Present(keys) => {
                let before = std::mem::replace(&mut peer.keys, keys);
                peer.keys.difference(&before).copied().collect()
            }
            Gossip::Watches(key, number) => {
                peer.keys.insert(key);
                self.tell(Some(from), Gossip::Confirms(number));
                vec![key]
            }
            Gossip::Confirms(number) => {
                peer.confirmed = peer.confirmed.max(number);
                self.confirmed.send_replace(());
                Vec::new()
            }
        };
        (is_new, added)
    }

    fn tell(&self, to: Option<ReplicaId>, gossip: Gossip) {
        self.send(to, &Signal::Peer(self.own, gossip));
    }

    fn send(&self, to: Option<ReplicaId>, signal: &Signal) {
        if let Ok(text) = serde_json::to_string(signal) {
            let _ = self.outgoing.try_send(Hint { to, text });
        }
    }
}

#[cfg(test)]
mod tests {
    use baton_domain::{RunId, Seq};

    use super::*;
    use crate::signals::Scope;

    #[test]
    fn events_go_only_to_a_replica_that_watches_them() {
        let (peers, mut hints) = Peers::new();
        let mut sent = |signal: &Signal| {
            peers.forward(signal);
            Vec::from_iter(std::iter::from_fn(|| hints.try_recv().ok()).map(|hint| hint.to))
        };
        let scope = Scope { session: "agent:main:main".parse().unwrap(), root: RunId(uuid::Uuid::nil()) };
        let (event, [watcher, other]) = (Signal::Messages(scope.clone(), Seq(1)), [1, 2].map(ReplicaId));
        assert_eq!(sent(&Signal::Ready), []);

        peers.hear(other, Gossip::Present(HashSet::from_iter(Topic::Runs.watch_key())));
        assert_eq!((sent(&Signal::Ready), sent(&event)), (vec![None], vec![]));
        peers.hear(watcher, Gossip::Present(HashSet::from_iter(Topic::Tree(scope.root).watch_key())));
        assert_eq!(sent(&event), [Some(watcher)]);
        peers.hear(watcher, Gossip::Present(HashSet::new()));
        assert_eq!(sent(&event), []);
    }
}
