//! What must be true of any history.

use std::collections::BTreeSet;

use baton_config::LiveConfig;
use baton_domain::{CallId, Ending, Entry, EntryBody, Origin};
use baton_store::Store;
use baton_transitions::{
    ApiCall, ApiCallState, CallState, Changes, CheckoutState, Delivery, Engine, OnEnd, PostContent, Run, RunKind,
    Session, Snapshot, Wait, Waiting,
};
use serde_json::Value;

use crate::{history::now, ledger::Ledger};

/// The hard cases, each with a phrase that shows that a history has reached it.
pub const SITUATIONS: [(&str, &str); 23] = [
    ("maps", "items done"),
    ("values sent back", "That reply cannot be used"),
    ("values that never fitted", "does not fit the schema"),
    ("waits for any child", "\"pending\":"),
    ("background commands that ended", "sessionId "),
    ("worktrees", "a git worktree"),
    ("forks", "now a fork"),
    ("outside agents reloaded", "interrupted by a restart"),
    ("checks that failed for good", "its check"),
    ("questions answered", "\"answer\":"),
    ("children warned", "nearly spent"),
    ("children over their own budget", "that its spawn gave it"),
    ("interrupted commands", "interrupted"),
    ("refused cycles", "cycle of waits"),
    ("late replies", "the reply will wake you"),
    ("sends cancelled at their timeout", "so the work was cancelled"),
    ("budgets of calls spent", "budget.modelCalls"),
    ("budgets of tokens spent", "budget.tokens"),
    ("runs timed out", "it timed out"),
    ("debates to their last round", "max_rounds"),
    ("debates skipped", "reply_skip"),
    ("approvals expired", "nobody approved"),
    ("children killed", "killed with the subagents tool"),
];

/// Compares a commit with the state before it.
pub fn hold_across(ledger: &Ledger, changes: &Changes) {
    for run in changes.changed_runs() {
        let Some(before) = ledger.runs.get(&run.id) else { continue };
        assert!(before.ending().is_none() || before.state() == run.state(), "an ended run changed state: {run:#?}");
        assert!(
            before.resumed_by.is_none() || before.resumed_by == run.resumed_by,
            "a run was resumed twice: {run:#?}"
        );
        let turns = |run: &Run| run.agent().map(|agent| agent.turns);
        assert!(!before.is_closed() || turns(before) == turns(run), "a closed run was woken: {run:#?}");
        let is_new_lease = run.lease().is_some() && run.wait() != before.wait();
        assert!(!is_new_lease || run.attempts.epoch > before.attempts.epoch, "two leases share an epoch: {run:#?}");
        // A call through the API ends as the work that it left running does.
        let timed_out = run.ending() == Some(Ending::Timeout) && run.api_call().is_none_or(|call| !call.follows);
        let is_early = timed_out && ledger.clock.uptime() < ledger.earliest_timeout[&run.id];
        assert!(!is_early, "a run timed out for time in which Baton was down: {run:#?}");
    }
}

/// Checks every row that a commit has changed, and the rows that lead to it.
pub fn hold_after(ledger: &Ledger, changes: &Changes) {
    let (mut runs, mut sessions) = (BTreeSet::new(), BTreeSet::new());
    for run in changes.changed_runs() {
        runs.extend([run.id].into_iter().chain(run.parent.as_ref().map(|parent| parent.run)));
        sessions.extend([&run.session].into_iter().chain(run.parent.as_ref().map(|parent| &parent.session)));
    }
    sessions.extend(changes.sessions.iter().filter(|(_, row)| row.changed).map(|(key, _)| key));
    for run in runs.iter().filter(|id| ledger.stored.contains(id)).map(|id| &ledger.runs[id]) {
        run_is_sound(ledger, run);
        waits_for_something(ledger, run);
    }
    sessions.into_iter().filter_map(|key| ledger.sessions.get(key)).for_each(|it| session_is_sound(ledger, it));
}

