//! Lending a run to a runner, telling it what to do, and taking the run back.

use std::{path::PathBuf, time::Duration};

use baton_domain::{
    CallId, Entry, Epoch, Folder, Folders, ModelRef, RunId, RunnerId, Seen, Seq, SessionKey, Step, Thinking, ToolCall,
    ToolOutput,
    policy::{Policy, Requester, Sandbox, ToolRights},
    site::Site,
};

use super::{actor::Actor, calls, corrections, model_chain, notes, results, rights, turn, typed};
use crate::{CallState, Cause, Lease, Result, Session, Source, Transaction, Wait, error::refuse};

/// A run that loses this many runners in a row, without a commit between, is taken to be what kills them.
const MOST_LOSSES: u32 = 5;

/// The most entries in one directive.
const PAGE: usize = 256;

/// Of a session with more entries in view than the first number, an assignment has only the second. Runners keep long
/// transcripts, and one that lacks the rest reads it.
const LONG: u32 = 32;
const TAIL: u32 = 6;

/// A run, lent to a runner.
#[derive(Debug, Clone)]
pub struct Assignment {
    /// The lease.
    pub lease: Lease,
    /// The session's runs that have not ended, and the earlier attempts at this one.
    pub open_runs: Vec<RunId>,
    /// The run's session.
    pub session: SessionKey,
    /// The request that caused the run.
    pub root: RunId,
    /// The session that that request was addressed to.
    pub root_session: SessionKey,
    /// The session was spawned.
    pub subagent: bool,
    /// The run works for an item of a map.
    pub in_map: bool,
    /// The schema that its last reply must fit, as JSON.
    pub output_schema: Option<String>,
    /// The prompt may hold the owner's personal files.
    pub private: bool,
    /// The only skills that the request's chat gets. Absent: it sets no limit.
    pub skills: Option<Vec<String>>,
    /// The models to try, in order.
    pub models: Vec<ModelRef>,
    /// The thinking level.
    pub thinking: Option<Thinking>,
    /// The tools to offer.
    pub tools: ToolRights,
    /// The session's sandbox.
    pub sandbox: Option<Sandbox>,
    /// What the session remembers of the files that it has read.
    pub seen: Seen,
    /// Where its agent works, if the request says so.
    pub folder: Option<Folder>,
    /// Where the session works within that.
    pub site: Option<Site>,
    /// The folder that its prompt names, if that is not the workspace.
    pub named_folder: Option<PathBuf>,
    /// The trace context.
    pub trace: Option<String>,
    /// The first entry that the model sees.
    pub context_start: Seq,
    /// Everything before this entry is to be summarised first.
    pub compact_to: Seq,
    /// How long the run waited for a runner.
    pub waited: Duration,
    /// What to do first.
    pub directive: Directive,
}

/// What a runner does next. It follows from the stored state alone, so a repeated commit gets the same answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Directive {
    /// The next commit carries this.
    pub step: Step,
    /// Before a model call: the first of the entries that the runner lacks.
    pub entries: Vec<Entry>,
    /// The transcript's length.
    pub length: Seq,
    /// Absent: the turn is over for this runner.
    pub action: Option<Action>,
}

/// A runner's work.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Ask the model.
    CallModel {
        /// How often this step has been put off.
        backoffs: u32,
        /// A slash command that may name a skill.
        command: Option<String>,
        /// A model whose price is unknown must not be asked.
        needs_price: bool,
        /// The heartbeat's checklist is to be added first.
        lacks_checklist: bool,
        /// The agent can be asked to save notes.
        may_save_notes: bool,
        /// It has been, so its words reach nobody and nothing is summarised.
        is_saving_notes: bool,
    },
    /// Run these tools, unless they are running already.
    RunTools {
        /// Every call that may be running now.
        calls: Vec<ToolCall>,
        /// Another call waits for a person.
        awaits_approval: bool,
    },
}

