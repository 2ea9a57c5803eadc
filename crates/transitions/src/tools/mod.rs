//! The session tools. They run in the transaction that commits the call, so each happens exactly once.
//!
//! Each tool has a row in `baton_domain::session_tools!`, and a file here that the row names. The file defines a
//! [`Handler`] called `HANDLER`. A tool checks everything before it changes anything, so a refusal leaves nothing behind.

mod describe;
mod reach;
mod spawning;
mod suggestions;

pub use automations::Author;
use baton_domain::{Arguments, CallId, RunId, ToolCall, ToolOutput, site::own_calls, tools::SessionTool};
use serde_json::{Value, json};
pub use sessions_bridge::{BridgeArguments, PatternName};
pub use sessions_map::MapArguments;
pub use spawning::{Attached, Deliver, SpawnArguments, Stay};

use crate::{
    CallState, Error, Result, Started, Transaction,
    run::{actor::Actor, approval, calls, rights},
    work::agent::background,
};

macro_rules! declare_files {
    ($($tool:ident: $spec:ident in $file:ident,)*) => {
        $(pub(crate) mod $file;)*

        pub(crate) fn handler(tool: SessionTool) -> Handler {
            match tool {
                $(SessionTool::$tool => $file::HANDLER,)*
            }
        }
    };
}
baton_domain::session_tools!(declare_files);

/// How a tool is carried out.
pub(crate) enum Handler {
    /// It only reads, so an API caller needs no run for it.
    Read(fn(&mut Transaction, &Actor, &Arguments) -> Result<Value>),
    /// It changes something.
    Act(fn(&mut Transaction, &Call, &Arguments) -> Result<Acted>),
}

/// One call of a tool that acts.
pub(crate) struct Call<'a> {
    pub id: &'a CallId,
    pub run: RunId,
    pub caller: &'a Actor,
    /// The number of the turn, if a model made the call. Only then is there a turn that a result can wake.
    pub turn: Option<u32>,
}

/// What a tool did.
pub(crate) enum Acted {
    /// It has this result.
    Done(Value),
    /// It has started a run, and has this result without waiting for it.
    Accepted(Started, Value),
    /// It has started a run, and a join will give the result.
    Awaiting(Started),
    /// It has put its call into a state in which it waits.
    Waiting,
}

/// Admits every pending call of a run that nothing listed before it holds back.
pub(crate) fn admit_pending_calls(tx: &mut Transaction, id: RunId) -> Result<()> {
    while let Some(call) = calls::next_pending(tx.run(id)?).cloned() {
        match admit(tx, id, &call) {
            Err(Error::Refused(refusal)) => {
                let output = suggestions::explain(tx, id, &call, refusal)?;
                calls::close(tx, id, &call.id, output, None)?;
            }
            admitted => admitted?,
        }
    }
    Ok(())
}

/// Carries out a session tool, or clears any other tool for a runner.
fn admit(tx: &mut Transaction, id: RunId, call: &ToolCall) -> Result<()> {
    if call.name == own_calls::CHORE {
        return calls::set_state(tx, id, &call.id, CallState::Cleared);
    }
    // An outside agent can run any command, so starting it is judged as one.
    let runs_command = call.name == "exec" || call.name == own_calls::OUTSIDE;
    let caller = rights::check_call(tx, id, if runs_command { "exec" } else { &call.name })?;
    if let Some(tool) = SessionTool::named(&call.name) {
        let arguments = Arguments::parse(&call.arguments)?;
        let turn = tx.run(id)?.agent().map(|agent| agent.turns);
        let acted = carry_out(tx, tool, &Call { id: &call.id, run: id, caller: &caller, turn }, &arguments)?;
        return record(tx, id, &call.id, acted);
    }
    if runs_command {
        let arguments = Arguments::parse(&call.arguments)?;
        let needs_approval = rights::needs_approval(tx, &caller, &arguments)?;
        if arguments.flag("background") && tx.run(id)?.turn().is_some() {
            let process = background::start(tx, id, caller.session, call, &arguments.required("command")?)?;
            let mut result = json!({"status": "running", "sessionId": process});
            if needs_approval {
                result["note"] = "It starts once a person has approved it.".into();
            }
            return record(tx, id, &call.id, Acted::Done(result));
        }
        if needs_approval {
            let question = approval::ask(tx, id, &arguments, None)?;
            return calls::set_state(tx, id, &call.id, CallState::Asking(question));
        }
    }
    calls::set_state(tx, id, &call.id, CallState::Cleared)
}

pub(crate) fn carry_out(tx: &mut Transaction, tool: SessionTool, call: &Call, arguments: &Arguments) -> Result<Acted> {
    match handler(tool) {
        Handler::Read(read) => read(tx, call.caller, arguments).map(Acted::Done),
        Handler::Act(act) => act(tx, call, arguments),
    }
}

/// Gives a call its result, or has it wait for one.
pub(crate) fn record(tx: &mut Transaction, id: RunId, call: &CallId, acted: Acted) -> Result<()> {
    match acted {
        Acted::Done(result) | Acted::Accepted(_, result) => {
            calls::close(tx, id, call, ToolOutput::ok(result.to_string()), None)
        }
        Acted::Waiting => Ok(()),
        Acted::Awaiting(started) => calls::set_state(tx, id, call, CallState::Awaiting(started.run)),
    }
}
