//! Keeps one task for each configured bot. With no bot there is no task, timer or HTTP client.

use std::time::Duration;

use baton_config::{
    LiveConfig,
    channels::{Bot, ChatPlatform},
};
use baton_service::RegistryClient;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    bot_lease,
    discord::Discord,
    platform::{Fault, Platform, Probe},
    telegram::Telegram,
};

/// Longer than one of Telegram's long polls.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

struct Running {
    bot: Bot,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// Follows the config until `shutdown`. A bot reconnects only when its token or address changes.
pub async fn supervise(mut config: LiveConfig, registry: RegistryClient, shutdown: CancellationToken) {
    let mut running: Vec<Running> = Vec::new();
    loop {
        let current = config.current();
        let wanted = &current.channels.bots;
        stop(running.extract_if(.., |old| !wanted.iter().any(|bot| connects_alike(bot, &old.bot))).collect()).await;
        for bot in wanted {
            if !running.iter().any(|old| connects_alike(bot, &old.bot)) {
                running.push(start(bot, &registry, shutdown.child_token()));
            }
        }
        if shutdown.run_until_cancelled(config.changed()).await.is_none() {
            return stop(running).await;
        }
    }
}

fn connects_alike(a: &Bot, b: &Bot) -> bool {
    (a.platform, &a.account, &a.api_root, &a.token) == (b.platform, &b.account, &b.api_root, &b.token)
}

fn start(bot: &Bot, registry: &RegistryClient, stop: CancellationToken) -> Running {
    let name = bot.to_string();
    let attending = attend(bot.clone(), registry.clone(), stop.clone());
    let task = async move {
        if let Err(error) = attending.await {
            tracing::error!(bot = name, "the bot cannot start: {error}");
        }
    };
    Running { bot: bot.clone(), stop, task: AbortOnDropHandle::new(tokio::spawn(task)) }
}

/// Why a bot cannot be used. The text never holds its token.
#[derive(Debug, thiserror::Error)]
pub enum BotError {
    /// Its token cannot be read.
    #[error(transparent)]
    Token(#[from] baton_config::MissingSecret),
    /// TLS cannot be set up.
    #[error("no HTTPS client can be built; install the system's CA certificates ({0})")]
    Client(#[from] reqwest::Error),
    /// Setting it up has panicked.
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
    /// The platform refuses it, or cannot be reached.
    #[error(transparent)]
    Platform(#[from] Fault),
}

async fn attend(bot: Bot, registry: RegistryClient, stop: CancellationToken) -> Result<(), BotError> {
    let (root, token, client) = (&bot.api_root, bot.token.expose()?, client().await?);
    match bot.platform {
        ChatPlatform::Telegram => bot_lease::attend(Telegram::new(client, root, token), &bot, &registry, &stop).await,
        ChatPlatform::Discord => bot_lease::attend(Discord::new(client, root, token), &bot, &registry, &stop).await,
    }
    Ok(())
}

/// Asks a bot's platform whether it accepts the token. A running bot is not disturbed, and loses no message.
pub async fn probe(bot: &Bot) -> Result<Probe, BotError> {
    let (root, token, client) = (&bot.api_root, bot.token.expose()?, client().await?);
    Ok(match bot.platform {
        ChatPlatform::Telegram => Telegram::new(client, root, token).probe().await?,
        ChatPlatform::Discord => Discord::new(client, root, token).probe().await?,
    })
}

async fn client() -> Result<reqwest::Client, BotError> {
    let client = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    // Building it reads the system's certificates.
    Ok(tokio::task::spawn_blocking(|| client.build()).await??)
}

async fn stop(bots: Vec<Running>) {
    bots.iter().for_each(|running| running.stop.cancel());
    for running in bots {
        if let Err(error) = running.task.await {
            tracing::error!(%error, bot = %running.bot, "a bot's task failed");
        }
    }
}
