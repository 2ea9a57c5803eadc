//! Runners that speak the real protocol over a network which loses, repeats and reorders their calls.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::site::{Prepared, Saved, own_calls};
use baton_proto::{
    RUNNER_PROTOCOL,
    registry::v1::{
        self as pb, claim_request, claim_response::Message, commit_request::Outcome, directive::Action,
        outside_step::Step, runner_service_server::RunnerService,
    },
    v1, wire,
};
use baton_session_registry::Connection;
use baton_store::Clock;
use baton_transitions::CallState;
use fastrand::Rng;
use tonic::Request;

use crate::{
    history::{Stage, now},
    model::{self, pick},
};

pub struct Runners {
    all: Vec<Runner>,
    /// Copies of commits that the network delivers later, if at all.
    strays: Vec<pb::CommitRequest>,
    /// The lease under which each changing tool of each run was begun.
    begun: BTreeMap<String, pb::Lease>,
}

#[derive(Default)]
struct Runner {
    /// Empty until it first connects.
    id: String,
    slots: u32,
    connections: u32,
    stream: Option<Connection>,
    turns: Vec<Turn>,
    unlisted: Vec<pb::Lease>,
    /// For how many more ticks it does nothing. Afterwards it still believes in its leases.
    frozen_for: u32,
}

struct Turn {
    lease: pb::Lease,
    root_session_key: String,
    directive: pb::Directive,
    /// The commit that it repeats until it has an answer.
    unanswered: Option<pb::CommitRequest>,
}

impl Runners {
    pub fn new(rng: &mut Rng) -> Self {
        let all = (0..rng.u8(1..=3)).map(|_| Runner { slots: rng.u32(1..=6), ..Runner::default() }).collect();
        Self { all, strays: Vec::new(), begun: BTreeMap::new() }
    }

    /// Has one runner take one step of one turn. Returns whether any had a turn.
    pub fn work(&mut self, stage: &mut Stage) -> bool {
        for runner in self.all.iter_mut().filter(|runner| runner.frozen_for == 0) {
            runner.connect(stage);
            runner.read_orders(stage, &mut self.begun);
        }
        let busy = self.all.iter_mut().filter(|runner| runner.frozen_for == 0 && !runner.turns.is_empty());
        let Some(runner) = stage.rng.choice(busy.collect::<Vec<_>>()) else { return false };
        let index = stage.rng.usize(..runner.turns.len());
        let turn = &mut runner.turns[index];
        let request = turn.unanswered.take().unwrap_or_else(|| turn.next_commit(stage));
        if stage.has_faults && stage.rng.u8(..8) == 0 {
            self.strays.push(request.clone());
        }
        turn.unanswered = Some(request.clone());
        if stage.strikes("lost calls", 30) {
            return true;
        }
        let directive = commit(stage, request);
        if stage.strikes("lost answers", 20) {
            return true;
        }
        turn.unanswered = None;
        if !turn.follow(directive, &mut self.begun) {
            runner.end_turn(index);
        }
        true
    }

    pub fn deliver_a_stray_call(&mut self, stage: &mut Stage) {
        if let Some(index) = stage.rng.choice(0..self.strays.len()) {
            stage.tally.note("late or repeated calls");
            commit(stage, self.strays.swap_remove(index));
        }
    }

    /// What runners do on their timers: connect again, and renew.
    pub fn keep_in_touch(&mut self, stage: &mut Stage) {
        for runner in &mut self.all {
            if runner.frozen_for > 0 {
                runner.frozen_for -= 1;
                continue;
            }
            runner.connect(stage);
            if !stage.strikes("lost calls", 10) {
                runner.renew(stage);
            }
        }
    }

    pub fn fail_one(&mut self, stage: &mut Stage) {
        let runner = stage.rng.choice(&mut self.all).unwrap();
        if stage.rng.u8(..3) == 0 {
            stage.tally.note("frozen runners");
            runner.frozen_for = pick(&mut stage.rng, &[2, 12]);
        } else {
            stage.tally.note("runner crashes");
            *runner = Runner { slots: runner.slots, ..Runner::default() };
        }
    }

