//! People in chats and callers of the API.

use std::collections::BTreeMap;

use baton_proto::{
    registry::v1::{
        ChatKind, Place, ReceiveRequest, channel_service_server::ChannelService, control_service_server::ControlService,
    },
    v1,
};
use futures::FutureExt;
use tonic::{Code, Request, Status};

use crate::{
    history::{Stage, now},
    ledger::Ledger,
    model::{self, OWNER, SESSIONS, pick},
};

/// A request that can be sent again.
#[derive(Clone)]
enum Sent {
    Api(v1::SendRequest),
    Tool(v1::InvokeToolRequest),
    Chat(ReceiveRequest),
}

#[derive(Default)]
pub struct People {
    sent: Vec<Sent>,
    /// The run that the registry has named for each request id.
    accepted: BTreeMap<String, String>,
}

impl People {
    pub fn write(&mut self, stage: &mut Stage) {
        let commands =
            ["/skill now", "/continue", "/continue", "/status", "/stop", "/new", "/new Go.", "/subagents kill all"];
        let text = if stage.rng.u8(..8) == 0 { pick(&mut stage.rng, &commands) } else { "Go." }.to_owned();
        let number = self.sent.len();
        let request = if stage.rng.bool() {
            // Most sessions are shared, and so busy. The others keep the trees apart.
            let own = format!("agent:main:s{number}");
            let session_key = pick(&mut stage.rng, &[&SESSIONS[..], &[&own, &own]].concat()).to_owned();
            let request_id = number.to_string();
            Sent::Api(v1::SendRequest {
                message: text,
                session_key,
                request_id,
                timeout_seconds: Some(0),
                ..Default::default()
            })
        } else {
            let sender = pick(&mut stage.rng, &[OWNER, OWNER, "2", "3"]).to_owned();
            Sent::Chat(ReceiveRequest {
                platform: "telegram".into(),
                account: "default".into(),
                place: Some(Place { chat: sender.clone(), thread: String::new() }),
                kind: ChatKind::Direct.into(),
                message_id: number.to_string(),
                sender_id: sender,
                written_at: 10 * number as i64,
                edited: stage.rng.u8(..12) == 0,
                files: Vec::from_iter((stage.rng.u8(..8) == 0).then(v1::Upload::default)),
                text,
                ..Default::default()
            })
        };
        self.send_new(stage, request);
    }

    pub fn call_a_tool(&mut self, stage: &mut Stage) {
        let known = stage.ledger.lock().last_spawn();
        let (tool, arguments) = model::session_call(&mut stage.rng, &known);
        let request = v1::InvokeToolRequest {
            tool: tool.into(),
            arguments: arguments.to_string(),
            session_key: pick(&mut stage.rng, &SESSIONS).into(),
            request_id: self.sent.len().to_string(),
            attended: stage.rng.u8(..4) == 0,
        };
        self.send_new(stage, Sent::Tool(request));
    }

    pub fn repeat_a_request(&mut self, stage: &mut Stage) {
        if let Some(request) = stage.rng.choice(&self.sent).cloned() {
            stage.tally.note("late or repeated calls");
            self.send(stage, request);
        }
    }

    fn send_new(&mut self, stage: &mut Stage, request: Sent) {
        self.sent.push(request.clone());
        if !stage.strikes("lost calls", 30) {
            self.send(stage, request);
        }
    }

    fn send(&mut self, stage: &mut Stage, request: Sent) {
        let control = stage.replica.control();
        match request {
            Sent::Api(request) => {
                let id = request.request_id.clone();
                let Some(answer) = unless_refused(now(control.send(Request::new(request)))) else { return };
                let run = answer.into_inner().run_id;
                if let Some(first) = self.accepted.insert(id, run.clone()).filter(|first| *first != run) {
                    let is_deleted = !stage.ledger.lock().stored.contains(&first.parse().unwrap());
                    assert!(is_deleted, "a repeat of the request of {first} made the run {run}");
                }
            }
            // A caller that would have to wait hangs up.
            Sent::Tool(request) => drop(control.invoke_tool(Request::new(request)).now_or_never().map(unless_refused)),
            Sent::Chat(request) => drop(now(stage.replica.channels().receive(Request::new(request))).unwrap()),
        }
    }

