//! Request ids. A repeat joins the first request's run, and any other request under the same id is refused.

use baton_domain::{Digest, Origin, RequestId, RunId, SessionKey, SlashCommand, limits, text::excerpt};
use serde_json::Value;

use super::Request;
use crate::{Idempotency, Result, Run, Transaction, error::refuse, run::corrections};

/// What makes two requests the same one. How long the caller waits is no part of it.
pub(super) struct Fingerprint {
    digest: Digest,
    session: SessionKey,
    is_tool_call: bool,
    /// The start of the request, as its run keeps it.
    summary: String,
}

impl Fingerprint {
    pub fn of_message(request: &Request) -> Self {
        let Request { session, text, history, choices, .. } = request;
        let mut digest = Digest::of("message").and(session.as_str()).and(text);
        digest = digest.and(choices.model.as_deref().unwrap_or_default());
        let named = choices.folders.by_agent.iter().map(|(agent, folder)| (agent.as_str(), folder));
        for (agent, folder) in named.chain(choices.folders.others.iter().map(|folder| ("", folder))) {
            digest = digest.and(agent).and(folder.path.as_os_str().as_encoded_bytes());
        }
        let further = choices.output_schema.iter().map(ToString::to_string).chain(choices.callback.clone());
        digest = further.fold(digest, Digest::and);
        digest = choices.files.iter().fold(digest, |digest, file| digest.and(&file.name).and(&file.bytes));
        digest = history.iter().fold(digest, |digest, earlier| digest.and(earlier.speaker.name()).and(&earlier.text));
        Self { digest, session: session.clone(), is_tool_call: false, summary: excerpt(text, 200) }
    }

    pub fn of_call(session: &SessionKey, tool: &str, arguments: &Value, summary: &str) -> Self {
        let digest = Digest::of("tool").and(session.as_str()).and(tool).and(arguments.to_string());
        Self { digest, session: session.clone(), is_tool_call: true, summary: excerpt(summary, 200) }
    }

    /// What a run keeps, so that a repeat under this id is recognised.
    pub fn under(self, id: RequestId) -> Idempotency {
        Idempotency { id, digest: Some(self.digest), answered: false }
    }

    fn matches(&self, run: &Run) -> bool {
        if let Some(digest) = run.idempotency.as_ref().and_then(|first| first.digest) {
            return digest == self.digest;
        }
        // Format 1 stored no digest, so its runs are compared by what they do keep. Of `/new TEXT`, that is the text.
        let after_command = SlashCommand::parse(&self.summary).map(|command| command.argument);
        let has_same_start = run.request == self.summary
            || after_command
                .is_some_and(|text| !text.is_empty() && run.request.starts_with(text.trim_end_matches('…')));
        run.session == self.session && run.api_call().is_some() == self.is_tool_call && has_same_start
    }
}

/// The run of the first request under this id. Refuses a request that is not the same as that one.
pub(super) fn first_run(tx: &mut Transaction, id: &RequestId, request: &Fingerprint) -> Result<Option<RunId>> {
    let Some(first) = tx.run_of_request(id)? else { return Ok(None) };
    if request.matches(tx.run(first)?) { Ok(Some(first)) } else { refuse_reuse(id, first) }
}

/// Whether the chat message with this id has been accepted.
pub(super) fn was_received(tx: &mut Transaction, id: &RequestId) -> Result<bool> {
    if tx.run_of_request(&id.of_chat())?.is_some() {
        return Ok(true);
    }
    // Format 1 stored the ids of chat messages among those of API callers.
    let Some(run) = tx.run_of_request(id)? else { return Ok(false) };
    Ok(tx.run(run)?.source.origin != Origin::Api)
}

/// Whether a run has had this correction already. If not, its id is noted.
pub(super) fn is_repeated_correction(tx: &mut Transaction, run: RunId, id: RequestId, text: &str) -> Result<bool> {
    if let Some(first) = tx.run_of_request(&id)? {
        return refuse_reuse(&id, first);
    }
    let digest = Digest::of(text);
    let reader = corrections::reader(tx, run)?;
    let Some(agent) = tx.run_mut(reader)?.agent_mut() else { return Ok(false) };
    let known = &mut agent.correction_ids;
    match known.iter().find(|(earlier, _)| *earlier == id) {
        Some((_, Some(first))) if *first != digest => refuse_reuse(&id, run),
        Some(_) => Ok(true),
        None => {
            known.drain(..known.len().saturating_sub(limits::INBOX_LENGTH));
            known.push((id, Some(digest)));
            Ok(false)
        }
    }
}

fn refuse_reuse<T>(id: &RequestId, first: RunId) -> Result<T> {
    refuse!(
        RequestIdReused,
        "the request id {:?} was used for run {first}, with another session, message or method; \
         give each request an id of its own",
        excerpt(id.as_given(), 80)
    )
}
