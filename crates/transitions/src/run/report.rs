//! How a run's end reaches the run that started it, exactly once.

use baton_domain::{Announcement, Ending, EntryBody, RunId, media_lines};

use super::{calls, inbox, items, join, outbox, replies, results, threads, unfinished};
use crate::{OnEnd, Parent, PostContent, Result, Transaction, Work};

/// Does what its join says with a run that has just ended.
pub(super) fn to_parent(tx: &mut Transaction, id: RunId, parent: &Parent) -> Result<()> {
    let on_end = tx.find_run_mut(parent.run)?.and_then(|above| join::count_end(above, parent.join));
    if on_end.is_some() {
        tx.wake_run(parent.run);
    }
    // Retention may have removed a parent that ended long ago. Its session still hears of the child.
    match on_end.unwrap_or(OnEnd::Note) {
        OnEnd::Nothing => Ok(()),
        OnEnd::Step => match parent.item {
            Some(number) => items::record(tx, parent.run, number, id),
            None => record_step(tx, parent.run, id),
        },
        OnEnd::Answer(call) => {
            let output = results::for_waiting_call(tx, id)?;
            calls::close(tx, parent.run, &call, output, None)
        }
        OnEnd::Wake(_) => {
            let announcement = results::announcement(tx, id)?;
            announce(tx, parent, &announcement)?;
            hold_for_wake(tx, parent, announcement)
        }
        OnEnd::Post => {
            let announcement = Announcement { posted: true, ..results::announcement(tx, id)? };
            post_result(tx, id, &announcement)?;
            note(tx, parent, announcement)
        }
        OnEnd::Note => {
            let announcement = results::announcement(tx, id)?;
            if matches!(announcement.ending, Ending::Error | Ending::Timeout) {
                let (failure, account) = (results::failure_line(&announcement), unfinished::account(tx, id)?);
                unfinished::offer(tx, id)?;
                post_to_origin(
                    tx,
                    id,
                    PostContent::Verbatim(format!("{failure}{account}\n{}", unfinished::HOW_TO_GO_ON)),
                )?;
            }
            note(tx, parent, announcement)
        }
        OnEnd::Stream => {
            let announcement = results::announcement(tx, id)?;
            // What a subagent says about its background command comes after its result, and is noted beside that.
            if tx.run(id)?.process().is_some()
                && !announcement.result.is_empty()
                && let Some(spawner) = tx.session(&parent.session)?.parent.clone()
                && tx.find_session(&spawner)?.is_some()
            {
                inbox::note(tx, &spawner, id, EntryBody::Announcement(announcement.clone()))?;
            }

            announce(tx, parent, &announcement)
        }
    }
}

/// Adds to the stream of announcements of the parent's session.
fn announce(tx: &mut Transaction, parent: &Parent, announcement: &Announcement) -> Result<()> {
    let session = tx.session_mut(&parent.session)?;
    session.announced += 1;
    let number = session.announced;
    tx.changes.announcements.push((parent.session.clone(), number, announcement.clone()));
    Ok(())
}

fn note(tx: &mut Transaction, parent: &Parent, announcement: Announcement) -> Result<()> {
    announce(tx, parent, &announcement)?;
    inbox::note(tx, &parent.session, parent.run, EntryBody::Announcement(announcement))
}

fn hold_for_wake(tx: &mut Transaction, parent: &Parent, announcement: Announcement) -> Result<()> {
    let held = tx.run(parent.run)?.join(parent.join).and_then(|join| join.announcements);
    let held = tx.push_pending(held, parent.run, EntryBody::Announcement(announcement));
    if let Some(join) = tx.run_mut(parent.run)?.join_mut(parent.join) {
        join.announcements = Some(held);
    }
    Ok(())
}

/// Copies the outcome of a step's run into its flow.
fn record_step(tx: &mut Transaction, flow: RunId, ended: RunId) -> Result<()> {
    let reply = replies::last(tx, ended)?;
    let reply = tx.keep(flow, reply);
    let run = tx.run(ended)?;
    let (ending, error) = (run.ending(), run.error().map(str::to_owned));
    let skipped = run.agent().is_some_and(|agent| agent.skipped);
    if let Work::Flow(flow) = &mut tx.run_mut(flow)?.work
        && let Some(step) = flow.steps.iter_mut().find(|step| step.run == Some(ended))
    {
        step.ending = ending;
        step.reply = reply;
        step.error = error;
        step.skipped = skipped;
    }
    Ok(())
}

/// Posts a result as it is, and makes it one of the request's replies for a caller who reads them from the run.
fn post_result(tx: &mut Transaction, id: RunId, announcement: &Announcement) -> Result<()> {
    let mut text = results::for_people(announcement);
    if matches!(announcement.ending, Ending::Error | Ending::Timeout) {
        unfinished::offer(tx, id)?;
        text = format!("{text}\n\nUsed so far: {}. {}", announcement.usage.in_words(), unfinished::HOW_TO_GO_ON);
    }
    if text.trim().is_empty() {
        return Ok(());
    }
    let run = tx.run(id)?;
    let root = run.source.root;
    if run.is_threaded() {
        // The child has said all of it in its thread, but for how its final steps went.
        let said = results::for_people(&Announcement { finally: Vec::new(), ..announcement.clone() });
        if !said.trim().is_empty() {
            threads::copy_to_chat(tx, id, PostContent::Markdown(said))?;
        }
        let steps = Announcement {
            result: String::new(),
            progress: String::new(),
            ending: Ending::Ok,
            receipt: Default::default(),
            ..announcement.clone()
        };
        let steps = results::for_people(&steps);
        if !steps.is_empty() {
            outbox::post_to_origin(tx, id, PostContent::Markdown(steps))?;
        }
    } else if let Some(chat) = outbox::own_chat(tx, id)? {
        let shown = Some(media_lines::strip(&text)).filter(|shown| !shown.trim().is_empty()).map(PostContent::Markdown);
        let files = tx.run(id)?.files.clone().into_iter().map(PostContent::File);
        shown.into_iter().chain(files).try_for_each(|content| outbox::post_to(tx, &chat, id, content))?;
    }
    if tx.find_run(root)?.is_some() { replies::record(tx, root, text) } else { Ok(()) }
}

fn post_to_origin(tx: &mut Transaction, id: RunId, content: PostContent) -> Result<()> {
    match tx.run(id)?.is_threaded() {
        true => threads::copy_to_chat(tx, id, content),
        false => outbox::post_to_origin(tx, id, content),
    }
}
