//! A message from a chat: whether it is heard, and by which session.

mod joining;
mod overheard;
pub(crate) mod pairing;
pub(crate) mod progress;
mod senders;

use baton_domain::{
    ChatAddress, Origin, RequestId, SessionKey, SlashCommand, Upload, Verb,
    policy::{Admission, Manners, Standing, ThreadLimits},
    split_command,
    text::excerpt,
};

use super::{Choices, Request, commands, message, repeats};
use crate::{
    BotId, Error, Reason, Result, Transaction,
    run::{files, outbox, threads},
};

/// The longest message of any platform.
const QUOTE_CHARACTERS: usize = 4096;

/// A person's message, and what the config says about it.
#[derive(Debug, Clone)]
pub struct ChatMessage {
    /// Where it was written.
    pub address: ChatAddress,
    /// The platform's id of it, unique within its chat.
    pub id: String,
    /// The platform's id of the sender.
    pub sender_id: String,
    /// The name that the sender chose.
    pub sender_name: String,
    /// When it was written, in seconds by the platform's clock.
    pub written_at: i64,
    /// Its text.
    pub text: String,
    /// The text that it replies to, if any.
    pub quote: String,
    /// What came with it and cannot be read, each in words.
    pub attachments: Vec<String>,
    /// Its files. Absent: it has some, which have not been downloaded.
    pub files: Option<Vec<Upload>>,
    /// It is a new version of an earlier message.
    pub edited: bool,
    /// More is likely to follow, as in an album.
    pub continues: bool,
    /// It counts as addressed if the bot has taken part in its thread.
    pub follows_thread: bool,
    /// How its bot takes messages.
    pub manners: Manners,
    /// It mentions the bot, replies to it, or is a command that names it.
    pub addressed: bool,
    /// Whether it is heard.
    pub admission: Admission,
    /// What its sender may do.
    pub standing: Standing,
    /// The session that answers, unless the message is in a child's thread.
    pub session: SessionKey,
    /// The same if the sender is a guest.
    pub guest_session: SessionKey,
    /// Absent if no thread can be opened in its chat.
    pub threads: Option<ThreadLimits>,
}

/// What is left to do about a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reception {
    /// Nothing.
    Done,
    /// It is heard, and must be sent again with its files. So a stranger's are never downloaded.
    WantsFiles,
}

/// Accepts a message, answers it with a notice, or ignores it. A repeat changes nothing.
pub(crate) fn receive(tx: &mut Transaction, message: &ChatMessage) -> Result<Reception> {
    let request_id = request_id(message)?;
    if message.admission == Admission::Ignored || repeats::was_received(tx, &request_id)? {
        return Ok(Reception::Done);
    }
    if message.admission == Admission::IfPaired && !pairing::is_paired(tx, &message.address, &message.sender_id)? {
        return pairing::offer(tx, message).map(|()| Reception::Done);
    }
    let child = threads::child_at(tx, &message.address, message.threads, message.session.agent())?;
    let is_in_childs_thread = child.is_some();
    let request = request_of(tx, message, child, request_id)?;
    let addressed = message.addressed
        || is_in_childs_thread
        || commands::is_command(tx, &message.session, &message.text)?
        || message.follows_thread && tx.find_session(&request.session)?.is_some()
        || joining::open_burst(tx, &request)?.is_some();
    if message.admission == Admission::IfAddressed && !addressed {
        return overheard::keep(tx, message, request.sender.as_deref().unwrap_or_default()).map(|()| Reception::Done);
    }
    if message.files.is_none() && senders::would_count(tx, message)? {
        return Ok(Reception::WantsFiles);
    }
    if senders::count(tx, message)? {
        match hear(tx, message, request) {
            Err(Error::Refused(refusal)) => {
                outbox::notify(tx, &message.address, format!("That did not work: {refusal}."))?
            }
            heard => heard?,
        }
    }
    Ok(Reception::Done)
}

