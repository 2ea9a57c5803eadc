//! Unknown senders who ask to write to a bot, and those whom the operator has let in.

use std::time::Duration;

use baton_domain::{
    AgentId, ChatAddress, Timestamp,
    policy::{Admission, Directory, Requester, Role, Sender, Standing},
};
use serde::{Deserialize, Serialize};

use super::{ChatMessage, plain_name};
use crate::{BotId, Record, Result, Transaction, error::refuse, run::outbox};

const CODE_LASTS: Duration = Duration::from_secs(3600);
/// The most codes that one bot has out at a time, which bounds what strangers can make it store and send.
const OPEN_CODES: usize = 20;

/// One sender's request to write to one bot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pairing {
    /// Names the request. It is no secret: only the operator can use it.
    pub code: String,
    /// The sender's direct chat.
    pub address: ChatAddress,
    /// The platform's id of the sender.
    pub sender_id: String,
    /// The name that the sender chose.
    pub sender_name: String,
    /// When the sender asked.
    pub created: Timestamp,
    /// When the code lapses. Absent once it is approved.
    pub expires: Option<Timestamp>,
}

impl Pairing {
    /// Whether the sender may write.
    pub fn is_approved(&self) -> bool {
        self.expires.is_none()
    }
}

/// One bot's pairings. Keyed by platform and account.
#[derive(Serialize, Deserialize)]
struct Pairings(Vec<Pairing>);

impl Record for Pairings {
    const KIND: &'static str = "pairings";
}

impl Pairings {
    fn in_force(self, now: Timestamp) -> Vec<Pairing> {
        self.0.into_iter().filter(|pairing| pairing.expires.is_none_or(|expires| expires > now)).collect()
    }
}

/// Every pairing that is approved or still open, oldest first.
pub(crate) fn all(tx: &mut Transaction) -> Result<Vec<Pairing>> {
    let bots = tx.records::<Pairings>()?;
    let mut all: Vec<_> = bots.into_iter().flat_map(|(_, bot)| bot.in_force(tx.now)).collect();
    all.sort_by_key(|pairing| pairing.created);
    Ok(all)
}

/// Lets the sender with this code write, and tells them so.
pub(crate) fn approve(tx: &mut Transaction, code: &str) -> Result<Pairing> {
    let asked = find(tx, code)?;
    let approved = Pairing { expires: None, ..asked.clone() };
    if !asked.is_approved() {
        replace(tx, &asked, Some(approved.clone()))?;
        outbox::notify(tx, &asked.address, "You have been let in. Please send your message again.".to_owned())?;
    }
    Ok(approved)
}

/// Makes the sender with this code unknown again.
pub(crate) fn revoke(tx: &mut Transaction, code: &str) -> Result<()> {
    let pairing = find(tx, code)?;
    replace(tx, &pairing, None)
}

/// Lets a sender write who has not asked to, as an import does.
pub(crate) fn add(tx: &mut Transaction, bot: (&str, &str), sender_id: &str) -> Result<Pairing> {
    let id = sender_id.trim().rsplit(':').next().unwrap_or_default();
    if id.is_empty() || id.len() > 64 || !id.chars().all(|c| c.is_ascii_alphanumeric()) {
        refuse!(Invalid, "that is not one person's id; put it into the bot's allowFrom if it is meant");
    }
    let address = tx.policy.address((Some(bot.0.to_owned()), Some(bot.1.to_owned()), &format!("user:{id}")), None)?;
    let pairing = match of_bot(tx, &address)?.into_iter().find(|pairing| pairing.sender_id == id) {
        Some(known) => Pairing { expires: None, ..known },
        None => Pairing {
            code: unused_code(tx)?,
            address,
            sender_id: id.to_owned(),
            sender_name: String::new(),
            created: tx.now,
            expires: None,
        },
    };
    replace(tx, &pairing, Some(pairing.clone())).map(|()| pairing)
}

pub(crate) fn is_paired(tx: &mut Transaction, chat: &ChatAddress, sender_id: &str) -> Result<bool> {
    Ok(of_bot(tx, chat)?.iter().any(|pairing| pairing.is_approved() && pairing.sender_id == sender_id))
}

