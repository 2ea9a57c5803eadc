//! `process`: the background commands of the caller's session.

use baton_domain::{
    Arguments, RunId,
    text::{excerpt, last_bytes},
};
use serde_json::{Value, json};

use super::{Acted, Call, Handler};
use crate::{
    Result, Run, RunKind, Transaction,
    error::refuse,
    run::{
        actor::Actor,
        cancel::{self, Stop},
    },
};

pub(super) const HANDLER: Handler = Handler::Act(act);

/// How much of the output `poll` gives.
const POLLED_BYTES: usize = 2000;

fn act(tx: &mut Transaction, call: &Call, arguments: &Arguments) -> Result<Acted> {
    let caller = call.caller;
    let action = arguments.word("action").unwrap_or_else(|| "list".to_owned());
    if action == "list" {
        let mut rows = Vec::new();
        for &id in &caller.live {
            rows.extend(Some(tx.run(id)?).filter(|run| is_open_to(run, caller)).map(describe));
        }
        return Ok(Acted::Done(json!({"status": "ok", "sessions": rows})));
    }
    let id = arguments.required("sessionId")?.parse::<RunId>().ok();
    let Some(run) = id.map(|id| tx.find_run(id)).transpose()?.flatten().filter(|run| is_open_to(run, caller)).cloned()
    else {
        refuse!(NoRun, "you have no such background command; action \"list\" shows those that run");
    };
    let is_running = run.process().is_some_and(|process| !process.open.is_empty());
    let output = match run.process().filter(|_| !is_running) {
        Some(process) => tx.text(&process.output)?,
        None => tx.live_output(&run),
    };
    let mut result = describe(&run);
    match action.as_str() {
        "log" => result["output"] = output.into(),
        "poll" => result["output"] = last_bytes(&output, POLLED_BYTES).into(),
        "kill" if is_running => {
            cancel::run(tx, run.id, Stop::Killed)?;
            result["status"] = "killed".into();
        }
        "kill" => {}
        other => refuse!(Invalid, "{:?} is not an action; use list, poll, log or kill", excerpt(other, 40)),
    }
    Ok(Acted::Done(result))
}

/// In a conversation that they share, a guest does not see what runs for others.
fn is_open_to(run: &Run, caller: &Actor) -> bool {
    let is_visible = run.source.requester.is_guest() || !caller.requester.is_guest();
    run.kind() == RunKind::Process && run.session == caller.key && is_visible
}

fn describe(run: &Run) -> Value {
    let mut row = json!({"status": "running", "sessionId": run.id, "command": run.request});
    if let Some(process) = run.process().filter(|process| process.open.is_empty()) {
        row["status"] = "ended".into();
        row["exitCode"] = json!(process.exit_code);
    }
    row
}
