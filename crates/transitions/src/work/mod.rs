//! What each kind of run does next. There is one module for each kind that outlives its first transaction.

pub(crate) mod agent;
mod api_call;
pub(crate) mod commit;
pub(crate) mod flow;
pub(crate) mod map;
pub(crate) mod resume;

pub use agent::outside::OutsideStep;
use baton_domain::{RunId, SessionKey};
pub use commit::{Commit, StepResult};

use crate::{
    Result, State, Transaction, Waiting, Work,
    run::{calls, end, inbox, sessions, waits},
};

/// Moves a run as far as it can go without anything else happening. Its pending calls have been admitted.
pub(crate) fn advance_run(tx: &mut Transaction, id: RunId) -> Result<()> {
    waits::make_way(tx, id)?;
    if calls::wait_for_open(tx, id)? {
        return Ok(());
    }
    let run = tx.run(id)?;
    match (run.state(), &run.work) {
        (State::Ended(..), _) | (State::Live(_), Work::Command) => Ok(()),
        (State::Closing(outcome, _), _) => {
            let outcome = outcome.clone();
            end::finish(tx, id, outcome)
        }
        (State::Live(_), Work::Agent(..)) => agent::advance(tx, id),
        (State::Live(_), Work::Flow(_)) => flow::advance(tx, id),
        (State::Live(_), Work::Map(_)) => map::advance(tx, id),
        (State::Live(_), Work::ApiCall(_)) => api_call::advance(tx, id),
    }
}

/// Works through a session's inbox until a run takes the turn.
pub(crate) fn advance_session(tx: &mut Transaction, key: &SessionKey) -> Result<()> {
    inbox::deliver_notes(tx, key)?;
    let next = match inbox::next(tx, key)? {
        Some(Waiting::Start(id, message)) => Some((id, Some(message))),
        Some(Waiting::Wake(id)) => Some((id, None)),
        Some(Waiting::Notes(_)) | None => None,
    };
    if let Some((id, message)) = next {
        tx.session_mut(key)?.inbox.pop_front();
        agent::begin_turn(tx, id, message)?;
    }
    sessions::retire_if_due(tx, key)
}
