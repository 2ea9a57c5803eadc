//! Open tool calls: their order, and the one result that each gets.

use baton_domain::{
    Arguments, CallId, Digest, EntryBody, RunId, ToolCall, ToolOutput, limits, site::own_calls, text::without_middle,
    tools::Effect,
};

use super::{approval, holds, loops, oversize::within_limit};
use crate::{ApiCallState, CallState, Cause, FinallyStep, OpenCall, Result, Run, Transaction, Verdict, Wait, Work};

/// The first pending call that nothing listed before it holds back.
pub(crate) fn next_pending(run: &Run) -> Option<&ToolCall> {
    let calls = run.calls();
    let first_change = calls.iter().position(|open| open.effect() == Effect::Changes).unwrap_or(calls.len());
    let may_begin = |(index, open): &(usize, &OpenCall)| {
        open.state == CallState::Pending && (*index <= first_change || !open.effect().sees_changes())
    };
    calls.iter().enumerate().find(may_begin).map(|(_, open)| &open.call)
}

/// Has a run wait for whatever its open calls need. Returns false if it has none.
pub(crate) fn wait_for_open(tx: &mut Transaction, id: RunId) -> Result<bool> {
    let calls = tx.run(id)?.calls();
    if calls.is_empty() {
        return Ok(false);
    }
    if calls.iter().any(|open| matches!(open.state, CallState::Cleared | CallState::Started)) {
        wait_for_runner(tx, id)?;
    } else {
        tx.set_wait(id, Wait::Calls)?;
    }
    Ok(true)
}

/// Queues a run for a runner, unless it has one or is queued already.
pub(crate) fn wait_for_runner(tx: &mut Transaction, id: RunId) -> Result<()> {
    match tx.run(id)?.wait() {
        Some(Wait::Runner(_) | Wait::Leased(..)) => Ok(()),
        _ => tx.set_wait(id, Wait::Runner(tx.now)),
    }
}

pub(crate) fn set_state(tx: &mut Transaction, id: RunId, call: &CallId, state: CallState) -> Result<()> {
    let Some(open) = tx.run_mut(id)?.calls_mut().iter_mut().find(|open| open.call.id == *call) else { return Ok(()) };
    if matches!(state, CallState::Awaiting(_)) {
        // The message has been passed on, and would otherwise be written again with each change of this run. What is
        // left only has to tell a repeat of the call.
        open.call.arguments = Digest::of(loops::normalised(&open.call.arguments)).to_string();
    }
    let before = std::mem::replace(&mut open.state, state);
    tx.wake_run(id);
    stop_asking(tx, &before)
}

/// Gives an open call its result. A call that is not open has had one, and gets no other.
pub(crate) fn close(
    tx: &mut Transaction,
    id: RunId,
    call: &CallId,
    output: ToolOutput,
    exit_code: Option<i32>,
) -> Result<()> {
    let run = tx.run(id)?;
    let Some(index) = run.calls().iter().position(|open| open.call.id == *call) else { return Ok(()) };
    let state = run.calls()[index].state.clone();
    let output = ToolOutput { text: within_limit(output.text), ..output };
    if run.calls()[index].call.name.starts_with(own_calls::PREFIX) {
        close_own_call(tx, id, index, output)?;
    } else if run.is_closed() {
        close_finally_step(tx, id, index, &output.text, exit_code)?;
    } else if run.turn().is_some() {
        close_in_turn(tx, id, index, output)?;
    } else if run.process().is_some() {
        close_process(tx, id, output.text, exit_code)?;
    } else if run.api_call().is_none() {
        close_check(tx, id, index, &output, exit_code)?;
    } else {
        answer_api_call(tx, id, output)?;
    }
    tx.wake_run(id);
    stop_asking(tx, &state)
}

/// Lets go of what a call held while it was in the state `before`.
fn stop_asking(tx: &mut Transaction, before: &CallState) -> Result<()> {
    match before {
        CallState::Asking(approval) => approval::withdraw(tx, approval),
        CallState::Questioning(question) => holds::release(tx, &question.held),
        _ => Ok(()),
    }
}

pub(crate) fn close_all(tx: &mut Transaction, id: RunId, output: &ToolOutput) -> Result<()> {
    let calls: Vec<_> = tx.run(id)?.calls().iter().map(|open| open.call.id.clone()).collect();
    calls.iter().try_for_each(|call| cut_off(tx, id, call, output.clone()))
}

