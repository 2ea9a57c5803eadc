//! How a flow moves: whenever all its steps have ended, its pattern decides what comes next.

use baton_domain::{AgentMessageKind, Content, Ending, RunId, SessionKey, limits};

use crate::{
    Cause, DebateEnd, Error, Flow, FlowStep, Join, Member, OnEnd, Outcome, Pattern, Result, Session, Transaction, Work,
    run::{
        cycles::{self, Event},
        end, replies, start,
    },
};

/// What a flow does next.
enum Move {
    /// Sends a text to these members at once, on behalf of a member or else of the caller.
    Send(Vec<Member>, Option<SessionKey>, String),
    Finish(String, Option<DebateEnd>),
    Fail(String),
}

/// Stores a flow as a run of the caller's session that takes no turn. Its steps have the deadlines.
pub(crate) fn start(
    tx: &mut Transaction,
    (parent, session): (RunId, Session),
    pattern: Pattern,
    members: Vec<Member>,
    message: String,
    join: Join,
) -> Result<RunId> {
    let work = Work::Flow(Flow { pattern, members, message: Content::default(), steps: Vec::new(), ended: None });
    let id = start::child(tx, parent, start::Child { session, work, text: &message, timeout: None, join })?;
    let message = tx.keep(id, message);
    change(tx, id, |flow| flow.message = message)?;
    tx.wake_run(id);
    Ok(id)
}

pub(super) fn advance(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    let Some(flow) = run.flow().filter(|_| !run.awaits_children()).cloned() else { return Ok(()) };
    let caller = run.session.clone();
    match next_move(tx, &flow, &caller)? {
        Move::Send(members, from, text) => {
            let is_debate = matches!(flow.pattern, Pattern::Debate(_));
            let kind = if is_debate { AgentMessageKind::Debate } else { AgentMessageKind::Message };
            let from = from.unwrap_or(caller);
            members.into_iter().try_for_each(|member| start_step(tx, id, member, (from.clone(), kind, text.clone())))
        }
        Move::Finish(reply, ended) => {
            change(tx, id, |flow| flow.ended = ended)?;
            replies::say(tx, id, reply)?;
            end::close(tx, id, Outcome::Done)
        }
        Move::Fail(error) => end::close(tx, id, Outcome::Failed(Cause::Step.failure(error))),
    }
}

pub(super) fn change(tx: &mut Transaction, id: RunId, change: impl FnOnce(&mut Flow)) -> Result<()> {
    if let Work::Flow(flow) = &mut tx.run_mut(id)?.work {
        change(flow);
    }
    Ok(())
}

/// Takes the step at `index` anew, because its run cannot go on. No step that follows from it is left.
pub(super) fn start_again(tx: &mut Transaction, id: RunId, index: usize) -> Result<()> {
    let run = tx.run(id)?;
    let (Some(flow), caller) = (run.flow().cloned(), run.session.clone()) else { return Ok(()) };
    if matches!(flow.pattern, Pattern::Pipeline | Pattern::Debate(_)) || index >= flow.members.len() {
        return change(tx, id, |flow| flow.steps.truncate(index));
    }
    let message = (caller, AgentMessageKind::Message, tx.text(&flow.message)?);
    start_step(tx, id, flow.members[index].clone(), message)?;
    change(tx, id, |flow| _ = flow.steps.swap_remove(index))
}

fn start_step(
    tx: &mut Transaction,
    id: RunId,
    member: Member,
    message: (SessionKey, AgentMessageKind, String),
) -> Result<()> {
    // Since the flow began, the member may have been archived or deleted, or have begun to wait for it.
    let started = tx.session(&member.session).cloned().and_then(|target| {
        start::check_addressable(tx, &target)?;
        start::check_message(&message.2)?;
        cycles::check(tx, Event::RunEnds(id), &target.key)?;
        start::send(tx, id, target, message, Join::new(OnEnd::Step))
    });
    let step = FlowStep { member, run: None, ending: None, reply: Content::default(), error: None, skipped: false };
    let step = match started {
        Ok(run) => FlowStep { run: Some(run), ..step },
        Err(Error::Refused(refusal)) => FlowStep { ending: Some(Ending::Error), error: Some(refusal.text), ..step },
        Err(fault) => return Err(fault),
    };
    tx.wake_run(id);
    change(tx, id, |flow| flow.steps.push(step))
}