fn run_is_sound(ledger: &Ledger, run: &Run) {
    let session = &ledger.sessions[&run.session];
    assert_eq!(run.turn().is_some(), session.turn == Some(run.id), "a session takes one turn at a time");
    let follows = run.api_call().is_some_and(|call| call.follows);
    assert_eq!(run.ending().is_none() && !follows, session.live.contains(&run.id), "{run:#?}");
    let role = run.source.requester.role;
    assert!(
        run.parent.as_ref().is_none_or(|it| role <= ledger.runs[&it.run].source.requester.role),
        "{run:#?} gained rights"
    );
    assert!(run.source.requester.is_guest() || !session.is_guests(), "a guest's session works for another: {run:#?}");
    assert!(run.allowance.is_none_or(|it| run.total_usage.model_calls <= it.budget.model_calls), "overspent: {run:#?}");

    if let Some(earlier) = run.resumes {
        let old = &ledger.runs[&earlier.run];
        assert!(old.ending().is_some() && old.resumed_by == Some(run.id) && old.session == run.session, "{run:#?}");
        // One that ended well goes on only to hear of work below it, so it reads no task and begins no step again.
        let repeats_good_work =
            !old.has_stopped_short() && !earlier.from_start && !ledger.children.contains_key(&run.id);
        assert!(!repeats_good_work || old.is_composite(), "work that ended well was resumed: {run:#?}");
    }
    let children: Vec<_> = ledger.children.get(&run.id).into_iter().flatten().map(|id| &ledger.runs[id]).collect();
    assert_eq!(run.busy_children as usize, children.iter().filter(|child| child.is_busy()).count(), "{run:#?}");
    let live_joins: Vec<_> =
        children.iter().filter(|it| it.ending().is_none()).map(|it| it.parent.as_ref().unwrap().join).collect();
    assert!(live_joins.iter().all(|join| run.join(*join).is_some()), "a child has lost its join: {run:#?}");
    for join in &run.joins {
        assert_eq!(
            join.open() as usize,
            live_joins.iter().filter(|id| **id == join.id).count(),
            "miscounted: {run:#?}"
        );
    }
}

/// A run that waits for nothing has missed its wake-up.
fn waits_for_something(ledger: &Ledger, run: &Run) {
    let has_call = |wanted: fn(&CallState) -> bool| run.calls().iter().any(|open| wanted(&open.state));
    let is_justified = match run.wait() {
        None => !run.joins.iter().any(|join| matches!(join.on_end, OnEnd::Wake(_) | OnEnd::Answer(_))),
        Some(Wait::Place(_)) => run.agent().is_some_and(|agent| agent.has_place()),
        Some(Wait::Turn) => {
            let is_ours = |item: &Waiting| matches!(item, Waiting::Start(id, _) | Waiting::Wake(id) if *id == run.id);
            ledger.sessions[&run.session].inbox.iter().any(is_ours)
        }
        Some(Wait::Runner(_) | Wait::Leased(..) | Wait::Backoff(_)) => {
            run.turn().is_some_and(|turn| turn.reserved)
                || has_call(|it| matches!(it, CallState::Cleared | CallState::Started))
        }
        Some(Wait::Calls) => has_call(|state| {
            matches!(
                state,
                CallState::Asking(_) | CallState::Questioning(_) | CallState::Awaiting(_) | CallState::Watching(_)
            )
        }),
        Some(Wait::Children) => match run.api_call().and_then(ApiCall::followed) {
            Some(work) => ledger.live.contains(&work),
            None => {
                run.agent().is_none_or(|agent| agent.corrections.is_none())
                    && run.joins.iter().any(|join| join.on_end.is_awaited() && join.open() > 0)
            }
        },
    };
    assert!(is_justified, "a run waits for nothing: {run:#?}");
}

fn session_is_sound(ledger: &Ledger, session: &Session) {
    let is_held_back = session
        .live
        .iter()
        .any(|id| matches!(ledger.runs[id].wait(), Some(Wait::Place(_))) || ledger.runs[id].gathers_until().is_some());
    assert!(session.turn.is_some() || session.inbox.is_empty() || is_held_back, "{} sleeps on its inbox", session.key);
    let started = || ledger.started_by.get(&session.key).into_iter().flatten().map(|id| &ledger.runs[id]);
    assert_eq!(session.busy_children as usize, started().filter(|run| run.is_busy()).count(), "{session:#?}");
    let live_spawns = started()
        .filter(|run| run.kind() == RunKind::Spawn && run.ending().is_none() && item_of(run).is_none())
        .count();
    assert_eq!(session.live_spawns as usize, live_spawns, "{session:#?}");
}

