//! Works through a bot's outbox: places side by side, and in each place one acknowledged piece at a time.

use std::collections::HashSet;

use baton_proto::registry::v1::{
    AcknowledgeRequest, Agenda, DueDelivery, Place, ReadDeliveryRequest, acknowledge_request::Outcome,
    read_delivery_response::Content,
};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::{RwLock, watch};
use tonic::Status;
use uuid::Uuid;

use crate::{
    link::Link,
    platform::{Backoff, Fault, Markup, Piece, Platform},
};

/// The most places that are served at once.
const PLACES: usize = 256;

pub struct OutboxSender<'a, P> {
    platform: &'a P,
    link: &'a Link,
    /// Shared from sending a piece to acknowledging it. Stopping in between could post that piece twice.
    sending: RwLock<()>,
}

impl<'a, P: Platform> OutboxSender<'a, P> {
    pub fn new(platform: &'a P, link: &'a Link) -> Self {
        Self { platform, link, sending: RwLock::new(()) }
    }

    /// Waits until no piece is on its way. [`Self::run`] must be dropped straight after.
    pub async fn halt(&self) {
        drop(self.sending.write().await);
    }

    /// Carries out whatever the latest agenda names. An agenda may be stale: each delivery is read before it is sent.
    pub async fn run(&self, mut agenda: watch::Receiver<Agenda>) {
        let mut due: Vec<DueDelivery> = Vec::new();
        let mut busy: HashSet<Place> = HashSet::new();
        let mut under_way = FuturesUnordered::new();
        loop {
            let free =
                |due: &mut DueDelivery| busy.len() < PLACES && busy.insert(due.place.clone().unwrap_or_default());
            under_way.extend(due.extract_if(.., free).map(|due| self.carry(due)));
            tokio::select! {
                Ok(()) = agenda.changed() => due = agenda.borrow_and_update().deliveries.clone(),
                Some(place) = under_way.next() => drop(busy.remove(&place)),
                else => return,
            }
        }
    }

    async fn carry(&self, due: DueDelivery) -> Place {
        let place = due.place.unwrap_or_default();
        if let Err(status) = self.deliver(due.delivery_id, &place).await {
            tracing::warn!(delivery = due.delivery_id, "a delivery was interrupted: {}", status.message());
        }
        place
    }

    async fn deliver(&self, delivery_id: i64, place: &Place) -> Result<(), Status> {
        let lease = Some(self.link.lease.clone());
        let request = ReadDeliveryRequest { lease: lease.clone(), delivery_id };
        let delivery =
            self.link.call(request, |mut client, request| async move { client.read_delivery(request).await }).await?;
        let mut progress = AcknowledgeRequest { lease, delivery_id, pieces_sent: delivery.pieces_sent, outcome: None };
        let (text, markup) = match delivery.content {
            None => return Ok(()),
            Some(Content::Markdown(text)) => (text, Markup::Markdown),
            Some(Content::Verbatim(text)) => (text, Markup::Verbatim),
            Some(Content::File(file)) => {
                let key = Uuid::new_v5(&Uuid::NAMESPACE_OID, delivery.key.as_bytes());
                let upload =
                    || async { self.platform.upload(place, &file, key).await.map(|()| Some(Outcome::Delivered(true))) };
                return self.step(&mut progress, upload).await.map(drop);
            }
            Some(Content::ThreadTitle(title)) => {
                let open =
                    || async { self.platform.open_thread(place, &title).await.map(Outcome::OpenedThread).map(Some) };
                return self.step(&mut progress, open).await.map(drop);
            }
        };
        let splitting = tokio::task::spawn_blocking(move || P::split(&text, markup));
        let pieces = splitting.await.map_err(|error| Status::internal(error.to_string()))?;
        if progress.pieces_sent as usize >= pieces.len() {
            return self.acknowledge(&progress, Some(Outcome::Delivered(true))).await;
        }
        for (number, text) in pieces.iter().enumerate().skip(progress.pieces_sent as usize) {
            let key = Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{}/{number}", delivery.key).as_bytes());
            let outcome = (number + 1 == pieces.len()).then_some(Outcome::Delivered(true));
            let approval = Some(delivery.approval_id.as_str()).filter(|id| !id.is_empty() && outcome.is_some());
            let piece = Piece { text, markup, key, approval, is_silent: false };
            let post = || async { self.platform.post(place, &piece).await.map(|_| outcome.clone()) };
            if !self.step(&mut progress, post).await? {
                break;
            }
        }
        Ok(())
    }

    /// Tries one request until the platform accepts or refuses it, and stores which. True if it was accepted.
    async fn step<F>(&self, progress: &mut AcknowledgeRequest, request: impl Fn() -> F) -> Result<bool, Status>
    where
        F: Future<Output = Result<Option<Outcome>, Fault>>,
    {
        let mut backoff = Backoff::new();
        loop {
            let sending = self.sending.read().await;
            let fault = match request().await {
                Ok(outcome) => {
                    progress.pieces_sent += 1;
                    return self.acknowledge(progress, outcome).await.map(|()| true);
                }
                Err(Fault::Refused(reason)) => {
                    tracing::warn!(
                        bot = self.link.bot,
                        delivery = progress.delivery_id,
                        "a delivery has failed: {reason}"
                    );
                    return self.acknowledge(progress, Some(Outcome::Failure(reason))).await.map(|()| false);
                }
                Err(fault) => fault,
            };
            self.platform.pauses().store(self.link).await;
            drop(sending);
            self.acknowledge(progress, Some(Outcome::Delay(fault.to_string()))).await?;
            backoff.pause(&fault).await;
        }
    }

    async fn acknowledge(&self, progress: &AcknowledgeRequest, outcome: Option<Outcome>) -> Result<(), Status> {
        let request = AcknowledgeRequest { outcome, ..progress.clone() };
        self.link.call(request, |mut client, request| async move { client.acknowledge(request).await }).await.map(drop)
    }
}
