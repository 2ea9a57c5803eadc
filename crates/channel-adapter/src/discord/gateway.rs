//! One connection to Discord's gateway: heartbeats on one side of a queue, storing messages on the other.

use std::{convert::Infallible, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Discord, NO_INTENT,
    intake::{self, Checkpoint, Dispatch},
    interactions,
    rest::BAD_TOKEN,
};
use crate::{
    inbox::Inbox,
    platform::Fault,
    socket::{Frame, Socket},
};

/// Events that wait to be stored. When it is full, heartbeats stop and a resume fetches the rest.
const BACKLOG: usize = 1024;
/// Discord resets the token of a bot that uses up its 1,000 new sessions a day.
const SPARE_SESSIONS: u32 = 100;
/// Discord takes one new session in this time.
const BETWEEN_SESSIONS: Duration = Duration::from_secs(5);

/// Guilds, their messages, direct messages, and the content of both.
const INTENTS: u32 = 1 | 1 << 9 | 1 << 12 | 1 << 15;

/// How long a session that is not yet established may bring no event. Answers to heartbeats do not count.
const HANDSHAKE: Duration = Duration::from_secs(30);
/// A new session misses what was written meanwhile, so a moment's trouble at the gateway must not end the old one.
const RESUME_ATTEMPTS: u32 = 4;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;
const HEARTBEAT_ACK: u8 = 11;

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
    Reached,
    Established,
}

/// Resumes the stored session or starts one, and stores its messages until the connection ends.
pub async fn listen(discord: &Discord, inbox: &Inbox) -> Result<Infallible, Fault> {
    let mut checkpoint = Checkpoint::load(inbox);
    let socket = open(discord, checkpoint.session.as_ref()).await?;
    let greeting = greeting(discord, checkpoint.session.as_ref());
    let (events, backlog) = mpsc::channel(BACKLOG);
    let mut stage = Stage::Reached;
    let reading = async { Ok(read(discord, socket, greeting, events, &mut stage).await) };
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

async fn open(discord: &Discord, session: Option<&intake::Session>) -> Result<Socket, Fault> {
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
    let connect = async |address: &str| {
        Socket::open(
            &discord.rest.client,
            &format!("{}/?v=10&encoding=json", address.trim_end_matches('/')),
            "Discord's gateway",
        )
        .await
    };
    match session {
        // A resume address that cannot be reached is replaced by the ordinary one.
        Some(session) => match connect(&session.resume_gateway_url).await {
            Err(_) => connect(&url).await,
            connected => connected,
        },
        None if limit.remaining <= SPARE_SESSIONS => Err(Fault::FloodWait(Duration::from_millis(limit.reset_after))),
        None => {
            let last = *discord.identified.lock();
            sleep(last.map(|at| BETWEEN_SESSIONS.saturating_sub(at.elapsed())).unwrap_or_default()).await;
            let socket = connect(&url).await?;
            *discord.identified.lock() = Some(Instant::now());
            Ok(socket)
        }
    }
}

fn greeting(discord: &Discord, session: Option<&intake::Session>) -> Value {
    let (token, properties) =
        (&discord.token, json!({"os": std::env::consts::OS, "browser": "baton", "device": "baton"}));
    match session {
        Some(it) => json!({"op": RESUME, "d": {"token": token, "session_id": it.session_id, "seq": it.sequence}}),
        None => json!({"op": IDENTIFY, "d": {"token": token, "intents": INTENTS, "properties": properties}}),
    }
}

/// Reads events and sends heartbeats. Dropping the socket without a close frame keeps the session.
async fn read(
    discord: &Discord,
    mut socket: Socket,
    greeting: Value,
    events: mpsc::Sender<Dispatch>,
    stage: &mut Stage,
) -> Ending {
    let broken = |reason: &str, resumable| Ending { fault: Fault::Outage(reason.to_owned()), resumable };
    let (mut handshake, mut next_beat) = (Instant::now() + HANDSHAKE, Instant::now() + HANDSHAKE);
    let (mut interval, mut is_answered, mut last) = (HANDSHAKE, true, greeting["d"]["seq"].as_u64());
    loop {
        let frame = tokio::select! {
            biased;
            frame = socket.next() => frame,
            () = sleep_until(handshake), if *stage != Stage::Established => return broken("Discord's gateway has gone silent", true),
            () = sleep_until(next_beat) => {
                if !std::mem::take(&mut is_answered) {
                    return broken("Discord's gateway has gone silent", true);
                }
                socket.send(json!({"op": HEARTBEAT, "d": last})).await;
                next_beat = Instant::now() + interval;
                continue;
            }
        };
        let Event { op, s: sequence, t: name, d: data } = match frame {
            Frame::End(code) => return closed(code, *stage),
            Frame::Json(value) if let Ok(event) = Event::deserialize(&value) => event,
            Frame::Json(_) | Frame::Sign => continue,
        };
        match op {
            HELLO => {
                interval =
                    Duration::from_millis(data["heartbeat_interval"].as_u64().unwrap_or(40_000).clamp(50, 600_000));
                next_beat = Instant::now() + interval / 2;
                socket.send(greeting.clone()).await;
            }
            HEARTBEAT => socket.send(json!({"op": HEARTBEAT, "d": last})).await,
            HEARTBEAT_ACK => is_answered = true,
            RECONNECT | INVALID_SESSION => {
                return broken("Discord asked for a new connection", op == RECONNECT || data == true);
            }
            _ => {}
        }
        let Some(event) = name.map(|name| Dispatch { name, sequence, data }) else { continue };
        (last, handshake) = (sequence.or(last), Instant::now() + HANDSHAKE);
        if event.establishes() {
            *stage = Stage::Established;
        }
        if event.name == "INTERACTION_CREATE" {
            interactions::acknowledge(&discord.rest, &event.data).await;
        }
        // The other side goes only with an error of its own, which ends this one too.
        events.send(event).await.ok();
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
