//! Hints that something has happened, for this replica's callers and for the other replicas.

mod hub;
mod peers;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use baton_domain::{Checksum, KeyName, Principal, RunId, Seq, SessionKey};
use baton_proto::v1::{self as pb, TextDelta};
use baton_store::ReplicaId;
use baton_transitions::{ApiCall, BotId, Changes, Lease, Run};
pub(crate) use hub::{Hub, Subscription};
pub(crate) use peers::{Gossip, PRESENCE, Peers};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::control::view;

/// About what a signal takes in memory beside its text.
const SIGNAL_BYTES: usize = 1024;

/// Something that has been committed, or text that never will be.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// A run waits for a runner.
    Ready,
    /// A lease has ended while its runner was at work.
    Revoked(Lease),
    /// A run has changed.
    Run {
        id: RunId,
        of: Scope,
        /// It has ended, or has its answer.
        settled: bool,
        /// It waits for a person, an answer or a provider.
        held: bool,
        /// Other replicas read it from the database.
        #[serde(skip)]
        run: Option<Arc<Run>>,
    },
    /// A run has changed, as its watchers are told. It is only made within a replica.
    #[serde(skip)]
    Summary(Box<pb::Run>),
    /// A transcript has grown to this length.
    Messages(Scope, Seq),
    /// A session has a new announcement.
    Announced(SessionKey),
    /// A model has written more.
    Text(Scope, TextDelta),
    /// A command has printed more.
    Output(Scope, pb::CommandOutput),
    /// A bot may have something else to do, or be free to take.
    Chat(BotId),
    /// An API key no longer holds.
    KeyRevoked(KeyName),
    /// A replica says something about itself.
    Peer(ReplicaId, Gossip),
}

/// The session and the request that something belongs to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub session: SessionKey,
    pub root: RunId,
}

/// What a subscriber can ask for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// A run's end or answer, and each change while it is held.
    Outcome(RunId),
    /// Every change of any run.
    Runs,
    /// All that happens in a session.
    Session(SessionKey),
    /// All that a request causes.
    Tree(RunId),
    /// A session's announcements.
    Announcements(SessionKey),
    /// A bot's agenda and lease.
    Bot(BotId),
    /// A key's revocation.
    Key(KeyName),
    /// Every change of any run of one key.
    RunsOf(KeyName),
}

/// Stands for a topic of watchers, among replicas and towards runners. Two topics that share one only cost a little.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WatchKey(pub u64);

impl WatchKey {
    pub(crate) const EVERYTHING: Self = Self(0);
}

impl Topic {
    /// Absent for a topic whose signals every replica is sent anyway.
    pub(crate) fn watch_key(&self) -> Option<WatchKey> {
        let name = match self {
            Self::Runs => "all runs".as_bytes(),
            Self::Session(key) => key.as_str().as_bytes(),
            Self::Tree(root) => root.0.as_bytes(),
            Self::RunsOf(key) => key.as_str().as_bytes(),
            Self::Outcome(_) | Self::Announcements(_) | Self::Bot(_) | Self::Key(_) => return None,
        };
        Some(WatchKey(Checksum::of(name).0))
    }
}

impl Scope {
    pub(crate) fn of(run: &Run) -> Self {
        Self { session: run.session.clone(), root: run.source.root }
    }

    pub(crate) fn topics(&self) -> Vec<Topic> {
        vec![Topic::Session(self.session.clone()), Topic::Tree(self.root)]
    }
}

impl Signal {
    /// What watchers should hear of a transaction. Runs come last, so that a run's end follows its messages.
    pub(crate) fn of(changes: Changes) -> impl Iterator<Item = Self> {
        let audiences = changes.changed_runs().filter_map(Run::audience).map(|audience| BotId::of(&audience.chat));
        let bots: HashSet<_> = audiences.chain(changes.posts.iter().map(|post| BotId::of(&post.to.chat))).collect();
        let mut lengths = BTreeMap::new();
        for (session, entries) in changes.entries {
            for entry in entries {
                let root = changes.runs.get(&entry.run).map_or(entry.run, |row| row.value.source.root);
                lengths.insert((session.clone(), root), entry.seq.next());
            }
        }
        let messages =
            lengths.into_iter().map(|((session, root), length)| Self::Messages(Scope { session, root }, length));
        let announced = changes.announcements.into_iter().map(|(session, ..)| Self::Announced(session));
        // Children before their parents, so that a watcher who stops at the root's end has seen everything.
        let runs =
            changes.runs.into_values().rev().filter(|row| row.changed).map(|row| row.value).map(|run| Self::Run {
                id: run.id,
                of: Scope::of(&run),
                settled: run.ending().is_some() || run.api_call().is_some_and(ApiCall::is_answered),
                held: run.holds > 0,
                run: Some(Arc::new(run)),
            });
        bots.into_iter().map(Self::Chat).chain(messages).chain(announced).chain(runs)
    }

    /// Whether a replica without a watcher has no use for it. Every replica keeps a command's output, for `/status`.
    fn is_only_for_watchers(&self) -> bool {
        matches!(self, Self::Text(..) | Self::Messages(..) | Self::Run { settled: false, held: false, .. })
    }

    /// What a watcher gets in place of a signal that holds a whole run.
    fn summary(&self) -> Option<Self> {
        let Self::Run { run: Some(run), .. } = self else { return None };
        Some(Self::Summary(Box::new(view::run_summary(run))))
    }

    /// About how many bytes it holds on to while it waits.
    fn weight(&self) -> usize {
        match self {
            Self::Summary(run) => SIGNAL_BYTES + 2 * run.encoded_len(),
            Self::Text(_, delta) => SIGNAL_BYTES + delta.text.len(),
            Self::Output(_, piece) => SIGNAL_BYTES + piece.text.len(),
            _ => SIGNAL_BYTES,
        }
    }

    fn topics(&self) -> Vec<Topic> {
        match self {
            Self::Ready | Self::Revoked(_) | Self::Summary(_) | Self::Peer(..) => Vec::new(),
            Self::Run { id, of, settled, held, .. } => {
                let mut topics = of.topics();
                topics.push(Topic::Runs);
                topics.extend((*settled || *held).then_some(Topic::Outcome(*id)));
                if let Principal::Key(name) = of.session.principal() {
                    topics.push(Topic::RunsOf(name));
                }
                topics
            }
            Self::KeyRevoked(name) => vec![Topic::Key(name.clone())],
            Self::Messages(of, _) | Self::Text(of, _) | Self::Output(of, _) => of.topics(),
            Self::Chat(bot) => vec![Topic::Bot(bot.clone())],
            Self::Announced(session) => vec![Topic::Announcements(session.clone())],
        }
    }
}
