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
    slack::Slack,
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
                running.push(start(bot, &config, &registry, shutdown.child_token()));
            }
        }
        if shutdown.run_until_cancelled(config.changed()).await.is_none() {
            return stop(running).await;
        }
    }
}

fn connects_alike(a: &Bot, b: &Bot) -> bool {
    (a.platform, &a.account, &a.api_root, &a.token, &a.app_token, &a.proxy)
        == (b.platform, &b.account, &b.api_root, &b.token, &b.app_token, &b.proxy)
}

fn start(bot: &Bot, config: &LiveConfig, registry: &RegistryClient, stop: CancellationToken) -> Running {
    let name = bot.to_string();
    let attending = attend(bot.clone(), config.clone(), registry.clone(), stop.clone());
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
    /// Its proxy is malformed.
    #[error("its proxy is no address; write it as http://HOST:PORT or socks5://HOST:PORT")]
    Proxy,
    /// Setting it up has panicked.
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
    /// The platform refuses it, or cannot be reached.
    #[error(transparent)]
    Platform(#[from] Fault),
}

/// Evaluates `$body` with `$platform` as the bot's client. The clients have different types, so this is no function.
macro_rules! with_platform {
    ($bot:expr, $platform:ident => $body:expr) => {{
        let (root, token, client) = (&$bot.api_root, $bot.token.expose()?, client($bot).await?);
        match $bot.platform {
            ChatPlatform::Telegram => {
                let $platform = Telegram::new(client, root, token);
                $body
            }
            ChatPlatform::Discord => {
                let $platform = Discord::new(client, root, token);
                $body
            }
            ChatPlatform::Slack => {
                let $platform = Slack::new(client, $bot)?;
                $body
            }
        }
    }};
}

async fn attend(
    bot: Bot,
    config: LiveConfig,
    registry: RegistryClient,
    stop: CancellationToken,
) -> Result<(), BotError> {
    with_platform!(&bot, platform => Box::pin(bot_lease::attend(platform, &bot, &config, &registry, &stop)).await);
    Ok(())
}

/// Asks a bot's platform whether it accepts the token. A running bot is not disturbed, and loses no message.
pub async fn probe(bot: &Bot) -> Result<Probe, BotError> {
    Ok(with_platform!(bot, platform => platform.probe().await?))
}

/// Every connection of a bot is made by this client. A WebSocket needs HTTP/1.1.
async fn client(bot: &Bot) -> Result<reqwest::Client, BotError> {
    let mut client = reqwest::Client::builder()
        .http1_only()
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    if let Some(proxy) = &bot.proxy {
        client = client.proxy(reqwest::Proxy::all(proxy.expose()?).map_err(|_| BotError::Proxy)?);
    }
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
