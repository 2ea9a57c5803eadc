//! Whose sessions, runs and request ids these are.

use serde::{Deserialize, Serialize};

use crate::{KeyName, RequestId};

/// The account that a request is made under. It is part of each session's key.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Principal {
    /// Whoever runs this Baton: the holder of the gateway's token, and the people who write to its bots.
    #[default]
    Operator,
    /// The holder of an API key.
    Key(KeyName),
}

impl Principal {
    /// A request id as it is stored. One index serves all principals, so no two may store an id in the same form.
    pub fn scope(&self, id: RequestId) -> RequestId {
        match self {
            Self::Operator => id,
            Self::Key(name) => id.of_key(name),
        }
    }

    /// Whether this is the operator.
    pub fn is_operator(&self) -> bool {
        *self == Self::Operator
    }

    /// The key's name. The operator has the empty one.
    pub fn name(&self) -> &str {
        match self {
            Self::Operator => "",
            Self::Key(name) => name.as_str(),
        }
    }

    /// The reverse of [`Self::name`].
    pub fn named(name: &str) -> Self {
        name.parse().map_or(Self::Operator, Self::Key)
    }
}
