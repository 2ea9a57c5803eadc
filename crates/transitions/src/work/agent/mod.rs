//! An agent's run: how a turn begins, what it does next, and what wakes the run for another.

pub(crate) mod background;
mod checks;
mod names;
pub(super) mod outside;
pub(super) mod reply;
mod warnings;

use baton_domain::{EntryBody, RunId, Seq, split_command};

use crate::{
    Cause, Error, Mailbox, Opening, Outcome, Result, RunKind, Transaction, Turn, Verdict, Wait,
    run::{budget, calls, corrections, end, inbox, join, loops, notes, sites, turn, typed, unasked, unfinished},
};

/// Moves a run that has no open call.
pub(super) fn advance(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    if run.turn().is_some_and(|turn| !turn.yielded) {
        let key = run.session.clone();
        if let Some(outsider) = tx.session(&key)?.outsider.clone() {
            return outside::advance(tx, id, *outsider);
        }
    }
    let run = tx.run(id)?;
    match run.turn() {
        None => advance_between_turns(tx, id),
        Some(current) if current.reserved => calls::wait_for_runner(tx, id),
        Some(current) if loops::is_stuck(current) => {
            let times = loops::MOST_REPEATS;
            let error = format!(
                "the model made the same failing call {times} times in a row; the transcript shows why it failed"
            );
            turn::fail(tx, id, Cause::Model.failure(error))
        }
        Some(current) if !current.yielded => prepare_model_call(tx, id),
        // The spawn beside the yield was refused, or the send is answered: no later turn would read that.
        Some(current) if current.several_calls && !run.awaits_children() => prepare_model_call(tx, id),
        Some(_) => reply::end_turn(tx, id),
    }
}

fn advance_between_turns(tx: &mut Transaction, id: RunId) -> Result<()> {
    background::report_exit(tx, id)?;
    let run = tx.run(id)?;
    if run.agent().is_some_and(|agent| agent.corrections.is_some()) || !join::ready_to_wake(run).is_empty() {
        return inbox::enqueue_wake(tx, id);
    }
    if run.awaits_children() {
        return tx.set_wait(id, Wait::Children);
    }
    if run.failure().is_none() && typed::check(tx, id)? {
        return Ok(());
    }
    if tx.run(id)?.failure().is_none() && checks::advance(tx, id)? {
        return Ok(());
    }
    let Some(failure) = tx.run(id)?.failure().cloned() else { return end::close(tx, id, Outcome::Done) };
    unfinished::tell(tx, id, &format!("The request failed: {}", failure.text))?;
    end::close(tx, id, Outcome::Failed(failure))
}

/// Gives a run its session's turn, and adds its message or its children's announcements to the transcript.
pub(super) fn begin_turn(tx: &mut Transaction, id: RunId, message: Option<Mailbox>) -> Result<()> {
    let run = tx.run(id)?;
    let (key, ready) = (run.session.clone(), join::ready_to_wake(run));
    // The runtime's own run has its chore, and nothing to ask a model.
    let mut turn = Turn { yielded: run.kind() == RunKind::Command, ..Turn::default() };
    let is_heartbeat = unasked::of(run).is_some_and(|it| it.is_heartbeat) && run.resumes.is_none();
    turn.lacks_checklist = is_heartbeat && message.is_some();
    turn.calls.extend(sites::first_chore(tx, id)?);
    if let Some(message) = message {
        names::tell_if_changed(tx, &key, id)?;
        warnings::tell_deadline(tx, id)?;
        typed::tell(tx, id)?;
        // The files that come before a message stay in view when its task is done again.
        let opening = Opening::At(Seq(tx.session(&key)?.length.0 + message.length - 1));
        if let Some(agent) = tx.run_mut(id)?.agent_mut() {
            agent.opening.get_or_insert(opening);
        }
        for message in tx.take_pending(message)? {
            if let EntryBody::User { text, .. } = &message.body {
                turn.command = split_command(text).map(|(name, _)| name.to_owned());
            }
            tx.append(&key, id, message.body)?;
        }
    }
    let first_announcement = tx.session(&key)?.length;
    for announcement in join::take_announcements(tx, id, &ready)? {
        tx.append(&key, id, announcement.body)?;
    }
    let session = tx.session_mut(&key)?;
    turn.woken_by = first_announcement..session.length;
    session.turn = Some(id);
    let run = tx.run_mut(id)?;
    run.findings = Default::default();
    if let Some(agent) = run.agent_mut() {
        agent.turn = Some(Box::new(turn));
        agent.turns += 1;
        agent.failure = None;
        if let Some(checks) = &mut agent.checks {
            checks.verdict = Verdict::Open;
        }
    }
    tx.wake_run(id);
    tx.set_wait(id, Wait::Calls)
}

fn prepare_model_call(tx: &mut Transaction, id: RunId) -> Result<()> {
    notes::end_if_spent(tx, id)?;
    match budget::reserve_model_call(tx, id) {
        Err(Error::Refused(refusal)) => return turn::fail(tx, id, Cause::Budget.failure(refusal.text)),
        reserved => reserved?,
    }
    warnings::before_model_call(tx, id)?;
    corrections::deliver(tx, id)?;
    calls::wait_for_runner(tx, id)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::StepResult;
    use crate::examples::World;
    use baton_domain::{CallId, ToolOutput};

    #[test]
    fn a_correction_joins_the_transcript_only_when_no_call_is_open() {
        let mut world = World::new();
        let run = world.ask("main", "Go.");
        world.call(run, &[("read", json!({"path": "notes"}))]);
        world.transact(|engine| {
            engine.steer(run, &baton_domain::policy::Requester::operator(), "Turn left.".into(), None)
        });
        world.step(run, StepResult::Tool(CallId::new("0"), ToolOutput::ok("the notes"), None, Vec::new()));
        assert_eq!(world.last_entries("main", 2), ["the notes", "Turn left."]);
    }
}
