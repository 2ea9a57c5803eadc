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
    let left_work = run.joins.iter().any(|join| matches!(join.on_end, OnEnd::Note | OnEnd::Post | OnEnd::Stream));
    // Resuming can put children of both kinds under one call.
    takes_no_turn && left_work && !run.will_be_woken()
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
    use crate::{ApiRequest, Invocation, Invoked, Resumption, StepResult, examples::key};
    use baton_domain::{RunId, policy::Requester};

    /// Gives the call's run and its child.
    fn spawn(world: &mut World, deliver: &str) -> (RunId, RunId) {
        let request =
            ApiRequest::parse("sessions_spawn", &json!({"task": "Work.", "deliver": deliver}).to_string()).unwrap();
        let invocation = Invocation {
            session: key("main"),
            requester: Requester::operator(),
            request,
            request_id: None,
            folders: Default::default(),
            attended: false,
        };
        let Invoked::Run(call) = world.transact(|engine| engine.invoke(invocation)) else { panic!("nothing started") };
        (call, world.run(call).api_call().unwrap().started.as_ref().unwrap().run)
    }

    fn redo(world: &mut World, run: RunId) -> RunId {
        let requester = Requester::operator();
        let resumption = Resumption { run, requester, model: None, message: None, from_start: true, request_id: None };
        world.transact(|engine| engine.resume(resumption))
    }

    #[test]
    fn a_spawn_through_the_api_ends_as_its_child_does() {
        let mut world = World::new();
        let (call, child) = spawn(&mut world, "none");
        assert_eq!(world.run(call).api_call().unwrap().followed(), Some(child));
        world.step(child, StepResult::Failure("retired".into()));
        assert_eq!(world.status([call, child]), ["error", "error"]);
    }

    #[test]
    fn a_redone_child_is_heard_beside_one_that_wakes_nobody() {
        for is_quiet_first in [false, true] {
            let mut world = World::new();
            let (call, loud) = spawn(&mut world, "parent");
            world.say(loud, "first");
            let quiet = world.call(call, &[("sessions_spawn", json!({"task": "Other.", "deliver": "none"}))])[0];
            world.say(quiet, "aside");
            world.say(call, "Done.");

            let early = is_quiet_first.then(|| redo(&mut world, quiet));
            let loud = redo(&mut world, loud);
            let quiet = early.unwrap_or_else(|| redo(&mut world, quiet));
            world.say(loud, "second");
            world.say(quiet, "aside");
            assert!(world.last_entries("main", 3).contains(&"second"), "{is_quiet_first}");
        }
    }
}
