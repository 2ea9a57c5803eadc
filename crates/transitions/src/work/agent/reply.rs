//! What follows from a model's reply: its calls begin, it is the answer, or the model is asked again.

use std::collections::HashSet;

use baton_domain::{
    CallId, EntryBody, ModelReply, RunId, Seq, SessionKind, ToolOutput, control_words, limits, site::own_calls,
    written_call,
};

use crate::{
    Cause, OpenCall, Result, Transaction,
    run::{actor::Actor, calls, replies, rights, turn, unasked},
};

/// How many of a turn's remarks beside calls are remembered, in case the turn ends with nothing else said.
const REMARKS_KEPT: usize = 16;

const CUT_OFF: &str = "not run: your reply was cut off at the output limit, so this call may be incomplete; \
    send less at a time, such as a long file in several parts";

pub(crate) fn record(tx: &mut Transaction, id: RunId, mut reply: ModelReply) -> Result<()> {
    let mut seen = HashSet::new();
    for (index, call) in reply.calls.iter_mut().enumerate() {
        if call.name.starts_with(own_calls::PREFIX) {
            call.name = call.name.replace('.', "_");
        }
        while !seen.insert(call.id.clone()) {
            call.id = CallId::new(format!("{}_{index}", call.id));
        }
    }
    let Some(agent) = tx.run_mut(id)?.agent_mut() else { return Ok(()) };
    agent.model = reply.model.clone().or(agent.model.take());
    let Some(turn) = &mut agent.turn else { return Ok(()) };
    turn.earlier_failures = std::mem::take(&mut turn.failures);
    turn.yielded = false;
    turn.several_calls = reply.calls.len() > 1;
    let was_reminded = std::mem::take(&mut turn.reminded);
    if reply.calls.is_empty() { record_answer(tx, id, reply, was_reminded) } else { record_calls(tx, id, reply) }
}

fn record_calls(tx: &mut Transaction, id: RunId, reply: ModelReply) -> Result<()> {
    let (runnable, refusal) = match reply.truncated {
        true => (0, CUT_OFF.to_owned()),
        false => {
            let most = limits::CALLS_PER_REPLY;
            (most, format!("not run: one reply can make at most {most} calls"))
        }
    };
    let refused: Vec<_> = reply.calls.iter().skip(runnable).map(|call| call.id.clone()).collect();
    let spoke = !reply.truncated && !control_words::strip(&reply.text).trim().is_empty();
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    if let Some(turn) = run.turn_mut() {
        turn.calls = reply.calls.iter().cloned().map(OpenCall::new).collect();
    }
    let seq = tx.append(&key, id, EntryBody::Model(reply))?;
    if spoke {
        note_remark(tx, id, seq)?;
    }
    refused.iter().try_for_each(|call| calls::close(tx, id, call, ToolOutput::failure("error", &refusal), None))
}

/// Remembers that the reply at `seq` had words beside its calls.
pub(super) fn note_remark(tx: &mut Transaction, id: RunId, seq: Seq) -> Result<()> {
    if let Some(turn) = tx.run_mut(id)?.turn_mut() {
        turn.spoke_at.push(seq);
        turn.spoke_at.drain(..turn.spoke_at.len().saturating_sub(REMARKS_KEPT));
    }
    Ok(())
}

fn record_answer(tx: &mut Transaction, id: RunId, reply: ModelReply, was_reminded: bool) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    let session = Actor::of(tx, id)?;
    let written = written_call::find(&reply.text, |tool| rights::tools(tx.policy, &session).permits(tool));
    // A model that has been reminded, and again explains a call in a code block, is giving an example.
    let written = written.filter(|call| !(was_reminded && call.explained)).map(|call| call.tool.to_owned());
    let text = unasked::shown(tx.run(id)?, &reply.text);
    let (is_blank, truncated) = (reply.text.trim().is_empty(), reply.truncated);
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.skipped = control_words::ends_debate(&reply.text);
    }
    tx.append(&key, id, EntryBody::Model(reply))?;

    match written {
        Some(tool) if was_reminded => {
            let error = format!(
                "the model twice wrote a call of {tool} as text; check that its server parses tool calls, \
                 or choose another model"
            );
            return fail(tx, id, error);
        }
        Some(tool) => {
            let reminder = format!(
                "That was only text, so nothing ran. To call {tool}, put the call between <tool_call> and </tool_call>."
            );
            return remind(tx, id, reminder);
        }
        None => replies::say(tx, id, text)?,
    }
    if truncated {
        let error = "the reply was cut off at the model's output limit; raise its maxTokens, or ask for less";
        return fail(tx, id, error.to_owned());
    }
    let run = tx.run(id)?;
    // Saying nothing is a fair way to wait for children that were just started.
    let only_waits = run.awaits_children() && run.turn().is_some_and(|turn| turn.woken_by.is_empty());
    match is_blank {
        true if !was_reminded && !only_waits => remind(tx, id, "Your reply was empty. Answer now.".to_owned()),
        true => end_blank_turn(tx, id),
        false => end_turn(tx, id),
    }
}

fn fail(tx: &mut Transaction, id: RunId, error: String) -> Result<()> {
    turn::fail(tx, id, Cause::Model.failure(error))
}

/// Has the turn go on with one more model call.
fn remind(tx: &mut Transaction, id: RunId, text: String) -> Result<()> {
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    if let Some(turn) = run.turn_mut() {
        turn.reminded = true;
    }
    tx.append(&key, id, EntryBody::Notice { text }).map(drop)
}

/// Ends a turn that the model chose to end.
pub(super) fn end_turn(tx: &mut Transaction, id: RunId) -> Result<()> {
    say_remarks(tx, id)?;
    turn::release(tx, id)
}

/// Unlike `NO_REPLY`, an empty reply is no decision to be silent, so whoever asked must still hear something.
fn end_blank_turn(tx: &mut Transaction, id: RunId) -> Result<()> {
    replies::forward_results(tx, id)?;
    say_remarks(tx, id)?;
    if would_end_in_silence(tx, id)? {
        return fail(tx, id, "the model's reply was empty; ask again, or choose another model".to_owned());
    }
    turn::release(tx, id)
}

fn would_end_in_silence(tx: &mut Transaction, id: RunId) -> Result<bool> {
    let run = tx.run(id)?;
    Ok(run.replies.is_empty() && run.agent().is_none_or(|agent| agent.corrections.is_none()) && !run.awaits_children())
}

/// Makes what the model said beside its calls the reply, if there would be no other. In a group, silence is normal.
fn say_remarks(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    let key = run.session.clone();
    let may_be_silent = unasked::of(run).is_some()
        || run.agent().is_some_and(|agent| agent.skipped)
        || (run.parent.is_none() && key.kind() == SessionKind::Group);

    if may_be_silent || !would_end_in_silence(tx, id)? {
        return Ok(());
    }
    let remarks = replies::remarks(tx, id)?;
    replies::say(tx, id, remarks)
}
