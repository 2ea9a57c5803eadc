//! `agents_wait`: a call that waits until any of some runs has ended. Its session started them, but need not have in
//! this run, so no join can serve.

use baton_domain::{CallId, Ending, RunId, SessionKey, ToolOutput};
use serde_json::{Value, json};

use super::{calls, results, typed};
use crate::{CallState, Result, Transaction, Watch};

/// Has a call wait.
pub(crate) fn begin(tx: &mut Transaction, id: RunId, call: &CallId, watch: Watch) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    let session = tx.session_mut(&key)?;
    let live = &session.live;
    session.watchers.retain(|watcher| *watcher != id && live.contains(watcher));
    session.watchers.push(id);
    calls::set_state(tx, id, call, CallState::Watching(watch))
}

/// Answers the calls in `session` that wait for `ended`.
pub(super) fn notice_end(tx: &mut Transaction, session: &SessionKey, ended: RunId) -> Result<()> {
    for watcher in tx.find_session(session)?.map(|session| session.watchers.clone()).unwrap_or_default() {
        if tx.find_run(watcher)?.is_some() {
            answer(tx, watcher, |watch| watch.runs.contains(&ended))?;
        }
    }
    Ok(())
}

/// Answers those of a run's waits that are over.
pub(super) fn answer(tx: &mut Transaction, id: RunId, is_over: impl Fn(&Watch) -> bool) -> Result<()> {
    for open in tx.run(id)?.calls().to_vec() {
        if let CallState::Watching(watch) = open.state
            && is_over(&watch)
        {
            let result = to_json(tx, &watch)?;
            calls::close(tx, id, &open.call.id, ToolOutput::ok(result.to_string()), None)?;
        }
    }
    Ok(())
}

/// The result, in OpenClaw's shape.
pub(crate) fn to_json(tx: &mut Transaction, watch: &Watch) -> Result<Value> {
    let (mut completed, mut pending) = (Vec::new(), Vec::new());
    for &id in &watch.runs {
        let Some(run) = tx.find_run(id)?.filter(|run| run.ending().is_some()).cloned() else {
            pending.push(id);
            continue;
        };
        let status = match run.ending() {
            Some(Ending::Ok) => "done",
            Some(Ending::Cancelled) => "killed",
            Some(Ending::Timeout) => "timeout",
            Some(Ending::Error) | None => "failed",
        };
        let usage = json!({"inputTokens": run.total_usage.input_tokens, "outputTokens": run.total_usage.output_tokens});
        let mut row = json!({
            "runId": id, "status": status, "result": results::text(tx, id)?, "error": run.error(),
            "sessionKey": run.session, "label": run.label, "usage": usage,
        });
        typed::add_value(tx, id, &mut row)?;
        completed.push(row);
    }
    let errors: Vec<_> = watch.unknown.iter().map(|id| json!({"runId": id, "error": "not_found"})).collect();
    Ok(json!({"status": "ok", "completed": completed, "pending": pending, "errors": errors}))
}
