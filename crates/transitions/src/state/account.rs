//! API keys, and what each principal has spent.

use baton_domain::{
    AgentId, KeyName, Principal, Timestamp, Usage,
    policy::{Requester, Role},
};
use serde::{Deserialize, Serialize};

/// An API key, without its secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    /// Its name, which is also its principal.
    pub name: KeyName,
    /// The SHA-256 of its text, in hexadecimal.
    pub digest: String,
    /// The only agent that it may address.
    pub agent: Option<AgentId>,
    /// What it may spend in one day, in US dollars.
    pub usd_per_day: Option<f64>,
    /// It can start and change nothing.
    pub read_only: bool,
    /// Its holder is a member, and not a guest.
    pub workspace: bool,
    /// When it was made.
    pub created: Timestamp,
    /// When it was revoked.
    pub revoked: Option<Timestamp>,
    /// The last day on which it spent anything, and how much. This is counted only under a limit.
    pub spent: (i64, f64),
}

/// What one principal's calls of one model for one agent consumed on one day.
#[derive(Debug, Clone, PartialEq)]
pub struct Spending {
    /// The day, as [`Timestamp::day`] counts it.
    pub day: i64,
    /// Who asked.
    pub principal: Principal,
    /// The agent's id.
    pub agent: String,
    /// The model's name.
    pub model: String,
    /// The sum.
    pub usage: Usage,
}

impl ApiKey {
    /// Its holder, who is never an owner.
    pub fn requester(&self) -> Requester {
        Requester {
            principal: Principal::Key(self.name.clone()),
            role: if self.workspace { Role::Member } else { Role::Guest },
            may_approve: false,
            ..Requester::operator()
        }
    }

    /// The dollars that count against its limit now.
    pub fn spent_today(&self, now: Timestamp) -> f64 {
        if self.spent.0 == now.day() { self.spent.1 } else { 0.0 }
    }
}
