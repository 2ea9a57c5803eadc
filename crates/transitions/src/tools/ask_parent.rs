//! `ask_parent`: a child's question. The call stays open until it is answered.

use baton_domain::Arguments;

use super::{Acted, Call, Handler};
use crate::{Result, Transaction, run::questions};

pub(super) const HANDLER: Handler = Handler::Act(ask);

fn ask(tx: &mut Transaction, call: &Call, arguments: &Arguments) -> Result<Acted> {
    let is_asked = questions::ask(tx, call.run, call.id, arguments.required("question")?)?;
    Ok(if is_asked { Acted::Waiting } else { Acted::Done(questions::no_answer()) })
}
