//! Channel adapters that crash and lose their acknowledgements, and the platform that they post to.

use std::collections::{BTreeMap, BTreeSet};

use baton_proto::registry::v1::{
    AcknowledgeRequest, BotLease, ReadDeliveryRequest, acknowledge_request::Outcome,
    channel_service_server::ChannelService, read_delivery_response::Content,
};
use baton_store::Clock;

use tonic::Request;

use crate::{
    history::{Stage, now},
    ledger::Ledger,
};

#[derive(Default)]
pub struct Adapters {
    /// The adapter that lives now. Its predecessor may still hold the bot.
    lease: Option<BotLease>,
    /// What each chat shows.
    chats: BTreeMap<String, Vec<String>>,
    /// The platform takes each key once, as Discord does with a nonce.
    keys: BTreeSet<String>,
    acknowledged: BTreeSet<i64>,
}

impl Adapters {
    /// Posts the next message of each chat. Returns whether there was any.
    pub fn deliver(&mut self, stage: &mut Stage) -> bool {
        if stage.strikes("adapter crashes", 40) {
            self.lease = None;
        }
        let lease = self.lease.get_or_insert_with(|| BotLease {
            platform: "telegram".into(),
            account: "default".into(),
            holder_id: stage.clock.new_id().to_string(),
        });
        let due = now(stage.replica.hold_bot(lease.clone())).unwrap().unwrap_or_default().deliveries;
        let channels = stage.replica.channels();
        for delivery in &due {
            let (lease, delivery_id) = (Some(lease.clone()), delivery.delivery_id);
            assert!(!self.acknowledged.contains(&delivery_id), "delivery {delivery_id} is due again");
            let read = ReadDeliveryRequest { lease: lease.clone(), delivery_id };
            let post = now(channels.read_delivery(Request::new(read))).unwrap().into_inner();
            let text = match post.content.unwrap() {
                Content::Markdown(text) | Content::Verbatim(text) | Content::ThreadTitle(text) => text,
                Content::File(file) => file.name,
            };
            if self.keys.insert(post.key) {
                self.chats.entry(delivery.place.clone().unwrap().chat).or_default().push(text);
            }
            if !stage.strikes("lost calls", 10) {
                let outcome = Some(Outcome::Delivered(true));
                now(channels.acknowledge(Request::new(AcknowledgeRequest {
                    lease,
                    delivery_id,
                    pieces_sent: 1,
                    outcome,
                })))
                .unwrap();
                self.acknowledged.insert(delivery_id);
            }
        }
        !due.is_empty()
    }

    /// Whether the living adapter holds the bot, and has nothing to post.
    pub fn is_done(&self, stage: &Stage) -> bool {
        let agenda = self.lease.clone().and_then(|lease| now(stage.replica.hold_bot(lease)).unwrap());
        agenda.is_some_and(|agenda| agenda.deliveries.is_empty() && agenda.typing.is_empty())
    }

    /// Each chat shows every post that was committed for it, once and in order.
    pub fn check_posts(&self, ledger: &Ledger) {
        let mut committed: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for post in &ledger.posts {
            committed.entry(post.to.chat.chat.clone()).or_default().push(post.content.text().to_owned());
        }
        assert_eq!(self.chats, committed);
    }
}
