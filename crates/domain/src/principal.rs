//! Whose sessions, runs and request ids these are.

use serde::{Deserialize, Serialize};

use crate::RequestId;

/// The account that a request is made under. It is kept with each session and run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Principal {
    /// Whoever runs this Baton: the holder of the gateway's token, and the people who write to its bots.
    #[default]
    Operator,
}

impl Principal {
    /// A request id as it is stored. One index serves all principals, so no two may store an id in the same form.
    pub fn scope(&self, id: RequestId) -> RequestId {
        match self {
            Self::Operator => id,
        }
    }

    /// Whether this is the operator.
    pub fn is_operator(&self) -> bool {
        *self == Self::Operator
    }
}
