//! What a run says. Each reply is kept with the run, and posted if the run speaks to a chat.

use baton_domain::{Announcement, EntryBody, RunId, Seq, control_words, limits, media_lines};

use super::{outbox, results, unasked};
use crate::{PostContent, Result, Transaction};

/// Makes a text one of a run's replies, unless it is blank.
pub(crate) fn say(tx: &mut Transaction, id: RunId, text: String) -> Result<()> {
    if text.trim().is_empty() {
        return Ok(());
    }
    let run = tx.run(id)?;
    if let Some(shown) = run
        .audience()
        .filter(|_| !unasked::is_interim(run))
        .map(|_| media_lines::strip(&text))
        .filter(|it| !it.trim().is_empty())
    {
        outbox::post_to_audience(tx, id, || PostContent::Markdown(shown))?;
    }
    record(tx, id, text)
}

/// Keeps a reply that has been posted already.
pub(super) fn record(tx: &mut Transaction, id: RunId, text: String) -> Result<()> {
    if let Some((blob, text)) = tx.run_mut(id)?.replies.push(id, text) {
        tx.insert_blob(blob, id, text);
    }
    Ok(())
}

/// A run's last reply, or nothing.
pub(crate) fn last(tx: &mut Transaction, id: RunId) -> Result<String> {
    let replies = &tx.run(id)?.replies;
    let Some(number) = replies.count().checked_sub(1) else { return Ok(String::new()) };
    let content = replies.get(id, number);
    tx.text(&content)
}

/// All of a run's replies, in order.
pub(crate) fn all(tx: &mut Transaction, id: RunId) -> Result<Vec<String>> {
    let replies = tx.run(id)?.replies.clone();
    (0..replies.count()).map(|number| tx.text(&replies.get(id, number))).collect()
}

/// Passes on, as they are, the results that a turn was woken with and will never answer.
pub(crate) fn forward_results(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run_mut(id)?;
    let key = run.session.clone();
    let woken_by = run.turn_mut().map(|turn| std::mem::take(&mut turn.woken_by)).unwrap_or_default();
    let mut unanswered = Vec::new();
    for seq in woken_by.start.0..woken_by.end.0 {
        unanswered.extend(tx.entry(&key, Seq(seq))?.map(|entry| entry.body));
    }
    say_raw(tx, id, &unanswered)
}

/// Says the announcements among `messages` as one reply.
pub(super) fn say_raw<'a>(
    tx: &mut Transaction,
    id: RunId,
    messages: impl IntoIterator<Item = &'a EntryBody>,
) -> Result<()> {
    let mut raw = Vec::new();
    for message in messages {
        let EntryBody::Announcement(announcement) = message else { continue };
        let text = match results::flow_in_words(tx, announcement.run)? {
            Some(result) => results::for_people(&Announcement { result, ..announcement.clone() }),
            None => results::for_people(announcement),
        };
        if !text.is_empty() {
            raw.push(format!("Result of {}:\n\n{text}", results::name_of(announcement)));
        }
    }
    say(tx, id, raw.join("\n\n"))
}

/// What a run's turn has said beside its calls.
pub(crate) fn remarks(tx: &mut Transaction, id: RunId) -> Result<String> {
    let run = tx.run(id)?;
    let (key, spoke_at) = (run.session.clone(), run.turn().map(|turn| turn.spoke_at.clone()).unwrap_or_default());
    let (mut newest_first, mut bytes) = (Vec::new(), 0);
    for seq in spoke_at.into_iter().rev() {
        let Some(EntryBody::Model(reply)) = tx.entry(&key, seq)?.map(|entry| entry.body) else { continue };
        bytes += reply.text.len();
        if bytes > limits::MESSAGE_BYTES {
            break;
        }
        newest_first.push(control_words::strip(&reply.text).trim().to_owned());
    }
    newest_first.reverse();
    Ok(newest_first.join("\n\n"))
}
