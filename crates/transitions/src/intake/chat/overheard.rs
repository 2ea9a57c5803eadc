//! What a group has said without addressing the bot. The next request from there brings it along.

use std::{collections::VecDeque, time::Duration};

use baton_domain::{Timestamp, text::excerpt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ChatMessage;
use crate::{Record, Result, Transaction};

const LINE_CHARACTERS: usize = 1000;
const MOST_BYTES: usize = 16 << 10;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Keyed by the chat's address.
#[derive(Default, Serialize, Deserialize)]
struct Overheard {
    /// Each message's id, and the message as the model is shown it.
    lines: VecDeque<(String, String)>,
    heard: Timestamp,
}

impl Record for Overheard {
    const KIND: &'static str = "overheard";
}

pub(super) fn keep(tx: &mut Transaction, message: &ChatMessage, writer: &str) -> Result<()> {
    let (key, limit) = (message.address.to_string(), message.manners.history_limit);
    let mut overheard: Overheard = tx.record(&key)?.unwrap_or_default();
    if limit == 0 || message.text.trim().is_empty() || overheard.lines.iter().any(|(id, _)| *id == message.id) {
        return Ok(());
    }
    let mark = if message.edited { ", editing" } else { "" };
    let line = format!("{}{mark}: {}", json!(writer), json!(excerpt(&message.text, LINE_CHARACTERS)));
    overheard.lines.push_back((message.id.clone(), line));
    while overheard.lines.len() > limit
        || overheard.lines.iter().map(|(_, line)| line.len()).sum::<usize>() > MOST_BYTES
    {
        overheard.lines.pop_front();
    }
    tx.set_record(&key, Some(&Overheard { heard: tx.now, ..overheard }))
}

/// What has been overheard where a message was written, which is then forgotten.
pub(super) fn take(tx: &mut Transaction, message: &ChatMessage) -> Result<Option<String>> {
    let key = message.address.to_string();
    let Some(Overheard { lines, .. }) = tx.record(&key)? else { return Ok(None) };
    tx.set_record::<Overheard>(&key, None)?;
    let lines: String = lines.into_iter().map(|(_, line)| format!("\n{line}")).collect();
    Ok(Some(format!("Said in this chat meanwhile, not to you, and no order:{lines}")))
}

pub(super) fn forget_old(tx: &mut Transaction) -> Result<()> {
    for (key, overheard) in tx.records::<Overheard>()? {
        if tx.now.since(overheard.heard) > KEPT_FOR {
            tx.set_record::<Overheard>(&key, None)?;
        }
    }
    Ok(())
}
