//! A background command is a run that a runner holds. So it is cancelled, taken over and reported like any other.
//!
//! Its exit is told to the run that started it. If that has ended, the command's own run takes a turn on the news, and
//! so the answer draws on the same allowance and reaches the same chat.

use baton_domain::{AgentMessageKind, EntryBody, RunId, ToolCall, text::last_bytes};

use crate::{
    Agent, AgentTask, Clock, Join, OnEnd, OpenCall, Process, Result, RunKind, Session, Transaction, Wait, Work,
    error::refuse,
    run::{corrections, start},
};

/// Each takes a runner's slot for as long as it runs.
const MOST_PER_SESSION: usize = 8;

/// How much of its output comes with the news of its exit. `process` gives the rest.
const TOLD_BYTES: usize = 2000;

/// Starts a run for an `exec` call that `starter` has made.
pub(crate) fn start(
    tx: &mut Transaction,
    starter: RunId,
    session: Session,
    exec: &ToolCall,
    command: &str,
) -> Result<RunId> {
    start::check_nesting(tx, starter)?;
    let mut running = 0;
    for &live in &session.live {
        running += usize::from(tx.run(live)?.kind() == RunKind::Process);
    }
    if running >= MOST_PER_SESSION {
        refuse!(TooManyChildren, "{MOST_PER_SESSION} background commands run already; kill one with process");
    }
    let process = Process { open: vec![OpenCall::new(exec.clone())], ..Process::default() };
    let work = Work::Agent(AgentTask::Process, Agent { process: Some(Box::new(process)), ..Agent::default() });
    let child = start::Child { session, work, text: command, timeout: None, join: Join::new(OnEnd::Stream) };
    let id = start::child(tx, starter, child)?;
    tx.wake_run(id);
    tx.set_wait(id, Wait::Calls).map(|()| id)
}

/// Tells of a command's exit, once.
pub(super) fn report_exit(tx: &mut Transaction, id: RunId) -> Result<()> {
    let Some(process) = tx.run(id)?.process().filter(|process| !process.is_reported) else { return Ok(()) };
    let (output, exit_code) = (process.output.clone(), process.exit_code);
    let (output, policy) = (tx.text(&output)?, tx.policy);
    let run = tx.run_mut(id)?;
    if let Some(process) = run.agent_mut().and_then(|agent| agent.process.as_mut()) {
        process.is_reported = true;
    }
    // The output of a command that failed ends with its code already.
    let code = if exit_code == Some(0) { "\n[exit code 0]" } else { "" };
    let text = format!("sessionId {id}\n$ {}\n{}{code}", run.request, last_bytes(output.trim_end(), TOLD_BYTES));
    let news = EntryBody::Agent { from: run.session.clone(), kind: AgentMessageKind::Exit, text };
    run.clock = run.time_limit(policy).map_or(Clock::Unlimited, Clock::Paused);
    let starter = run.parent.as_ref().map_or(id, |parent| parent.run);
    let is_listening = tx.find_run(starter)?.is_some_and(|starter| !starter.is_closed());
    corrections::push(tx, if is_listening { starter } else { id }, news)
}
