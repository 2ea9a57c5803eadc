//! Fingerprints of text, by which a repeat is recognised without keeping a second copy.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The fingerprint of a sequence of texts. It is stored, so it must stay the same from one release to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub(crate) Uuid);

impl Digest {
    /// The digest of one text.
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self(Uuid::NAMESPACE_OID).and(text)
    }

    /// The digest of this sequence followed by one more text.
    #[must_use]
    pub fn and(self, text: impl AsRef<[u8]>) -> Self {
        Self(Uuid::new_v5(&self.0, text.as_ref()))
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Digest {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}
