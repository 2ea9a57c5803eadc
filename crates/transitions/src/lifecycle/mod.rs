//! A run's life. Read it in this order:
//!
//! 1. `accept` stores it, and `inbox` queues it for its session's `turn`.
//! 2. `leases` lends it to a runner, whose `commit`s are model replies and the results of tool `calls`.
//! 3. `ending` closes it, and `report` tells whoever asked, once.
//!
//! The other modules can hold it up or cut it short on the way.

mod accept;
mod actor;
mod api_calls;
mod approvals;
mod budget;
mod calls;
mod cancel;
mod commit;
mod conversations;
mod ending;
mod history;
mod inbox;
mod lanes;
mod leases;
mod loops;
mod names;
mod oversize;
mod repeats;
mod reply;
mod report;
mod rights;
mod sessions;
mod timers;
mod turn;

pub(crate) use accept::check_message;
pub use accept::{Choices, Request};
pub(crate) use actor::Actor;
pub(crate) use calls::Admitted;
pub(crate) use cancel::Cause;
pub use commit::{Commit, Outcome};
pub use history::{Earlier, Speaker};
pub use leases::{Action, Assignment, Directive};
pub(crate) use repeats::Fingerprint;
pub use rights::model_chain;
