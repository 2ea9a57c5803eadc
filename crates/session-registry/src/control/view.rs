//! Stored state, as the public API shows it.

use baton_domain::{Announcement, Entry, EntryBody, Origin, RequestId, SessionKind, control_words, policy::Policy};
use baton_proto::{v1 as pb, wire};
use baton_transitions::{Phase, Run, RunKind, Session, State, model_chain};

pub(super) fn run_status(run: &Run) -> pb::RunStatus {
    match run.state {
        State::Throttled(_) | State::Queued | State::Ready(_) => pb::RunStatus::Queued,
        State::Leased(..) => pb::RunStatus::Running,
        State::Blocked | State::Backoff(_) | State::Joining => pb::RunStatus::Waiting,
        State::Ended(ending, _) => ending.into(),
    }
}

/// A run without its long texts.
pub(super) fn run_summary(run: &Run) -> pb::Run {
    let kind = match run.kind {
        RunKind::Request => pb::RunKind::Request,
        RunKind::Spawn => pb::RunKind::Spawn,
        RunKind::Send => pb::RunKind::Send,
        RunKind::Bridge => pb::RunKind::Bridge,
        RunKind::ToolCall => pb::RunKind::ToolCall,
        RunKind::Command => pb::RunKind::Command,
    };
    let phase = |(phase, since): &(Phase, _)| pb::Phase {
        kind: phase_kind(*phase).into(),
        start_time: Some(wire::time(*since)),
    };
    pb::Run {
        run_id: run.id.to_string(),
        session_key: run.session.to_string(),
        agent_id: run.session.agent().to_string(),
        label: wire::text(run.label.as_ref()),
        kind: kind.into(),
        status: run_status(run).into(),
        parent_run_id: wire::text(run.caller.as_ref().map(|caller| caller.run)),
        root_run_id: run.root.to_string(),
        request: run.request.clone(),
        replies: Vec::new(),
        error: wire::text(run.error.as_ref()),
        model: wire::text(run.model.as_ref()),
        usage: Some(run.usage.into()),
        total_usage: Some(run.total_usage.into()),
        create_time: Some(wire::time(run.created)),
        start_time: run.started.map(wire::time),
        end_time: if let State::Ended(_, at) = run.state { Some(wire::time(at)) } else { None },
        activity: wire::text(run.activity()),
        phases: run.phases.iter().map(phase).collect(),
        approvals: approvals(run).collect(),
        origin: match &run.origin {
            Origin::Api => "api".to_owned(),
            Origin::Chat(address) => address.to_string(),
        },
        revision: run.revision,
        request_id: wire::text(run.request_id.as_ref().map(RequestId::as_given)),
        reply_count: run.replies.len() as u32,
        finally: Vec::new(),
    }
}

pub(super) fn run(run: Run) -> pb::Run {
    let summary = run_summary(&run);
    pb::Run { replies: run.replies, finally: run.finally_reports.into_iter().map(Into::into).collect(), ..summary }
}

fn phase_kind(phase: Phase) -> pb::PhaseKind {
    match phase {
        Phase::Queued => pb::PhaseKind::Queued,
        Phase::Model => pb::PhaseKind::Model,
        Phase::Tools => pb::PhaseKind::Tools,
        Phase::Agents => pb::PhaseKind::Agents,
        Phase::Approval => pb::PhaseKind::Approval,
        Phase::Backoff => pb::PhaseKind::Backoff,
    }
}

pub(super) fn approvals(run: &Run) -> impl Iterator<Item = pb::Approval> {
    run.approvals().map(|approval| pb::Approval {
        approval_id: approval.id.to_string(),
        run_id: run.id.to_string(),
        session_key: run.session.to_string(),
        command: approval.command.clone(),
        expire_time: Some(wire::time(approval.expires)),
    })
}

pub(super) fn bridge(run: Run) -> pb::BridgeResponse {
    let (status, reply) = (run_status(&run).into(), run.reply().to_owned());
    let (steps, ended) = run.bridge.map(|bridge| (bridge.steps, bridge.ended)).unwrap_or_default();
    let steps = steps.into_iter().map(|step| pb::BridgeStep {
        session: step.member.name,
        status: step.ending.map_or(pb::RunStatus::Running, Into::into).into(),
        reply: step.reply,
        error: wire::text(step.error),
    });
    pb::BridgeResponse {
        run_id: run.id.to_string(),
        status,
        reply,
        error: wire::text(run.error),
        steps: steps.collect(),
        ended: wire::text(ended.map(|ended| ended.as_str())),
    }
}

pub(super) fn announcement(cursor: String, news: Announcement) -> pb::StreamAnnouncementsResponse {
    let duration_seconds = news.duration.as_secs_f64();
    let pb::Announcement { run_id, child_session_key, label, status, result, error, model, usage, finally, .. } =
        news.into();
    pb::StreamAnnouncementsResponse {
        cursor,
        run_id,
        child_session_key,
        label,
        status,
        result,
        error,
        model,
        duration_seconds,
        usage,
        finally,
    }
}

pub(super) fn session(policy: &Policy, session: &Session) -> pb::Session {
    let kind = match session.key.kind() {
        SessionKind::Main => pb::SessionKind::Main,
        SessionKind::Subagent => pb::SessionKind::Subagent,
        SessionKind::Group => pb::SessionKind::Group,
        SessionKind::Other => pb::SessionKind::Other,
    };
    let status = match session.turn {
        Some(_) => pb::SessionStatus::Running,
        None if !session.live.is_empty() => pb::SessionStatus::Waiting,
        None if session.is_archived() => pb::SessionStatus::Archived,
        None => pb::SessionStatus::Idle,
    };
    pb::Session {
        session_key: session.key.to_string(),
        agent_id: session.key.agent().to_string(),
        kind: kind.into(),
        label: wire::text(session.label.as_ref()),
        parent_session_key: wire::text(session.parent.as_ref()),
        status: status.into(),
        model: wire::text(model_chain(policy, session).first()),
        live_run_ids: session.live.iter().map(ToString::to_string).collect(),
        message_count: session.length.0,
        usage: Some(session.usage.into()),
        total_usage: Some(session.total_usage().into()),
        create_time: Some(wire::time(session.created)),
        update_time: Some(wire::time(session.updated)),
    }
}

/// An entry without reasoning or control words.
pub(super) fn message(mut entry: Entry) -> pb::Message {
    if let EntryBody::Model(reply) = &mut entry.body {
        (reply.text, reply.opaque) = (control_words::strip(&reply.text).into_owned(), None);
    }
    entry.into()
}
