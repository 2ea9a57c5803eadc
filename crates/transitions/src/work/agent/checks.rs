//! `verify`: commands that decide whether a child is done, whatever it says itself.

use baton_domain::{AgentMessageKind, CallId, EntryBody, RunId, text::excerpt};

use crate::{Cause, Checks, OpenCall, Result, Transaction, Verdict, Wait, run::corrections};

/// Moves the checks of a run that has nothing else left to do. Returns whether they give it more.
pub(super) fn advance(tx: &mut Transaction, id: RunId) -> Result<bool> {
    let Some(checks) = tx.run(id)?.agent().and_then(|agent| agent.checks.as_deref()).cloned() else { return Ok(false) };
    let Checks { commands, attempts, rounds, failures, verdict, .. } = checks;
    let (command, output, was_refused) = match verdict {
        Verdict::Passed => return Ok(false),
        Verdict::Open => return begin_round(tx, id, &commands, rounds).map(|()| true),
        Verdict::Failed { command, output, was_refused } => (command, output, was_refused),
    };
    let run = tx.run_mut(id)?;
    // No change to its work can lift a refusal, so another attempt would only cost money.
    if was_refused || failures >= attempts {
        let times =
            if was_refused { "could not run".to_owned() } else { format!("failed, {failures} of {attempts} times") };
        let error = format!("its check {:?} {times}: {output}", excerpt(&command, 200));
        if let Some(agent) = run.agent_mut() {
            agent.failure = Some(Cause::Check.failure(error));
        }
        return Ok(false);
    }
    let from = run.parent.as_ref().map_or(&run.session, |parent| &parent.session).clone();
    let text = format!("$ {command}\n{output}");
    corrections::push(tx, id, EntryBody::Agent { from, kind: AgentMessageKind::Check, text })?;
    Ok(true)
}

/// As exec calls, the checks get the order, policy, approvals and crash handling of any command.
fn begin_round(tx: &mut Transaction, id: RunId, commands: &[String], round: u32) -> Result<()> {
    let call =
        |(index, command): (usize, &String)| OpenCall::exec(CallId::new(format!("verify_{round}_{index}")), command);
    if let Some(checks) = tx.run_mut(id)?.agent_mut().and_then(|agent| agent.checks.as_mut()) {
        checks.open = commands.iter().enumerate().map(call).collect();
        checks.rounds += 1;
    }
    tx.wake_run(id);
    tx.set_wait(id, Wait::Calls)
}
