//! What must be true of any history.

use std::collections::BTreeSet;

use baton_domain::{Ending, Entry, EntryBody, Origin, ToolOutput};
use baton_transitions::{PostContent, Run, RunKind, State};
use serde_json::Value;

use crate::memory::{Ledger, Memory};

/// Phrases that show that the histories reach the hard cases.
pub const SITUATIONS: [&str; 12] = [
    "interrupted",
    "cycle of waits",
    "the reply will wake you",
    "so the work was cancelled",
    "budget.modelCalls",
    "budget.tokens",
    "it timed out",
    "max_rounds",
    "reply_skip",
    "nobody approved",
    "killed with the subagents tool",
    "Result of",
];

pub fn situations(memory: &Memory) -> BTreeSet<&'static str> {
    let all = format!("{:?}{:?}", memory.ledger.entries, memory.ledger.runs);
    SITUATIONS.into_iter().filter(|phrase| all.contains(phrase)).collect()
}

pub fn hold_at_any_time(memory: &Memory) {
    for run in memory.runs.values() {
        let session = &memory.sessions[&run.session];
        assert_eq!(run.turn().is_some(), session.turn == Some(run.id), "a session takes one turn at a time");
        assert_eq!(run.ending().is_none() && run.follows.is_none(), session.live.contains(&run.id));
        let parent = run.caller.as_ref().and_then(|caller| memory.runs.get(&caller.run));
        assert!(parent.is_none_or(|parent| run.requester().role <= parent.requester().role), "{run:#?} gained rights");
        assert!(run.requester().is_guest() || !session.is_guests(), "a guest's session works for another: {run:#?}");
        assert!(run.allowance.is_none_or(|allowance| run.total_usage.model_calls <= allowance.budget.model_calls));
    }
    for session in memory.sessions.values() {
        let is_throttled = session.live.iter().any(|id| matches!(memory.runs[id].state, State::Throttled(_)));
        assert!(
            session.turn.is_some() || session.inbox.is_empty() || is_throttled,
            "{} sleeps on its inbox",
            session.key
        );
    }
}

pub fn hold_at_the_end(memory: &Memory) {
    let ledger = &memory.ledger;
    for run in ledger.runs.values() {
        assert_eq!(ledger.ended.iter().filter(|id| **id == run.id).count(), 1, "{run:#?} did not end once");
        assert_eq!(run.ending() == Some(Ending::Ok), run.error.is_none(), "{run:#?}");
        assert!(run.finally.is_empty() && run.finally_reports.len() % 2 == 0, "{run:#?} skipped a finally step");
        assert!(run.kind != RunKind::ToolCall || run.answer.is_some(), "{run:#?} left its caller waiting");
        match &run.caller {
            Some(_) => reported_once(ledger, run),
            None if memory.runs.contains_key(&run.id) => accounted_for(memory, run),
            None => {}
        }
    }
    memory.transcripts.values().for_each(|transcript| every_call_has_one_result(transcript));
    assert!(memory.sessions.values().all(|session| session.is_idle() && session.turn.is_none()));
    assert!(memory.letters.is_empty(), "never delivered: {:?}", memory.letters);
    assert!(memory.records.is_empty(), "left behind: {:?}", memory.records.keys());
}

fn reported_once(ledger: &Ledger, run: &Run) {
    let parent = &ledger.runs[&run.caller.as_ref().unwrap().run];
    let announced = ledger.announcements.iter().filter(|news| news.run == run.id).count();
    let noted =
        ledger.entries.iter().filter(|e| matches!(&e.body, EntryBody::Announcement(news) if news.run == run.id));
    let noted = noted.count();
    let is_forgotten = noted == 0 && !run.finally_reports.is_empty() && ledger.reset.contains(&parent.session);
    assert!(noted == announced || is_forgotten, "an announcement must reach the transcript once: {run:#?}");

    let results = ledger.entries.iter().filter(|entry| entry.run == parent.id).filter_map(|entry| match &entry.body {
        EntryBody::ToolResult { tool, output, .. } if tool == "sessions_send" || tool == "sessions_bridge" => {
            Some(output)
        }
        _ => None,
    });
    let answer = parent.answer.iter().filter(|_| !parent.request.starts_with("subagents"));
    let inline = results.chain(answer).filter(|output| is_final_result_of(output, run)).count();
    let steps = parent.bridge.iter().flat_map(|bridge| &bridge.steps);
    let stepped = steps.filter(|step| step.run == Some(run.id) && step.ending == run.ending()).count();
    // A caller that was stopped inside a send has "cancelled" as that call's result.
    let is_covered = parent.ending() != Some(Ending::Ok) && run.ending() == Some(Ending::Cancelled);
    let reports = announced + inline + stepped;
    assert!(
        reports == 1 || (reports == 0 && is_covered && run.kind != RunKind::Spawn),
        "{reports} reports of {run:#?}"
    );
}

fn is_final_result_of(output: &ToolOutput, run: &Run) -> bool {
    let result: Value = serde_json::from_str(&output.text).unwrap();
    let is_final = match result["status"].as_str().unwrap() {
        "accepted" => false,
        "timeout" => output.text.contains("was cancelled."),
        _ => true,
    };
    is_final && result["runId"] == run.id.to_string()
}

/// A request's replies were each posted once, and its usage is that of its tree.
fn accounted_for(memory: &Memory, root: &Run) {
    let ledger = &memory.ledger;
    let posted = ledger.posts.iter().filter(|post| ledger.runs[&post.run.unwrap()].root == root.id).filter_map(
        |post| match &post.content {
            PostContent::Markdown(text) => Some(text.as_str()),
            _ => None,
        },
    );
    let expected: &[String] = if root.origin == Origin::Api { &[] } else { &root.replies };
    assert_eq!(posted.collect::<Vec<_>>(), expected);
    assert!(root.replies.iter().all(|reply| !reply.contains("_REPLY") && !reply.contains("REPLY_")));
    let tree = ledger.runs.values().filter(|run| run.root == root.id);
    assert_eq!(root.total_usage.model_calls, tree.map(|run| run.usage.model_calls).sum::<u32>());
    assert_eq!(root.holds, 0);
}

fn every_call_has_one_result(transcript: &[Entry]) {
    let mut open = BTreeSet::new();
    for entry in transcript {
        if let EntryBody::ToolResult { call, .. } = &entry.body {
            assert!(open.remove(call), "a result without an open call: {entry:?}");
            continue;
        }
        assert!(open.is_empty(), "{open:?} had no result before {entry:?}");
        if let EntryBody::Model(reply) = &entry.body {
            assert!(reply.calls.iter().all(|call| open.insert(&call.id)), "two calls share an id");
        }
    }
    assert!(open.is_empty(), "{open:?} never had a result");
}
