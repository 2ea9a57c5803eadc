//! Talking to an agent and watching it work: `baton ask`, `baton chat` and `baton runs follow`.

pub mod ask;
pub mod chat;
pub mod follow;
pub mod prompt;

mod approver;
mod aside;
mod draft;
mod editor;
mod keyboard;
mod screen;
mod target;

use baton_domain::SessionKey;
use baton_proto::v1::{Agent, Run, SendRequest, Workspace};
use uuid::Uuid;

pub use self::target::Target;
use crate::{
    client::{Client, Gateway},
    error::Error,
    signals::Signals,
    view::output::Format,
};

/// One session of a configured agent.
struct Conversation {
    key: SessionKey,
    agent: Agent,
    workspaces: Vec<Workspace>,
    /// The model that each message sets.
    model: Option<String>,
    /// The files that its message brings.
    attachments: Vec<baton_proto::v1::Upload>,
}

impl Conversation {
    /// Stores a message, and gives its run's id. The request id makes it safe to repeat when the gateway is lost.
    async fn send(&self, gateway: &mut Gateway, message: String, request_id: Option<String>) -> Result<String, Error> {
        let request = SendRequest {
            message,
            session_key: self.key.to_string(),
            request_id: request_id.unwrap_or_else(|| Uuid::new_v4().to_string()),
            timeout_seconds: Some(0),
            model: self.model.clone().unwrap_or_default(),
            workspaces: self.workspaces.clone(),
            attachments: self.attachments.clone(),
            ..SendRequest::default()
        };
        Ok(gateway.call(Client::send, request).await?.run_id)
    }

    /// Sends a message, and shows its run to the end. The first signal stops the run, and a second stops waiting for that.
    async fn exchange(
        &self,
        gateway: &mut Gateway,
        message: String,
        request_id: Option<String>,
        format: Format,
        signals: &mut Signals,
        unused: Option<&mut follow::Unused>,
    ) -> Result<Run, Error> {
        let show = if format.json { follow::Show::Nothing } else { follow::Show::Replies };
        let begin = async {
            let run_id = self.send(gateway, message, request_id).await?;
            follow::Follower::new(gateway, &run_id, show).await
        };
        // The message may be stored already, so giving up here would leave its run at work unseen.
        let (mut follower, interrupted) = signals.despite_one(begin).await?;
        if unused.is_some() {
            follower.take_input();
        }
        let ended = if interrupted { Err(Error::Interrupted) } else { signals.unless(follower.follow(gateway)).await };
        let ended = match ended {
            Err(Error::Interrupted) => signals.unless(follower.cancel(gateway)).await,
            ended => ended,
        };
        if let Some(unused) = unused {
            let later = follower.into_unused();
            unused.lines.extend(later.lines);
            unused.begun.push_str(&later.begun);
        }
        ended
    }
}