/// Closes a call that has not ended by itself. If it may have changed something, the run's receipt says so.
pub(super) fn cut_off(tx: &mut Transaction, id: RunId, call: &CallId, output: ToolOutput) -> Result<()> {
    let run = tx.run_mut(id)?;
    let has_begun =
        |open: &&OpenCall| open.call.id == *call && open.state == CallState::Started && open.runs_only_once();
    if let Some(call) = run.calls().iter().find(has_begun).map(|open| open.call.clone()) {
        run.receipt.note_interrupted(&call);
    }
    close(tx, id, call, output, None)
}

/// No transcript holds a call of the runtime's own, so none gets its result.
fn close_own_call(tx: &mut Transaction, id: RunId, index: usize, output: ToolOutput) -> Result<()> {
    let Some(agent) = tx.run_mut(id)?.agent_mut() else { return Ok(()) };
    let closed = agent.calls_mut().remove(index);
    let Some(turn) = agent.turn.as_mut().filter(|_| closed.call.name == own_calls::OUTSIDE) else { return Ok(()) };
    turn.outside.get_or_insert_default().ended = Some(output.clone());
    // What the agent had asked for ends with it.
    let permissions: Vec<_> = turn.calls.iter().map(|open| open.call.id.clone()).collect();
    permissions.iter().try_for_each(|call| close(tx, id, call, output.clone(), None))
}

fn close_process(tx: &mut Transaction, id: RunId, output: String, exit_code: Option<i32>) -> Result<()> {
    let output = tx.keep(id, output);
    if let Some(process) = tx.run_mut(id)?.agent_mut().and_then(|agent| agent.process.as_mut()) {
        (process.open, process.output, process.exit_code) = (Vec::new(), output, exit_code);
    }
    Ok(())
}

/// The first check that fails ends its round.
fn close_check(
    tx: &mut Transaction,
    id: RunId,
    index: usize,
    output: &ToolOutput,
    exit_code: Option<i32>,
) -> Result<()> {
    let run = tx.run_mut(id)?;
    let Some(checks) = run.agent_mut().and_then(|agent| agent.checks.as_mut()) else { return Ok(()) };
    let OpenCall { call, state } = checks.open.remove(index);
    let passed = exit_code == Some(0);
    if !passed {
        checks.open.clear();
        checks.failures += 1;
        checks.verdict = Verdict::Failed {
            command: Arguments::parse(&call.arguments)?.required("command")?,
            output: without_middle(&output.text, limits::CHECK_OUTPUT_BYTES),
            was_refused: state != CallState::Started,
        };
    } else if checks.open.is_empty() {
        checks.verdict = Verdict::Passed;
    }
    if checks.open.is_empty() {
        run.receipt.verified = Some(passed);
    }
    Ok(())
}

fn close_in_turn(tx: &mut Transaction, id: RunId, index: usize, output: ToolOutput) -> Result<()> {
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    let Some(turn) = run.turn_mut() else { return Ok(()) };
    let OpenCall { call, .. } = turn.calls.remove(index);
    let output = loops::count(turn, &call, output);
    tx.append(&key, id, EntryBody::ToolResult { call: call.id, tool: call.name, output }).map(drop)
}

/// All of a child's steps travel in one announcement, so each output is bounded.
fn close_finally_step(
    tx: &mut Transaction,
    id: RunId,
    index: usize,
    output: &str,
    exit_code: Option<i32>,
) -> Result<()> {
    let output = tx.keep(id, without_middle(output, limits::FINALLY_OUTPUT_BYTES));
    let Some(agent) = tx.run_mut(id)?.agent_mut() else { return Ok(()) };
    let OpenCall { call, .. } = agent.finally.open.remove(index);
    let command = Arguments::parse(&call.arguments)?.required("command")?;
    agent.finally.done.push(FinallyStep { command, exit_code, output });
    Ok(())
}

fn answer_api_call(tx: &mut Transaction, id: RunId, output: ToolOutput) -> Result<()> {
    let failure = output.failed.then(|| Cause::Tool.failure(loops::error_of(&output)));
    let result = tx.keep(id, output.text);
    if let Work::ApiCall(call) = &mut tx.run_mut(id)?.work {
        call.state = ApiCallState::Answered { result, failed: output.failed };
        call.agent.failure = failure;
    }
    Ok(())
}
