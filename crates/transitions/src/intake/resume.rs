//! A person or an API caller asks to go on with a run.

use baton_domain::{Origin, RequestId, RunId, SessionKey, policy::Requester};
use serde_json::json;

use super::repeats::{self, Fingerprint};
use crate::{
    Result, Run, Transaction,
    error::refuse,
    work::resume::{self, Resume, obstacles},
};

/// A request to go on with a run that has ended.
#[derive(Debug, Clone)]
pub struct Resumption {
    /// The run.
    pub run: RunId,
    /// Who asks.
    pub requester: Requester,
    /// The model to go on with, as an alias or `provider/model-id`.
    pub model: Option<String>,
    /// Further words for the model.
    pub message: Option<String>,
    /// The task is done again, without the earlier attempt in the model's context.
    pub from_start: bool,
    /// Makes a repeat harmless.
    pub request_id: Option<RequestId>,
}

/// Returns the run that goes on. A second plain request joins the one that the first has started.
pub(crate) fn resume(tx: &mut Transaction, request: Resumption) -> Result<RunId> {
    let Resumption { run, requester, model, message, from_start, request_id } = request;
    let old = target(tx, run)?;
    let mut idempotency = None;
    if let Some(id) = request_id.map(|id| requester.principal.scope(id)) {
        let fingerprint = Fingerprint::of_call(&old.session, "resume", &json!([run, model, message, from_start]), "");
        if let Some(first) = repeats::first_run(tx, &id, &fingerprint)? {
            return Ok(first);
        }
        idempotency = Some(fingerprint.under(id));
    }
    let is_plain = model.is_none() && message.is_none() && !from_start;
    if let Some(next) = old.resumed_by.filter(|_| is_plain)
        && tx.find_run(next)?.is_some_and(|next| next.ending().is_none())
    {
        return Ok(next);
    }
    obstacles::check_target(tx, &requester, &old, from_start)?;
    let model = model.map(|name| tx.policy.models.resolve(&name)).transpose()?;
    let how = Resume { model, message: message.map(|text| (None, text)), from_start };
    let id = resume::with_ancestors(tx, &old, &old.source.origin, &how)?;
    tx.run_mut(id)?.idempotency = idempotency;
    Ok(id)
}

/// A call through the API stands for the work that it started.
fn target(tx: &mut Transaction, id: RunId) -> Result<Run> {
    let run = tx.run(id)?.clone();
    match run.api_call().map(|call| call.started.as_ref()) {
        None => Ok(run),
        Some(Some(started)) => tx.run(started.run).cloned(),
        Some(None) => refuse!(NotResumable, "run {id} was a tool call that started no work; make the call again"),
    }
}

/// `/continue`: goes on with a conversation's last unfinished work. Returns the request that it now belongs to.
pub(super) fn last_unfinished(
    tx: &mut Transaction,
    (key, origin, by): (&SessionKey, &Origin, &Requester),
    message: &str,
) -> Result<RunId> {
    let unfinished = tx.find_session(key)?.and_then(|session| session.unfinished);
    let targets = match unfinished.map(|id| resume::latest_attempt(tx, id)).transpose()? {
        Some(run) if run.has_stopped_short() => vec![run],
        Some(run) => resume::unfinished_children(tx, &run)?,
        None => Vec::new(),
    };
    let message = (!message.is_empty()).then(|| (None, message.to_owned()));
    let how = Resume { message, ..Resume::default() };
    let mut last = None;
    for old in targets {
        obstacles::check_target(tx, by, &old, false)?;
        last = Some(resume::with_ancestors(tx, &old, origin, &how)?);
    }
    let Some(last) = last else { refuse!(NotResumable, "nothing here is unfinished; /status shows what is at work") };
    Ok(tx.run(last)?.source.root)
}
