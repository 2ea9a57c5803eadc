//! A message from a chat: whether it is heard, and by which session.

pub(crate) mod pairing;
mod senders;

use baton_domain::{
    ChatAddress, Origin, RequestId, SessionKey, SlashCommand, Verb,
    policy::{Admission, Standing, ThreadLimits},
    split_command,
    text::excerpt,
};

use super::{Choices, Request, commands, message, repeats};
use crate::{
    BotId, Error, Reason, Result, Transaction,
    run::{outbox, threads},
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

/// Accepts a message, answers it with a notice, or ignores it. A repeat changes nothing.
pub(crate) fn receive(tx: &mut Transaction, message: &ChatMessage) -> Result<()> {
    let request_id = request_id(message)?;
    if message.admission == Admission::Ignored || repeats::was_received(tx, &request_id)? {
        return Ok(());
    }
    if message.admission == Admission::IfPaired && !pairing::is_paired(tx, message)? {
        return pairing::offer(tx, message);
    }
    let child = threads::child_at(tx, &message.address, message.threads, message.session.agent())?;
    let addressed = message.addressed || child.is_some() || commands::is_command(tx, &message.session, &message.text)?;
    let overheard = message.admission == Admission::IfAddressed && !addressed;
    if overheard || !senders::count(tx, message)? {
        return Ok(());
    }
    if !message.standing.may_command && is_limited_command(&message.text) {
        return outbox::notify(tx, &message.address, "You cannot use commands here (commands.allowFrom).".to_owned());
    }
    if !message.attachments.is_empty() {
        let what = message.attachments.join(" or ");
        outbox::notify(tx, &message.address, format!("I cannot read {what}. Please put what matters into text."))?;
    }
    if message.text.trim().is_empty() {
        return Ok(());
    }
    threads::note_support(tx, &message.address, message.threads.is_some())?;
    let requester = pairing::requester(tx, message)?;
    let session = if requester.is_guest() { &message.guest_session } else { &message.session };
    // An owner's later turns read the same transcript, so the model must be able to tell whose words these were.
    let mark = if requester.is_guest() { " (guest)" } else { "" };
    let request = Request {
        session: child.unwrap_or_else(|| session.clone()),
        text: text_for_model(message),
        sender: requester.in_group.then(|| plain_name(&message.sender_name) + mark),
        origin: Origin::Chat(message.address.clone()),
        request_id: Some(request_id.of_chat()),
        requester,
        history: Vec::new(),
        choices: Choices::default(),
    };
    match message::accept(tx, request) {
        Err(Error::Refused(refusal)) => outbox::notify(tx, &message.address, format!("That did not work: {refusal}.")),
        accepted => accepted.map(drop),
    }
}

/// Removes what is kept about senders and threads that are long gone.
pub(crate) fn tidy(tx: &mut Transaction) -> Result<()> {
    senders::forget_quiet(tx)?;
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
