//! Socket Mode. An event is acknowledged only once it is stored, so Slack sends again whatever a crash has cut off.

use std::{convert::Infallible, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};
use tokio::{sync::Notify, time::timeout};

use super::{Slack, incoming};
use crate::{
    inbox::Inbox,
    platform::Fault,
    socket::{Frame, Socket},
};

/// A socket that is quiet for this long is pinged, and is dead if it then stays quiet as long again.
const QUIET: Duration = Duration::from_secs(15);

const MOST_NAMES: usize = 10_000;

/// Keeps a socket open. When Slack is about to close one, the next is opened beside it.
pub async fn listen(slack: &Slack, inbox: &Inbox) -> Result<Infallible, Fault> {
    let me = slack.api.call("auth.test", &json!({})).await?;
    let successor_wanted = Notify::new();
    let mut sockets = FuturesUnordered::new();
    successor_wanted.notify_one();
    loop {
        tokio::select! {
            biased;
            () = successor_wanted.notified() => sockets.push(serve(slack, inbox, &me, &successor_wanted)),
            Some(ended) = sockets.next() => ended?,
        }
    }
}

/// Ends well only if a successor has been asked for.
async fn serve(slack: &Slack, inbox: &Inbox, me: &Value, successor_wanted: &Notify) -> Result<(), Fault> {
    let mut socket = Socket::open(&slack.api.client, &slack.api.socket_address().await?, "Slack").await?;
    let (mut is_replaced, mut was_pinged) = (false, false);
    loop {
        let frame = timeout(QUIET, socket.next()).await;
        let is_dead = std::mem::replace(&mut was_pinged, frame.is_err());
        let envelope = match frame {
            Ok(Frame::Json(envelope)) => envelope,
            Ok(Frame::Sign) => continue,
            Err(_) if !is_dead && !is_replaced => {
                socket.ping().await;
                continue;
            }
            _ if is_replaced => return Ok(()),
            _ => return Err(Fault::Outage("the connection to Slack has ended".to_owned())),
        };
        match envelope["type"].as_str() {
            Some("hello") => inbox.connected(me["user"].as_str().unwrap_or_default()),
            Some("disconnect") if envelope["reason"] == "link_disabled" => {
                return Err(Fault::LockedOut(
                    "Socket Mode is off; turn it on in the app's settings, and restart Baton".to_owned(),
                ));
            }
            Some("disconnect") if !std::mem::replace(&mut is_replaced, true) => successor_wanted.notify_one(),
            _ if envelope["envelope_id"].is_string() => {
                store(slack, inbox, me["user_id"].as_str().unwrap_or_default(), &envelope).await;
                socket.send(json!({"envelope_id": envelope["envelope_id"]})).await;
            }
            _ => {}
        }
    }
}

async fn store(slack: &Slack, inbox: &Inbox, me: &str, envelope: &Value) {
    let Some((mut message, files)) = incoming::read(envelope, me) else { return };
    message.sender_name = name_of(slack, &message.sender_id).await;
    for id in incoming::mentioned(&message.text) {
        message.text =
            message.text.replace(&format!("<@{id}>"), &crate::text::mention(&name_of(slack, &id).await, &id));
    }
    message.text = incoming::unescape(&message.text);
    inbox.receive(slack, message, files).await;
}

/// Slack waits 3 s for the acknowledgement, so a slow look-up gives the id in place of a name.
async fn name_of(slack: &Slack, id: &str) -> String {
    if let Some(name) = slack.names.lock().get(id) {
        return name.clone();
    }
    let asked = timeout(Duration::from_secs(1), slack.api.call("users.info", &json!({"user": id}))).await;
    let Ok(Ok(answer)) = asked else { return id.to_owned() };
    let choices = [&answer["user"]["profile"]["display_name"], &answer["user"]["real_name"]];
    let name = choices.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()).unwrap_or(id).to_owned();
    let mut names = slack.names.lock();
    if names.len() >= MOST_NAMES {
        names.clear();
    }
    names.insert(id.to_owned(), name.clone());
    name
}
