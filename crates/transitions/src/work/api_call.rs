//! A call through the API that has been answered.
//!
//! Lists show requests, and not what they caused. So if the call has left work running, such as a spawn, the call's
//! run lasts as long as that work, and ends as it does.

use baton_domain::RunId;

use super::agent;
use crate::{ApiCall, Clock, OnEnd, Outcome, Result, Run, State, Transaction, Wait, Work, run::end};

pub(super) fn advance(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    if let Some(work) = run.api_call().and_then(ApiCall::followed) {
        return match tx.find_run(work)?.map(|work| work.state().clone()) {
            Some(State::Live(_) | State::Closing(..)) => Ok(()),
            Some(State::Ended(outcome, _)) => end::close(tx, id, outcome),
            None => end::close(tx, id, Outcome::Done),
        };
    }
    if only_left_work_running(run) { follow(tx, id) } else { agent::advance(tx, id) }
}

fn only_left_work_running(run: &Run) -> bool {
    let takes_no_turn = run.agent().is_some_and(|agent| agent.turns == 0 && agent.corrections.is_none());
    takes_no_turn && run.joins.iter().any(|join| matches!(join.on_end, OnEnd::Note | OnEnd::Post | OnEnd::Stream))
}

fn follow(tx: &mut Transaction, id: RunId) -> Result<()> {
    tx.set_wait(id, Wait::Children)?;
    let run = tx.run_mut(id)?;
    if let Work::ApiCall(call) = &mut run.work {
        call.follows = true;
    }
    // The work has a deadline of its own.
    run.clock = Clock::Unlimited;
    let key = run.session.clone();
    tx.session_mut(&key)?.live.retain(|live| *live != id);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::examples::World;
    use crate::{ApiRequest, Invocation, Invoked, StepResult, examples::key};
    use baton_domain::policy::Requester;

    #[test]
    fn a_spawn_through_the_api_ends_as_its_child_does() {
        let mut world = World::new();
        let request = ApiRequest::parse("sessions_spawn", &json!({"task": "Work."}).to_string()).unwrap();
        let invocation = Invocation {
            session: key("main"),
            requester: Requester::operator(),
            request,
            request_id: None,
            folders: Default::default(),
            attended: false,
        };
        let Invoked::Run(call) = world.transact(|engine| engine.invoke(invocation)) else { panic!("nothing started") };
        let child = world.run(call).api_call().unwrap().followed().unwrap();
        world.step(child, StepResult::Failure("retired".into()));
        assert_eq!(world.status([call, child]), ["error", "error"]);
    }
}
