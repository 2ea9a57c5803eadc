//! What is stored. These types are the storage format: `crates/store/src/format` says how to change one.

mod account;
mod activity;
mod agent;
mod call;
mod child;
mod flow;
mod job;
mod join;
mod mailbox;
mod map;
mod post;
mod progress;
mod replies;
mod run;
mod session;

pub use account::{ApiKey, Spending};
pub use activity::Phase;
pub use agent::{
    Agent, AgentTask, Checks, FailedCall, Finally, FinallyStep, Notes, Opening, Place, Process, Turn, Typed, Verdict,
    Warned,
};
pub use call::{ApiCall, ApiCallState, Approval, ApprovalId, CallState, OpenCall, Question, Started, Watch};
pub use child::{Checkout, CheckoutState, ForkedPrompt, OutsideTurn, Outsider};
pub use flow::{DebateEnd, Flow, FlowStep, Member, Pattern};
pub use job::{Firing, FiringStatus, Job, Maker, Unasked};
pub use join::{Join, JoinId, OnEnd, Rest, Until};
pub use mailbox::{Mailbox, MailboxId, PendingMessage};
pub use map::{Item, Map};
pub use post::{BotId, Destination, Post, PostContent};
pub use progress::{Cause, Clock, Deadline, Failure, Lease, Outcome, State, Wait};
pub use replies::Replies;
pub use run::{Allowance, Attempts, Delivery, Idempotency, Parent, Predecessor, Run, RunKind, Source, Timeline, Work};
pub use session::{ClientCopy, Lifetime, Session, Waiting};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
