//! From format 1 to format 2: the part that each document allows by itself.
//!
//! Format 1 kept a run's children in the run's own document. What follows from other rows is added for the work in
//! flight by [`super::v1_links`], once, when the database is migrated.

use serde::Deserialize;
use serde_json::{Value, json};

/// A run of format 1. Every field is named here, so that none can be dropped unnoticed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Run {
    pub id: Value,
    revision: u32,
    kind: String,
    pub session: String,
    label: Value,
    pub caller: Option<Caller>,
    pub root: uuid::Uuid,
    nesting: u32,
    origin: Value,
    request_id: Value,
    request: String,
    trace: Value,
    created: i64,
    started: Value,
    phases: Value,
    pub state: Value,
    job: Option<Job>,
    epoch: u32,
    step: u32,
    turns: u32,
    losses: u32,
    clock: Value,
    holds: u32,
    pub children: Vec<Child>,
    pub steers: Vec<uuid::Uuid>,
    steer_requests: Vec<String>,
    finally: Vec<String>,
    ticket: Option<Value>,
    threaded: bool,
    bridge: Value,
    replies: Vec<String>,
    skipped: bool,
    error: Option<String>,
    answer: Option<Value>,
    finally_reports: Value,
    model: Value,
    usage: Value,
    total_usage: Value,
    allowance: Value,
}

#[derive(Deserialize)]
pub(super) struct Caller {
    pub run: uuid::Uuid,
    pub session: String,
}

#[derive(Deserialize)]
pub(super) struct Child {
    pub run: uuid::Uuid,
    pub batch: u32,
    pub delivery: Value,
    pub news: Option<uuid::Uuid>,
}

#[derive(Deserialize)]
struct Job {
    purpose: Value,
    calls: Vec<Value>,
}

pub(super) fn upgrade_run(old: Value) -> Option<Value> {
    Run::deserialize(old).ok()?.upgraded()
}

pub(super) fn upgrade_session(mut session: Value) -> Option<Value> {
    session.as_object_mut()?.remove("started");
    for item in session.get_mut("inbox")?.as_array_mut()? {
        if let Some(note) = item.get("note") {
            *item = json!({"notes": mailbox(note.get(1)?, 1)});
        } else if let Some(start) = item.get("start") {
            *item = json!({"start": [start.get(0)?, mailbox(start.get(1)?, 1)]});
        }
    }
    Some(session)
}

/// A mailbox takes the id of its first letter.
pub(super) fn mailbox(first_letter: impl serde::Serialize, length: usize) -> Value {
    json!({"id": first_letter, "length": length})
}

impl Run {
    pub fn is_live(&self) -> bool {
        self.state.get("ended").is_none()
    }

    pub fn is_spawn(&self) -> bool {
        self.kind == "spawn"
    }

    /// The `{run, until, cancel}` of the open call with this id.
    pub fn wait_of(&self, call: &Value) -> Option<&Value> {
        self.job.as_ref()?.calls.iter().find(|open| open["call"]["id"] == *call)?["state"].get("awaiting")
    }

    /// Format 1 did not note when a deadline was set, and knew no outage before the upgrade's own.
    pub fn deadline(&self, at: &Value) -> Value {
        json!({"at": at, "set": self.created})
    }

    pub fn upgraded(&self) -> Option<Value> {
        let parent = self
            .caller
            .as_ref()
            .map(|caller| json!({"run": caller.run, "session": caller.session, "join": 0, "nesting": self.nesting}));
        let clock = match self.clock.get("running") {
            Some(at) => json!({"running": self.deadline(at)}),
            None => self.clock.clone(),
        };
        Some(json!({
            "id": self.id,
            "revision": self.revision,
            "session": self.session,
            "label": self.label,
            "request": self.request,
            "source": self.source(),
            "parent": parent,
            "idempotency": self.request_id.as_str().map(|id| json!({"id": id, "digest": null})),
            "work": self.work()?,
            "state": self.upgraded_state()?,
            "attempts": {"epoch": self.epoch, "step": self.step, "losses": self.losses},
            "clock": clock,
            "open_approvals": self.holds,
            "replies": {"count": self.replies.len(), "first": self.replies},
            "timeline": {"created": self.created, "started": self.started, "phases": self.phases},
            "usage": self.usage,
            "total_usage": self.total_usage,
            "allowance": self.allowance,
        }))
    }