    /// Returns whether a command was waiting.
    pub fn answer_an_approval(&mut self, stage: &mut Stage) -> bool {
        let waiting: Vec<_> = {
            let ledger = stage.ledger.lock();
            ledger
                .live
                .iter()
                .flat_map(|id| ledger.runs[id].approvals())
                .map(|approval| approval.id.to_string())
                .collect()
        };
        let Some(approval_id) = stage.rng.choice(waiting) else { return false };
        let answer = v1::ResolveApprovalRequest { approval_id, approve: stage.rng.bool() };
        now(stage.replica.control().resolve_approval(Request::new(answer))).unwrap();
        true
    }

    pub fn interfere(&mut self, stage: &mut Stage) {
        let (run_id, session_key) = {
            let ledger = stage.ledger.lock();
            let Some(id) = stage.rng.choice(&ledger.live) else { return };
            (id.to_string(), ledger.runs[id].session.to_string())
        };
        let control = stage.replica.control();
        match stage.rng.u8(..10) {
            0 => drop(now(control.delete_session(Request::new(v1::DeleteSessionRequest { session_key }))).unwrap()),
            1 => drop(now(control.reset_session(Request::new(v1::ResetSessionRequest { session_key }))).unwrap()),
            2..5 => drop(unless_refused(now(control.cancel_run(Request::new(v1::CancelRunRequest { run_id }))))),
            _ => {
                let steer = v1::SteerRunRequest { run_id, message: "Turn left.".into(), request_id: String::new() };
                unless_refused(now(control.steer_run(Request::new(steer))));
            }
        }
    }

    /// Resumes any run, most often one that has lately stopped short, and sometimes twice at once.
    pub fn resume(&mut self, stage: &mut Stage) {
        let run_id = {
            let ledger = stage.ledger.lock();
            let is_any = stage.rng.u8(..4) == 0;
            let candidates: Vec<_> =
                ledger.runs.values().rev().filter(|run| is_any || run.has_stopped_short()).take(12).collect();
            let Some(run) = stage.rng.choice(candidates) else { return };
            run.id.to_string()
        };
        let message = pick(&mut stage.rng, &["", "", "Mind the gap."]).to_owned();
        let request = v1::ResumeRunRequest {
            run_id,
            message,
            from_start: stage.rng.u8(..4) == 0,
            timeout_seconds: Some(0),
            ..Default::default()
        };
        let tries = (0..stage.rng.u8(1..=2))
            .filter_map(|_| unless_refused(now(stage.replica.control().resume_run(Request::new(request.clone())))));
        let mut started: Vec<_> = tries.map(|answer| answer.into_inner().run_id).collect();
        started.dedup();
        if let [first, second] = &started[..] {
            // A call through the API stands for its newest attempt, and that can end as it begins, for want of budget.
            let predecessor = stage.ledger.lock().runs[&second.parse().unwrap()].resumes.map(|it| it.run.to_string());
            assert_eq!(predecessor.as_ref(), Some(first), "two resumes started {started:?}");
        }
        stage.tally.note_many("resumes", started.len());
    }

    /// Every request that was acknowledged has run.
    pub fn check_requests(&self, ledger: &Ledger) {
        for run in self.accepted.values() {
            assert!(ledger.runs[&run.parse().unwrap()].ending().is_some(), "the request of {run} was lost");
        }
    }
}

/// A refusal is a fair answer to a random request. A failure of the registry is not.
fn unless_refused<T>(answer: Result<T, Status>) -> Option<T> {
    let is_failure = |status: &Status| matches!(status.code(), Code::Internal | Code::Unavailable | Code::DataLoss);
    answer.inspect_err(|status| assert!(!is_failure(status), "{status}")).ok()
}
