//! A child's question to its parent. The child's call stays open, and the first word from above is its result.

use std::time::Duration;

use baton_domain::{AgentMessageKind, CallId, EntryBody, RunId, SessionKey, ToolOutput, limits};
use serde_json::json;

use super::{calls, corrections, holds, waits};
use crate::{ApiCall, CallState, Deadline, OnEnd, Question, Result, Transaction, Work, error::refuse};

const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// Who hears a question.
enum Listener {
    /// A run that takes turns.
    Model(RunId),
    /// A call through the API, whose caller waits for its result or will look for it.
    Caller(RunId),
}

/// Puts a question to the nearest run above that can hear one. Returns false if there is none.
pub(crate) fn ask(tx: &mut Transaction, id: RunId, call: &CallId, text: String) -> Result<bool> {
    if text.chars().count() > limits::QUESTION_CHARACTERS {
        refuse!(TooLarge, "a question can have {} characters; ask it more briefly", limits::QUESTION_CHARACTERS);
    }
    if tx.run(id)?.question().is_some() {
        refuse!(Invalid, "you have a question open already; put all that you need into one");
    }
    let Some(listener) = listener(tx, id)? else { return Ok(false) };
    let (Listener::Model(above) | Listener::Caller(above)) = listener;
    let (from, to) = (tx.run(id)?.session.clone(), tx.run(above)?.session.clone());
    match listener {
        Listener::Model(_) => {
            let body = EntryBody::Agent { from, kind: AgentMessageKind::Question, text: text.clone() };
            corrections::add_urgent(tx, above, body)?;
        }
        Listener::Caller(_) => {
            let note = "It waits for your answer. Send that to its sessionKey with sessions_send.";
            waits::interrupt(tx, above, &json!({"question": text, "sessionKey": from, "note": note}))?;
        }
    }
    let question = Question { text, to, expires: Deadline::after(tx.now, PATIENCE), held: holds::take(tx, id)? };
    calls::set_state(tx, id, call, CallState::Questioning(question))?;
    Ok(true)
}

fn listener(tx: &mut Transaction, id: RunId) -> Result<Option<Listener>> {
    let mut below = id;
    while let Some(link) = tx.run(below)?.parent.clone() {
        let Some(above) = tx.find_run(link.run)?.filter(|run| !run.is_closed()) else { break };
        match (&above.work, above.join(link.join).map(|join| &join.on_end)) {
            (Work::Flow(_) | Work::Map(_), _) => below = above.id,
            (Work::Agent(..), _) | (Work::ApiCall(_), Some(OnEnd::Wake(_))) => {
                return Ok(Some(Listener::Model(above.id)));
            }
            (Work::ApiCall(ApiCall { attended: true, .. }), _) | (Work::ApiCall(_), Some(OnEnd::Answer(_))) => {
                return Ok(Some(Listener::Caller(above.id)));
            }
            _ => break,
        }
    }
    Ok(None)
}

/// Gives a run the answer to its question. Returns false if it has none open.
pub(crate) fn answer(tx: &mut Transaction, id: RunId, text: &str) -> Result<bool> {
    let is_question = |state: &CallState| matches!(state, CallState::Questioning(_));
    let Some(call) = tx.run(id)?.calls().iter().find(|open| is_question(&open.state)).map(|open| open.call.id.clone())
    else {
        return Ok(false);
    };
    calls::close(tx, id, &call, ToolOutput::ok(json!({"status": "ok", "answer": text}).to_string()), None)?;
    Ok(true)
}

/// The run of a session that waits for an answer, and the session that it has asked.
pub(crate) fn open_in(tx: &mut Transaction, key: &SessionKey) -> Result<Option<(RunId, SessionKey)>> {
    let Some(id) = tx.find_session(key)?.and_then(|session| session.turn) else { return Ok(None) };
    Ok(tx.run(id)?.question().map(|question| (id, question.to.clone())))
}

/// The result of a question that nobody has answered.
pub(crate) fn no_answer() -> serde_json::Value {
    json!({"status": "no_answer", "note": "Decide yourself, and say in your result what you assumed."})
}
