//! The run that takes the place of an ended one. It has the same task and rights, and fresh limits.

use std::time::Duration;

use baton_domain::RunId;

use super::{Place, Resume, flow, obstacles};
use crate::{
    Agent, Allowance, ApiCall, ApiCallState, Checks, Finally, Lifetime, Predecessor, Result, Run, Started, Transaction,
    Typed, Work,
    run::{
        actor::Actor,
        start::{self, Child, Outside},
        typed,
    },
    work::map,
};

/// Stores the successor of `old`. It has nothing to do yet.
pub(super) fn start(tx: &mut Transaction, old: &Run, place: Place, how: &Resume) -> Result<RunId> {
    let archive_after = tx.agent(old.session.agent())?.subagents.archive_after;
    let session = tx.session_mut(&old.session)?;
    if session.lifetime == Lifetime::Archived {
        session.lifetime = Lifetime::IdleFor(archive_after.unwrap_or(Duration::ZERO));
    }
    if let Some(model) = how.model.as_ref().filter(|_| session.is_spawned() && !old.is_composite()) {
        session.models = vec![model.clone()];
    }
    let session = session.clone();
    let work = match &old.work {
        Work::Agent(task, agent) => Work::Agent(*task, fresh(agent, how)),
        Work::ApiCall(call) => {
            let state = ApiCallState::Answered { result: Default::default(), failed: false };
            Work::ApiCall(ApiCall { state, follows: false, agent: Agent::default(), ..call.clone() })
        }
        other => other.clone(),
    };
    let id = match place {
        Place::Top(origin) => {
            let outside =
                Outside { text: &old.request, origin, folders: old.source.folders.clone(), idempotency: None };
            start::request(tx, Actor::new(session, old.source.requester.clone()), work, outside)?
        }
        Place::Under(parent, join) => {
            obstacles::check_under(tx, old, parent)?;
            let timeout = old.time_limit(tx.policy);
            let id = start::child(tx, parent, Child { session, work, text: &old.request, timeout, join })?;
            // Only a spawn's own budget is the child's to keep.
            let budget = old.allowance.filter(|_| old.parent.is_some()).map(|allowance| allowance.budget);
            tx.run_mut(id)?.allowance = budget.map(|budget| Allowance { budget, reserved: 0 });
            take_place(tx, parent, old, id)?;
            id
        }
    };
    tx.run_mut(old.id)?.resumed_by = Some(id);
    let schema = typed::schema(tx, old.id)?.map(|schema| tx.keep(id, schema));
    let run = tx.run_mut(id)?;
    run.resumes = Some(Predecessor { run: old.id, from_start: how.from_start });
    run.callback.clone_from(&old.callback);
    if run.parent.is_none() {
        run.source.unasked.clone_from(&old.source.unasked);
    }
    if let Some(agent) = run.agent_mut() {
        agent.typed = schema.map(|schema| Box::new(Typed { schema, retries: 0 }));
    }
    if old.flow().is_some() {
        flow::copy_texts(tx, id)?;
    } else if old.map().is_some() {
        map::copy(tx, old.id, id)?;
    } else if old.api_call().is_none() {
        tx.session_mut(&old.session)?.latest = Some(id);
    }
    tx.wake_run(id);
    Ok(id)
}

fn fresh(old: &Agent, how: &Resume) -> Agent {
    let planned = old.finally.done.iter().map(|step| step.command.clone()).collect();
    Agent {
        opening: old.opening.clone(),
        chosen_model: how.model.clone().or(old.chosen_model.clone()),
        time_limit: old.time_limit,
        checks: old.checks.as_ref().map(|checks| Box::new(Checks::new(checks.commands.clone(), checks.attempts))),
        finally: Finally { planned, ..Finally::default() },
        threaded: old.threaded,
        ..Agent::default()
    }
}

/// Has a parent that names its children name `new` in the place of `old`.
fn take_place(tx: &mut Transaction, parent: RunId, old: &Run, new: RunId) -> Result<()> {
    let item = old.parent.as_ref().and_then(|link| link.item);
    if let (Some(number), Some(_)) = (item, tx.run(parent)?.map()) {
        return map::redo_item(tx, parent, number, (old.id, new));
    }
    match &mut tx.run_mut(parent)?.work {
        Work::ApiCall(call) if call.is_answered() => {
            call.started = Some(Started { run: new, session: Some(old.session.clone()) })
        }
        Work::Flow(steps) => flow::redo_step(steps, old.id, new)?,
        _ => {}
    }
    Ok(())
}
