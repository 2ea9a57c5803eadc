//! What waits to reach a chat: posts, and the sign that a reply is on its way.

use std::time::Duration;

use baton_domain::{ChatAddress, Platform, RunId, Timestamp, text::excerpt};
use baton_transitions::{BotId, Destination, Post, PostContent, Run, Snapshot};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Select, Tables, count, doc, present, uuid};
use crate::{
    Result, RowId, Unreadable,
    backend::{Row, params},
    format::{Kind, encode},
};

const COLUMNS: &str = "SELECT doc, id, text, at, failed, pieces_sent, error, bot, tries FROM outbox";

/// The most places that one bot is told to serve, or to type in, at a time.
const PLACES: usize = 1024;

/// A post that has not reached its chat. Its text is stored apart, so that noting a piece does not rewrite it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutboxItem {
    /// Its place in the outbox. Never used twice.
    pub id: i64,
    /// Names it among the posts of every database.
    pub key: Uuid,
    /// Where it goes.
    pub destination: Destination,
    /// The run that it is about.
    pub run: Option<RunId>,
    /// The start of its text.
    pub excerpt: String,
    /// When it was committed.
    pub created: Timestamp,
    /// The platform has refused it.
    pub failed: bool,
    /// The pieces that the platform has accepted.
    pub pieces_sent: u32,
    /// How often a callback has been tried.
    pub tries: u32,
    /// Why it failed, or what it waits for.
    pub error: String,
}

/// What never changes about a delivery.
#[derive(Serialize, Deserialize)]
struct Label {
    destination: Destination,
    run: Option<RunId>,
    excerpt: String,
}

