//! Keeps one message in each place that has long work under way, edits it as that changes, and removes it at the end.
//!
//! It is a courtesy, so it goes past the outbox. The messages' ids are stored with the lease, so that the next holder
//! can remove them.

use std::{collections::HashMap, time::Duration};

use baton_proto::registry::v1::{Agenda, Place};
use tokio::{sync::watch, time::sleep};
use uuid::Uuid;

use crate::{
    inbox::Inbox,
    platform::{Fault, Markup, Piece, Platform},
};

/// Telegram allows a group 20 messages and edits a minute, and replies need some of them.
const PAUSE: Duration = Duration::from_secs(5);

pub async fn show(platform: &impl Platform, inbox: &Inbox, mut agenda: watch::Receiver<Agenda>) {
    let stored: Vec<(String, String, String)> = serde_json::from_str(&inbox.progress_messages()).unwrap_or_default();
    // Each place's message, and the text that it is known to have.
    let mut shown: HashMap<_, _> =
        stored.into_iter().map(|(chat, thread, id)| (Place { chat, thread }, (id, String::new()))).collect();
    while agenda.changed().await.is_ok() {
        let wanted = agenda.borrow_and_update().progress.clone();
        let wanted: HashMap<_, _> = wanted.into_iter().map(|it| (it.place.unwrap_or_default(), it.text)).collect();
        if wanted.is_empty() && shown.is_empty() {
            continue;
        }
        let mut is_settled = true;
        for (place, (id, text)) in std::mem::take(&mut shown) {
            let (outcome, next) = match wanted.get(&place) {
                Some(next) if *next == text => (Ok(()), Some(next)),
                Some(next) => (platform.edit(&place, &id, next).await, Some(next)),
                None => (platform.remove(&place, &id).await, None),
            };
            // A refusal most often means that someone has deleted the message.
            let is_done = !matches!(outcome, Err(Fault::Outage(_) | Fault::FloodWait(_)));
            is_settled &= is_done;
            shown.extend(if is_done { next.cloned() } else { Some(text) }.map(|text| (place, (id, text))));
        }
        for (place, text) in wanted {
            let piece =
                Piece { text: &text, markup: Markup::Verbatim, key: Uuid::new_v4(), approval: None, is_silent: true };
            if !shown.contains_key(&place)
                && let Ok(id) = platform.post(&place, &piece).await
            {
                shown.insert(place, (id, text));
            }
        }
        let mut ids: Vec<_> = shown.iter().map(|(place, (id, _))| (&place.chat, &place.thread, id)).collect();
        ids.sort();
        inbox.set_progress_messages(serde_json::json!(ids).to_string());
        sleep(PAUSE).await;
        if !is_settled {
            agenda.mark_changed();
        }
    }
}