/// Lends a run to a runner, unless it no longer waits for one.
pub(crate) fn grant(tx: &mut Transaction, id: RunId, runner: RunnerId) -> Result<Option<Assignment>> {
    let Some(Wait::Runner(since)) = tx.find_run(id)?.and_then(|run| run.wait()) else { return Ok(None) };
    let (now, session) = (tx.now, Actor::of(tx, id)?);
    let chosen = tx.run(id)?.agent().and_then(|agent| agent.chosen_model.clone());
    let mut assignment = Assignment::of(tx.policy, &session, chosen);
    assignment.open_runs.extend(results::attempts(tx, id)?.into_iter().skip(1));

    tx.set_wait(id, Wait::Leased(runner, now))?;
    let run = tx.run_mut(id)?;
    run.attempts.epoch = run.attempts.epoch.next();
    run.timeline.started.get_or_insert(now);
    let lease = Lease { run: id, epoch: run.attempts.epoch };
    let Source { root, session: root_session, folders, trace, in_map, .. } = run.source.clone();
    if let Some(turn) = run.turn_mut() {
        turn.model = assignment.models.first().cloned();
    }
    if run.calls().is_empty() {
        corrections::deliver(tx, id)?;
    }
    start_cleared_calls(tx, id)?;
    let first_sent = if is_long(&session) { Seq(session.length.0 - TAIL) } else { session.context_start };
    Ok(Some(Assignment {
        lease,
        root,
        root_session,
        in_map,
        output_schema: typed::schema(tx, id)?,
        folder: folders.of(session.key.agent()).cloned(),
        trace,
        waited: now.since(since),
        directive: directive(tx, lease, first_sent)?,
        ..assignment
    }))
}

fn is_long(session: &Session) -> bool {
    session.length.0.saturating_sub(session.context_start.0) > LONG
}

/// A run's session, if a runner does well to keep its transcript.
pub(crate) fn long_session_of(tx: &mut Transaction, id: RunId) -> Result<Option<SessionKey>> {
    let Some(key) = tx.find_run(id)?.map(|run| run.session.clone()) else { return Ok(None) };
    Ok(tx.find_session(&key)?.is_some_and(is_long).then_some(key))
}

/// The assignment that a session's next turn would have, with a void lease. Nothing is changed.
///
/// The turn is taken to be for whoever asked last, and in their folders unless `folders` names some.
pub(crate) fn preview(tx: &mut Transaction, key: &SessionKey, folders: &Folders) -> Result<Assignment> {
    tx.agent(key.agent())?;
    let session = tx.session_or_new(key)?;
    if session.outsider.is_some() {
        refuse!(NotAtWork, "an outside agent works in {key}, and writes its own prompts");
    }
    let run = session.turn.or(session.latest).map(|id| tx.find_run(id)).transpose()?.flatten();
    let requester = run.map_or_else(Requester::operator, |run| run.source.requester.clone());
    let folders = run.filter(|_| folders.is_empty()).map_or(folders, |run| &run.source.folders);
    let folder = folders.of(key.agent()).cloned();
    let chosen = run.filter(|run| !run.is_closed()).and_then(|run| run.agent()?.chosen_model.clone());
    let output_schema = session.turn.map(|id| typed::schema(tx, id)).transpose()?.flatten();
    let directive = Directive { length: session.length, ..Directive::default() };
    Ok(Assignment {
        folder,
        output_schema,
        directive,
        ..Assignment::of(tx.policy, &Actor::new(session, requester), chosen)
    })
}

impl Assignment {
    /// The part that follows from the session alone. A `chosen` model is asked before the session's.
    fn of(policy: &Policy, session: &Actor, chosen: Option<ModelRef>) -> Self {
        let (prompt, mut models) = (rights::prompt(policy, session), model_chain(policy, session));
        if let Some(chosen) = chosen {
            models.retain(|model| *model != chosen);
            models.insert(0, chosen);
        }
        let no_run = RunId(uuid::Uuid::nil());
        Self {
            lease: Lease { run: no_run, epoch: Epoch::default() },
            open_runs: session.live.clone(),
            session: session.key.clone(),
            root: no_run,
            root_session: session.key.clone(),
            subagent: prompt.subagent,
            in_map: false,
            output_schema: None,
            site: session.site.clone(),
            named_folder: prompt.folder,
            private: session.requester.is_private(),
            skills: session.requester.skills.clone(),
            models,
            thinking: session.thinking.or(policy.agent(session.key.agent()).and_then(|agent| agent.thinking)),
            tools: prompt.tools,
            sandbox: rights::sandbox(policy, session),
            seen: session.seen.clone(),
            folder: None,
            trace: None,
            context_start: session.context_start,
            compact_to: session.compact_to,
            waited: Duration::ZERO,
            directive: Directive::default(),
        }
    }
}

