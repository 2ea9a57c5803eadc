//! A message that belongs to a request which its sender has made already: the rest of a burst, a correction or an edit.

use std::time::Duration;

use baton_domain::{EntryBody, Origin, RunId, Upload, policy::Requester};

use super::ChatMessage;
use crate::{
    Result, RunKind, Transaction, Waiting,
    intake::Request,
    run::{actor::Actor, corrections, files, inbox},
};

/// The pause that is allowed after a part of an album, or after a message of the greatest length.
const BETWEEN_PARTS: Duration = Duration::from_millis(1500);

/// Someone who keeps writing holds up a shared conversation for no longer than this.
const LONGEST_BURST: Duration = Duration::from_secs(10);

fn is_senders(tx: &mut Transaction, id: RunId, request: &Request) -> Result<bool> {
    let rights: Requester = Actor::new(tx.session(&request.session)?.clone(), request.requester.clone()).requester;
    let run = tx.run(id)?;
    let is_from_here = matches!(run.source.origin, Origin::Chat(_)) && run.source.origin == request.origin;
    Ok(run.kind() == RunKind::Request && is_from_here && run.source.requester == rights)
}

/// The sender's request that still waits for the rest of its burst.
pub(super) fn open_burst(tx: &mut Transaction, request: &Request) -> Result<Option<RunId>> {
    let now = tx.now;
    for id in tx.find_session(&request.session)?.map(|session| session.live.clone()).unwrap_or_default() {
        if tx.run(id)?.gathers_until().is_some_and(|until| until > now) && is_senders(tx, id, request)? {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

/// The sender's request that holds its session's turn.
pub(super) fn own_turn(tx: &mut Transaction, request: &Request) -> Result<Option<RunId>> {
    match tx.find_session(&request.session)?.and_then(|session| session.turn) {
        Some(id) if is_senders(tx, id, request)? => Ok(Some(id)),
        _ => Ok(None),
    }
}

/// Holds a request that has not begun back for as long as more of it may come.
pub(super) fn wait_for_more(tx: &mut Transaction, id: RunId, message: &ChatMessage) -> Result<()> {
    let pause = message.manners.debounce.max(if message.continues { BETWEEN_PARTS } else { Duration::ZERO });
    let until = (tx.now + pause).min(tx.run(id)?.timeline.created + LONGEST_BURST.max(pause));
    if let Some(agent) = tx.run_mut(id)?.agent_mut().filter(|_| !pause.is_zero()) {
        agent.gathers_until = Some(until);
    }
    Ok(())
}

/// Makes one message of a burst so far and its next part.
pub(super) fn extend_burst(tx: &mut Transaction, id: RunId, request: Request) -> Result<()> {
    let Request { session: key, text: more, choices, .. } = request;
    let mut waiting = tx.session(&key)?.inbox.iter().enumerate();
    let own = |(place, item): (usize, &Waiting)| match item {
        Waiting::Start(run, mailbox) if *run == id => Some((place, *mailbox)),
        _ => None,
    };
    let Some((place, mailbox)) = waiting.find_map(own) else { return Ok(()) };
    let mut bodies: Vec<_> = tx.take_pending(mailbox)?.into_iter().map(|message| message.body).collect();
    let Some(EntryBody::User { text, sender }) = bodies.pop() else { return Ok(()) };
    bodies.extend(files::receive(tx, &key, choices.files));
    let parts = [text, more].into_iter().filter(|part| part != files::NO_CAPTION).collect::<Vec<_>>();
    let text = if parts.is_empty() { files::NO_CAPTION.to_owned() } else { parts.join("\n") };
    let mailbox = tx.new_mailbox(id, bodies, EntryBody::User { text, sender });
    tx.session_mut(&key)?.inbox[place] = Waiting::Start(id, mailbox);
    Ok(())
}

/// Has a request at work read a message before its next model call, and stop waiting for other agents.
pub(super) fn steer(tx: &mut Transaction, id: RunId, request: Request) -> Result<()> {
    let Request { session: key, text, sender, choices, .. } = request;
    corrections::check_room(tx, id)?;
    let uploads: Vec<Upload> = choices.files;
    for body in
        choices.context.map(|text| EntryBody::Notice { text }).into_iter().chain(files::receive(tx, &key, uploads))
    {
        corrections::push(tx, id, body)?;
    }
    corrections::add_urgent(tx, id, EntryBody::User { text, sender })
}

/// Tells the model of an edit. That starts no turn, and runs no command.
pub(super) fn note_edit(tx: &mut Transaction, latest: RunId, request: Request) -> Result<()> {
    let text = format!("[Edited an earlier message, which now reads]\n{}", request.text);
    match own_turn(tx, &request)? {
        Some(id) => steer(tx, id, Request { text, ..request }),
        None => inbox::note(tx, &request.session, latest, EntryBody::User { text, sender: request.sender }),
    }
}