impl Tables<'_> {
    pub(super) fn add_post(&mut self, post: &Post) -> Result<()> {
        let (text, due) = (post.content.text(), matches!(post.content, PostContent::Callback(_)).then_some(self.now));
        let (key, label) =
            (self.new_id(), Label { destination: post.to.clone(), run: post.run, excerpt: excerpt(text, 200) });
        self.sql.execute("INSERT INTO outbox_texts VALUES ($1, $2)", params![key, encode(&post.content)?])?;
        let sql = "INSERT INTO outbox (bot, lane, text, at, failed, pieces_sent, error, doc, due_at)
                   VALUES ($1, $2, $3, $4, 0, 0, '', $5, $6)";
        self.sql
            .execute(sql, params![&BotId::of(&post.to.chat), post.lane.as_str(), key, self.now, encode(&label)?, due])
    }

    /// Notes whether a chat waits for this run. It does not while the run waits for a person or a provider.
    pub(super) fn note_typing(&mut self, run: &Run) -> Result<()> {
        match run.audience().filter(|_| run.source.unasked.is_none()) {
            None => Ok(()),
            Some(destination) if run.ending().is_none() && run.holds == 0 => self.sql.execute(
                "INSERT INTO typing VALUES ($1, $2, $3) ON CONFLICT (run) DO NOTHING",
                params![run.id, &BotId::of(&destination.chat), encode(&destination)?],
            ),
            Some(_) => self.sql.execute("DELETE FROM typing WHERE run = $1", params![run.id]),
        }
    }

    /// Where people wait for a reply from a bot.
    pub fn typing(&mut self, bot: &BotId) -> Result<Vec<Destination>> {
        let sql = "SELECT DISTINCT doc FROM typing WHERE bot = $1 ORDER BY doc LIMIT $2";
        // A damaged row costs only the sign, and goes with the end of its run.
        Ok(self.rows(sql, params![bot, PLACES], |row| Ok(doc(Kind::Typing, row).ok()))?.into_iter().flatten().collect())
    }

    /// The oldest runs whose replies people wait for from a bot.
    pub fn awaited_runs(&mut self, bot: &BotId, limit: usize) -> Result<Vec<RunId>> {
        self.run_ids("SELECT run FROM typing WHERE bot = $1 ORDER BY run LIMIT $2", params![bot, limit])
    }

    /// A bot's oldest pending delivery for each chat, topic and thread.
    pub fn due_deliveries(&mut self, bot: &BotId) -> Result<Vec<OutboxItem>> {
        let heads = "SELECT MIN(id) FROM outbox WHERE bot = $1 AND failed = 0 GROUP BY lane";
        self.rows(&format!("{COLUMNS} WHERE id IN ({heads}) ORDER BY id LIMIT $2"), params![bot, PLACES], delivery)
    }

    /// The callbacks whose next try is due, the most overdue first.
    pub fn due_callbacks(&mut self, limit: usize) -> Result<Vec<OutboxItem>> {
        let sql = format!("{COLUMNS} WHERE due_at <= $1 AND failed = 0 ORDER BY due_at LIMIT $2");
        self.rows(&sql, params![self.now, limit], delivery)
    }

    /// Whether [`Self::due_callbacks`] would find any.
    pub fn has_due_callbacks(&mut self) -> Result<bool> {
        let sql = "SELECT 1 FROM outbox WHERE due_at <= $1 AND failed = 0 ORDER BY due_at LIMIT 1";
        Ok(!self.rows(sql, params![self.now], |_| Ok(()))?.is_empty())
    }

    /// Sets the time of a callback's next try, and how many it has had.
    pub fn postpone_callback(&mut self, id: i64, tries: u32, span: Duration) -> Result<()> {
        self.sql.execute("UPDATE outbox SET tries = $2, due_at = $3 WHERE id = $1", params![id, tries, self.now + span])
    }

    /// One delivery, unless it has been delivered.
    pub fn delivery(&mut self, id: i64) -> Result<Option<OutboxItem>> {
        Ok(self.rows(&format!("{COLUMNS} WHERE id = $1"), params![id], delivery)?.pop())
    }

    /// What a delivery posts.
    pub fn content_of(&mut self, delivery: &OutboxItem) -> Result<PostContent> {
        let sql = "SELECT doc FROM outbox_texts WHERE id = $1";
        let content = self.rows(sql, params![delivery.key], |row| Ok(doc(Kind::PostContent, row)))?.pop();
        content.unwrap_or(Err(Unreadable::Syntax)).map_err(|cause| RowId::Delivery(delivery.id).damaged(cause))
    }

    /// Deliveries after the one with this id, oldest first: the failed ones, the pending ones, or both.
    pub fn deliveries(&mut self, failed: Option<bool>, after: Option<i64>, limit: usize) -> Result<Vec<OutboxItem>> {
        let mut select = Select::new(COLUMNS);
        select.and("failed = ?", failed);
        select.and("id > ?", after);
        select.push("ORDER BY id LIMIT ?", params![limit]);
        self.rows(&select.sql, select.params, delivery)
    }

    /// How many of a bot's deliveries have failed, or are pending.
    pub fn count_deliveries(&mut self, bot: &BotId, failed: bool) -> Result<u32> {
        let sql = "SELECT COUNT(*) FROM outbox WHERE bot = $1 AND failed = $2";
        present(self.rows(sql, params![bot, failed], |row| count(row, 0))?.pop())
    }

    /// The age of the oldest pending delivery, or zero.
    pub fn outbox_lag(&mut self) -> Result<Duration> {
        let sql = "SELECT at FROM outbox WHERE failed = 0 ORDER BY id LIMIT 1";
        let oldest = self.rows(sql, params![], |row| present(row.number(0)?))?.pop();
        Ok(oldest.map_or(Duration::ZERO, |at| self.now.since(Timestamp(at))))
    }

    /// Stores a delivery's progress, state and error.
    pub fn update_delivery(&mut self, delivery: &OutboxItem) -> Result<()> {
        let OutboxItem { id, failed, pieces_sent, error, .. } = delivery;
        let sql = "UPDATE outbox SET failed = $2, pieces_sent = $3, error = $4 WHERE id = $1";
        self.sql.execute(sql, params![*id, *failed, *pieces_sent, error.as_str()])
    }

    /// Takes a delivery out of the outbox.
    pub fn remove_delivery(&mut self, delivery: &OutboxItem) -> Result<()> {
        self.sql.execute("DELETE FROM outbox WHERE id = $1", params![delivery.id])?;
        self.sql.execute("DELETE FROM outbox_texts WHERE id = $1", params![delivery.key])
    }

    /// Gives up on the deliveries that were committed before `cutoff`, and returns how many there were.
    pub fn remove_old_deliveries(&mut self, cutoff: Timestamp) -> Result<i64> {
        let old = self.number("SELECT COUNT(*) FROM outbox WHERE at < $1", params![cutoff])?;
        let sql = "DELETE FROM outbox_texts WHERE id IN (SELECT text FROM outbox WHERE at < $1)";
        self.sql.execute(sql, params![cutoff])?;
        self.sql.execute("DELETE FROM outbox WHERE at < $1", params![cutoff])?;
        Ok(old)
    }
}

fn delivery(row: &dyn Row) -> Result<OutboxItem> {
    let (id, failed) = (present(row.number(1)?)?, count(row, 4)? != 0);
    let Label { destination, run, excerpt } = match doc(Kind::DeliveryLabel, row) {
        Ok(label) => label,
        // One that has been set aside is never sent, but the operator must be able to list it.
        Err(_) if failed => unknown_label(present(row.text(7)?)?),
        Err(cause) => return Err(RowId::Delivery(id).damaged(cause)),
    };
    Ok(OutboxItem {
        id,
        key: uuid(row, 2)?,
        destination,
        run,
        excerpt,
        created: Timestamp(present(row.number(3)?)?),
        failed,
        pieces_sent: count(row, 5)?,
        tries: count(row, 8)?,
        error: present(row.text(6)?)?.to_owned(),
    })
}

fn unknown_label(bot: &str) -> Label {
    let (platform, account) = bot.split_once(':').unwrap_or_default();
    let chat =
        ChatAddress { platform: Platform(platform.into()), account: account.into(), chat: "?".into(), thread: None };
    Label { destination: Destination { chat, thread_of: None }, run: None, excerpt: String::new() }
}
