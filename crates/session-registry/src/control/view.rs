//! Stored state, as the public API shows it.

use baton_domain::{
    Announcement, Entry, EntryBody, Origin, RunId, SessionKind, control_words, json::unfenced, policy::Policy,
};
use baton_proto::{v1 as pb, wire};
use baton_transitions::{Engine, Join, Phase, Result, Run, RunKind, Session, Wait, model_chain};

pub(super) fn run_status(run: &Run) -> pb::RunStatus {
    match run.wait() {
        Some(Wait::Place(_) | Wait::Turn | Wait::Runner(_)) => pb::RunStatus::Queued,
        Some(Wait::Leased(..)) => pb::RunStatus::Running,
        Some(Wait::Calls | Wait::Backoff(_) | Wait::Children) => pb::RunStatus::Waiting,
        None => run.ending().map(Into::into).unwrap_or_default(),
    }
}

/// A run without its long texts.
pub(crate) fn run_summary(run: &Run) -> pb::Run {
    let kind = match run.kind() {
        RunKind::Request => pb::RunKind::Request,
        RunKind::Spawn => pb::RunKind::Spawn,
        RunKind::Send => pb::RunKind::Send,
        RunKind::Bridge => pb::RunKind::Bridge,
        RunKind::ToolCall => pb::RunKind::ToolCall,
        RunKind::Command => pb::RunKind::Command,
        RunKind::Process => pb::RunKind::Process,
        RunKind::Map => pb::RunKind::Map,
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
        parent_run_id: wire::text(run.parent.as_ref().map(|parent| parent.run)),
        root_run_id: run.source.root.to_string(),
        request: run.request.clone(),
        replies: Vec::new(),
        error: wire::text(run.error()),
        model: wire::text(run.agent().and_then(|agent| agent.model.as_ref())),
        usage: Some(run.usage.into()),
        total_usage: Some(run.total_usage.into()),
        create_time: Some(wire::time(run.timeline.created)),
        start_time: run.timeline.started.map(wire::time),
        end_time: run.ended_at().map(wire::time),
        activity: wire::text(run.activity()),
        phases: run.timeline.phases.iter().map(phase).collect(),
        approvals: approvals(run).collect(),
        origin: match &run.source.origin {
            Origin::Api => "api".to_owned(),
            Origin::Chat(address) => address.to_string(),
        },
        revision: run.revision,
        request_id: wire::text(run.idempotency.as_ref().map(|idempotency| idempotency.id.as_given())),
        reply_count: run.replies.count(),
        finally: Vec::new(),
        receipt: pb::Receipt::of(run.receipt.clone()),
        progress: String::new(),
        output: String::new(),
        diff: String::new(),
        resumes_run_id: wire::text(run.resumes.map(|earlier| earlier.run)),
        from_start: run.resumes.is_some_and(|earlier| earlier.from_start),
        resumed_by_run_id: wire::text(run.resumed_by),
        question: wire::text(run.question().map(|question| &question.text)),
        structured: String::new(),
        attention: String::new(),
        in_map: run.source.in_map,
        job_id: wire::text(run.source.unasked.as_ref().and_then(|unasked| unasked.job)),
        files: run.files.iter().cloned().map(Into::into).collect(),
        held: run.holds > 0 && !run.is_closed(),
        key: run.session.principal().name().to_owned(),
        counts: run.map().map(|map| pb::MapCounts {
            total: map.total,
            ok: map.ok,
            failed: map.failed,
            cancelled: map.cancelled,
            running: run.joins.iter().map(Join::open).sum(),
            wanted: map.until.unwrap_or(map.total),
        }),
    }
}

/// A run with its replies and the output of its `finally` steps.
pub(crate) fn run(engine: &mut Engine, id: RunId) -> Result<pb::Run> {
    let (replies, finally) = (engine.replies(id)?, engine.finally_reports(id)?);
    let diff = engine.run(id)?.diff.clone();
    Ok(pb::Run {
        structured: engine.structured(id)?.unwrap_or_default(),
        attention: engine.attention(id)?,
        diff: engine.text(&diff)?,
        replies,
        finally: finally.into_iter().map(Into::into).collect(),
        receipt: pb::Receipt::of(engine.receipt(id)?),
        progress: engine.progress(id)?,
        ..run_summary(engine.run(id)?)
    })
}

fn phase_kind(phase: Phase) -> pb::PhaseKind {
    match phase {
        Phase::Queued => pb::PhaseKind::Queued,
        Phase::Model => pb::PhaseKind::Model,
        Phase::Tools => pb::PhaseKind::Tools,
        Phase::Agents => pb::PhaseKind::Agents,
        Phase::Approval => pb::PhaseKind::Approval,
        Phase::Backoff => pb::PhaseKind::Backoff,
        Phase::Question => pb::PhaseKind::Question,
    }
}

pub(super) fn approvals(run: &Run) -> impl Iterator<Item = pb::Approval> {
    run.approvals().map(|approval| pb::Approval {
        approval_id: approval.id.to_string(),
        run_id: run.id.to_string(),
        session_key: run.session.to_string(),
        command: approval.command.clone(),
        expire_time: Some(wire::time(approval.expires.at)),
    })
}

pub(super) fn bridge(engine: &mut Engine, id: RunId) -> Result<pb::BridgeResponse> {
    let run = engine.run(id)?.clone();
    let mut steps = Vec::new();
    for step in run.flow().into_iter().flat_map(|flow| &flow.steps) {
        steps.push(pb::BridgeStep {
            session: step.member.name.clone(),
            status: step.ending.map_or(pb::RunStatus::Running, Into::into).into(),
            reply: engine.text(&step.reply)?,
            error: wire::text(step.error.as_ref()),
        });
    }
    Ok(pb::BridgeResponse {
        run_id: id.to_string(),
        status: run_status(&run).into(),
        reply: engine.replies(id)?.pop().unwrap_or_default(),
        error: wire::text(run.error()),
        steps,
        ended: wire::text(run.flow().and_then(|flow| flow.ended).map(|ended| ended.as_str())),
    })
}

pub(super) fn announcement(cursor: String, announcement: Announcement) -> pb::StreamAnnouncementsResponse {
    let duration_seconds = announcement.duration.as_secs_f64();
    let structured = if announcement.typed { unfenced(&announcement.result).to_owned() } else { String::new() };
    let pb::Announcement {
        run_id,
        child_session_key,
        label,
        status,
        result,
        error,
        model,
        usage,
        finally,
        receipt,
        progress,
        ..
    } = announcement.into();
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
        structured,
        usage,
        finally,
        receipt,
        progress,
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
        reply.text = control_words::strip(&reply.text).into_owned();
        reply.opaque = None;
    }
    entry.into()
}
