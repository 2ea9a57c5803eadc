//! Sessions and runs as the tools that read show them.

use baton_domain::{Arguments, RunId, policy::Policy};
use serde_json::{Value, json};

use crate::{Result, Session, Transaction, model_chain};

/// A tool's `limit` and `offset`.
pub(super) struct Page {
    pub limit: usize,
    pub offset: usize,
}

impl Page {
    pub fn parse(arguments: &Arguments, default_limit: usize) -> Self {
        let limit = arguments.count("limit").filter(|limit| *limit > 0).unwrap_or(default_limit);
        Self { limit: limit.min(200), offset: arguments.count("offset").unwrap_or(0).min(10_000) }
    }
}

pub(super) fn session(policy: &Policy, session: &Session) -> Value {
    json!({
        "key": session.key,
        "kind": session.key.kind(),
        "label": session.label,
        "agentId": session.key.agent(),
        "status": session.status(),
        "model": model_chain(policy, session).first().map(ToString::to_string),
        "updatedAt": session.updated,
    })
}

pub(super) fn run(tx: &mut Transaction, id: RunId) -> Result<Value> {
    let now = tx.now;
    let Some(run) = tx.find_run(id)? else { return Ok(json!({"status": "ok", "runId": id})) };
    Ok(json!({
        "status": run.status(),
        "runId": id,
        "sessionKey": run.session,
        "label": run.label,
        "progress": run.progress(now),
        "model": run.agent().and_then(|agent| agent.model.as_ref()).map(ToString::to_string),
        "seconds": run.age(now).as_secs(),
        "usage": run.total_usage.to_json(),
    }))
}
