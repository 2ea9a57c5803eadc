//! Systems without Landlock, where no command can be confined.

use std::io;

use super::{Grants, Isolation, TURN_OFF, Unenforceable};

pub(crate) fn hide_process() {}

pub(crate) fn forbid_prying() -> io::Result<()> {
    Ok(())
}

pub(crate) fn isolate(_: &Grants) -> io::Result<Isolation> {
    Ok(Isolation::None)
}

pub(crate) fn enter(_: &Grants, _: Isolation) -> Result<(), Unenforceable> {
    Err(Unenforceable(format!("commands can be confined only on Linux; run Baton in its container, or {TURN_OFF}")))
}
