//! The life of a child's folder or worktree: prepared before its turn, saved when its run ends, removed with its session.

use baton_domain::{
    CallId, EntryBody, Origin, RunId, SessionKey, ToolCall, ToolOutput,
    site::{Chore, Prepared, Saved, own_calls},
    text::excerpt,
};

use super::{
    actor::Actor,
    inbox, loops,
    start::{self, Outside},
    turn, unfinished,
};
use crate::{Agent, AgentTask, Cause, CheckoutState, OpenCall, Result, Transaction, Wait, Work};

fn call(id: &str, chore: &Chore) -> Result<OpenCall> {
    let arguments = serde_json::to_string(chore)?;
    Ok(OpenCall::new(ToolCall { id: CallId::new(id), name: own_calls::CHORE.to_owned(), arguments }))
}

/// What a runner must do before a run's first model call, or in place of one.
pub(crate) fn first_chore(tx: &mut Transaction, id: RunId) -> Result<Option<OpenCall>> {
    let run = tx.run(id)?;
    let Work::Agent(task, Agent { turns: 0, .. }) = run.work else { return Ok(None) };
    let key = run.session.clone();
    if tx.session(&key)?.site.is_none() {
        return Ok(None);
    }
    let session = tx.session_mut(&key)?;
    let chore = match (&mut session.checkout, &session.site) {
        (Some(checkout), _) if task == AgentTask::Tidy => Chore::Remove(checkout.worktree.clone()),
        (Some(checkout), _) if checkout.state != CheckoutState::Ready => {
            checkout.state = CheckoutState::Begun;
            Chore::CheckOut(checkout.worktree.clone())
        }
        (None, Some(site)) if task == AgentTask::Spawn => Chore::CheckFolder(site.folder.clone()),
        _ => return Ok(None),
    };
    call("prepare", &chore).map(Some)
}

/// The call that commits what a run has left in its session's worktree, if there is one.
pub(super) fn saving(tx: &mut Transaction, id: RunId, call_id: &str) -> Result<Option<OpenCall>> {
    let run = tx.run(id)?;
    let (key, subject) = (run.session.clone(), excerpt(run.request.lines().next().unwrap_or_default(), 70));
    let has_worked = run.agent().is_some_and(|agent| agent.turns > 0);
    let checkout = tx.session(&key)?.checkout.as_ref().filter(|it| has_worked && it.state == CheckoutState::Ready);
    checkout.map(|checkout| call(call_id, &Chore::Save(checkout.worktree.clone(), subject))).transpose()
}

/// Takes in the result of a chore whose call has been closed.
pub(crate) fn record(tx: &mut Transaction, id: RunId, call: &ToolCall, output: &ToolOutput) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    match (serde_json::from_str(&call.arguments)?, output.failed) {
        (Chore::CheckFolder(_) | Chore::CheckOut(_), false) => prepared(tx, id, serde_json::from_str(&output.text)?),
        (Chore::Save(..), false) => {
            let Saved { branch, files, diff } = serde_json::from_str(&output.text)?;
            let diff = tx.keep(id, diff);
            let run = tx.run_mut(id)?;
            if !files.is_empty() {
                // Git knows better than the calls do: it also sees what commands wrote, and what was undone.
                (run.receipt.branch, run.receipt.files, run.diff) = (Some(branch), Vec::new(), diff);
                run.receipt.add_files(files);
            }
            Ok(())
        }
        (Chore::Save(..), true) => {
            unfinished::add_progress(tx, id, format!("Its work is not committed: {}", loops::error_of(output)))
        }
        (Chore::Remove(_), false) => Ok(()),
        (_, true) => {
            // A checkout that fails leaves nothing behind.
            if let Some(checkout) = &mut tx.session_mut(&key)?.checkout {
                checkout.state = CheckoutState::Absent;
            }
            turn::fail(tx, id, Cause::Tool.failure(loops::error_of(output)))
        }
    }
}

fn prepared(tx: &mut Transaction, id: RunId, Prepared { folder, base, lacks_changes }: Prepared) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    let session = tx.session_mut(&key)?;
    let mut notes = Vec::from_iter(session.fork.as_ref().map(|_| format!("You now work in {}.", folder.display())));
    if let Some(checkout) = &mut session.checkout {
        checkout.state = CheckoutState::Ready;
        if checkout.worktree.base.is_none() {
            checkout.worktree.base = base;
            notes.push("You have a git worktree of your own. What you leave there is committed for you.".to_owned());
            notes.extend(lacks_changes.then(|| "It lacks the uncommitted changes of the main checkout.".to_owned()));
        }
    }
    if let Some(site) = &mut session.site {
        site.folder = folder;
    }
    if !notes.is_empty() {
        tx.append(&key, id, EntryBody::Notice { text: notes.join(" ") })?;
    }
    // A runner is told a session's folder with its lease, so the turn goes on under a new one.
    tx.set_wait(id, Wait::Calls)
}

/// Starts the run that removes an idle session's worktree. Returns false if there is nothing to remove.
pub(super) fn tidy(tx: &mut Transaction, key: &SessionKey) -> Result<bool> {
    let session = tx.session(key)?.clone();
    let has_folder = session.checkout.as_ref().is_some_and(|checkout| checkout.state != CheckoutState::Absent);
    let last = session.latest.filter(|_| has_folder && tx.policy.agent(key.agent()).is_some());
    let Some(last) = last.map(|id| tx.find_run(id)).transpose()?.flatten() else { return Ok(false) };
    let (requester, folders) = (last.source.requester.clone(), last.source.folders.clone());
    let outside = Outside { text: "Remove the worktree.", origin: Origin::Api, folders, idempotency: None };
    let id =
        start::request(tx, Actor::new(session, requester), Work::Agent(AgentTask::Tidy, Agent::default()), outside)?;
    // One try is enough, because a folder that could not be removed may hold work.
    if let Some(checkout) = &mut tx.session_mut(key)?.checkout {
        checkout.state = CheckoutState::Absent;
    }
    inbox::enqueue_wake(tx, id).map(|()| true)
}
