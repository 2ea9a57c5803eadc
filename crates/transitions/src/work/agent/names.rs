//! Telling a model the names of its subagents.
//!
//! The names go into the transcript, and only when they have changed. In the system prompt, each change would cost the
//! provider's cache of the whole conversation.

use baton_domain::{EntryBody, RunId, SessionKey, roster};

use crate::{Result, Transaction, run::tree};

/// Adds a notice with the names, unless the model still sees one that is true.
pub(super) fn tell_if_changed(tx: &mut Transaction, key: &SessionKey, run: RunId) -> Result<()> {
    let session = tx.session(key)?;
    // Every child is live or has been announced, so most sessions need no query.
    if session.announced == 0 && session.live_spawns == 0 {
        return Ok(());
    }
    let session = session.clone();
    let names = tree::subagent_names(tx, &session)?;
    let seen = session.named_subagents.as_ref().filter(|(seq, _)| *seq >= session.context_start);
    if seen.map_or(names.is_empty(), |(_, told)| *told == names) {
        return Ok(());
    }
    let seq = tx.append(key, run, EntryBody::Notice { text: roster::notice(&names) })?;
    tx.session_mut(key)?.named_subagents = Some((seq, names));
    Ok(())
}