    /// The orders that were on their way are lost with the streams.
    pub fn lose_their_streams(&mut self) {
        for runner in &mut self.all {
            runner.stream = None;
        }
    }
}

impl Runner {
    fn connect(&mut self, stage: &mut Stage) {
        if self.stream.is_some() {
            return;
        }
        if self.id.is_empty() {
            self.id = stage.clock.new_id().to_string();
        }
        self.connections += 1;
        let hello = pb::Hello {
            runner_id: self.id.clone(),
            connection: self.connections,
            host: "simulated".into(),
            slots: self.slots,
            credit: self.slots.saturating_sub(self.turns.len() as u32),
            protocol: RUNNER_PROTOCOL,
        };
        self.stream = Some(now(stage.replica.connect(hello)).unwrap());
    }

    fn read_orders(&mut self, stage: &mut Stage, begun: &mut BTreeMap<String, pb::Lease>) {
        while let Some(order) = self.stream.as_mut().and_then(Connection::try_next) {
            match order.message.unwrap() {
                Message::Turn(_) if stage.strikes("lost assignments", 100) => self.give_credit(),
                Message::Turn(offer) => {
                    let (lease, root_session_key) = (offer.lease.unwrap(), offer.root_session_key);
                    let mut turn =
                        Turn { lease, root_session_key, directive: pb::Directive::default(), unanswered: None };
                    assert!(turn.follow(offer.directive.unwrap(), begun), "a runner was given nothing to do");
                    self.turns.push(turn);
                }
                Message::Watch(_) => {}
                Message::Preview(_) => panic!("nobody asked for a prompt"),
                // A revocation is only a hint, so the registry must not depend on it.
                Message::Revoke(_) if stage.rng.bool() => {}
                Message::Revoke(lease) => self.drop_turn(&lease),
            }
        }
    }

    fn renew(&mut self, stage: &mut Stage) {
        let leases = self.turns.iter().map(|turn| turn.lease.clone()).collect();
        let unlisted = std::mem::take(&mut self.unlisted);
        let request = pb::RenewRequest { runner_id: self.id.clone(), leases, leaving: false, unlisted };
        let answer = now(stage.replica.runners().renew(Request::new(request))).unwrap().into_inner();
        self.unlisted = answer.unlisted;
        if !stage.strikes("lost answers", 3) {
            answer.revoked.iter().for_each(|lease| self.drop_turn(lease));
        }
    }

    fn drop_turn(&mut self, lease: &pb::Lease) {
        if let Some(index) = self.turns.iter().position(|turn| turn.lease == *lease) {
            self.end_turn(index);
        }
    }

    fn end_turn(&mut self, index: usize) {
        self.turns.swap_remove(index);
        self.give_credit();
    }

    fn give_credit(&mut self) {
        if let Some(stream) = &mut self.stream {
            now(stream.receive(pb::ClaimRequest { message: Some(claim_request::Message::Credit(1)) }));
        }
    }
}

impl Turn {
    /// Begins what a directive asks for. Returns false if it ends the turn.
    fn follow(&mut self, directive: pb::Directive, begun: &mut BTreeMap<String, pb::Lease>) -> bool {
        if let Some(Action::RunTools(tools)) = &directive.action {
            let changing: Vec<_> = tools
                .calls
                .iter()
                .filter(|call| call.tool != "read" && !call.tool.starts_with(own_calls::PREFIX))
                .collect();
            assert!(!tools.calls.is_empty() && changing.len() <= 1, "changing tools must run one at a time: {tools:?}");
            for call in changing {
                // What a model ordered must never run again, in this run or in one that resumes it.
                let is_runtimes = call.call_id.starts_with("verify_") || call.call_id.starts_with("finally_");
                let deed = match is_runtimes {
                    true => format!("{} {} {}", self.lease.run_id, call.call_id, call.arguments),
                    false => call.arguments.clone(),
                };
                let first = begun.entry(deed).or_insert_with(|| self.lease.clone());
                assert_eq!(*first, self.lease, "{call:?} was run twice");
            }
        }
        self.directive = directive;
        self.directive.action.is_some()
    }

