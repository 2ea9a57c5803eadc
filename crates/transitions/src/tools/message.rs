//! `message`: posts to a chat at once. A runner reads its file, and the commit of that result does the posting.

use baton_domain::Arguments;

use super::{Acted, Call, Handler};
use crate::{
    CallState, Result, Transaction,
    error::refuse,
    run::{calls, messaging},
};

pub(super) const HANDLER: Handler = Handler::Act(send);

fn send(tx: &mut Transaction, call: &Call, arguments: &Arguments) -> Result<Acted> {
    if messaging::media(arguments).is_none() {
        return messaging::send(tx, call.run, arguments, Vec::new()).map(Acted::Done);
    }
    if call.turn.is_none() {
        refuse!(Invalid, "only an agent can send a file by its path; give its bytes as `buffer`, in base64");
    }
    crate::run::rights::check_call(tx, call.run, "read")?;
    messaging::destination(tx, call.run, arguments)?;
    calls::set_state(tx, call.run, call.id, CallState::Cleared).map(|()| Acted::Waiting)
}
