//! `sessions_yield`: ends the turn once the reply's other calls have their results.

use baton_domain::Arguments;
use serde_json::json;

use super::{Acted, Call, Handler};
use crate::{Result, Transaction};

pub(super) const HANDLER: Handler = Handler::Act(yield_turn);

fn yield_turn(tx: &mut Transaction, call: &Call, _: &Arguments) -> Result<Acted> {
    if let Some(turn) = tx.run_mut(call.run)?.turn_mut() {
        turn.yielded = true;
    }
    Ok(Acted::Done(json!({"status": "yielded"})))
}
