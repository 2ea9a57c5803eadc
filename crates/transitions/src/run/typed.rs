//! `outputSchema`: a run whose last reply must be a JSON value of a given shape.

use baton_domain::{EntryBody, RunId, json::unfenced};
use serde_json::Value;

use super::{corrections, replies, schema::OutputSchema};
use crate::{Cause, Outcome, Result, State, Transaction, Typed};

/// How often a wrong value goes back to the model.
const RETRIES: u32 = 2;

/// The state of a run that is to answer in this schema. `owner` stores the text.
pub(crate) fn asking_for(tx: &mut Transaction, owner: RunId, schema: Option<OutputSchema>) -> Option<Box<Typed>> {
    schema.map(|schema| Box::new(Typed { schema: tx.keep(owner, schema.to_string()), retries: 0 }))
}

/// Has a run that has not begun answer in this schema.
pub(crate) fn require(tx: &mut Transaction, id: RunId, schema: Option<OutputSchema>) -> Result<()> {
    if let Some(typed) = asking_for(tx, id, schema)
        && let Some(agent) = tx.run_mut(id)?.agent_mut()
    {
        agent.typed = Some(typed);
    }
    Ok(())
}

/// A run's schema, as JSON.
pub(crate) fn schema(tx: &mut Transaction, id: RunId) -> Result<Option<String>> {
    let schema = tx.run(id)?.agent().and_then(|agent| agent.typed.as_ref()).map(|typed| typed.schema.clone());
    schema.map(|schema| tx.text(&schema)).transpose()
}

/// Shows a run's model the schema, before its message.
pub(crate) fn tell(tx: &mut Transaction, id: RunId) -> Result<()> {
    let Some(schema) = schema(tx, id)? else { return Ok(()) };
    let key = tx.run(id)?.session.clone();
    let text =
        format!("Your last reply to the request below must be only a JSON value that fits this schema: {schema}");
    tx.append(&key, id, EntryBody::Notice { text }).map(drop)
}

/// Checks the last reply of a run that has nothing else left to do. Returns whether it is sent back.
pub(crate) fn check(tx: &mut Transaction, id: RunId) -> Result<bool> {
    let Some(schema) = schema(tx, id)? else { return Ok(false) };
    let reply = replies::last(tx, id)?;
    let Some(fault) = OutputSchema::fault_of(&schema, unfenced(&reply)) else { return Ok(false) };
    let Some(agent) = tx.run_mut(id)?.agent_mut() else { return Ok(false) };
    match &mut agent.typed {
        Some(typed) if typed.retries < RETRIES => typed.retries += 1,
        _ => {
            agent.failure = Some(Cause::Check.failure(format!("its reply does not fit the schema: {fault}")));
            return Ok(false);
        }
    }
    // The schema is repeated, since a summary may have replaced it by now.
    let text = format!("That reply cannot be used: {fault}. Reply with only a JSON value that fits: {schema}");
    corrections::push(tx, id, EntryBody::Notice { text }).map(|()| true)
}

/// The JSON that a run has answered with, if it has ended well and had a schema.
pub(crate) fn value(tx: &mut Transaction, id: RunId) -> Result<Option<String>> {
    let run = tx.run(id)?;
    if !matches!(run.state(), State::Ended(Outcome::Done, _)) || !run.is_typed() {
        return Ok(None);
    }
    Ok(Some(unfenced(&replies::last(tx, id)?).to_owned()))
}

/// Adds a run's value to a tool's result.
pub(crate) fn add_value(tx: &mut Transaction, id: RunId, result: &mut Value) -> Result<()> {
    if let Some(json) = value(tx, id)? {
        result["structured"] = serde_json::from_str(&json).unwrap_or_default();
    }
    Ok(())
}
