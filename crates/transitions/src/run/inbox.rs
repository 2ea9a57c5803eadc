//! A session's inbox: everything addressed to it joins the transcript between turns, in order.

use baton_domain::{EntryBody, RunId, SessionKey};

use crate::{Mailbox, Opening, Result, Transaction, Wait, Waiting};

/// Queues a new run's first turn.
pub(crate) fn enqueue(tx: &mut Transaction, id: RunId, message: Mailbox) -> Result<()> {
    let key = wait_for_turn(tx, id)?;
    let session = tx.session_mut(&key)?;
    session.inbox.push_back(Waiting::Start(id, message));
    session.latest = Some(id);
    Ok(())
}

/// Queues the first turn of a child that has waited for a place. It goes before what was sent to the child meanwhile.
pub(super) fn enqueue_first(tx: &mut Transaction, id: RunId, task: Mailbox) -> Result<()> {
    let key = wait_for_turn(tx, id)?;
    let session = tx.session_mut(&key)?;
    // A note, such as the retraction of an earlier attempt, must be read before the task.
    let notes = session.inbox.iter().take_while(|item| matches!(item, Waiting::Notes(_))).count();
    session.inbox.insert(notes, Waiting::Start(id, task));
    session.latest = Some(id);
    Ok(())
}

/// Queues a later turn of a run.
pub(crate) fn enqueue_wake(tx: &mut Transaction, id: RunId) -> Result<()> {
    let key = wait_for_turn(tx, id)?;
    tx.session_mut(&key)?.inbox.push_back(Waiting::Wake(id));
    Ok(())
}

fn wait_for_turn(tx: &mut Transaction, id: RunId) -> Result<SessionKey> {
    tx.set_wait(id, Wait::Turn)?;
    let key = tx.run(id)?.session.clone();
    tx.wake_session(&key);
    Ok(key)
}

/// Adds something to a transcript as soon as no turn is in the way. It starts no turn.
///
/// Notes that follow each other share a mailbox, so that a long turn's inbox stays short however many arrive.
pub(crate) fn note(tx: &mut Transaction, key: &SessionKey, run: RunId, body: EntryBody) -> Result<()> {
    let inbox = &mut tx.session_mut(key)?.inbox;
    let earlier = if let Some(&Waiting::Notes(notes)) = inbox.back() { Some(notes) } else { None };
    if earlier.is_some() {
        inbox.pop_back();
    }
    let notes = tx.push_pending(earlier, run, body);
    tx.session_mut(key)?.inbox.push_back(Waiting::Notes(notes));
    tx.wake_session(key);
    Ok(())
}

/// Adds the notes at the front of an inbox to the transcript, unless a turn is in the way.
pub(crate) fn deliver_notes(tx: &mut Transaction, key: &SessionKey) -> Result<()> {
    while let Some(Waiting::Notes(notes)) = next(tx, key)? {
        tx.session_mut(key)?.inbox.pop_front();
        deliver(tx, key, notes)?;
    }
    Ok(())
}

/// The first item of an inbox, if its time has come.
pub(crate) fn next(tx: &mut Transaction, key: &SessionKey) -> Result<Option<Waiting>> {
    let Some(session) = tx.find_session(key)?.filter(|session| session.turn.is_none()) else { return Ok(None) };
    let first = session.inbox.front().copied();
    let oldest = session.live.first().copied().filter(|_| first.is_some() && session.is_spawned());
    if let Some(Waiting::Start(id, _)) = first
        && tx.run(id)?.gathers_until().is_some()
    {
        return Ok(None);
    }
    // Nothing overtakes the task of a child that waits for a place under `maxConcurrent`.
    let Some(oldest) = oldest else { return Ok(first) };
    let is_held_back = matches!(tx.run(oldest)?.wait(), Some(Wait::Place(_)));
    Ok(first.filter(|_| !is_held_back))
}

/// Moves the messages of a mailbox into a transcript.
pub(super) fn deliver(tx: &mut Transaction, key: &SessionKey, mailbox: Mailbox) -> Result<()> {
    for message in tx.take_pending(mailbox)? {
        tx.append(key, message.run, message.body)?;
    }
    Ok(())
}

/// Takes a run out of its session's inbox, with any message that it has not read.
pub(super) fn withdraw(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    let key = run.session.clone();
    match run.wait() {
        Some(Wait::Place(task)) => {
            keep_unread(tx, id, task)?;
            tx.wake_session(&key);
        }
        Some(Wait::Turn) => {
            let inbox = &mut tx.session_mut(&key)?.inbox;
            let is_ours = |item: &Waiting| matches!(item, Waiting::Start(run, _) | Waiting::Wake(run) if *run == id);
            if let Some(Waiting::Start(_, message)) = inbox.iter().position(is_ours).and_then(|at| inbox.remove(at)) {
                keep_unread(tx, id, message)?;
            }
            tx.wake_session(&key);
        }
        _ => {}
    }
    Ok(())
}

/// Moves the message of a run that never began to the run itself, for a successor to read.
fn keep_unread(tx: &mut Transaction, id: RunId, mailbox: Mailbox) -> Result<()> {
    if tx.run(id)?.agent().is_none_or(|agent| agent.opening.is_some()) {
        tx.drop_pending(mailbox);
        return Ok(());
    }
    let bodies: Vec<_> = tx.take_pending(mailbox)?.into_iter().map(|message| message.body).collect();
    let json = tx.keep(id, serde_json::to_string(&bodies)?);
    if let Some(agent) = tx.run_mut(id)?.agent_mut() {
        agent.opening = Some(Opening::Unread(json));
    }
    Ok(())
}
