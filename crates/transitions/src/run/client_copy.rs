//! The index by which a session is found from the history that a client sends. `intake::conversations` uses it.

use baton_domain::{Digest, SessionKey};
use serde::{Deserialize, Serialize};

use crate::{ClientCopy, Record, Result, Transaction};

/// The session whose client's copy has the digest that this is stored under.
#[derive(PartialEq, Serialize, Deserialize)]
struct Conversation(SessionKey);

impl Record for Conversation {
    const KIND: &'static str = "conversation";
}

/// The session whose client's copy has this digest.
pub(crate) fn find(tx: &mut Transaction, digest: Digest) -> Result<Option<SessionKey>> {
    Ok(tx.record(&digest.to_string())?.map(|Conversation(key)| key))
}

/// Changes a session's client copy together with the record by which it is found.
pub(crate) fn set(tx: &mut Transaction, key: &SessionKey, copy: Option<ClientCopy>) -> Result<()> {
    if let Some(old) = std::mem::replace(&mut tx.session_mut(key)?.client_copy, copy) {
        // Two conversations can begin with the same words, and the later one then has the record.
        if find(tx, old.digest)?.as_ref() == Some(key) {
            tx.set_record::<Conversation>(&old.digest.to_string(), None)?;
        }
    }
    copy.map_or(Ok(()), |copy| tx.set_record(&copy.digest.to_string(), Some(&Conversation(key.clone()))))
}
