//! Answering a send or bridge before its work has ended.

use baton_domain::{RunId, ToolOutput};
use serde_json::{Value, json};

use super::{calls, join, results, watch};
use crate::{CallState, JoinId, OnEnd, Rest, Result, Transaction};

const WAKES: &str =
    "The message arrived and the work goes on. Do not resend it: end your turn, and the reply will wake you.";

/// Ends a wait whose time is over.
pub(super) fn time_out(tx: &mut Transaction, id: RunId, join_id: JoinId) -> Result<()> {
    let run = tx.run(id)?;
    // Stopping one target can end another that the same reply waits for.
    let Some(join) = run.join(join_id) else { return Ok(()) };
    let note = match run.turn() {
        _ if join.rest == Rest::Cancel => {
            "The message arrived but was not answered in time, so the work was cancelled."
        }
        Some(_) => WAKES,
        None => {
            "The message arrived and the work goes on. Do not resend it: sessions_spawn_status gives the reply by runId."
        }
    };
    end(tx, id, join_id, &json!({"note": note}))
}

/// Ends all of a run's blocking waits, so that it can deal with something urgent. Their work goes on.
pub(crate) fn interrupt(tx: &mut Transaction, id: RunId, fields: &Value) -> Result<()> {
    let is_blocking = |on_end: &OnEnd| matches!(on_end, OnEnd::Answer(_));
    let blocking: Vec<_> = tx.run(id)?.joins.iter().filter(|it| is_blocking(&it.on_end)).map(|it| it.id).collect();
    for join_id in blocking {
        if let Some(join) = tx.run_mut(id)?.join_mut(join_id) {
            join.rest = Rest::Continue;
        }
        end(tx, id, join_id, fields)?;
    }
    watch::answer(tx, id, |_| true)
}

/// Interrupts the waits of a turn that has something urgent to read.
pub(crate) fn make_way(tx: &mut Transaction, id: RunId) -> Result<()> {
    match tx.run(id)?.agent().is_some_and(|agent| agent.urgent) {
        true => interrupt(tx, id, &json!({"note": format!("A new message for you has ended this wait. {WAKES}")})),
        false => Ok(()),
    }
}

/// Gives the call that waits for a join what there is so far, with `fields` added.
fn end(tx: &mut Transaction, id: RunId, join_id: JoinId, fields: &Value) -> Result<()> {
    let run = tx.run(id)?;
    let this_turn = run.turn().and(run.agent()).map(|agent| agent.turns);
    if let Some(OnEnd::Answer(call)) = run.join(join_id).map(|join| join.on_end.clone())
        && let Some(open) = run.calls().iter().find(|open| open.call.id == call)
        && let CallState::Awaiting(target) = open.state
    {
        let mut result = match results::composite_json(tx, target)? {
            Some(steps_so_far) => steps_so_far,
            None => json!({"status": "timeout", "runId": target, "sessionKey": tx.run(target)?.session}),
        };
        for (name, value) in fields.as_object().into_iter().flatten() {
            result[name] = value.clone();
        }
        calls::close(tx, id, &call, ToolOutput::ok(result.to_string()), None)?;
    }
    join::stop_waiting(tx, id, join_id, this_turn.map_or(OnEnd::Note, OnEnd::Wake))
}
