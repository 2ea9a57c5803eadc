//! `sessions_send`.

use std::time::Duration;

use baton_domain::{AgentMessageKind, EntryBody, RunId, SessionKey};
use serde_json::json;

use super::{Call, cycles::Event, done};
use crate::{
    CallState, Delivery, Member, Pattern, Result, RunKind, Session, Transaction,
    error::refuse,
    lifecycle::{Actor, Admitted, check_message},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);

impl Transaction<'_> {
    pub(super) fn send(&mut self, call: &Call) -> Result<Admitted> {
        let Call { caller, arguments, .. } = *call;
        let message = arguments.required("message")?;
        let target = match ["sessionKey", "label", "agentId"].map(|name| arguments.text(name)) {
            [Some(name), ..] | [_, Some(name), _] => self.by_name(caller, &name)?,
            [_, _, Some(agent)] => self.by_agent_or_label(caller, &agent)?,
            _ => refuse!(Invalid, "name the target with agentId, label or sessionKey"),
        };
        let wait = arguments.seconds("timeoutSeconds").unwrap_or(DEFAULT_WAIT);
        let reply_back = arguments.flag("replyBack");
        check_message(&message)?;
        self.check_target(call, &target, !wait.is_zero() && !reply_back)?;
        if reply_back && call.in_turn {
            self.check_cycle(Event::RunEnds(call.run), &target.key)?;
        }

        let key = target.key.clone();
        let accepted = |run: RunId| done(&json!({"status": "accepted", "runId": run, "sessionKey": key}));
        let later = if call.in_turn { Delivery::Wake } else { Delivery::Note };
        if reply_back && self.policy.debate_rounds > 0 {
            let members = [&target, &caller.session]
                .map(|side| Member { name: side.name().to_owned(), session: side.key.clone() });
            self.open_session(target)?;
            let pattern = Pattern::Debate(self.policy.debate_rounds);
            return Ok(accepted(self.open_bridge(call, pattern, members.into(), message, later)?));
        }
        let delivery = match wait {
            _ if reply_back => later,
            Duration::ZERO => Delivery::Note,
            _ => Delivery::Inline(call.id.clone()),
        };
        let waits = matches!(delivery, Delivery::Inline(_));
        let run = self.start_send(call.run, &caller.key, target, AgentMessageKind::Message, message, delivery)?;
        if !waits {
            return Ok(accepted(run));
        }
        let cancel = arguments.word("onTimeout").as_deref() == Some("cancel");
        Ok(Admitted::Open(CallState::Awaiting { run, until: self.now + wait, cancel }))
    }

    /// Refuses a session that the caller may not write to, or not wait for.
    pub(super) fn check_target(&mut self, call: &Call, target: &Session, waits: bool) -> Result<()> {
        self.check_nesting(call.run)?;
        self.check_addressable(target)?;
        let name = target.name();
        if call.in_turn && target.key == call.caller.key {
            refuse!(Conflict, "{name} is your own session, so this is a cycle ({name} → {name}); do the work yourself");
        }
        if target.key.is_thread() {
            refuse!(Invalid, "{name} belongs to a chat thread and cannot be a target; use the session of its channel");
        }
        let addressee = Actor::new(target.clone(), call.caller.requester.clone());
        if self.sandbox_of(call.caller).is_some() && self.sandbox_of(&addressee).is_none() {
            refuse!(Forbidden, "you are sandboxed and {name} is not (see sandbox.mode); use sessions_spawn instead");
        }
        if waits && call.in_turn { self.check_cycle(Event::TurnEnds(call.run), &target.key) } else { Ok(()) }
    }

    /// Starts a run in `target` with another agent's words.
    pub(super) fn start_send(
        &mut self,
        parent: RunId,
        from: &SessionKey,
        target: Session,
        kind: AgentMessageKind,
        text: String,
        delivery: Delivery,
    ) -> Result<RunId> {
        let timeout = self.agent(target.key.agent())?.timeout;
        let run = self.open_child(parent, RunKind::Send, target, &text, timeout, delivery)?;
        self.enqueue(run, EntryBody::Agent { from: from.clone(), kind, text })?;
        Ok(run)
    }
}
