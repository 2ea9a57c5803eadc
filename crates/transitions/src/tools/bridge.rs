//! `sessions_bridge`: checks a pattern and its members, and starts the run that relays.

use std::time::Duration;

use baton_domain::{RunId, limits, text::excerpt};
use serde_json::json;

use super::{Call, done};
use crate::{
    Bridge, CallState, Delivery, Member, Pattern, Result, RunKind, Session, Transaction,
    error::refuse,
    lifecycle::{Admitted, check_message},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(300);

impl Transaction<'_> {
    pub(super) fn bridge(&mut self, call: &Call) -> Result<Admitted> {
        let arguments = call.arguments;
        let (names, message) = (arguments.list("sessions")?, arguments.required("message")?);
        let wait = arguments.seconds("timeoutSeconds").unwrap_or(DEFAULT_WAIT);
        check_message(&message)?;
        if !(1..=limits::BRIDGE_SESSIONS).contains(&names.len()) {
            refuse!(Invalid, "`sessions` must list 1 to {} labels, keys or agent ids", limits::BRIDGE_SESSIONS);
        }
        let mut sessions = Vec::new();
        let mut member = |this: &mut Self, name: String| -> Result<Member> {
            let session: Session = this.by_name(call.caller, &name)?;
            this.check_target(call, &session, !wait.is_zero())?;
            let member = Member { name, session: session.key.clone() };
            sessions.push(session);
            Ok(member)
        };
        let members = names.into_iter().map(|name| member(self, name)).collect::<Result<Vec<_>>>()?;
        let pattern = match arguments.required("pattern")?.trim().to_lowercase().as_str() {
            "pipeline" => Pattern::Pipeline,
            "broadcast" => Pattern::Broadcast,
            "aggregate" => Pattern::Aggregate(member(self, arguments.required("into")?)?),
            "debate" if matches!(&members[..], [one, other] if one.session != other.session) => {
                let limit = self.policy.debate_rounds.max(1);
                let asked = arguments.count("maxRounds").filter(|rounds| *rounds > 0);
                Pattern::Debate(asked.map_or(limit, |rounds| rounds.min(limit as usize) as u32))
            }
            "debate" => refuse!(Invalid, "a debate needs exactly two different sessions"),
            other => refuse!(
                Invalid,
                "{:?} is not a pattern; use pipeline, debate, broadcast or aggregate",
                excerpt(other, 40)
            ),
        };

        sessions.into_iter().try_for_each(|session| self.open_session(session))?;
        if wait.is_zero() {
            let run = self.open_bridge(call, pattern, members, message, Delivery::Note)?;
            return Ok(done(&json!({"status": "accepted", "runId": run})));
        }
        let run = self.open_bridge(call, pattern, members, message, Delivery::Inline(call.id.clone()))?;
        Ok(Admitted::Open(CallState::Awaiting { run, until: self.now + wait, cancel: false }))
    }

    /// Stores a bridge as a run of the caller's session that takes no turn. Its steps have the deadlines.
    pub(super) fn open_bridge(
        &mut self,
        call: &Call,
        pattern: Pattern,
        members: Vec<Member>,
        message: String,
        delivery: Delivery,
    ) -> Result<RunId> {
        let id = self.open_child(call.run, RunKind::Bridge, call.caller.session.clone(), &message, None, delivery)?;
        let run = self.run_mut(id)?;
        run.label = Some(pattern.name().to_owned());
        run.bridge = Some(Bridge { pattern, members, message, steps: Vec::new(), ended: None });
        self.stir_run(id);
        Ok(id)
    }
}
