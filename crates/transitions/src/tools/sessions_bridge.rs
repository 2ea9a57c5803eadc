//! `sessions_bridge`: checks a pattern and its members, and starts the flow that relays.

use std::{str::FromStr, time::Duration};

use baton_domain::{Arguments, limits, text::excerpt};
use serde::Serialize;
use serde_json::json;

use super::{Acted, Call, Handler, reach, sessions_send};
use crate::{Error, Join, Member, OnEnd, Pattern, Result, Started, Transaction, error::refuse, run::start, work::flow};

pub(super) const HANDLER: Handler =
    Handler::Act(|tx, call, arguments| bridge(tx, call, BridgeArguments::parse(arguments)?));

const DEFAULT_WAIT: Duration = Duration::from_secs(300);

/// The arguments of `sessions_bridge`.
#[derive(Debug, Clone, Serialize)]
pub struct BridgeArguments {
    /// What the sessions do.
    pub pattern: PatternName,
    /// Their labels, keys or agent ids.
    pub sessions: Vec<String>,
    /// What the first session, or all of them, get.
    pub message: String,
    /// The session that sums up an aggregate.
    pub into: Option<String>,
    /// The most rounds of a debate.
    pub max_rounds: Option<usize>,
    /// How long the call waits, which is no part of what it asks.
    #[serde(skip)]
    pub wait: Option<Duration>,
}

/// A [`Pattern`] as a caller names it.
#[derive(Debug, Clone, Copy, Serialize)]
#[allow(missing_docs, reason = "see `Pattern`")]
pub enum PatternName {
    Pipeline,
    Debate,
    Broadcast,
    Aggregate,
}

impl FromStr for PatternName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.trim().to_lowercase().as_str() {
            "pipeline" => Self::Pipeline,
            "debate" => Self::Debate,
            "broadcast" => Self::Broadcast,
            "aggregate" => Self::Aggregate,
            other => {
                refuse!(
                    Invalid,
                    "{:?} is not a pattern; use pipeline, debate, broadcast or aggregate",
                    excerpt(other, 40)
                )
            }
        })
    }
}

impl BridgeArguments {
    fn parse(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            sessions: arguments.list("sessions")?,
            message: arguments.required("message")?,
            pattern: arguments.required("pattern")?.parse()?,
            into: arguments.text("into"),
            max_rounds: arguments.count("maxRounds"),
            wait: arguments.seconds("timeoutSeconds"),
        })
    }
}

pub(crate) fn bridge(tx: &mut Transaction, call: &Call, arguments: BridgeArguments) -> Result<Acted> {
    let BridgeArguments { pattern, sessions: names, message, into, max_rounds, wait } = arguments;
    let wait = wait.unwrap_or(DEFAULT_WAIT);
    start::check_message(&message)?;
    if !(1..=limits::BRIDGE_SESSIONS).contains(&names.len()) {
        refuse!(Invalid, "`sessions` must list 1 to {} labels, keys or agent ids", limits::BRIDGE_SESSIONS);
    }
    // A broadcast whose replies go into another session is an aggregate, whatever a weak model calls it.
    let pattern = match (pattern, &into) {
        (PatternName::Broadcast, Some(into))
            if !names.contains(into)
                && reach::by_name(tx, call.caller, into).is_ok_and(|it| it.key != call.caller.key) =>
        {
            PatternName::Aggregate
        }
        _ => pattern,
    };
    let mut sessions = Vec::new();
    let mut member = |tx: &mut Transaction, name: String| -> Result<Member> {
        let session = reach::by_name(tx, call.caller, &name)?;
        sessions_send::check_target(tx, call, &session, !wait.is_zero())?;
        let member = Member { name, session: session.key.clone() };
        sessions.push(session);
        Ok(member)
    };
    let members = names.into_iter().map(|name| member(tx, name)).collect::<Result<Vec<_>>>()?;
    let pattern = match (pattern, into, &members[..]) {
        (PatternName::Pipeline, ..) => Pattern::Pipeline,
        (PatternName::Broadcast, ..) => Pattern::Broadcast,
        (PatternName::Aggregate, Some(into), _) => Pattern::Aggregate(member(tx, into)?),
        (PatternName::Aggregate, None, _) => return Err(baton_domain::ArgumentError::Missing("into").into()),
        (PatternName::Debate, _, [one, other]) if one.session != other.session => {
            let limit = tx.policy.debate_rounds.max(1);
            let asked = max_rounds.filter(|rounds| *rounds > 0);
            Pattern::Debate(asked.map_or(limit, |rounds| rounds.min(limit as usize) as u32))
        }
        (PatternName::Debate, ..) => refuse!(Invalid, "a debate needs exactly two different sessions"),
    };

    sessions.into_iter().try_for_each(|session| tx.open_session(session))?;
    let join = if wait.is_zero() { Join::new(OnEnd::Note) } else { sessions_send::answering(tx, call, wait) };
    let run = flow::start(tx, (call.run, call.caller.session.clone()), pattern, members, message, join)?;
    let started = Started { run, session: Some(call.caller.key.clone()) };
    Ok(match wait {
        Duration::ZERO => Acted::Accepted(started, json!({"status": "accepted", "runId": run})),
        _ => Acted::Awaiting(started),
    })
}