/// The direct chats of those whom their pairing makes owners, the first to be paired first.
pub(crate) fn owners(tx: &mut Transaction, directory: &dyn Directory) -> Result<Vec<ChatAddress>> {
    let is_owner = |pairing: &Pairing| {
        let Pairing { address, sender_id, sender_name, .. } = pairing.clone();
        let sender = Sender {
            platform: address.platform.clone(),
            id: sender_id,
            username: String::new(),
            name: sender_name,
            guild: None,
            roles: Vec::new(),
        };
        let judged = directory.judge(&address, &sender, false).filter(|_| pairing.is_approved());
        judged.is_some_and(|(admission, standing)| {
            admission != Admission::Ignored && standing.role_if_paired == Role::Owner
        })
    };
    Ok(all(tx)?.into_iter().filter(is_owner).map(|pairing| pairing.address).collect())
}

/// A person in a chat: what the config grants them, with what their pairing and their agent add.
pub(crate) fn requester(
    tx: &mut Transaction,
    chat: &ChatAddress,
    standing: &Standing,
    agent: &AgentId,
) -> Result<Requester> {
    let mut requester = standing.requester.clone();
    if let Some(sender) = &requester.sender
        && standing.role_if_paired > requester.role
        && is_paired(tx, chat, &sender.id)?
    {
        requester.role = standing.role_if_paired;
    }
    if tx.policy.agent(agent).is_some_and(|agent| agent.trusts_guests) {
        requester.role = requester.role.max(Role::Member);
    }
    requester.may_approve &= requester.role == Role::Owner;
    Ok(requester)
}

/// Gives an unknown sender a code, once for as long as it lasts.
pub(super) fn offer(tx: &mut Transaction, message: &ChatMessage) -> Result<()> {
    let mut open = of_bot(tx, &message.address)?;
    open.retain(|pairing| !pairing.is_approved());
    if open.len() >= OPEN_CODES || open.iter().any(|pairing| pairing.sender_id == message.sender_id) {
        return Ok(());
    }
    let pairing = Pairing {
        code: unused_code(tx)?,
        address: message.address.clone(),
        sender_id: message.sender_id.clone(),
        sender_name: plain_name(&message.sender_name),
        created: tx.now,
        expires: Some(tx.now + CODE_LASTS),
    };
    let Pairing { code, sender_id, .. } = &pairing;
    let offer = format!(
        "This bot does not know you yet. Your user id is {sender_id}, and your pairing code is {code}.\n\n\
         Within an hour, its operator can let you in with:\nbaton pairing approve {code}"
    );
    outbox::notify(tx, &message.address, offer)?;
    replace(tx, &pairing, Some(pairing.clone()))
}

fn unused_code(tx: &mut Transaction) -> Result<String> {
    let used = all(tx)?;
    loop {
        let code = format!("{:08X}", tx.new_id().as_u128() as u32);
        if used.iter().all(|pairing| pairing.code != code) {
            return Ok(code);
        }
    }
}

fn find(tx: &mut Transaction, code: &str) -> Result<Pairing> {
    match all(tx)?.into_iter().find(|pairing| pairing.code.eq_ignore_ascii_case(code.trim())) {
        Some(pairing) => Ok(pairing),
        None => {
            refuse!(NoPairing, "there is no such pairing code; codes last an hour, so ask the sender to write again")
        }
    }
}

fn of_bot(tx: &mut Transaction, address: &ChatAddress) -> Result<Vec<Pairing>> {
    Ok(tx.record::<Pairings>(BotId::of(address).as_str())?.map_or(Vec::new(), |bot| bot.in_force(tx.now)))
}

/// Puts `new` in the place of the pairing that has the code of `old`.
fn replace(tx: &mut Transaction, old: &Pairing, new: Option<Pairing>) -> Result<()> {
    let mut pairings = of_bot(tx, &old.address)?;
    pairings.retain(|pairing| pairing.code != old.code);
    pairings.extend(new);
    tx.set_record(BotId::of(&old.address).as_str(), Some(&Pairings(pairings)))
}