/// A transcript has no gap, and each call has one result before anything else is said.
pub fn joins_its_transcript((length, open): &mut (u32, BTreeSet<CallId>), entry: &Entry) {
    assert_eq!(entry.seq.0, *length, "a transcript has a gap");
    *length += 1;
    if let EntryBody::ToolResult { call, .. } = &entry.body {
        return assert!(open.remove(call), "a result without an open call: {entry:?}");
    }
    assert!(open.is_empty(), "{open:?} had no result before {entry:?}");
    if let EntryBody::Model(reply) = &entry.body {
        assert!(reply.calls.iter().all(|call| open.insert(call.id.clone())), "two calls share an id");
    }
}

pub fn hold_at_the_end(ledger: &Ledger) {
    for run in ledger.runs.values() {
        assert!(ledger.ended.contains(&run.id) && !run.is_busy() && run.joins.is_empty(), "{run:#?} did not end");
        let finally = run.agent().map(|agent| agent.finally.clone()).unwrap_or_default();
        let has_run_all = finally.planned.is_empty() && finally.open.is_empty() && finally.done.len().is_multiple_of(2);
        assert!(has_run_all, "{run:#?} skipped a finally step");
        assert!(run.api_call().is_none_or(ApiCall::is_answered), "{run:#?} left its caller waiting");
        assert!(run.holds == 0 || !ledger.stored.contains(&run.id), "{run:#?}");
        if let Some(map) = run.map() {
            let items = || ledger.items.range((run.id, 0)..(run.id, u32::MAX)).map(|(_, item)| item);
            let counts = [
                items().count(),
                items().filter(|it| it.ending == Some(Ending::Ok)).count(),
                items().filter(|it| it.has_failed()).count(),
            ];
            assert_eq!(counts, [map.total, map.ok, map.failed].map(|count| count as usize), "miscounted: {run:#?}");
        }
        if run.process().is_some() {
            exit_is_told_once(ledger, run);
        } else if let Some(number) = item_of(run) {
            let item = &ledger.items[&(run.parent.as_ref().unwrap().run, number)];
            assert!(item.run != Some(run.id) || item.ending == run.ending(), "{item:?} missed the end of {run:#?}");
        } else if run.parent.is_some() {
            reported_once(ledger, run);
        }
    }
    assert!(ledger.transcripts.values().all(|(_, open)| open.is_empty()), "a call never had a result");
    assert!(ledger.sessions.values().all(|session| session.is_idle() && session.turn.is_none()));
    let has_folder = |session: &Session| session.checkout.as_ref().is_some_and(|it| it.state != CheckoutState::Absent);
    assert!(
        !ledger.sessions.values().any(|session| session.is_archived() && has_folder(session)),
        "a worktree was left"
    );
    assert!(ledger.mailboxes.is_empty(), "never delivered: {:?}", ledger.mailboxes);
    let left: Vec<_> = ledger.records.iter().filter(|(kind, _)| !["sender", "threadless"].contains(kind)).collect();
    assert!(left.is_empty(), "left behind: {left:?}");
}

fn item_of(run: &Run) -> Option<u32> {
    run.parent.as_ref()?.item
}

fn exit_is_told_once(ledger: &Ledger, run: &Run) {
    let readers = [run.id, run.parent.as_ref().unwrap().run];
    let entries = readers.iter().filter_map(|id| ledger.entries.get(id)).flatten();
    let told = entries.filter(|entry| entry.body.text().starts_with(&format!("sessionId {}", run.id))).count();
    assert_eq!(told, usize::from(run.process().unwrap().is_reported), "{run:#?}");
}

