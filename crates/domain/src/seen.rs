//! What a session remembers of the files that it has read, so that `write` can tell when one has changed since.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The memory is stored with the session, so it holds only the things that were seen last.
const REMEMBERED: usize = 256;

/// Half a [`Digest`], because a session keeps hundreds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum(pub u64);

/// One thing that a session was shown, such as a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Checksum, Checksum)", into = "(Checksum, Checksum)")]
pub struct Sighting {
    /// Which thing it was.
    pub subject: Checksum,
    /// What it held then.
    pub content: Checksum,
}

/// A session's latest sighting of each subject, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen(Vec<Sighting>);

impl Checksum {
    /// The checksum of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Digest::of(bytes).0.as_u64_pair().0)
    }
}

impl Seen {
    /// What `subject` held when the session last saw it.
    pub fn content_of(&self, subject: Checksum) -> Option<Checksum> {
        self.iter().find(|sighting| sighting.subject == subject).map(|sighting| sighting.content)
    }

    /// The sightings, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Sighting> {
        self.0.iter().copied()
    }

    /// Whether nothing was seen.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<Sighting> for Seen {
    fn extend<I: IntoIterator<Item = Sighting>>(&mut self, sightings: I) {
        for sighting in sightings {
            self.0.retain(|earlier| earlier.subject != sighting.subject);
            if self.0.len() >= REMEMBERED {
                self.0.remove(0);
            }
            self.0.push(sighting);
        }
    }
}

impl FromIterator<Sighting> for Seen {
    fn from_iter<I: IntoIterator<Item = Sighting>>(sightings: I) -> Self {
        let mut seen = Self::default();
        seen.extend(sightings);
        seen
    }
}

impl From<(Checksum, Checksum)> for Sighting {
    fn from((subject, content): (Checksum, Checksum)) -> Self {
        Self { subject, content }
    }
}

impl From<Sighting> for (Checksum, Checksum) {
    fn from(sighting: Sighting) -> Self {
        (sighting.subject, sighting.content)
    }
}
