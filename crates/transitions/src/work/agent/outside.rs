//! The turns of an outside agent. Each is one prompt, which a runner carries out like a long command.
//!
//! The call stays open while the agent works, so the run keeps its runner, also while a permission waits for a person.

use baton_domain::{
    Arguments, CallId, EntryBody, ModelRef, ModelReply, RunId, ToolCall, ToolOutput, Usage, control_words,
    site::{OutsidePrompt, own_calls},
};
use serde_json::json;

use super::reply;
use crate::{
    CallState, Cause, Error, OpenCall, Outsider, Result, Transaction,
    run::{approval, budget, corrections, loops, replies, turn},
};

const MOST_RELOADS: u32 = 3;

/// What an outside agent has done while its prompt is open.
#[derive(Debug, Clone)]
pub enum OutsideStep {
    /// It has a session, whose id is given if it can be loaded again. The prompt is sent once this is stored.
    Opened(Option<String>),
    /// It has said these words and then made this call.
    Worked(String, ToolCall, ToolOutput),
    /// It asks to do this.
    Asks(String),
    /// Nothing has happened. The answer tells the runner of any decision.
    Waits,
}

/// Moves a turn that has no open call.
pub(super) fn advance(tx: &mut Transaction, id: RunId, outsider: Outsider) -> Result<()> {
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    let Some(state) = run.turn_mut().map(|turn| turn.outside.get_or_insert_default()) else { return Ok(()) };
    let Some(output) = state.ended.take() else { return prompt(tx, id, outsider, false) };
    if !output.failed {
        return answer(tx, id, outsider.model(), output.text);
    }
    let is_cut_off = Arguments::parse(&output.text).is_ok_and(|it| it.word("status").as_deref() == Some("interrupted"));
    if !is_cut_off {
        return turn::fail(tx, id, Cause::Model.failure(loops::error_of(&output)));
    }
    state.reloads += 1;
    match (state.sent, &outsider.session) {
        (false, _) if state.reloads <= MOST_RELOADS => prompt(tx, id, outsider, false),
        (true, Some(_)) if state.reloads <= MOST_RELOADS => {
            let text = "You were interrupted by a restart. Check what you have done, and finish your task.".to_owned();
            tx.append(&key, id, EntryBody::Notice { text })?;
            prompt(tx, id, outsider, true)
        }
        _ => {
            let error = format!(
                "the outside agent {} was interrupted by a restart and cannot be reloaded; check what it did before \
                 you resume it",
                outsider.agent
            );
            turn::fail(tx, id, Cause::RunnersLost.failure(error))
        }
    }
}

fn prompt(tx: &mut Transaction, id: RunId, outsider: Outsider, must_load: bool) -> Result<()> {
    match budget::reserve_model_call(tx, id) {
        Err(Error::Refused(refusal)) => return turn::fail(tx, id, Cause::Budget.failure(refusal.text)),
        reserved => reserved?,
    }
    if tx.run(id)?.turn().is_some_and(|turn| turn.needs_price) {
        let error = "an outside agent's cost is unknown, so it cannot work under budget.usd; remove that limit";
        return turn::fail(tx, id, Cause::Budget.failure(error));
    }
    corrections::deliver(tx, id)?;
    let Outsider { agent, session } = outsider;
    let prompt = OutsidePrompt { command: format!("{agent} (an outside agent)"), agent, session, must_load };
    let arguments = serde_json::to_string(&prompt)?;
    let run = tx.run_mut(id)?;
    run.attempts.step = run.attempts.step.next();
    let call_id = CallId::new(format!("prompt_{}", run.attempts.step.0));
    if let Some(turn) = run.turn_mut() {
        turn.calls.push(OpenCall::new(ToolCall { id: call_id, name: own_calls::OUTSIDE.to_owned(), arguments }));
    }
    tx.wake_run(id);
    Ok(())
}

fn answer(tx: &mut Transaction, id: RunId, model: ModelRef, text: String) -> Result<()> {
    let (key, said) = (tx.run(id)?.session.clone(), control_words::strip(&text).into_owned());
    budget::charge(tx, id, Some(&model), Usage { unpriced_calls: 1, ..Usage::default() })?;
    tx.append(&key, id, EntryBody::Model(ModelReply { text, model: Some(model), ..ModelReply::default() }))?;
    replies::say(tx, id, said)?;
    reply::end_turn(tx, id)
}

/// Stores a step, if the prompt is still open.
pub(in crate::work) fn record(tx: &mut Transaction, id: RunId, step: OutsideStep) -> Result<()> {
    let run = tx.run(id)?;
    let is_open =
        run.calls().iter().any(|open| open.call.name == own_calls::OUTSIDE && open.state == CallState::Started);
    if !is_open || matches!(step, OutsideStep::Waits) {
        return Ok(());
    }
    let run = tx.run_mut(id)?;
    run.attempts.step = run.attempts.step.next();
    let (key, call_id) = (run.session.clone(), CallId::new(format!("step_{}", run.attempts.step.0)));
    match step {
        OutsideStep::Opened(loadable) => {
            if let Some(turn) = run.turn_mut() {
                turn.outside.get_or_insert_default().sent = true;
            }
            let session = tx.session_mut(&key)?;
            let read = session.length;
            if let Some(outsider) = &mut session.outsider {
                outsider.session = loadable.map(|id| (id, read));
            }
        }
        OutsideStep::Worked(text, call, output) => {
            run.receipt.note(&call, output.failed, None);
            let (model, has_spoken) = (run.agent().and_then(|agent| agent.model.clone()), !text.trim().is_empty());
            let result = EntryBody::ToolResult { call: call_id.clone(), tool: call.name.clone(), output };
            let calls = vec![ToolCall { id: call_id, ..call }];
            let seq =
                tx.append(&key, id, EntryBody::Model(ModelReply { text, calls, model, ..ModelReply::default() }))?;
            tx.append(&key, id, result)?;
            if has_spoken {
                reply::note_remark(tx, id, seq)?;
            }
        }
        OutsideStep::Asks(what) => {
            let arguments = json!({"command": what}).to_string();
            let state = CallState::Asking(approval::ask(tx, id, &Arguments::parse(&arguments)?, None)?);
            let call = ToolCall { id: call_id, name: own_calls::PERMISSION.to_owned(), arguments };
            if let Some(turn) = tx.run_mut(id)?.turn_mut() {
                turn.calls.push(OpenCall { call, state });
            }
        }
        OutsideStep::Waits => {}
    }
    Ok(())
}