/// Whether the lease is the run's current one.
pub(crate) fn is_current(tx: &mut Transaction, lease: Lease) -> Result<bool> {
    Ok(tx.find_run(lease.run)?.and_then(|run| run.lease()).is_some_and(|(current, _)| current == lease))
}

/// Marks calls as started in the commit that tells the runner of them: once it is written, they may have run.
pub(crate) fn start_cleared_calls(tx: &mut Transaction, id: RunId) -> Result<()> {
    if tx.run(id)?.calls().iter().any(|open| open.state == CallState::Cleared) {
        for open in tx.run_mut(id)?.calls_mut().iter_mut().filter(|open| open.state == CallState::Cleared) {
            open.state = CallState::Started;
        }
    }
    Ok(())
}

/// What the holder of `lease` does next. Its copy of the transcript ends at `known`.
pub(crate) fn directive(tx: &mut Transaction, lease: Lease, known: Seq) -> Result<Directive> {
    if !is_current(tx, lease)? {
        return Ok(Directive::default());
    }
    let (may_save_notes, is_saving_notes) = (notes::may_begin(tx, lease.run)?, notes::is_saving(tx, lease.run)?);
    let run = tx.run(lease.run)?;
    let (step, key) = (run.attempts.step, run.session.clone());
    let (action, entries) = match run.turn() {
        Some(turn) if run.calls().is_empty() => {
            let (backoffs, needs_price) = (turn.backoffs, turn.needs_price);
            let action = Action::CallModel {
                backoffs,
                command: turn.command.clone(),
                needs_price,
                lacks_checklist: turn.lacks_checklist,
                may_save_notes,
                is_saving_notes,
            };
            (action, tx.entries(&key, known, PAGE)?)
        }
        _ => {
            let started = run.calls().iter().filter(|open| open.state == CallState::Started);
            let awaits_approval = run.approvals().next().is_some();
            (Action::RunTools { calls: started.map(|open| open.call.clone()).collect(), awaits_approval }, Vec::new())
        }
    };
    Ok(Directive { step, entries, length: tx.session(&key)?.length, action: Some(action) })
}

/// Takes a run back from a runner that is dead, cut off, or does not know that it has it.
pub(crate) fn lose(tx: &mut Transaction, lease: Lease) -> Result<()> {
    if !is_current(tx, lease)? {
        return Ok(());
    }
    take_back(tx, lease.run, &[])?;
    let run = tx.run_mut(lease.run)?;
    run.attempts.losses += 1;
    if run.attempts.losses >= MOST_LOSSES && run.turn().is_some() {
        run.attempts.losses = 0;
        let error = format!("{MOST_LOSSES} runners in a row died on this step; look at their logs and memory limits");
        turn::fail(tx, lease.run, Cause::RunnersLost.failure(error))?;
    }
    Ok(())
}

/// Ends a lease. A changing tool that was cut off is not repeated; any other starts again.
pub(crate) fn take_back(tx: &mut Transaction, id: RunId, unstarted: &[CallId]) -> Result<()> {
    tx.set_wait(id, Wait::Calls)?;
    tx.wake_run(id);
    let started = tx.run(id)?.calls().iter().filter(|open| open.state == CallState::Started);
    let started: Vec<_> = started.map(|open| (open.call.id.clone(), open.runs_only_once())).collect();
    for (call, changes_things) in started {
        if changes_things && !unstarted.contains(&call) {
            let unknown = "the runner stopped during this call, so its outcome is unknown; \
                           check what it did before you run it again";
            calls::cut_off(tx, id, &call, ToolOutput::failure("interrupted", unknown))?;
        } else {
            calls::set_state(tx, id, &call, CallState::Cleared)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::examples::World;

    #[test]
    fn a_lost_lease_interrupts_a_command_and_repeats_a_read() {
        for (tool, open_calls) in [("exec", 0), ("read", 1)] {
            let mut world = World::new();
            let run = world.ask("main", "Go.");
            world.call(run, &[(tool, json!({"command": "make"}))]);
            let (lease, _) = world.run(run).lease().unwrap();
            world.transact(|engine| engine.lose(lease));
            assert_eq!((world.status([run]), world.run(run).calls().len()), (["queued"], open_calls));
            assert_eq!(world.last_entries("main", 1)[0].contains("interrupted"), open_calls == 0);
        }
    }
}
