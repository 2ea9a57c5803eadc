//! Bots' leases. One covers a bot's connection and its outbox.

use std::{collections::BTreeMap, time::Duration};

use baton_domain::{Epoch, Timestamp};
use baton_transitions::BotId;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Tables, count, optional_doc, present, uuid};
use crate::{
    Result,
    backend::params,
    format::{Kind, encode},
};

/// A bot, and the adapter that holds it or last held it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BotLease {
    /// The holder.
    pub holder: Uuid,
    /// Counts the streams that were granted, so that the end of an old one does not cut the lease of a new one.
    pub epoch: Epoch,
    /// When another adapter may take the bot.
    pub expires: Timestamp,
    /// What holders have said.
    pub report: BotReport,
}

/// What a bot's holder says about it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BotReport {
    /// The holder's host.
    pub host: String,
    /// The bot's name on its platform.
    pub username: String,
    /// How its connection is.
    pub health: BotHealth,
    /// What is wrong.
    pub error: String,
    /// Where the next holder goes on.
    pub checkpoint: String,
    /// Which messages show progress. Only the adapter can read it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub progress_messages: String,
    /// When each wait that the platform has asked for ends, by the adapter's name for what it covers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pauses: BTreeMap<String, Timestamp>,
}

/// How a bot's connection is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BotHealth {
    /// The holder is connecting, or waiting out an outage.
    #[default]
    Connecting,
    /// The platform answers.
    Connected,
    /// The platform refuses the bot.
    Stopped,
}

impl Tables<'_> {
    /// A bot's lease, ended or not, if it has ever been held.
    pub fn bot_lease(&mut self, bot: &BotId) -> Result<Option<BotLease>> {
        let found = self.rows("SELECT doc, holder, epoch, expires_at FROM bots WHERE id = $1", params![bot], |row| {
            let (epoch, expires) = (Epoch(count(row, 2)?), Timestamp(present(row.number(3)?)?));
            Ok(BotLease {
                holder: uuid(row, 1)?,
                epoch,
                expires,
                report: optional_doc(Kind::BotReport, row).unwrap_or_default(),
            })
        });
        Ok(found?.pop())
    }

    /// Stores a bot's lease. Of two transactions that do so at once, one is repeated.
    pub fn write_bot_lease(&mut self, bot: &BotId, lease: &BotLease) -> Result<()> {
        let sql = "INSERT INTO bots VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (id) DO UPDATE SET holder = $2, epoch = $3, expires_at = $4, doc = $5";
        self.sql.execute(sql, params![bot, lease.holder, lease.epoch.0, lease.expires, encode(&lease.report)?])
    }

    /// Cuts a bot's lease to `span` from now, unless a newer stream than `epoch` has been granted.
    pub fn cut_bot_lease(&mut self, bot: &BotId, epoch: Epoch, span: Duration) -> Result<()> {
        let sql = "UPDATE bots SET expires_at = $3 WHERE id = $1 AND epoch = $2 AND expires_at > $3";
        self.sql.execute(sql, params![bot, epoch.0, self.now + span])
    }

    /// Ends every bot's lease.
    pub fn expire_bot_leases(&mut self) -> Result<()> {
        self.sql.execute("UPDATE bots SET expires_at = $1 WHERE expires_at > $1", params![self.now])
    }
}
