//! A request from a webhook. Its words may be anyone's, so they are quoted, and have no owner's rights.

use std::time::Duration;

use baton_domain::{
    AgentId, AgentMessageKind, EntryBody, Folders, Origin, Recipient, RequestId, RunId, SessionKey, Thinking,
    policy::{Directory, Requester, Role},
};
use serde_json::json;

use super::{
    jobs,
    repeats::{self, Fingerprint},
};
use crate::{
    Agent, AgentTask, Clock, Lifetime, Result, Session, Transaction, Unasked, Work,
    run::{
        actor::Actor,
        inbox,
        start::{self, Outside},
    },
};

/// A call of a webhook.
#[derive(Debug, Clone)]
pub struct Hook {
    /// Its caller's name for it.
    pub name: String,
    /// Who does the work.
    pub agent: AgentId,
    /// The session that works. Absent: a new one.
    pub session: Option<SessionKey>,
    /// The payload.
    pub text: String,
    /// Where the reply goes.
    pub recipient: Recipient,
    /// It starts no turn, and is read in its session's next one.
    pub only_notes: bool,
    /// A model in place of the agent's.
    pub model: Option<String>,
    /// A thinking level in place of the agent's, for a new session.
    pub thinking: Option<Thinking>,
    /// A deadline in place of the agent's.
    pub timeout: Option<Duration>,
    /// Makes a repeat harmless.
    pub request_id: RequestId,
}

pub(crate) fn accept(tx: &mut Transaction, hook: &Hook, directory: &dyn Directory) -> Result<RunId> {
    let main = SessionKey::main(&hook.agent);
    let (request_id, meaning) = (hook.request_id.of_hook(), json!([hook.text, hook.recipient, hook.model]));
    let fingerprint = Fingerprint::of_call(hook.session.as_ref().unwrap_or(&main), "hook", &meaning, "");
    if let Some(first) = repeats::first_run(tx, &request_id, &fingerprint)? {
        return Ok(first);
    }
    start::check_message(&hook.text)?;
    let session = match &hook.session {
        Some(key) => tx.session_or_new(key)?,
        None => {
            let key = SessionKey::of_firing(&hook.agent, "hook", tx.new_id());
            Session {
                lifetime: Lifetime::IdleFor(jobs::OPEN_FOR),
                thinking: hook.thinking,
                ..Session::new(key, tx.now)
            }
        }
    };
    start::check_addressable(tx, &session)?;
    let key = session.key.clone();
    let chat = jobs::chat_for(tx, &hook.recipient, &main, directory)?.filter(|_| !hook.only_notes);
    let conversation = chat.as_ref().and_then(|chat| directory.conversation(chat));
    // As in a group, the owner's private files stay out of the prompt.
    let requester = Requester { role: Role::Member, in_group: true, may_approve: false, ..Requester::operator() };
    let (origin, idempotency) = (chat.map_or(Origin::Api, Origin::Chat), Some(fingerprint.under(request_id)));
    let outside = Outside { text: &hook.text, origin, folders: Folders::default(), idempotency };
    let chosen_model = hook.model.as_ref().map(|name| tx.policy.models.resolve(name)).transpose()?;
    let agent = Agent { chosen_model, time_limit: hook.timeout, ..Agent::default() };
    let work = if hook.only_notes { Work::Command } else { Work::Agent(AgentTask::Request, agent) };
    let id = start::request(tx, Actor::new(session, requester), work, outside)?;
    let policy = tx.policy;
    let run = tx.run_mut(id)?;
    run.source.unasked =
        Some(Box::new(Unasked { job: None, name: hook.name.clone(), is_heartbeat: false, conversation }));
    run.label = Some(hook.name.clone());
    run.clock = run.time_limit(policy).map_or(Clock::Unlimited, Clock::Paused);
    let body = EntryBody::Agent { from: key.clone(), kind: AgentMessageKind::Hook, text: hook.text.clone() };
    if hook.only_notes {
        inbox::note(tx, &key, id, body)?;
        crate::run::end::close(tx, id, crate::Outcome::Done)?;
    } else {
        let message = tx.push_pending(None, id, body);
        inbox::enqueue(tx, id, message)?;
    }
    Ok(id)
}
