//! What `sessions_spawn` and the tools like it share: the arguments, and the session that they describe.

mod agent;
mod arguments;
pub(super) mod attachments;

mod session;

pub(super) use agent::design_agent;
pub use arguments::{Deliver, SpawnArguments, Stay};
pub use attachments::Attached;
pub(super) use session::{default_models, design_session};
