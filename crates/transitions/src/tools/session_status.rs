//! `session_status`: the state, cost and children of one session.

use baton_domain::Arguments;
use serde_json::{Value, json};

use super::{Handler, describe, reach};
use crate::{
    Result, Transaction,
    run::{actor::Actor, tree},
};

pub(super) const HANDLER: Handler = Handler::Read(status);

fn status(tx: &mut Transaction, caller: &Actor, arguments: &Arguments) -> Result<Value> {
    let session = reach::named_or_own(tx, caller, arguments)?;
    let mut result = describe::session(tx.policy, &session);
    result["state"] = std::mem::replace(&mut result["status"], json!("ok"));
    result["usage"] = session.total_usage().to_json();
    result["runs"] = session.live.iter().map(|id| describe::run(tx, *id)).collect::<Result<_>>()?;
    let mut children = Vec::new();
    for child in tree::subagents(tx, &session)? {
        if !child.is_forgotten_by(&session) && reach::reaches(tx, caller, &child)? {
            children.push(json!({"key": child.key, "label": child.label, "status": child.status()}));
        }
    }
    result["children"] = children.into();
    Ok(result)
}
