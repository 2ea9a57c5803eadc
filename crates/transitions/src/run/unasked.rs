//! What is particular to the run of a job or a webhook: when it keeps quiet, and who hears of its end.

use baton_domain::{
    Announcement, Ending, EntryBody, Origin, Recipient, Rule, RunId, SessionKey, control_words, limits, text::excerpt,
};
use serde_json::json;

use super::{inbox, outbox, results};
use crate::{Firing, FiringStatus, Job, JobQuery, Opening, Result, Run, Transaction, Unasked};

/// This many failures in a row pause a job.
const MOST_FAILURES: u32 = 10;
/// A heartbeat's reply that says no more than this beside its control word is no alert.
const QUIET_CHARACTERS: usize = 300;

/// The mark of a run that a job or a webhook has started itself.
pub(crate) fn of(run: &Run) -> Option<&Unasked> {
    run.source.unasked.as_deref().filter(|_| run.parent.is_none())
}

/// Whether a reply only says that children have been started. Nobody is waiting to be told so.
pub(super) fn is_interim(run: &Run) -> bool {
    let is_first_turn = run.agent().is_some_and(|agent| agent.turns == 1) && run.turn().is_some();
    of(run).is_some() && is_first_turn && run.awaits_children()
}

/// What people get of a reply.
pub(crate) fn shown(run: &Run, reply: &str) -> String {
    let bare = reply.trim_matches(|c: char| c.is_whitespace() || "*_`.!".contains(c));
    let rest = bare.strip_prefix(control_words::HEARTBEAT_OK).or(bare.strip_suffix(control_words::HEARTBEAT_OK));
    match rest.filter(|_| of(run).is_some_and(|it| it.is_heartbeat)) {
        Some(rest) if rest.chars().count() <= QUIET_CHARACTERS => String::new(),
        _ => control_words::strip(reply).into_owned(),
    }
}

/// The runs of a conversation's jobs that are at work.
pub(crate) fn at_work_for(tx: &mut Transaction, key: &SessionKey) -> Result<Vec<RunId>> {
    let query = JobQuery { conversation: Some(key.clone()), limit: limits::JOBS, ..JobQuery::default() };
    Ok(tx.jobs(&query)?.into_iter().filter_map(|job| job.running).collect())
}

/// Tells a run's conversation and its job that it has ended.
pub(super) fn note_end(tx: &mut Transaction, id: RunId) -> Result<()> {
    let Some(unasked) = of(tx.run(id)?).cloned() else { return Ok(()) };
    let run = tx.run(id)?.clone();
    let ending = run.ending().unwrap_or(Ending::Error);
    if unasked.is_heartbeat && ending == Ending::Ok && run.replies.is_empty() && run.receipt.is_empty() {
        take_out_of_context(tx, &run)?;
    }
    if let Some(key) = unasked.conversation.as_ref().filter(|key| **key != run.session) {
        tell_conversation(tx, &run, &unasked, key)?;
    }
    let Some(mut job) = unasked.job.map(|job| tx.find_job(job)).transpose()?.flatten() else { return Ok(()) };
    job.running.take_if(|running| *running == id);
    let note = excerpt(run.error().unwrap_or_default(), 200);
    let is_idle = ending == Ending::Ok && run.total_usage.model_calls == 0;
    let firing = match is_idle {
        true => Firing {
            due: run.timeline.created,
            run: None,
            status: FiringStatus::Skipped(1),
            note: "HEARTBEAT.md is empty".into(),
        },
        false => Firing { due: run.timeline.created, run: Some(id), status: FiringStatus::Ended(ending), note },
    };
    match job.history.iter().position(|earlier| earlier.run == Some(id)) {
        Some(place) if !is_idle => job.history[place] = Firing { due: job.history[place].due, ..firing },
        _ => {
            job.history.retain(|earlier| earlier.run != Some(id));
            job.remember(firing);
        }
    }
    match ending {
        Ending::Ok if job.plan.delete_after_run && matches!(job.plan.schedule.rule, Rule::At(at) if at <= tx.now) => {
            return tx.set_job(job.id, None);
        }
        Ending::Ok => job.failures = 0,
        Ending::Cancelled => {}
        Ending::Error | Ending::Timeout => {
            let (chat, was_told) = match &run.source.origin {
                Origin::Chat(chat) => (Some(chat.clone()), true),
                Origin::Api => (job.maker.chat.clone(), false),
            };
            count_failure(tx, &mut job, chat, run.error().filter(|_| !was_told))?;
        }
    }
    tx.set_job(job.id, Some(job))
}

/// Counts a failure, and tells `chat` of its `cause`, and of a pause that follows from it.
pub(crate) fn count_failure(
    tx: &mut Transaction,
    job: &mut Job,
    chat: Option<baton_domain::ChatAddress>,
    cause: Option<&str>,
) -> Result<()> {
    let name = json!(job.plan.name);
    let mut lines = Vec::from_iter(cause.map(|cause| format!("The job {name} failed: {cause}")));
    job.failures = job.failures.saturating_add(1);
    if job.failures >= MOST_FAILURES && job.enabled {
        (job.enabled, job.next) = (false, None);
        lines.push(format!(
            "The job {name} has failed {MOST_FAILURES} times in a row, and is paused. \
             Mend the cause, then ask me to enable it, or run `baton cron enable`."
        ));
    }
    match chat.filter(|_| !lines.is_empty() && !tx.policy.jobs.is_muted) {
        Some(chat) => outbox::notify(tx, &chat, lines.join("\n")),
        None => Ok(()),
    }
}

/// The chat that a job names for its replies, if it names one.
pub(crate) fn chat_of(job: &Job) -> Option<baton_domain::ChatAddress> {
    if let Recipient::Chat(chat) = &job.plan.recipient { Some(chat.clone()) } else { job.maker.chat.clone() }
}

/// Quiet beats would otherwise be paid for in every later call of their session.
fn take_out_of_context(tx: &mut Transaction, run: &Run) -> Result<()> {
    let Some(&Opening::At(from)) = run.agent().and_then(|agent| agent.opening.as_ref()) else { return Ok(()) };
    let session = tx.session_mut(&run.session)?;
    if session.context_start == from && session.latest == Some(run.id) && run.agent().is_some_and(|it| it.turns == 1) {
        session.context_start = session.length;
        return Ok(());
    }
    inbox::note(tx, &run.session, run.id, EntryBody::Retraction { runs: vec![run.id], from })
}

fn tell_conversation(tx: &mut Transaction, run: &Run, unasked: &Unasked, key: &SessionKey) -> Result<()> {
    let body = match run.error() {
        None if run.replies.is_empty() => return Ok(()),
        None => {
            let (label, posted) = (Some(unasked.name.clone()), run.source.origin != Origin::Api);
            EntryBody::Announcement(Announcement { label, posted, ..results::announcement(tx, run.id)? })
        }
        Some(error) => {
            let text = format!("The job {} did not finish: {}", json!(unasked.name), json!(excerpt(error, 300)));
            EntryBody::Notice { text }
        }
    };
    let session = tx.session_or_new(key)?;
    if session.is_archived() {
        return Ok(());
    }
    tx.open_session(session)?;
    if run.has_stopped_short() {
        tx.session_mut(key)?.unfinished = Some(run.id);
    }
    inbox::note(tx, key, run.id, body)
}
