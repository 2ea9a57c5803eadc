//! The limit on how fast one person may write to one bot.

use std::{collections::VecDeque, time::Duration};

use baton_domain::{SlashCommand, Timestamp, Verb, limits::MESSAGES_PER_MINUTE};
use serde::{Deserialize, Serialize};

use super::ChatMessage;
use crate::{BotId, Record, Result, Transaction, run::outbox};

/// Longer than any platform keeps a message to deliver it again.
const REMEMBERED_FOR: Duration = Duration::from_secs(2 * 24 * 3600);

/// More than a platform delivers again at once.
const IDS_KEPT: usize = 128;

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

impl Sender {
    fn has_sent(&self, message: &ChatMessage) -> bool {
        self.latest.iter().any(|(known, _)| *known == id_of(message))
    }

    fn may_send(&self, message: &ChatMessage) -> bool {
        let this_minute = self.latest.iter().filter(|(_, at)| at.abs_diff(message.written_at) < 60).count();
        this_minute < MESSAGES_PER_MINUTE || SlashCommand::parse(&message.text).is_some_and(|it| it.verb == Verb::Stop)
    }
}

fn key_of(message: &ChatMessage) -> String {
    format!("{}:{}", BotId::of(&message.address), message.sender_id)
}

fn id_of(message: &ChatMessage) -> String {
    format!("{}:{}", message.address.chat, message.id)
}

/// What [`count`] would say.
pub(super) fn would_count(tx: &mut Transaction, message: &ChatMessage) -> Result<bool> {
    let sender: Sender = tx.record(&key_of(message))?.unwrap_or_default();
    Ok(!sender.has_sent(message) && sender.may_send(message))
}

/// Counts a message. False if it is past the limit, or repeats one that has no run of its own.
pub(super) fn count(tx: &mut Transaction, message: &ChatMessage) -> Result<bool> {
    let (key, id) = (key_of(message), id_of(message));
    let mut sender: Sender = tx.record(&key)?.unwrap_or_default();
    if sender.has_sent(message) {
        return Ok(false);
    }
    let allowed = sender.may_send(message);
    if allowed {
        sender.latest.push_back((id, message.written_at));
        sender.latest.drain(..sender.latest.len().saturating_sub(IDS_KEPT));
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