    fn source(&self) -> Value {
        let mut source =
            json!({"root": self.root, "session": self.session, "origin": self.origin, "trace": self.trace});
        // Format 1 did not record who wrote in a chat. Such a run keeps the workspace in which it began, as a member's
        // does, and gets nothing that is only for owners or for private conversations.
        if self.origin != "api" {
            source["requester"] = json!({"role": "member", "sender": null, "in_group": true, "may_approve": false, "tools": [], "skills": null});
        }
        source
    }

    fn purpose(&self, name: &str) -> Option<&Value> {
        let purpose = &self.job.as_ref()?.purpose;
        purpose.get(name).or((purpose == name).then_some(purpose))
    }

    fn upgraded_state(&self) -> Option<Value> {
        if let Some(ended) = self.state.get("ended") {
            return Some(json!({"ended": [self.outcome(ended.get(0)?), ended.get(1)?]}));
        }
        let wait = match (self.state.as_str(), self.state.get("throttled"), self.state.get("ready")) {
            (Some("queued"), ..) => json!("turn"),
            (Some("blocked"), ..) => json!("calls"),
            (Some("joining"), ..) => json!("children"),
            (_, Some(task), _) => json!({"place": mailbox(task, 1)}),
            (.., Some(since)) => json!({"runner": since}),
            _ => self.state.clone(),
        };
        Some(match self.purpose("finally") {
            Some(ending) => json!({"closing": [self.outcome(ending), wait]}),
            None => json!({"live": wait}),
        })
    }

    fn outcome(&self, ending: &Value) -> Value {
        let cause = match ending.as_str() {
            Some("ok") => return json!("done"),
            Some("timeout") => "deadline",
            Some("cancelled") => "cancelled",
            _ => "unrecorded",
        };
        json!({"failed": {"cause": cause, "text": self.error.as_deref().unwrap_or_default()}})
    }

    fn work(&self) -> Option<Value> {
        Some(match self.kind.as_str() {
            "command" => json!("command"),
            "bridge" => json!({"flow": self.bridge}),
            "tool_call" => json!({"api_call": self.api_call()?}),
            task => json!({"agent": [task, self.agent()]}),
        })
    }

    fn api_call(&self) -> Option<Value> {
        let (state, started) = match &self.answer {
            Some(answer) => {
                let result: Value = serde_json::from_str(answer["text"].as_str()?).unwrap_or_default();
                let session = result.get("childSessionKey").or(result.get("sessionKey"));
                let started = result.get("runId").map(|run| json!({"run": run, "session": session}));
                (json!({"answered": {"result": answer["text"], "failed": answer["failed"]}}), started)
            }
            None => {
                let call = self.calls().pop()?;
                let started = call["state"].get("awaiting").map(|run| json!({"run": run, "session": null}));
                (json!({"open": call}), started)
            }
        };
        Some(json!({"state": state, "started": started, "agent": self.agent()}))
    }

    fn agent(&self) -> Value {
        let is_closing = self.purpose("finally").is_some();
        let failure = self.error.as_ref().filter(|_| self.is_live() && !is_closing);
        json!({
            "turn": self.purpose("turn").map(|turn| self.turn(turn)),
            "turns": self.turns,
            "model": self.model,
            "failure": failure.map(|text| json!({"cause": "unrecorded", "text": text})),
            "skipped": self.skipped,
            "corrections": self.steers.first().map(|first| mailbox(first, self.steers.len())),
            "correction_ids": self.steer_requests.iter().map(|id| json!([id, null])).collect::<Value>(),
            "finally": {
                "planned": self.finally,
                "open": if is_closing { self.calls() } else { Vec::new() },
                "done": self.finally_reports,
            },
            "place": self.ticket.as_ref().map(|ticket| json!({"queue": ticket["lane"], "number": ticket["number"]})),
            "threaded": self.threaded,
        })
    }

    fn turn(&self, old: &Value) -> Value {
        let mut turn = old.clone();
        // The announcements that woke a turn were always appended one after the other.
        let woken_by = old["woken_by"].as_array().map_or(&[][..], Vec::as_slice);
        let start = woken_by.first().and_then(Value::as_u64).unwrap_or(0);
        turn["woken_by"] = json!({"start": start, "end": start + woken_by.len() as u64});
        turn["calls"] = self.calls().into();
        turn
    }

    fn calls(&self) -> Vec<Value> {
        let mut calls = self.job.as_ref().map(|job| job.calls.clone()).unwrap_or_default();
        for state in calls.iter_mut().filter_map(|open| open.get_mut("state")) {
            if let Some(wait) = state.get_mut("awaiting") {
                *wait = wait["run"].clone();
            } else if let Some(expires) = state.pointer_mut("/asking/expires") {
                *expires = self.deadline(expires);
            }
        }
        calls
    }
}