fn next_move(tx: &mut Transaction, flow: &Flow, caller: &SessionKey) -> Result<Move> {
    let Flow { pattern, members, message, steps, .. } = flow;
    let Some(last) = steps.last() else {
        let first = if matches!(pattern, Pattern::Pipeline | Pattern::Debate(_)) { 1 } else { members.len() };
        return Ok(Move::Send(members.iter().take(first).cloned().collect(), None, tx.text(message)?));
    };
    let pass_on = |to: &Member, text: String| Move::Send(vec![to.clone()], Some(last.member.session.clone()), text);
    let answered = steps.iter().filter(|step| step.ending == Some(Ending::Ok)).count();
    let is_fan_out = matches!(pattern, Pattern::Broadcast | Pattern::Aggregate(_)) && steps.len() == members.len();
    let reply = tx.text(&last.reply)?;
    Ok(match pattern {
        _ if is_fan_out && answered == 0 => Move::Fail(format!("no session answered; {}", failure(last))),
        Pattern::Broadcast => Move::Finish(format!("{answered} of {} answered; see the steps.", steps.len()), None),
        Pattern::Aggregate(into) if is_fan_out => Move::Send(vec![into.clone()], None, collect_replies(tx, flow)?),
        _ if last.ending != Some(Ending::Ok) => Move::Fail(failure(last)),
        Pattern::Aggregate(_) => Move::Finish(reply, None),
        Pattern::Pipeline => match members.get(steps.len()) {
            Some(_) if reply.is_empty() => Move::Fail(format!("{} gave no reply to pass on", last.member.name)),
            Some(next) => pass_on(next, reply),
            None => Move::Finish(reply, None),
        },
        Pattern::Debate(rounds) => match members.get(steps.len() % 2) {
            _ if last.skipped || reply.is_empty() => {
                let last_word = steps.iter().rfind(|step| !step.reply.is_empty()).map(|step| tx.text(&step.reply));
                Move::Finish(last_word.transpose()?.unwrap_or_default(), Some(DebateEnd::ReplySkip))
            }
            // The second side has not heard the question, unless it asked it.
            Some(next) if steps.len() == 1 && next.session != *caller => {
                pass_on(next, format!("The question: {}\n\n{} says:\n{reply}", tx.text(message)?, last.member.name))
            }
            Some(next) if steps.len() < 2 * *rounds as usize => pass_on(next, reply),
            _ => Move::Finish(reply, Some(DebateEnd::MaxRounds)),
        },
    })
}

fn failure(step: &FlowStep) -> String {
    format!("{} failed: {}", step.member.name, step.error.as_deref().unwrap_or("it gave no reason"))
}

/// What the `into` session of an aggregate gets.
fn collect_replies(tx: &mut Transaction, flow: &Flow) -> Result<String> {
    let request = tx.text(&flow.message)?;
    let mut text = format!("Combine these replies into one answer to the request.\n\n## Request\n{request}");
    for step in &flow.steps {
        // The step will be refused anyway, so the other replies need not be loaded.
        if text.len() > limits::MESSAGE_BYTES {
            break;
        }
        match step.ending {
            Some(Ending::Ok) => text.extend(["\n\n## ", &step.member.name, "\n", &tx.text(&step.reply)?]),
            _ => text.extend(["\n\n## ", &failure(step)]),
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::examples::World;

    #[test]
    fn a_pipeline_passes_each_reply_on_and_keeps_none_in_its_document() {
        let mut world = World::new();
        for member in ["a", "b"] {
            let greeting = world.ask(member, "Hello.");
            world.say(greeting, "Hello.");
        }
        let caller = world.ask("main", "Go.");
        let bridge = json!({"pattern": "pipeline", "sessions": ["agent:main:a", "agent:main:b"], "message": "Begin."});
        let [flow, first] = world.call(caller, &[("sessions_bridge", bridge)])[..] else { panic!("no step began") };
        let long = "word ".repeat(10_000) + "end";
        world.say(first, &long);
        assert_eq!(world.last_entries("b", 1), [&long]);
        assert!(serde_json::to_vec(world.run(flow)).unwrap().len() < 2000);
    }
}
