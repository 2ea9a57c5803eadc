//! One adapter's stream for one bot: it waits for the lease, and then says what there is to do.
//!
//! Each agenda is whole and replaces the one before, so a lost signal or a new replica costs only a moment.

use std::{convert::Infallible, sync::Arc, time::Duration};

use baton_domain::{AgentId, ChatAddress, Verb, policy::Policy};
use baton_proto::{
    registry::v1::{self as pb, hold_bot_response::Message},
    required,
    v1::SkillCommand,
};
use baton_store::{BotLease, Tables};
use baton_transitions::{BotId, Engine, SkillMenu};
use futures::FutureExt;
use tokio::{sync::mpsc, time::timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::leases::{self, Holder};
use crate::{
    registry::Registry,
    signals::{Subscription, Topic},
    status::status,
    upkeep::CUT_LEASE,
};

/// How often an adapter that waits looks whether the holder's lease has ended.
const STANDBY: Duration = Duration::from_millis(500);
/// How often a holder's agenda is read without a signal.
const REFRESH: Duration = Duration::from_secs(2);

/// The most places in which one bot shows progress.
const PROGRESS_MESSAGES: usize = 32;

type Responses = mpsc::Sender<Result<pb::HoldBotResponse, Status>>;

struct Hold {
    registry: Arc<Registry>,
    holder: Holder,
    claim: pb::BotLease,
    host: String,
    responses: Responses,
}

/// Starts the task that feeds the stream. It ends with the stream, or with the registry.
pub(super) fn open(
    registry: Arc<Registry>,
    request: pb::HoldBotRequest,
) -> Result<ReceiverStream<Result<pb::HoldBotResponse, Status>>, Status> {
    let (holder, claim) = (Holder::read(request.lease.as_ref())?, required("lease", request.lease)?);
    let (responses, stream) = mpsc::channel(1);
    let shutdown = registry.shutdown.clone();
    // A stream that this replica ends says nothing about its adapter, so the lease is left alone.
    tokio::spawn(shutdown.run_until_cancelled_owned(async move {
        let hold = Hold { registry, holder, claim, host: request.host, responses };
        if let Err(failure) = hold.run().await {
            hold.responses.send(Err(failure)).await.ok();
        }
    }));
    Ok(ReceiverStream::new(stream))
}

/// One round of a stream's work, without the stream. Gives nothing while another adapter holds the bot.
pub(crate) async fn hold_once(registry: &Registry, lease: &pb::BotLease) -> Result<Option<pb::Agenda>, Status> {
    let (holder, policy) = (Holder::read(Some(lease))?, registry.config.current().policy.clone());
    let holding = registry
        .store
        .write(move |tables| holder.take(tables, "")?.map(|_| agenda(tables, &policy, &holder.bot)).transpose());
    holding.await.map_err(status)
}

impl Hold {
    async fn run(&self) -> Result<(), Status> {
        let mut signals = self.subscribe();
        let Some(lease) = self.wait_for_lease(&mut signals).await? else { return Ok(()) };
        let epoch = lease.epoch;
        self.send(Message::Granted(leases::grant(lease))).await;
        tokio::select! {
            Err(failure) = self.follow(&mut signals) => return Err(failure),
            () = self.responses.closed() => {}
        }
        let bot = self.holder.bot.clone();
        self.registry.store.write(move |tables| tables.cut_bot_lease(&bot, epoch, CUT_LEASE)).await.map_err(status)
    }

    /// Nothing if the adapter hangs up first. A bot that this replica's config lacks so far is waited for too.
    async fn wait_for_lease(&self, signals: &mut Subscription) -> Result<Option<BotLease>, Status> {
        while !self.responses.is_closed() {
            let (looker, taker, host) = (self.holder.clone(), self.holder.clone(), self.host.clone());
            if self.agents().is_some() && self.registry.read(move |tables| looker.may_take(tables)).await? {
                let taken = self.registry.store.write(move |tables| taker.take(tables, &host)).await.map_err(status)?;
                if taken.is_some() {
                    return Ok(taken);
                }
            }
            self.pause(signals, STANDBY).await;
        }
        Ok(None)
    }

    async fn follow(&self, signals: &mut Subscription) -> Result<Infallible, Status> {
        let (mut last_agenda, mut last_menu) = (None, None);
        loop {
            let (holder, agents) = (self.holder.clone(), self.agents().unwrap_or_default());
            let policy = self.registry.config.current().policy.clone();
            let looking = self.registry.read(move |tables| {
                holder.lease(tables)?;
                Ok((agenda(tables, &policy, &holder.bot)?, menu(&mut Engine::new(tables, &policy, None), &agents)?))
            });
            let (agenda, menu) = looking.await?;
            // An adapter forgets a delivery that it has tried, so one that is still due is named again.
            if !agenda.deliveries.is_empty() || last_agenda.as_ref() != Some(&agenda) {
                self.send(Message::Agenda(last_agenda.insert(agenda).clone())).await;
            }
            if last_menu.as_ref() != Some(&menu) {
                self.send(Message::Menu(last_menu.insert(menu).clone())).await;
            }
            self.pause(signals, REFRESH).await;
        }
    }

    /// The agents that answer through the bot, if it is configured.
    fn agents(&self) -> Option<Vec<AgentId>> {
        let channels = &self.registry.config.current().channels;
        channels.bot(&self.claim.platform, &self.claim.account).map(|bot| channels.agents_of(bot).cloned().collect())
    }

    fn subscribe(&self) -> Subscription {
        self.registry.hub.subscribe(Topic::Bot(self.holder.bot.clone()))
    }

    /// Waits for a signal, at most for `span`. Those that have piled up count as one.
    async fn pause(&self, signals: &mut Subscription, span: Duration) {
        if let Ok(None) = timeout(span, signals.next()).await {
            *signals = self.subscribe();
        }
        while let Some(Some(_)) = signals.next().now_or_never() {}
    }

    async fn send(&self, message: Message) {
        // An adapter that has hung up is noticed by `run`.
        self.responses.send(Ok(pb::HoldBotResponse { message: Some(message) })).await.ok();
    }
}

fn agenda(tables: &mut Tables, policy: &Policy, bot: &BotId) -> baton_store::Result<pb::Agenda> {
    let (due, typing) = (tables.due_deliveries(bot)?, tables.typing(bot)?);
    let awaited = if typing.is_empty() { Vec::new() } else { tables.awaited_runs(bot, PROGRESS_MESSAGES)? };
    let mut engine = Engine::new(tables, policy, None);
    let mut agenda = pb::Agenda::default();
    for delivery in due {
        let place = Some(place(engine.address_of(&delivery.destination)?));
        agenda.deliveries.push(pb::DueDelivery { delivery_id: delivery.id, place });
    }
    for destination in typing {
        agenda.typing.push(place(engine.address_of(&destination)?));
    }
    for run in awaited {
        let Some((destination, text)) = engine.progress_message(run)? else { continue };
        let place = Some(place(engine.address_of(&destination)?));
        if agenda.progress.iter().all(|known| known.place != place) {
            agenda.progress.push(pb::Progress { place, text });
        }
    }
    Ok(agenda)
}

fn place(address: ChatAddress) -> pb::Place {
    pb::Place { chat: address.chat, thread: address.thread.unwrap_or_default() }
}

fn menu(engine: &mut Engine, agents: &[AgentId]) -> baton_transitions::Result<pb::Menu> {
    let mut commands = Vec::from(Verb::MENU.map(|(_, name, description)| (name.to_owned(), description.to_owned())));
    for agent in agents {
        commands.extend(engine.record::<SkillMenu>(agent.as_str())?.unwrap_or_default().skills);
    }
    let commands = commands.into_iter().map(|(name, description)| SkillCommand { name, description });
    Ok(pb::Menu { commands: commands.collect() })
}
