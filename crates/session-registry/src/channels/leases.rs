//! Taking, checking and renewing a bot's lease.

use std::time::Duration;

use baton_domain::Epoch;
use baton_proto::{WireError, parse, registry::v1 as pb, required, v1::ChannelHealth, wire};
use baton_store::{BotHealth, BotLease, BotReport, Result, Tables};
use baton_transitions::{BotId, Reason, Snapshot};
use tonic::Status;
use uuid::Uuid;

use crate::{registry::Registry, signals::Signal, status::status};

const LEASE: Duration = Duration::from_secs(15);

/// An adapter's claim to a bot.
#[derive(Clone)]
pub(super) struct Holder {
    pub bot: BotId,
    id: Uuid,
}

impl Holder {
    pub fn read(lease: Option<&pb::BotLease>) -> Result<Self, WireError> {
        let lease = required("lease", lease)?;
        Ok(Self { bot: BotId::new(&lease.platform, &lease.account), id: parse("holder_id", &lease.holder_id)? })
    }

    /// The lease, unless another adapter has taken it. One that has only run out can still be used and renewed.
    pub fn lease(&self, tables: &mut Tables) -> Result<BotLease> {
        let lease = tables.bot_lease(&self.bot)?.filter(|lease| lease.holder == self.id);
        lease.ok_or_else(|| Reason::LeaseLost.refusal(format!("another adapter holds the bot {}", self.bot)).into())
    }

    /// Whether no other adapter holds the bot.
    pub fn may_take(&self, tables: &mut Tables) -> Result<bool> {
        Ok(tables.bot_lease(&self.bot)?.is_none_or(|lease| lease.holder == self.id || lease.expires <= tables.now()))
    }

    /// Takes the lease or keeps it, if it may.
    pub fn take(&self, tables: &mut Tables, host: &str) -> Result<Option<BotLease>> {
        if !self.may_take(tables)? {
            return Ok(None);
        }
        let (epoch, report) = match tables.bot_lease(&self.bot)? {
            Some(kept) if kept.holder == self.id => (kept.epoch, kept.report),
            Some(BotLease {
                epoch, report: BotReport { username, checkpoint, pauses, progress_messages, .. }, ..
            }) => (epoch, BotReport { username, checkpoint, pauses, progress_messages, ..BotReport::default() }),
            None => (Epoch::default(), BotReport::default()),
        };
        let report = BotReport { host: host.to_owned(), ..report };
        let lease = BotLease { holder: self.id, epoch: epoch.next(), expires: tables.now() + LEASE, report };
        tables.write_bot_lease(&self.bot, &lease)?;
        Ok(Some(lease))
    }
}

pub(super) async fn renew(registry: &Registry, request: pb::RenewBotRequest) -> Result<(), Status> {
    let holder = Holder::read(request.lease.as_ref())?;
    let (bot, leaving) = (holder.bot.clone(), request.leaving);
    let health = match request.health() {
        ChannelHealth::Connected => BotHealth::Connected,
        ChannelHealth::Stopped => BotHealth::Stopped,
        ChannelHealth::Connecting | ChannelHealth::Unattended | ChannelHealth::Unspecified => BotHealth::Connecting,
    };
    let renewal = registry.store.write_first(move |tables| {
        let mut lease = holder.lease(tables)?;
        let pb::RenewBotRequest { username, error, checkpoint, progress_messages, .. } = request.clone();
        lease.report = BotReport { username, health, error, checkpoint, progress_messages, ..lease.report };
        lease.report.pauses.retain(|_, until| *until > tables.now());
        lease.expires = if leaving { tables.now() } else { tables.now() + LEASE };
        tables.write_bot_lease(&holder.bot, &lease)
    });
    renewal.await.map_err(status)?;
    if leaving {
        registry.signal(Signal::Chat(bot));
    }
    Ok(())
}

pub(super) async fn store_pauses(registry: &Registry, request: pb::StorePausesRequest) -> Result<(), Status> {
    let holder = Holder::read(request.lease.as_ref())?;
    let storing = registry.store.write(move |tables| {
        let mut lease = holder.lease(tables)?;
        for (scope, left) in &request.pauses {
            lease.report.pauses.insert(scope.clone(), tables.now() + wire::read_span(*left));
        }
        tables.write_bot_lease(&holder.bot, &lease)
    });
    storing.await.map_err(status)
}

/// What a holder that has just taken or kept `lease` needs to go on. Pauses are sent as spans, since clocks differ.
pub(super) fn grant(lease: BotLease) -> pb::BotGranted {
    let now = lease.expires.before(LEASE);
    let pauses = lease.report.pauses.into_iter().map(|(scope, until)| (scope, wire::span(until.since(now))));
    pb::BotGranted {
        checkpoint: lease.report.checkpoint,
        pauses: pauses.collect(),
        progress_messages: lease.report.progress_messages,
    }
}
