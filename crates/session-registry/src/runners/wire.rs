//! The runner protocol's messages, to and from the transitions' types.

use baton_domain::{CallId, Epoch, Seq, Step, ToolOutput};
use baton_proto::{
    WireError, optional, parse,
    registry::v1::{self as pb, claim_response::Message, commit_request, directive, outside_step},
    required, wire,
};
use baton_transitions::{Action, Assignment, Commit, Directive, Enclosed, Lease, OutsideStep, StepResult};
use prost::Message as _;

use super::pool::Order;
use crate::{
    registry::Registry,
    signals::{Scope, Topic},
};

/// A directive's messages end with the one that takes it past this size. The runner reads the rest.
const INLINE_BYTES: usize = 1 << 20;

pub(super) fn lease(lease: Lease) -> pb::Lease {
    pb::Lease { run_id: lease.run.to_string(), epoch: lease.epoch.0 }
}

pub(super) fn read_lease(lease: &pb::Lease) -> Result<Lease, WireError> {
    Ok(Lease { run: parse("run_id", &lease.run_id)?, epoch: Epoch(lease.epoch) })
}

pub(super) fn order(order: Order, registry: &Registry) -> pb::ClaimResponse {
    let message = match order {
        Order::Work(assignment) => {
            // Only now, so that a watcher who is not seen here is announced later on the same stream.
            let topics = Scope { session: assignment.session.clone(), root: assignment.root }.topics();
            let watched = registry.hub.has_any(&topics) || registry.peers.watch_any(&topics);
            let watch_keys = topics.iter().filter_map(Topic::watch_key).map(|key| key.0).collect();
            Message::Turn(pb::Turn { watched, watch_keys, ..turn(*assignment) })
        }
        Order::Watch(key) => Message::Watch(key.0),
        Order::Stop(revoked) => Message::Revoke(lease(revoked)),
        Order::Preview(id, assignment, messages) => {
            Message::Preview(pb::Preview { id, turn: Some(turn(*assignment)), messages })
        }
    };
    pb::ClaimResponse { message: Some(message) }
}

fn turn(assignment: Assignment) -> pb::Turn {
    pb::Turn {
        lease: Some(lease(assignment.lease)),
        open_run_ids: assignment.open_runs.iter().map(ToString::to_string).collect(),
        session_key: assignment.session.into(),
        root_run_id: assignment.root.to_string(),
        root_session_key: assignment.root_session.into(),
        subagent: assignment.subagent,
        in_map: assignment.in_map,
        output_schema: assignment.output_schema.unwrap_or_default(),
        private: assignment.private,
        skill_limit: assignment.skills.map(|names| pb::SkillLimit { names }),
        models: assignment.models.iter().map(ToString::to_string).collect(),
        thinking: wire::text(assignment.thinking.map(|level| level.as_str())),
        tools: assignment.tools.0.into_iter().map(Into::into).collect(),
        sandbox: assignment.sandbox.map(Into::into),
        seen: assignment.seen.iter().map(Into::into).collect(),
        folder: wire::text(assignment.folder.as_ref().map(|folder| folder.path.display())),
        create_folder: assignment.folder.is_some_and(|folder| folder.create),
        site: assignment
            .site
            .map(|site| pb::Site { folder: site.folder.display().to_string(), worktree: wire::text(site.worktree) }),
        named_folder: wire::text(assignment.named_folder.as_ref().map(|folder| folder.display())),
        traceparent: assignment.trace.unwrap_or_default(),
        context_start: assignment.context_start.0,
        compact_to: assignment.compact_to.0,
        watched: false,
        watch_keys: Vec::new(),
        directive: Some(directive(assignment.directive)),
    }
}

pub(super) fn directive(directive: Directive) -> pb::Directive {
    let mut bytes = 0;
    let messages = directive.entries.into_iter().map(baton_proto::v1::Message::from).take_while(|message| {
        let has_room = bytes < INLINE_BYTES;
        bytes += message.encoded_len();
        has_room
    });
    let action = directive.action.map(|action| match action {
        Action::CallModel { backoffs, command, needs_price, lacks_checklist, may_save_notes, is_saving_notes } => {
            directive::Action::CallModel(pb::CallModel {
                backoffs,
                command: wire::text(command),
                needs_price,
                lacks_checklist,
                may_save_notes,
                is_saving_notes,
            })
        }
        Action::RunTools { calls, awaits_approval } => directive::Action::RunTools(pb::RunTools {
            calls: calls.into_iter().map(Into::into).collect(),
            awaits_approval,
        }),
    });
    pb::Directive { step: directive.step.0, messages: messages.collect(), message_count: directive.length.0, action }
}

pub(super) fn read_commit(request: pb::CommitRequest) -> Result<Commit, WireError> {
    use commit_request::Outcome as Wire;
    let mut files = request.files;
    let result = match required("outcome", request.outcome)? {
        Wire::Reply(reply) => StepResult::Reply(reply.try_into()?),
        Wire::Tool(pb::ToolOutcome { result, exit_code, seen, files: given }) => {
            files = given;
            let result = required("result", result)?;
            StepResult::Tool(
                CallId::new(result.call_id),
                ToolOutput { text: result.output, failed: result.failed },
                exit_code,
                seen.into_iter().map(Into::into).collect(),
            )
        }
        Wire::Unconfinable(command) => StepResult::Unconfinable(CallId::new(command.call_id), command.reason),
        Wire::Compaction(pb::Compaction { summary, usage }) => {
            let summary = required("summary", summary)?;
            StepResult::Compaction {
                text: summary.text,
                keep_from: Seq(summary.keep_from),
                open: summary.open_requests.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
                usage: usage.unwrap_or_default().into(),
            }
        }
        Wire::Skill(pb::SkillExpansion { skill, allowed_tools }) => {
            let skill = required("skill", skill)?;
            StepResult::Skill { name: skill.name, text: skill.text, allowed_tools }
        }
        Wire::Backoff(pb::Backoff { delay, reason }) => {
            StepResult::Backoff(wire::read_span(delay.unwrap_or_default()), reason)
        }
        Wire::Outside(pb::OutsideStep { step }) => StepResult::Outside(match required("step", step)? {
            outside_step::Step::Opened(id) => OutsideStep::Opened(optional(id)),
            outside_step::Step::Worked(pb::OutsideWork { text, call, output, failed }) => {
                OutsideStep::Worked(text, required("call", call)?.into(), ToolOutput { text: output, failed })
            }
            outside_step::Step::Asks(what) => OutsideStep::Asks(what),
            outside_step::Step::Waits(_) => OutsideStep::Waits,
        }),
        Wire::Notice(text) => StepResult::Notice(text),
        Wire::NothingToCheck(_) => StepResult::NothingToCheck,
        Wire::AskForNotes(text) => StepResult::AskForNotes(text),
        Wire::NoNotes(_) => StepResult::NoNotes,
        Wire::Failure(error) => StepResult::Failure(required("failure", optional(error))?),
        Wire::Release(release) => {
            StepResult::Release(release.unstarted_call_ids.into_iter().map(CallId::new).collect())
        }
    };
    Ok(Commit {
        lease: read_lease(&required("lease", request.lease)?)?,
        step: Step(request.step),
        known: Seq(request.message_count),
        draining: request.draining,
        result,
        enclosed: Enclosed { files: files.into_iter().map(Into::into).collect(), unsent: request.unsent },
    })
}
