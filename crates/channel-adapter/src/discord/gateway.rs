//! One connection to Discord's gateway: heartbeats on one side of a queue, storing messages on the other.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};
use twilight_gateway::{ConfigBuilder, Intents, Message, Session, Shard, ShardId, ShardState};

use super::{
    Discord, NO_INTENT,
    intake::{self, Checkpoint, Dispatch},
    rest::BAD_TOKEN,
};
use crate::{inbox::Inbox, platform::Fault};

/// Events that wait to be stored. When it is full, heartbeats stop and a resume fetches the rest.
const BACKLOG: usize = 1024;
/// Discord resets the token of a bot that uses up its 1,000 new sessions a day.
const SPARE_SESSIONS: u32 = 100;
/// Heartbeats come more often than this, so a quieter connection is dead.
const SILENCE: Duration = Duration::from_secs(120);
/// How long a session that is not yet established may bring no event. Answers to heartbeats do not count.
const HANDSHAKE: Duration = Duration::from_secs(30);
/// A new session misses what was written meanwhile, so a moment's trouble at the gateway must not end the old one.
const RESUME_ATTEMPTS: u32 = 4;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;

#[derive(Deserialize)]
struct Event {
    op: u8,
    s: Option<u64>,
    t: Option<String>,
    #[serde(default)]
    d: Value,
}

/// Why a connection ended.
struct Ending {
    fault: Fault,
    resumable: bool,
}

/// How far a connection came.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Connecting,
    Reached,
    Established,
}

/// Resumes the stored session or starts one, and stores its messages until the connection ends.
pub async fn listen(discord: &Discord, inbox: &Inbox) -> Result<Infallible, Fault> {
    let mut checkpoint = Checkpoint::load(inbox);
    let shard = open(discord, checkpoint.session.as_ref()).await?;
    let (events, backlog) = mpsc::channel(BACKLOG);
    let mut stage = Stage::Connecting;
    let reading = async { Ok(read(shard, events, &mut stage).await) };
    let (ending, ()) = tokio::try_join!(reading, checkpoint.follow(discord, inbox, backlog))?;
    if let Some(session) = &mut checkpoint.session {
        session.failed_resumes += u32::from(stage == Stage::Reached);
        if !ending.resumable || session.failed_resumes >= RESUME_ATTEMPTS {
            tracing::warn!("Discord's session cannot be resumed; what people write until a new one begins is missed");
            checkpoint.session = None;
        }
    }
    checkpoint.save(inbox);
    Err(ending.fault)
}

async fn open(discord: &Discord, session: Option<&intake::Session>) -> Result<Shard, Fault> {
    #[derive(Deserialize)]
    struct Gateway {
        url: String,
        session_start_limit: Limit,
    }
    #[derive(Deserialize)]
    struct Limit {
        remaining: u32,
        reset_after: u64,
    }
    let Gateway { url, session_start_limit: limit } = discord.rest.get("gateway/bot").await?;
    let intents = Intents::GUILDS | Intents::GUILD_MESSAGES | Intents::DIRECT_MESSAGES | Intents::MESSAGE_CONTENT;
    let config = ConfigBuilder::new(discord.token.clone(), intents).proxy_url(socket_address(&url)?);
    let config = match session {
        Some(session) => config
            .session(Session::new(session.sequence, session.session_id.clone()))
            .resume_url(socket_address(&session.resume_gateway_url).or_else(|_| socket_address(&url))?),
        None if limit.remaining <= SPARE_SESSIONS => {
            return Err(Fault::FloodWait(Duration::from_millis(limit.reset_after)));
        }
        None => config,
    };
    Ok(Shard::with_config(ShardId::ONE, config.build()))
}

/// twilight appends a path, and panics if the result is no URL.
fn socket_address(address: &str) -> Result<String, Fault> {
    let url = reqwest::Url::parse(address).map_err(|_| Fault::Outage("Discord named no gateway address".to_owned()))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// Reads events, which also drives the heartbeat. Dropping the socket without a close frame keeps the session.
async fn read(mut shard: Shard, events: mpsc::Sender<Dispatch>, stage: &mut Stage) -> Ending {
    let broken = |reason: &str, resumable| Ending { fault: Fault::Outage(reason.to_owned()), resumable };
    let mut deadline = Instant::now() + HANDSHAKE;
    loop {
        let next = timeout_at(deadline, shard.next()).await;
        if matches!(next, Ok(Some(Ok(_)))) || !matches!(shard.state(), ShardState::Disconnected { .. }) {
            *stage = Stage::Reached.max(*stage);
        }
        let text = match next {
            Ok(Some(Ok(Message::Text(text)))) => text,
            Ok(Some(Ok(Message::Close(frame)))) => return closed(frame.map(|frame| frame.code), *stage),
            // A resume address that cannot be reached is replaced by the ordinary one.
            Ok(Some(Err(_))) if shard.state() == (ShardState::Disconnected { reconnect_attempts: 1 }) => continue,
            Ok(Some(Err(_))) => return broken("Discord's gateway cannot be reached or read", true),
            Ok(None) | Err(_) => return broken("Discord's gateway has gone silent", true),
        };
        let Ok(Event { op, s: sequence, t: name, d: data }) = serde_json::from_str(&text) else { continue };
        if matches!(shard.state(), ShardState::Disconnected { .. }) {
            return broken("Discord asked for a new connection", op != INVALID_SESSION || data == true);
        }
        if op == HELLO {
            // twilight connects again by itself when a socket is cut, and that connection starts from the beginning.
            (*stage, deadline) = (Stage::Reached, Instant::now() + HANDSHAKE);
        }
        if let Some(event) = name.map(|name| Dispatch { name, sequence, data }) {
            if event.establishes() {
                *stage = Stage::Established;
            }
            // The other side goes only with an error of its own, which ends this one too.
            events.send(event).await.ok();
            deadline = Instant::now() + HANDSHAKE;
        }
        if *stage == Stage::Established {
            deadline = Instant::now() + SILENCE;
        }
    }
}

fn closed(code: Option<u16>, stage: Stage) -> Ending {
    let locked_out = |reason: String| Ending { fault: Fault::LockedOut(reason), resumable: false };
    match code.unwrap_or(1005) {
        4004 => locked_out(BAD_TOKEN.to_owned()),
        4014 => locked_out(format!("{NO_INTENT}, then restart Baton")),
        code @ 4010..=4013 => locked_out(format!("Discord refuses the bot's shards, version or intents (code {code})")),
        code => Ending {
            fault: Fault::Outage(format!("the connection to Discord's gateway closed (code {code})")),
            // In answer to a resume, 4003 means that the session has been invalidated.
            resumable: !matches!((code, stage), (4007 | 4009, _) | (4003, Stage::Reached)),
        },
    }
}
