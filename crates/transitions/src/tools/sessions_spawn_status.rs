//! `sessions_spawn_status`: the state and result of one run.

use baton_domain::Arguments;
use serde_json::{Value, json};

use super::{Handler, describe, reach};
use crate::{
    Result, Transaction,
    error::refuse,
    run::{actor::Actor, attention, results},
};

pub(super) const HANDLER: Handler = Handler::Read(status);

fn status(tx: &mut Transaction, caller: &Actor, arguments: &Arguments) -> Result<Value> {
    let Some(name) = ["runId", "childSessionKey", "sessionKey", "label"].iter().find_map(|name| arguments.text(name))
    else {
        refuse!(Invalid, "give the runId or the childSessionKey that the spawn returned");
    };
    let id = match name.parse() {
        Ok(id) => Some(id),
        Err(_) => reach::by_name(tx, caller, &name)?.latest,
    };
    let run = reach::readable_run(tx, caller, id)?;
    let mut result = describe::run(tx, run.id)?;
    if let Some(needed) = Some(attention::needed_by(tx, run.id)?).filter(|needed| !needed.is_empty()) {
        result["attention"] = needed.into();
    }
    if run.ending().is_some() {
        result["result"] = results::text(tx, run.id)?.into();
        result["error"] = json!(run.error());
        results::add_proof(tx, run.id, &mut result)?;
        let steps = results::finally_reports(tx, run.id)?.into_iter();
        result["finally"] = steps
            .map(|step| json!({"command": step.command, "exitCode": step.exit_code, "output": step.output}))
            .collect();
    }
    Ok(result)
}
