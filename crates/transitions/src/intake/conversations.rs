//! Which of a user's conversations a request continues.
//!
//! Some clients send only the new message, and rely on the user's one session. Others send the same user with all of
//! a person's chats, and each chat's whole history. So each session notes a digest of the conversation as its client
//! has it, and a request whose history has that digest continues it. Any other history begins a new session, which
//! costs the results of earlier tools, and can never show the model another chat.

use baton_domain::{Digest, RunId, SessionKey};
use serde::{Deserialize, Serialize};

use super::{Request, Speaker};
use crate::{ClientCopy, Reason, Record, Result, Transaction, run::client_copy};

/// Present once a client has sent its own history for a user. Keyed by the user's first session.
#[derive(Serialize, Deserialize)]
struct KeepsHistory {}

impl Record for KeepsHistory {
    const KIND: &'static str = "keeps_history";
}

fn followed_by(conversation: Digest, speaker: Speaker, text: Digest) -> Digest {
    conversation.and(speaker.name()).and(text)
}

/// Points a request to its session. Gives the digest of the client's copy with this message, if that is known.
pub(super) fn choose(tx: &mut Transaction, request: &mut Request) -> Result<Option<Digest>> {
    if !request.choices.by_messages {
        return Ok(None);
    }
    let user = request.session.clone();
    let empty = Digest::of(user.as_str());
    let mut whole = empty;
    let mut up_to_question = empty;
    // Instructions are left out, because many clients put the time of day into them.
    for earlier in request.history.iter().filter(|earlier| earlier.speaker != Speaker::Client) {
        whole = followed_by(whole, earlier.speaker, Digest::of(earlier.text.trim()));
        if earlier.speaker == Speaker::User {
            up_to_question = whole;
        }
    }
    let before = if whole == empty && tx.record::<KeepsHistory>(user.as_str())?.is_none() {
        tx.find_session(&user)?.map_or(Some(empty), |session| session.client_copy.map(|copy| copy.digest))
    } else {
        tx.set_record(user.as_str(), Some(&KeepsHistory {}))?;
        // A client that hung up may have kept the first part of an answer that never reached it whole.
        request.session = conversation_of(tx, &user, [whole, up_to_question])?;
        Some(whole)
    };
    Ok(before.map(|before| followed_by(before, Speaker::User, Digest::of(request.text.trim()))))
}

fn conversation_of(tx: &mut Transaction, user: &SessionKey, digests: [Digest; 2]) -> Result<SessionKey> {
    for digest in digests {
        if let Some(key) = client_copy::find(tx, digest)?
            && tx.find_session(&key)?.is_some_and(|session| !session.is_archived())
        {
            return Ok(key);
        }
    }
    if tx.find_session(user)?.is_none() {
        return Ok(user.clone());
    }
    let key = user.followed_by(&format!("~{}", tx.new_id()));
    Ok(key.map_err(|error| Reason::Invalid.refusal(error.to_string()))?)
}

/// Notes that the client's copy ends with the message of this run.
pub(super) fn note_asked(tx: &mut Transaction, id: RunId, digest: Digest) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    client_copy::set(tx, &key, Some(ClientCopy { digest, awaits: Some(id) }))
}

/// Adds a run's answer to the client's copy, unless the conversation has gone on without it.
pub(super) fn note_answer(tx: &mut Transaction, id: RunId, text: Digest) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    let Some(copy) = tx.session(&key)?.client_copy.filter(|copy| copy.awaits == Some(id)) else { return Ok(()) };
    let digest = followed_by(copy.digest, Speaker::Model, text);
    client_copy::set(tx, &key, Some(ClientCopy { digest, awaits: None }))
}
