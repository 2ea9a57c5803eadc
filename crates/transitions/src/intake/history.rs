//! The earlier messages that a caller brings with a request.

use baton_domain::{Digest, EntryBody, ModelReply, RunId};

use crate::{Result, Transaction, run::inbox};

/// A client's instructions cannot replace the agent's own prompt, so the model gets them as marked user text.
const INSTRUCTIONS_MARK: &str = "[Instructions from the client application]\n";

/// How many of the newest messages become entries of their own. An entry costs far more than a short text does, on
/// every turn, so the older ones are quoted together.
const SEPARATE_MESSAGES: usize = 4000;

/// An entry of quoted messages is closed when it has this size.
const QUOTE_BYTES: usize = 16 << 10;

/// One message of a conversation that took place elsewhere.
#[derive(Debug, Clone)]
pub struct Earlier {
    /// Whose it is.
    pub speaker: Speaker,
    /// The words.
    pub text: String,
}

/// Who wrote an earlier message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    /// The person.
    User,
    /// The model.
    Model,
    /// The client application, whose message holds standing instructions.
    Client,
}

impl Speaker {
    /// Stored digests depend on these words.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Model => "Assistant",
            Self::Client => "Client application",
        }
    }
}

/// Begins a new session with the history of a run's request. A session that has a transcript of its own takes only
/// the client's instructions, and only if its model does not see the same ones already.
pub(super) fn take(tx: &mut Transaction, id: RunId, history: Vec<Earlier>, is_new: bool) -> Result<()> {
    let key = tx.run(id)?.session.clone();
    let instructions = history.iter().filter(|earlier| earlier.speaker == Speaker::Client);
    let instructions = instructions.map(|earlier| earlier.text.as_str()).collect::<Vec<_>>().join("\n\n");
    let digest = Digest::of(&instructions);
    let session = tx.session_mut(&key)?;
    let is_known = session.instructions.is_some_and(|(known, at)| known == digest && at >= session.context_start);
    if !instructions.is_empty() && !is_known {
        session.instructions = Some((digest, session.length));
        if !is_new {
            inbox::note(tx, &key, id, user_entry(format!("{INSTRUCTIONS_MARK}{instructions}")))?;
        }
    }
    if is_new {
        for body in entries(history) {
            tx.append(&key, id, body)?;
        }
    }
    Ok(())
}

fn entries(history: Vec<Earlier>) -> impl Iterator<Item = EntryBody> {
    let older = history.len().saturating_sub(SEPARATE_MESSAGES);
    let mut history = history.into_iter();
    let mut quotes: Vec<String> = Vec::new();
    for Earlier { speaker, text } in history.by_ref().take(older) {
        let mut quote =
            quotes.pop_if(|quote| quote.len() < QUOTE_BYTES).unwrap_or_else(|| "[Earlier in this conversation]".into());
        quote.extend(["\n", speaker.name(), ": ", &text]);
        quotes.push(quote);
    }
    quotes.into_iter().map(user_entry).chain(history.map(|Earlier { speaker, text }| match speaker {
        Speaker::User => user_entry(text),
        Speaker::Model => EntryBody::Model(ModelReply { text, ..ModelReply::default() }),
        Speaker::Client => user_entry(format!("{INSTRUCTIONS_MARK}{text}")),
    }))
}

fn user_entry(text: String) -> EntryBody {
    EntryBody::User { text, sender: None }
}
