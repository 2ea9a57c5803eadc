//! What is stored. These types are the storage format: `crates/store/src/format` says how to change one.

mod bridge;
mod job;
mod run;
mod session;

pub use bridge::{Bridge, BridgeStep, DebateEnd, Member, Pattern};
pub use job::{Approval, ApprovalId, CallState, FailedCall, Job, OpenCall, Purpose, Turn};
pub use run::{Allowance, Caller, Child, Clock, Delivery, Lease, Phase, Run, RunKind, State, Ticket};
pub use session::{ClientCopy, LetterId, Lifetime, Session, Started, Waiting};
