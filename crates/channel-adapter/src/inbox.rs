//! What a platform's module tells the registry: people's messages, and how its connection is.

use baton_config::LiveConfig;
use baton_proto::{
    registry::v1::{BotGranted, MoveChatRequest, ReceiveRequest, RenewBotRequest},
    v1::ChannelHealth,
};
use tokio::sync::watch;
use tracing::Instrument;

use crate::{
    files::{self, Remote},
    link::Link,
    platform::{Fault, Platform},
};

pub struct Inbox {
    link: Link,
    config: LiveConfig,
    /// What the next renewal says. Only a change of health is announced, and brings that renewal forward.
    report: watch::Sender<RenewBotRequest>,
}

impl Inbox {
    pub fn new(link: Link, config: LiveConfig, granted: BotGranted) -> Self {
        let BotGranted { checkpoint, progress_messages, .. } = granted;
        let (lease, health) = (Some(link.lease.clone()), ChannelHealth::Connecting.into());
        Self {
            link,
            config,
            report: watch::Sender::new(RenewBotRequest {
                lease,
                health,
                checkpoint,
                progress_messages,
                ..Default::default()
            }),
        }
    }

    /// Returns once the message is stored, or never can be. Only then may the platform be told that it arrived.
    pub async fn receive(&self, platform: &impl Platform, message: ReceiveRequest, mut files: Vec<Remote>) {
        let lease = &self.link.lease;
        let mut message =
            ReceiveRequest { platform: lease.platform.clone(), account: lease.account.clone(), ..message };
        let config = self.config.current();
        let bot = config.channels.bot(&lease.platform, &lease.account);
        if let Some(bot) = bot {
            files::sift(bot, &mut message, &mut files);
        }
        let storing = async {
            if self.store(ReceiveRequest { files_pending: !files.is_empty(), ..message.clone() }).await {
                if let Some(bot) = bot {
                    files::fetch_all(platform, bot, &mut message, files).await;
                }
                self.store(message).await;
            }
        };
        // Each message starts a trace, which all that it causes joins.
        storing.instrument(tracing::info_span!(parent: None, "chat.receive", bot = self.link.bot)).await;
    }

    /// Returns whether the registry wants the message again, with its files.
    async fn store(&self, message: ReceiveRequest) -> bool {
        let stored = self.link.call(message, |mut client, message| async move { client.receive(message).await }).await;
        let refused = |status: &tonic::Status| {
            tracing::warn!(bot = self.link.bot, "the registry refused a message: {}", status.message())
        };
        stored.inspect_err(refused).is_ok_and(|answer| answer.wants_files)
    }

    /// Which messages show progress, as this or an earlier holder noted.
    pub fn progress_messages(&self) -> String {
        self.report.borrow().progress_messages.clone()
    }

    pub fn set_progress_messages(&self, messages: String) {
        self.report
            .send_if_modified(|report| std::mem::replace(&mut report.progress_messages, messages.clone()) != messages);
    }

    /// Returns once a group's new id is stored.
    pub async fn move_chat(&self, from_chat: String, to_chat: String) {
        let request = MoveChatRequest { platform: self.link.lease.platform.clone(), from_chat, to_chat };
        let stored = self.link.call(request, |mut client, request| async move { client.move_chat(request).await });
        if let Err(status) = stored.await {
            tracing::warn!("the registry refused a group's new id: {}", status.message());
        }
    }

    /// Where this or an earlier holder had got to.
    pub fn checkpoint(&self) -> String {
        self.report.borrow().checkpoint.clone()
    }

    /// Notes where the next connection should go on. It is stored a little later, so a message can come twice.
    pub fn set_checkpoint(&self, checkpoint: String) {
        self.report.send_if_modified(|report| {
            report.checkpoint = checkpoint;
            false
        });
    }

    /// The platform answers.
    pub fn connected(&self, username: &str) {
        self.report.send_if_modified(|report| {
            let changed = report.health() != ChannelHealth::Connected;
            if changed {
                tracing::info!(bot = self.link.bot, username, "the bot is connected");
                report.set_health(ChannelHealth::Connected);
                report.username = username.to_owned();
                report.error = String::new();
            }
            changed
        });
    }

    /// The connection has ended. An outage is logged once, however long it lasts.
    pub fn disconnected(&self, fault: &Fault) {
        let error = fault.to_string();
        if self.report.borrow().error == error {
            return;
        }
        let health = if matches!(fault, Fault::LockedOut(_)) {
            tracing::error!(bot = self.link.bot, "the bot has stopped: {error}");
            ChannelHealth::Stopped
        } else {
            tracing::warn!(bot = self.link.bot, "the bot will connect again: {error}");
            ChannelHealth::Connecting
        };
        self.report.send_modify(|report| (report.health, report.error) = (health.into(), error));
    }

    pub fn reports(&self) -> watch::Receiver<RenewBotRequest> {
        self.report.subscribe()
    }
}