fn request_of(
    tx: &mut Transaction,
    message: &ChatMessage,
    child: Option<SessionKey>,
    id: RequestId,
) -> Result<Request> {
    let requester = pairing::requester(tx, &message.address, &message.standing, message.session.agent())?;
    let session = if requester.is_guest() { &message.guest_session } else { &message.session };
    // An owner's later turns read the same transcript, so the model must be able to tell whose words these were.
    let mark = if requester.is_guest() { " (guest)" } else { "" };
    Ok(Request {
        session: child.unwrap_or_else(|| session.clone()),
        text: text_for_model(message),
        sender: requester
            .in_group
            .then(|| format!("{} (id {}){mark}", plain_name(&message.sender_name), message.sender_id)),
        origin: Origin::Chat(message.address.clone()),
        request_id: Some(id.of_chat()),
        requester,
        history: Vec::new(),
        choices: Choices { files: message.files.clone().unwrap_or_default(), ..Choices::default() },
    })
}

fn hear(tx: &mut Transaction, message: &ChatMessage, mut request: Request) -> Result<()> {
    if message.edited {
        let latest = tx.find_session(&request.session)?.and_then(|session| session.latest);
        match latest {
            Some(latest) => return joining::note_edit(tx, latest, request),
            None if split_command(&message.text).is_some() => return Ok(()),
            None => {}
        }
    }
    if !message.standing.may_command && is_limited_command(&message.text) {
        return outbox::notify(tx, &message.address, "You cannot use commands here (commands.allowFrom).".to_owned());
    }
    if !message.attachments.is_empty() {
        let what = message.attachments.join(" or ");
        outbox::notify(tx, &message.address, format!("I cannot read {what}. Please put what matters into text."))?;
    }
    if message.text.trim().is_empty() && request.choices.files.is_empty() {
        return Ok(());
    }
    threads::note_support(tx, &message.address, message.threads.is_some())?;
    if request.text.trim().is_empty() {
        request.text = files::NO_CAPTION.to_owned();
    }
    let is_plain = split_command(&message.text).is_none();
    if is_plain && let Some(id) = joining::open_burst(tx, &request)? {
        joining::extend_burst(tx, id, request)?;
        return joining::wait_for_more(tx, id, message);
    }
    if request.requester.in_group && SlashCommand::parse(&message.text).is_none() {
        request.choices.context = overheard::take(tx, message)?;
    }
    if is_plain
        && message.manners.steers
        && let Some(id) = joining::own_turn(tx, &request)?
        && tx.run(id)?.question().is_none()
    {
        return joining::steer(tx, id, request);
    }
    let key = request.session.clone();
    let id = message::accept(tx, request)?;
    tx.session_mut(&key)?.chat = Some(message.address.clone());
    if is_plain { joining::wait_for_more(tx, id, message) } else { Ok(()) }
}

/// Removes what is kept about senders and threads that are long gone.
pub(crate) fn tidy(tx: &mut Transaction) -> Result<()> {
    senders::forget_quiet(tx)?;
    overheard::forget_old(tx)?;
    threads::forget_orphans(tx)
}

/// Whether `commands.allowFrom` applies to a text. Any command may name a skill. Approvals have a rule of their own.
fn is_limited_command(text: &str) -> bool {
    let answers_approval = SlashCommand::parse(text).is_some_and(|it| matches!(it.verb, Verb::Approve | Verb::Deny));
    split_command(text).is_some() && !answers_approval
}

fn request_id(message: &ChatMessage) -> Result<RequestId> {
    let id = format!("{}:{}:{}", BotId::of(&message.address), message.address.chat, message.id);
    id.parse().map_err(|error: baton_domain::IdError| Reason::Invalid.refusal(error.to_string()).into())
}

/// A sender chooses their own name, so it must not be able to pose as a new line of a prompt or a terminal.
fn plain_name(name: &str) -> String {
    excerpt(name.replace(char::is_control, " ").trim(), 64)
}

/// The text with what the model could not otherwise know. A command stays first, and Baton's own stays alone.
fn text_for_model(message: &ChatMessage) -> String {
    let mut lines = Vec::new();
    if SlashCommand::parse(&message.text).is_none() {
        if !message.quote.is_empty() {
            lines.push(format!("[In reply to {:?}]", excerpt(&message.quote, QUOTE_CHARACTERS)));
        }
        if !message.attachments.is_empty() {
            lines.push(format!("[Sent with {}, which you cannot see]", message.attachments.join(" and ")));
        }
    }
    lines.insert(if split_command(&message.text).is_some() { 0 } else { lines.len() }, message.text.clone());
    lines.join("\n")
}
