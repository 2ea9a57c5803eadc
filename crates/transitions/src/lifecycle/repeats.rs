//! Request ids. A repeat joins the first request's run, and any other request under the same id is refused.

use baton_domain::{Digest, Origin, RequestId, RunId, SessionKey, SlashCommand, text::excerpt};
use serde_json::Value;

use super::Request;
use crate::{Invocation, Result, Run, RunKind, Transaction, error::refuse};

/// What makes two requests the same one. How long the caller waits is no part of it.
pub(crate) struct Fingerprint {
    pub digest: Digest,
    session: SessionKey,
    is_tool_call: bool,
    /// The start of the request, as its run keeps it.
    summary: String,
}

impl Fingerprint {
    pub(crate) fn of_message(request: &Request) -> Self {
        let Request { session, text, history, choices, .. } = request;
        let mut digest = Digest::of("message").and(session.as_str()).and(text);
        digest = digest.and(choices.model.as_deref().unwrap_or_default());
        let named = choices.folders.by_agent.iter().map(|(agent, folder)| (agent.as_str(), folder));
        for (agent, folder) in named.chain(choices.folders.others.iter().map(|folder| ("", folder))) {
            digest = digest.and(agent).and(folder.path.as_os_str().as_encoded_bytes());
        }
        digest = history.iter().fold(digest, |digest, earlier| digest.and(earlier.speaker.name()).and(&earlier.text));
        Self { digest, session: session.clone(), is_tool_call: false, summary: excerpt(text, 200) }
    }

    pub(crate) fn of_call(call: &Invocation, summary: &str) -> Self {
        let mut arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        // On a spawn, this argument is the child's deadline, and not the caller's patience.
        if let Some(arguments) = arguments.as_object_mut().filter(|_| call.tool != "sessions_spawn") {
            arguments.remove("timeoutSeconds");
        }
        arguments.sort_all_objects();
        let digest = Digest::of("tool").and(call.session.as_str()).and(&call.tool).and(arguments.to_string());
        Self { digest, session: call.session.clone(), is_tool_call: true, summary: excerpt(summary, 200) }
    }

    fn matches(&self, run: &Run) -> bool {
        if let Some(digest) = run.request_digest {
            return digest == self.digest;
        }
        // Format 1 stored no digest, so its runs are compared by what they do keep. Of `/new TEXT`, that is the text.
        let after_command = SlashCommand::parse(&self.summary).map(|command| command.argument);
        let has_same_start = run.request == self.summary
            || after_command
                .is_some_and(|text| !text.is_empty() && run.request.starts_with(text.trim_end_matches('…')));
        run.session == self.session && (run.kind == RunKind::ToolCall) == self.is_tool_call && has_same_start
    }
}

impl Transaction<'_> {
    /// The run of the first request under this id. Refuses a request that is not the same as that one.
    pub(crate) fn repeated(&mut self, id: Option<&RequestId>, request: &Fingerprint) -> Result<Option<RunId>> {
        let Some(id) = id else { return Ok(None) };
        let Some(first) = self.snapshot.run_of_request(id)? else { return Ok(None) };
        if !request.matches(self.run(first)?) {
            return refuse_reuse(id, first);
        }
        Ok(Some(first))
    }

    /// Whether the chat message with this id has been accepted.
    pub(crate) fn was_heard(&mut self, id: &RequestId) -> Result<bool> {
        if self.snapshot.run_of_request(&id.of_chat())?.is_some() {
            return Ok(true);
        }
        // Format 1 stored the ids of chat messages among those of API callers.
        let Some(run) = self.snapshot.run_of_request(id)? else { return Ok(false) };
        Ok(self.run(run)?.origin != Origin::Api)
    }

    /// Whether a run has had this correction already. If not, its id is noted.
    pub(super) fn is_repeated_steer(&mut self, run: RunId, id: RequestId, text: &str) -> Result<bool> {
        if let Some(first) = self.snapshot.run_of_request(&id)? {
            return refuse_reuse(&id, first);
        }
        let digest = Digest::of(text);
        let Run { steer_requests, steer_digests, .. } = self.run_mut(run)?;
        if steer_digests.get(&id).is_some_and(|first| *first != digest) {
            return refuse_reuse(&id, run);
        }
        if steer_requests.contains(&id) {
            return Ok(true);
        }
        for old in steer_requests.drain(..steer_requests.len().saturating_sub(baton_domain::limits::INBOX_LENGTH)) {
            steer_digests.remove(&old);
        }
        steer_requests.push(id.clone());
        steer_digests.insert(id, digest);
        Ok(false)
    }

    /// Notes that a run's outcome has reached its caller, with the digest of its text if it had any.
    pub fn mark_answered(&mut self, id: RunId, text: Option<Digest>) -> Result<()> {
        self.run_mut(id)?.answered = true;
        text.map_or(Ok(()), |text| self.note_answer(id, text))
    }
}

fn refuse_reuse<T>(id: &RequestId, first: RunId) -> Result<T> {
    refuse!(
        Conflict,
        "the request id {:?} was used for run {first}, with another session, message or method; \
         give each request an id of its own",
        excerpt(id.as_given(), 80)
    )
}