    fn next_commit(&self, stage: &mut Stage) -> pb::CommitRequest {
        let rng = &mut stage.rng;
        let roll = if stage.has_faults { rng.u8(..50) } else { u8::MAX };
        let outcome = match (self.directive.action.as_ref().unwrap(), roll) {
            (_, 0) => Outcome::Release(pb::Release::default()),
            (_, 1) => Outcome::Failure("the model is retired".into()),
            (Action::RunTools(tools), _) => {
                let v1::ToolCall { call_id, tool, arguments } = pick(rng, &tools.calls);
                if tool == own_calls::OUTSIDE && roll < 44 {
                    let call = Some(v1::ToolCall { tool: "tool".into(), ..Default::default() });
                    let steps = [
                        Step::Opened("one".into()),
                        Step::Opened(String::new()),
                        Step::Asks("Patch".into()),
                        Step::Waits(true),
                        Step::Worked(pb::OutsideWork { call, ..Default::default() }),
                    ];
                    Outcome::Outside(pb::OutsideStep { step: Some(pick(rng, &steps)) })
                } else if roll < 8 && tool == "exec" && !arguments.contains("elevated") {
                    Outcome::Unconfinable(pb::Unconfinable { call_id, reason: "no Landlock".into() })
                } else {
                    let output = match tool.as_str() {
                        own_calls::CHORE if call_id == "prepare" => {
                            serde_json::json!(Prepared { base: Some("0".into()), ..Default::default() }).to_string()
                        }
                        own_calls::CHORE => serde_json::json!(Saved::default()).to_string(),
                        _ => "done".into(),
                    };
                    let result = v1::ToolResult { call_id, tool, output, failed: roll == 9 };
                    Outcome::Tool(pb::ToolOutcome {
                        result: Some(result),
                        exit_code: Some(rng.i32(0..=1)),
                        ..Default::default()
                    })
                }
            }
            (Action::CallModel(call), _) if !call.command.is_empty() => {
                let skill = v1::SkillMessage { name: call.command.clone(), text: "Do it.".into() };
                Outcome::Skill(pb::SkillExpansion { skill: Some(skill), allowed_tools: vec!["sessions_*".into()] })
            }
            (_, 2) => {
                Outcome::Backoff(pb::Backoff { delay: Some(wire::span(Duration::from_secs(3))), reason: "busy".into() })
            }
            (_, 3) => {
                let summary = v1::Summary {
                    text: "So far.".into(),
                    keep_from: self.directive.message_count,
                    ..Default::default()
                };
                Outcome::Compaction(pb::Compaction { summary: Some(summary), usage: None })
            }
            (_, u8::MAX) => Outcome::Reply(model::reply("Done.", Vec::new())),
            _ => Outcome::Reply(model::random_reply(rng, &stage.ledger.lock().last_spawn())),
        };
        pb::CommitRequest {
            lease: Some(self.lease.clone()),
            step: self.directive.step,
            message_count: self.directive.message_count,
            draining: stage.has_faults && rng.u8(..30) == 0,
            root_session_key: self.root_session_key.clone(),
            outcome: Some(outcome),
            ..Default::default()
        }
    }
}

/// Delivers a commit. One that is stale, or that repeats a model's step, must change nothing.
fn commit(stage: &mut Stage, request: pb::CommitRequest) -> pb::Directive {
    let lease = request.lease.as_ref().unwrap();
    let (is_stale, is_repeat, commits) = {
        let ledger = stage.ledger.lock();
        let run = &ledger.runs[&lease.run_id.parse().unwrap()];
        let is_stale = run.lease().is_none_or(|(current, _)| current.epoch.0 != lease.epoch);
        // The answer to a repeat may start a command that has been approved meanwhile.
        let has_news = request.draining || run.calls().iter().any(|open| open.state == CallState::Cleared);
        (is_stale, run.attempts.step.0 != request.step && !has_news, ledger.commits)
    };
    let directive = now(stage.replica.runners().commit(Request::new(request))).unwrap().into_inner().directive.unwrap();
    if is_stale {
        stage.tally.note("stale commits");
        assert_eq!(directive.action, None, "a stale lease was given work");
    }
    assert!(
        !(is_stale || is_repeat) || stage.ledger.lock().commits == commits,
        "a stale or repeated commit was stored"
    );
    directive
}