fn reported_once(ledger: &Ledger, run: &Run) {
    let parent = &ledger.runs[&run.parent.as_ref().unwrap().run];
    let entries = || ledger.entries.get(&parent.id).into_iter().flatten();
    let announced = ledger.announced.iter().filter(|id| **id == run.id).count();
    let noted = entries().filter(|entry| entry.body.announced_run() == Some(run.id)).count();
    // A child that is still at its `finally` steps, or saving its worktree, stays out of a conversation that was reset.
    let has_worktree = ledger.sessions.get(&run.session).is_none_or(|session| session.checkout.is_some());
    let has_closed_slowly = has_worktree || run.agent().is_some_and(|it| !it.finally.done.is_empty());
    let is_forgotten = noted == 0 && ledger.has_reset && has_closed_slowly;
    let is_collected = noted == 0 && run.parent.as_ref().unwrap().delivery == Delivery::Note;
    assert!(
        noted == announced || is_forgotten || is_collected,
        "an announcement must reach the transcript once: {run:#?}"
    );

    let results = entries().filter_map(|entry| match &entry.body {
        EntryBody::ToolResult { tool, output, .. }
            if ["sessions_send", "sessions_bridge", "sessions_map"].contains(&tool.as_str()) =>
        {
            Some(output.text.clone())
        }
        _ => None,
    });
    let answer = parent.api_call().filter(|call| call.started.is_some()).and_then(|call| match &call.state {
        ApiCallState::Answered { result, .. } => Some(ledger.text(result)),
        ApiCallState::Open(_) => None,
    });
    let inline = results.chain(answer).filter(|result| is_final_result_of(result, run)).count();
    let steps = parent.flow().into_iter().flat_map(|flow| &flow.steps);
    let stepped = steps.filter(|step| step.run == Some(run.id) && step.ending == run.ending()).count();
    // A caller that was stopped inside a send has "cancelled" as that call's result.
    // A send that was already saving its worktree then keeps the ending that it had.
    let was_overtaken = run.ending() == Some(Ending::Cancelled) || has_closed_slowly;
    let is_covered = parent.ending() != Some(Ending::Ok) && was_overtaken;
    let reports = announced + inline + stepped;
    assert!(
        reports == 1 || (reports == 0 && is_covered && run.kind() != RunKind::Spawn),
        "{reports} reports of {run:#?}"
    );
}

fn is_final_result_of(result: &str, run: &Run) -> bool {
    if !result.contains(&run.id.to_string()) {
        return false;
    }
    let fields: Value = serde_json::from_str(result).unwrap();
    let is_final = match fields["status"].as_str().unwrap() {
        "accepted" => false,
        "timeout" => result.contains("was cancelled."),
        _ => true,
    };
    is_final && fields["runId"] == run.id.to_string()
}

/// The tables hold what was committed, and no more. Each request's replies were posted, and its usage is its tree's.
pub fn tables_agree(store: &Store, config: &LiveConfig, ledger: &Ledger) {
    let (ids, policy): (Vec<_>, _) = (ledger.runs.keys().copied().collect(), config.current().policy.clone());
    let read = store.read(move |tables| {
        let leftovers = [tables.live_runs()?, tables.queue_depth()?, tables.due_runs(1)?.len() as i64];
        let mut runs = Vec::new();
        for id in &ids {
            let Some(run) = tables.run(*id)? else { continue };
            let busy = tables.busy_children(&run.session, None)?;
            runs.push((Engine::new(tables, &policy, None).replies(*id)?, busy, run));
        }
        Ok((leftovers, runs))
    });
    let (leftovers, runs) = now(read).unwrap();
    assert_eq!((leftovers, runs.len()), ([0; 3], ledger.stored.len()));
    for (replies, busy, run) in runs {
        assert_eq!((&run, busy), (&ledger.runs[&run.id], Vec::new()));
        assert!(replies.iter().all(|reply| !reply.contains("_REPLY") && !reply.contains("REPLY_")));
        if run.parent.is_none() {
            accounted_for(ledger, &run, &replies);
        }
    }
}

fn accounted_for(ledger: &Ledger, root: &Run, replies: &[String]) {
    let is_own = |run: &Run| run.source.root == root.id && run.process().is_none();
    let own = ledger.posts.iter().filter(|post| post.run.is_some_and(|run| is_own(&ledger.runs[&run])));
    let posted = own.filter_map(|post| if let PostContent::Markdown(text) = &post.content { Some(text) } else { None });
    let expected = if root.source.origin == Origin::Api { &[] } else { replies };
    assert!(posted.eq(expected), "a reply was not posted once: {root:#?}");
    let tree = ledger.runs.range(root.id..).filter(|(_, run)| run.source.root == root.id);
    assert_eq!(root.total_usage.model_calls, tree.map(|(_, run)| run.usage.model_calls).sum::<u32>());
}
