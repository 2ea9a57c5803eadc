//! The limit on how fast one person may write to one bot.

use std::{collections::VecDeque, time::Duration};

use baton_domain::{SlashCommand, Timestamp, Verb, limits::MESSAGES_PER_MINUTE};
use serde::{Deserialize, Serialize};

use super::ChatMessage;
use crate::{BotId, Record, Result, Transaction, run::outbox};

/// Longer than any platform keeps a message to deliver it again.
const REMEMBERED_FOR: Duration = Duration::from_secs(2 * 24 * 3600);

/// Keyed by platform, account and sender.
#[derive(Default, Serialize, Deserialize)]
struct Sender {
    /// The chat and id of their latest messages, and when each was written. The platform's clock is used, so that the
    /// backlog after an outage is not taken for a flood.
    latest: VecDeque<(String, i64)>,
    /// They have been told to slow down, and have not been heard since.
    warned: bool,
    heard: Timestamp,
}

impl Record for Sender {
    const KIND: &'static str = "sender";
}

/// Counts a message. False if it is past the limit, or repeats one that got only a notice.
pub(super) fn count(tx: &mut Transaction, message: &ChatMessage) -> Result<bool> {
    let key = format!("{}:{}", BotId::of(&message.address), message.sender_id);
    let mut sender: Sender = tx.record(&key)?.unwrap_or_default();
    let id = format!("{}:{}", message.address.chat, message.id);
    if sender.latest.iter().any(|(known, _)| *known == id) {
        return Ok(false);
    }
    let this_minute = sender.latest.iter().filter(|(_, at)| at.abs_diff(message.written_at) < 60).count();
    let halts = SlashCommand::parse(&message.text).is_some_and(|command| command.verb == Verb::Stop);
    let allowed = this_minute < MESSAGES_PER_MINUTE || halts;
    if allowed {
        sender.latest.push_back((id, message.written_at));
        sender.latest.drain(..sender.latest.len().saturating_sub(MESSAGES_PER_MINUTE));
        sender.heard = tx.now;
    } else if !sender.warned {
        let limit = format!("The limit is {MESSAGES_PER_MINUTE} messages a minute");
        outbox::notify(
            tx,
            &message.address,
            format!("{limit}, so I am not reading yours. Wait a minute, then send again."),
        )?;
    }
    sender.warned = !allowed;
    tx.set_record(&key, Some(&sender))?;
    Ok(allowed)
}

pub(super) fn forget_quiet(tx: &mut Transaction) -> Result<()> {
    for (key, sender) in tx.records::<Sender>()? {
        if tx.now.since(sender.heard) > REMEMBERED_FOR {
            tx.set_record::<Sender>(&key, None)?;
        }
    }
    Ok(())
}
