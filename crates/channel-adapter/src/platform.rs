//! What a chat platform's module provides. Leases, retries, order and access are the same for all, and live elsewhere.

use std::{convert::Infallible, time::Duration};

use baton_proto::{
    registry::v1::Place,
    v1::{SkillCommand, Upload},
};

use crate::{inbox::Inbox, pauses::Pauses};

/// How long a file may take to come or go.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);

/// The label and the data of each button under a request for approval.
pub fn approval_buttons(approval: &str) -> [(&'static str, String); 2] {
    [("Approve", format!("/approve {approval}")), ("Deny", format!("/deny {approval}"))]
}

/// The command that a press stands for. A client can send any data, so only that of [`approval_buttons`] counts.
pub fn pressed(data: &str) -> Option<String> {
    (data.starts_with("/approve ") || data.starts_with("/deny ")).then(|| data.to_owned())
}

/// One bot's client for its platform.
pub trait Platform: Send + Sync + 'static {
    /// How long one call of [`Self::show_typing`] is good for.
    const TYPING_LASTS: Duration;

    /// Connects, and hands each message to `inbox` until the connection ends.
    fn listen(&self, inbox: &Inbox) -> impl Future<Output = Result<Infallible, Fault>> + Send;

    /// Asks the platform who the bot is. It must take no message, and disturb no connection of a running bot.
    fn probe(&self) -> impl Future<Output = Result<Probe, Fault>> + Send;

    /// The waits that the platform has asked this bot for.
    fn pauses(&self) -> &Pauses;

    /// Cuts a post's text into pieces that each fit one message. The same text must give the same pieces.
    fn split(text: &str, markup: Markup) -> Vec<String>;

    /// Sends one message, and returns its id.
    fn post(&self, place: &Place, piece: &Piece<'_>) -> impl Future<Output = Result<String, Fault>> + Send;

    /// Replaces the text of a message that the bot has sent as it is.
    fn edit(&self, place: &Place, id: &str, text: &str) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Deletes a message that the bot has sent.
    fn remove(&self, place: &Place, id: &str) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Sends a file. `key` is as in [`Piece`].
    fn upload(&self, place: &Place, file: &Upload, key: uuid::Uuid) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Begins to fetch a file that came with a message.
    fn download(&self, source: &str) -> impl Future<Output = Result<reqwest::Response, Fault>> + Send;

    /// Opens a thread in the chat of `place`, and returns its id.
    fn open_thread(&self, place: &Place, title: &str) -> impl Future<Output = Result<String, Fault>> + Send;

    /// Shows that a reply is on its way.
    fn show_typing(&self, place: &Place) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Replaces the bot's command menu, on a platform that has one.
    fn set_menu(&self, _commands: &[SkillCommand]) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }
}

/// What a platform says of a bot whose token it accepts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probe {
    /// Who the bot is, in words.
    pub found: String,
    /// A setting on the platform that will keep the bot from working, and how to change it.
    pub warning: Option<String>,
}

/// How a text is to be shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    /// Rendered as well as the platform can.
    Markdown,
    /// Character for character, such as a command that waits for approval.
    Verbatim,
}

/// One message's worth of a post.
pub struct Piece<'a> {
    /// As [`Platform::split`] gave it.
    pub text: &'a str,
    /// How it is to be shown.
    pub markup: Markup,
    /// The same at each try of this piece, by any adapter, and different for every other piece.
    pub key: uuid::Uuid,
    /// The approval that its buttons answer.
    pub approval: Option<&'a str>,
    /// It makes no phone ring.
    pub is_silent: bool,
}

/// Why a platform did not do what it was asked. The text never holds the bot's token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The network or the platform is down. Trying again will help.
    #[error("{0}")]
    Outage(String),
    /// The bot sends too much.
    #[error("the platform asks for a pause of {:.0?}", .0)]
    FloodWait(Duration),
    /// This request will never be accepted.
    #[error("{0}")]
    Refused(String),
    /// No request will be accepted until a person mends the bot's token or settings.
    #[error("{0}")]
    LockedOut(String),
}

impl Fault {
    /// A request that got no answer. The URL is left out, because it can hold the token.
    pub fn unreachable(platform: &str, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Outage(format!("{platform} cannot be reached: {}", causes.last().unwrap_or(&error)))
    }
}

/// Pauses that grow while a platform keeps failing.
pub struct Backoff(Duration);

impl Backoff {
    const FIRST: Duration = Duration::from_millis(250);
    const LONGEST: Duration = Duration::from_secs(30);

    pub fn new() -> Self {
        Self(Self::FIRST)
    }

    /// Waits as long as `fault` calls for.
    pub async fn pause(&mut self, fault: &Fault) {
        let pause = match fault {
            Fault::FloodWait(asked) => Self::FIRST.max(*asked),
            _ => self.0,
        };
        self.0 = Self::LONGEST.min(self.0 * 2);
        tokio::time::sleep(pause).await;
    }
}
