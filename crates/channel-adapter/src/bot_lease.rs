//! One adapter's time as a bot's holder: from taking the lease to losing it or letting go.
//!
//! All of a bot's work runs inside one future that the lease's deadline is checked before, so a holder that was
//! frozen or cut off does nothing more once it wakes.

use std::{convert::Infallible, time::Duration};

use baton_config::{LiveConfig, channels::Bot};
use baton_proto::registry::v1::{
    Agenda, BotGranted, HoldBotRequest, HoldBotResponse, Menu, RenewBotRequest, hold_bot_response::Message,
};
use baton_service::RegistryClient;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tonic::Streaming;

use crate::{
    inbox::Inbox,
    link::Link,
    outbox_sender::OutboxSender,
    platform::{Backoff, Fault, Platform},
    presence, progress,
};

const RENEW_EVERY: Duration = Duration::from_secs(3);
/// Less than the registry's lease, so two holders never overlap.
const LET_GO_AFTER: Duration = Duration::from_secs(12);
const PAUSE_BETWEEN_STREAMS: Duration = Duration::from_millis(100);
/// How long stopping waits for a piece that is on its way, and then for the lease to end.
const GRACE: Duration = Duration::from_secs(2);
/// A connection that lasted this long was good, so the next is tried without much of a pause.
const GOOD_CONNECTION: Duration = Duration::from_secs(60);

/// Holds the bot whenever no other adapter does, until `stop`.
pub async fn attend(
    platform: impl Platform,
    bot: &Bot,
    config: &LiveConfig,
    registry: &RegistryClient,
    stop: &CancellationToken,
) {
    loop {
        let link = Link::new(registry, bot);
        let Some((granted, stream)) = stop.run_until_cancelled(acquire(&link)).await else { return };
        platform.pauses().restore(&granted);
        let inbox = Inbox::new(link.clone(), config.clone(), granted);
        let (agenda, menu) = (watch::Sender::default(), watch::Sender::default());
        tokio::select! {
            biased;
            reason = keep_lease(&link, inbox.reports()) => tracing::warn!(%bot, "letting go of the bot: {reason}"),
            never = follow(&link, stream, &agenda, &menu) => match never {},
            never = platform.pauses().keep_stored(&link) => match never {},
            () = work(&platform, &link, &inbox, agenda.subscribe(), menu.subscribe(), stop) => {}
        }
        let farewell = RenewBotRequest { leaving: true, ..inbox.reports().borrow().clone() };
        // If this fails, the lease runs out by itself.
        timeout(GRACE, renew(&link, farewell)).await.ok();
    }
}

/// Waits for the lease, and returns what earlier holders left and the rest of the stream.
async fn acquire(link: &Link) -> (BotGranted, Streaming<HoldBotResponse>) {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned();
    let request = HoldBotRequest { lease: Some(link.lease.clone()), host };
    loop {
        let opened = link.call(request.clone(), |mut client, request| async move { client.hold_bot(request).await });
        if let Ok(mut stream) = opened.await
            && let Ok(Some(HoldBotResponse { message: Some(Message::Granted(granted)) })) = stream.message().await
        {
            return (granted, stream);
        }
        sleep(PAUSE_BETWEEN_STREAMS).await;
    }
}

/// Passes on what the registry says, from whichever replica is up.
async fn follow(
    link: &Link,
    mut stream: Streaming<HoldBotResponse>,
    agenda: &watch::Sender<Agenda>,
    menu: &watch::Sender<Menu>,
) -> Infallible {
    loop {
        while let Ok(Some(response)) = stream.message().await {
            match response.message {
                Some(Message::Agenda(next)) => drop(agenda.send_replace(next)),
                Some(Message::Menu(next)) if next != *menu.borrow() => drop(menu.send_replace(next)),
                _ => {}
            }
        }
        sleep(PAUSE_BETWEEN_STREAMS).await;
        (_, stream) = acquire(link).await;
    }
}

/// Renews the lease, and returns why that is no longer possible.
async fn keep_lease(link: &Link, mut reports: watch::Receiver<RenewBotRequest>) -> &'static str {
    let mut deadline = Instant::now() + LET_GO_AFTER;
    loop {
        timeout(RENEW_EVERY, reports.changed()).await.ok();
        let (asked, report) = (Instant::now(), reports.borrow_and_update().clone());
        match timeout_at(deadline, renew(link, report)).await {
            Ok(true) => deadline = asked + LET_GO_AFTER,
            Ok(false) => return "another adapter holds it",
            Err(_) => return "its lease was not renewed in time",
        }
    }
}

async fn renew(link: &Link, report: RenewBotRequest) -> bool {
    link.call(report, |mut client, report| async move { client.renew_bot(report).await }).await.is_ok()
}

/// Listens and posts until `stop`. A bot that is locked out keeps its lease, so that no other adapter tries its token.
async fn work(
    platform: &impl Platform,
    link: &Link,
    inbox: &Inbox,
    agenda: watch::Receiver<Agenda>,
    menu: watch::Receiver<Menu>,
    stop: &CancellationToken,
) {
    let sender = OutboxSender::new(platform, link);
    let stopping = async {
        stop.cancelled().await;
        timeout(GRACE, sender.halt()).await.ok();
    };
    tokio::select! {
        () = stay_connected(platform, inbox) => {}
        () = sender.run(agenda.clone()) => {}
        () = progress::show(platform, inbox, agenda.clone()) => {}
        () = presence::show_typing(platform, agenda) => {}
        () = presence::offer_menu(platform, menu) => {}
        () = stopping => {}
    }
    stop.cancelled().await;
}

/// Connects again and again, until the platform locks the bot out.
async fn stay_connected(platform: &impl Platform, inbox: &Inbox) {
    let mut backoff = Backoff::new();
    loop {
        let began = Instant::now();
        let Err(fault) = platform.listen(inbox).await;
        inbox.disconnected(&fault);
        if matches!(fault, Fault::LockedOut(_)) {
            return;
        }
        if began.elapsed() >= GOOD_CONNECTION {
            backoff = Backoff::new();
        }
        backoff.pause(&fault).await;
    }
}
